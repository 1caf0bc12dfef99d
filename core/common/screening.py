"""Finding the cloud shadows and haze that the scene classification misses.

Each pixel is compared with its own last clear view, as in the multi-temporal cloud detection of
Hagolle et al. (2010). Only earlier scenes are consulted, so a later one never changes a verdict.
"""

import numpy as np

from .scenes import BANDS, REFLECTANCE_SCALE, Scenes

# No crop or soil is this bright in blue: it is snow or cloud.
MAX_BLUE = 0.25 * REFLECTANCE_SCALE
# Few are this dark in near plus shortwave infrared: it is deep shadow, or else water.
MIN_INFRARED = 0.18 * REFLECTANCE_SCALE
# A shadow dims both infrareds, whereas growth and ripening trade one for the other. It leaves less
# than these shares of either and of their sum. The ground itself may darken by so much a month.
SHADOW_EITHER, SHADOW_SUM, DARKENING = 0.85, 0.77, 0.13
# Haze adds this much to blue, and that much again for each month since the last clear view.
HAZE_BLUE = 0.03 * REFLECTANCE_SCALE
# It adds about as much to red. Ripening and drying soil add over this many times as much.
HAZE_RED_RATIO = 1.5
# A change that is seen more often than this in a row has happened on the ground.
MAX_REJECTIONS = 2
MAX_MONTHS = 2

_BANDS = [BANDS.index(name) for name in ("B02", "B04", "B08", "B11")]


def screened_clear(scenes: Scenes) -> np.ndarray:
    """`scenes.clear` without the shadows and haze that are left in it, (time, y, x)."""
    scenes = scenes.with_near_infrared()
    clear, shape = scenes.clear, scenes.scl.shape[1:]
    last_view = np.full((len(_BANDS), *shape), np.nan, np.float32)
    last_day, rejections = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    days = scenes.dates.astype(int).tolist()
    for index in np.flatnonzero(clear.any(axis=(1, 2))):
        view = scenes.reflectance[index, _BANDS].astype(np.float32)
        blue, red, near, shortwave = view
        last_blue, last_red, last_near, last_shortwave = last_view
        infrared, more_blue = near + shortwave, blue - last_blue
        months = np.minimum((days[index] - last_day) / 30, MAX_MONTHS)
        shadow = infrared < (SHADOW_SUM - DARKENING * months) * (last_near + last_shortwave)
        shadow &= (view[2:] <= SHADOW_EITHER * last_view[2:]).all(0)
        haze = more_blue > HAZE_BLUE * (1 + months)
        haze &= red - last_red < HAZE_RED_RATIO * more_blue
        clear[index] &= blue < MAX_BLUE
        # Imported scenes may lack the shortwave infrared.
        suspect = shadow | haze | (infrared < MIN_INFRARED) & (shortwave > 0)
        rejected = clear[index] & suspect & (rejections < MAX_REJECTIONS)
        clear[index] &= ~rejected
        rejections = (rejections + rejected) * ~clear[index]
        np.copyto(last_view, view, where=clear[index])
        np.copyto(last_day, days[index], where=clear[index])
    return clear
