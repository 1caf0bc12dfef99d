"""Spectral features of each clear scene: the field's mean, and every pixel's anomaly from it.

Interpolating the two separately in time keeps the outline of a cloud out of the map. They are
computed on the processor, one scene at a time, which then stays in its cache.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ...common.development import GreenCurve
from ...common.kernels import kernel
from ...common.scenes import (
    BANDS,
    INDICES,
    MIN_CLEAR_SHARE,
    NARROW_NIR_INDICES,
    REFLECTANCE_SCALE,
    Scenes,
)
from ...common.screen_rule import MAX_BLUE
from ..data.field_data import FieldData, Tile
from .blur import blur_at, gaussian_taps

# A model stores the version that it was trained with. Version 1 had no screen for shadows and haze,
# and the normalised difference of B07 and B06 in the place of the red edge's position.
FEATURE_VERSION = 2
RED_EDGE = "red-edge position"
# A channel is a band's square root, the normalised difference of two bands, or the red edge's
# position. Model files and `metrics.json` hold feature importances under these keys.
CHANNELS: dict[str, tuple[str, ...]] = {
    "NDVI": INDICES["NDVI"],
    "NDRE": NARROW_NIR_INDICES["NDRE_B8A"],
    "NDMI": NARROW_NIR_INDICES["NDMI_B8A"],
    RED_EDGE: ("B04", "B05", "B06", "B07"),
    "B08": ("B08",),
    "B11": ("B11",),
    "GNDVI": INDICES["GNDVI"],
    **{band: (band,) for band in ("B03", "B04", "B05", "B07", "B12")},
}
# Each neighbourhood's Gaussian sigma in pixels, and how many of the first channels it averages.
NEIGHBOURHOODS = {"near": (1.0, 6), "far": (3.0, 4)}

MIN_RED_EDGE_RISE = 0.05 * REFLECTANCE_SCALE  # bare soil has no edge to locate


@dataclass(frozen=True)
class MeanCurve:
    """The field's mean in the scenes that show enough of it."""

    usable: np.ndarray  # marks those scenes among all
    dates: np.ndarray
    means: Tensor  # (scene, channel)
    version: int  # of the features

    @classmethod
    def of(
        cls, field: FieldData, device: torch.device, version: int = FEATURE_VERSION
    ) -> "MeanCurve":
        scenes = field.overview.with_near_infrared() if version > 1 else field.overview
        seen = field.screened_overview if version > 1 else _unscreened(scenes)
        usable = seen.mean(axis=(1, 2)) >= MIN_CLEAR_SHARE
        means = _clear_means(*_flat(scenes, seen), np.flatnonzero(usable), _bands(version))
        return cls(usable, scenes.dates[usable], torch.from_numpy(means).to(device), version)

    @property
    def green(self) -> GreenCurve:
        means = self.means.cpu().numpy()
        return GreenCurve(self.dates, means[:, list(CHANNELS).index("NDVI")], means)


def spectral_anomalies(tile: Tile, curve: MeanCurve) -> tuple[Tensor, Tensor]:
    """The `anomalies` and the `clear` mask of `PixelFeatures`, for the tile's core."""
    scenes, usable = tile.rasters.scenes, np.flatnonzero(curve.usable)
    if curve.version > 1:
        scenes, seen = scenes.with_near_infrared(), tile.rasters.screened
    else:
        seen = _unscreened(scenes)
    reflectance, clear = _flat(scenes, seen & tile.mask)
    taps = tuple(gaussian_taps(sigma) for sigma, _ in NEIGHBOURHOODS.values())
    counts = tuple(count for _, count in NEIGHBOURHOODS.values())
    core, means = np.flatnonzero(tile.core), curve.means.cpu().numpy()
    anomalies = np.empty((len(usable), len(CHANNELS) + sum(counts), len(core)), np.float32)
    pixels = (tile.core.shape, *np.divmod(core, tile.core.shape[1]))
    bands = _bands(curve.version)
    _fill_anomalies(reflectance, clear, usable, bands, means, taps, counts, *pixels, anomalies)
    device, seen = curve.means.device, clear[usable].take(core, 1)
    return torch.from_numpy(anomalies).to(device), torch.from_numpy(seen).to(device, torch.float32)


def _unscreened(scenes: Scenes) -> np.ndarray:
    return scenes.clear & (scenes.reflectance[:, BANDS.index("B02")] < MAX_BLUE)


def _flat(scenes: Scenes, clear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(scene, band, pixel) and (scene, pixel), in the layout that the loops are compiled for."""
    shape = (len(clear), len(BANDS), clear.shape[1] * clear.shape[2])
    reflectance = np.ascontiguousarray(scenes.reflectance, np.uint16).reshape(shape)
    return reflectance, np.ascontiguousarray(clear).reshape(shape[::2])


@cache
def _bands(version: int) -> np.ndarray:
    """(channel, 4): the numbers of each channel's bands, then -1."""
    channels = CHANNELS if version > 1 else CHANNELS | {RED_EDGE: ("B07", "B06")}
    return np.array([[*map(BANDS.index, names), -1, -1, -1][:4] for names in channels.values()])


@kernel
def _clear_means(
    reflectance: np.ndarray, clear: np.ndarray, usable: np.ndarray, bands: np.ndarray
) -> np.ndarray:
    means = np.empty((len(usable), len(bands)), np.float32)
    values = np.empty(clear.shape[1], np.float32)
    for row, scene in enumerate(usable):
        for channel in range(len(bands)):
            _fill_channel(reflectance[scene], bands[channel], values)
            total, count = 0.0, 0
            for pixel in range(len(values)):
                total += values[pixel] * clear[scene, pixel]
                count += clear[scene, pixel]
            means[row, channel] = total / count
    return means


@kernel
def _fill_anomalies(
    reflectance: np.ndarray,
    clear: np.ndarray,
    usable: np.ndarray,
    bands: np.ndarray,
    means: np.ndarray,
    taps: tuple[np.ndarray, ...],
    counts: tuple[int, ...],
    shape: tuple[int, int],
    rows: np.ndarray,
    columns: np.ndarray,
    anomalies: np.ndarray,
) -> None:
    planes = np.empty((len(bands) + 1, *shape), np.float32)
    flat, shares = planes.reshape(len(planes), -1), np.empty((1, len(rows)), np.float32)
    seen = flat[len(bands)]
    for row, scene in enumerate(usable):
        for pixel in range(len(seen)):
            seen[pixel] = clear[scene, pixel]
        for channel in range(len(bands)):
            values, mean, out = flat[channel], means[row, channel], anomalies[row, channel]
            _fill_channel(reflectance[scene], bands[channel], values)
            for pixel in range(len(values)):
                values[pixel] = (values[pixel] - mean) * seen[pixel]
            for pixel in range(len(out)):
                out[pixel] = values[np.uint64(rows[pixel] * shape[1] + columns[pixel])]
        first, share = len(bands), shares[0]
        for index, count in enumerate(counts):
            # The mean over the neighbours that are clear.
            smoothed = anomalies[row, first : first + count]
            blur_at(planes[:count], taps[index], rows, columns, smoothed)
            blur_at(planes[len(bands) :], taps[index], rows, columns, shares)
            for pixel in range(len(share)):
                is_seen = seen[np.uint64(rows[pixel] * shape[1] + columns[pixel])]
                share[pixel] = np.divide(is_seen, max(share[pixel], np.float32(1e-6)))
            for channel in range(count):
                for pixel in range(len(share)):
                    smoothed[channel, pixel] *= share[pixel]
            first += count


@kernel
def _fill_channel(scene: np.ndarray, bands: np.ndarray, out: np.ndarray) -> None:
    """One of `CHANNELS` from a (band, pixel) scene. Unlike `/`, `np.divide` vectorises."""
    first, second = scene[bands[0]], scene[bands[1]]
    if bands[1] < 0:
        for pixel in range(len(out)):
            out[pixel] = np.sqrt(_positive(first[pixel]) / np.float32(REFLECTANCE_SCALE))
    elif bands[2] < 0:
        for pixel in range(len(out)):
            a, b = _positive(first[pixel]), _positive(second[pixel])
            out[pixel] = np.divide(a - b, a + b)
    else:
        # Where reflectance is halfway from red to infrared, from 0 at 705 nm to 1 at 740 nm. It
        # follows the canopy's chlorophyll long after NDVI has saturated.
        third, fourth = scene[bands[2]], scene[bands[3]]
        for pixel in range(len(out)):
            halfway = (_positive(first[pixel]) + _positive(fourth[pixel])) / np.float32(2)
            lower, upper = _positive(second[pixel]), _positive(third[pixel])
            rise = max(upper - lower, np.float32(MIN_RED_EDGE_RISE))
            position = np.divide(halfway - lower, rise)
            out[pixel] = min(max(position, np.float32(0)), np.float32(1))


@kernel
def _positive(reflectance: int) -> np.float32:
    return np.float32(max(np.int32(reflectance), np.int32(1)))
