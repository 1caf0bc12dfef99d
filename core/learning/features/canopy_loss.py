"""Views that show a lost canopy, which the scene's classes or the screen may take for the sky.

Wet ground and water are as dark as a shadow. The screen cannot let them pass, because a ripening
crop in shadow looks the same. So use this only where ripening is ruled out.
"""

import numpy as np

from ...common.kernels import kernel
from ...common.scenes import BANDS, Scenes, is_clear
from ...common.screen_rule import MAX_BLUE, SHADOW_EITHER, SHADOW_SUM, is_dark
from ...common.screening import view_of

# Besides the clear classes, damage may be classed as dark ground, as water or as unclassified.
_IS_GROUND = is_clear(np.arange(256)) | np.isin(np.arange(256), (2, 6, 7))
# Leaves reflect more near than shortwave infrared, and soil or straw less. A loss leaves under
# these shares of the near infrared, which haze raises, and of that ratio, which a shadow raises.
NEAR_LEFT, RATIO_LEFT = 0.9, 0.7


def may_show_ground(scenes: Scenes) -> np.ndarray:
    """(time, y, x): measured, and not classed as cloud, its shadow or snow."""
    return _IS_GROUND[scenes.scl] & (scenes.reflectance[:, BANDS.index("B04")] > 0)


def shows_loss(scenes: Scenes, screened: np.ndarray) -> np.ndarray:
    """(time, y, x): dead leaves, soil or water, where the last sound view had more canopy."""
    scenes = scenes.with_near_infrared()
    count, height, width = screened.shape
    views = np.ascontiguousarray(scenes.reflectance).reshape(count, len(BANDS), height * width)
    lost = np.ascontiguousarray(may_show_ground(scenes)).reshape(count, height * width)
    _keep_losses(views, np.ascontiguousarray(screened).reshape(lost.shape), lost)
    return lost.reshape(screened.shape)


_is_dark = kernel(is_dark)


@kernel
def _keep_losses(views: np.ndarray, screened: np.ndarray, lost: np.ndarray) -> None:
    """Leaves only the losses in `lost`, (time, pixel), which holds the views to judge."""
    for pixel in range(lost.shape[1]):
        sound, was_soaked = -1, False
        for scene in range(len(lost)):
            if not lost[scene, pixel]:
                continue
            blue, red, near, shortwave = view = view_of(views, scene, pixel)
            is_loss = False
            if sound >= 0 and blue < MAX_BLUE and near > 0:
                _, sound_red, sound_near, sound_shortwave = view_of(views, sound, pixel)
                # A shadow dims red too.
                is_thinner = red > SHADOW_EITHER * sound_red and near < NEAR_LEFT * sound_near
                is_bare = near * sound_shortwave < RATIO_LEFT * sound_near * shortwave
                # Water between the plants keeps the ratio. So may a shadow under haze, but
                # hardly twice in a row.
                is_soaked = is_thinner and near < SHADOW_SUM * sound_near
                is_water = near < red and _is_dark(view)  # Shaded leaves stay green.
                is_loss = (is_thinner and is_bare) or (is_soaked and was_soaked) or is_water
                was_soaked = is_soaked
            lost[scene, pixel] = is_loss
            if screened[scene, pixel] and not is_loss:
                sound, was_soaked = scene, False
