"""Taking out the cloud shadows and haze that the scene classification misses, by `screen_rule`."""

import numpy as np

from .kernels import kernel
from .scenes import BANDS, Scenes
from .screen_rule import MAX_BLUE, MAX_REJECTIONS, SCREEN_BANDS, is_dark, is_veiled

_BLUE, _RED, _NEAR, _SHORTWAVE = map(BANDS.index, SCREEN_BANDS)
_is_dark, _is_veiled = kernel(is_dark), kernel(is_veiled)


def screened_clear(scenes: Scenes) -> np.ndarray:
    """`scenes.clear` without the shadows and haze that are left in it, (time, y, x)."""
    scenes = scenes.with_near_infrared()
    count, height, width = scenes.scl.shape
    reflectance = scenes.reflectance.reshape(count, len(BANDS), height * width)
    clear = np.ascontiguousarray(scenes.clear).reshape(count, height * width)
    _screen(np.ascontiguousarray(reflectance), scenes.dates.astype(np.int64), clear)
    return clear.reshape(scenes.scl.shape)


@kernel
def _screen(reflectance: np.ndarray, days: np.ndarray, clear: np.ndarray) -> None:
    """Takes the suspect pixels out of `clear`, (time, pixel)."""
    last_view, rejections = np.empty(clear.shape[1], np.int64), np.zeros(clear.shape[1], np.int64)
    last_view.fill(-1)
    for scene in range(len(clear)):
        for pixel in range(clear.shape[1]):
            view = view_of(reflectance, scene, pixel)
            if not clear[scene, pixel] or view[0] >= MAX_BLUE:
                clear[scene, pixel] = False
                continue
            suspect, last = _is_dark(view), last_view[pixel]
            if last >= 0:
                before = view_of(reflectance, last, pixel)
                suspect = suspect or _is_veiled(view, before, days[scene] - days[last])
            if suspect and rejections[pixel] < MAX_REJECTIONS:
                clear[scene, pixel] = False
                rejections[pixel] += 1
            else:
                last_view[pixel], rejections[pixel] = scene, 0


@kernel
def view_of(reflectance: np.ndarray, scene: int, pixel: int) -> tuple[np.float32, ...]:
    """The `SCREEN_BANDS` of one pixel of a (time, band, pixel) array."""
    return (
        np.float32(reflectance[scene, _BLUE, pixel]),
        np.float32(reflectance[scene, _RED, pixel]),
        np.float32(reflectance[scene, _NEAR, pixel]),
        np.float32(reflectance[scene, _SHORTWAVE, pixel]),
    )
