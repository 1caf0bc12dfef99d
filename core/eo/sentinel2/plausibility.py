"""Whether the values of a user's scene can be the reflectance of land."""

from collections.abc import Mapping

import numpy as np

from ...common.errors import InputError
from ...common.scenes import REFLECTANCE_SCALE
from .offsets import FEWEST_PIXELS

VISIBLE = ("B02", "B03", "B04")
# Without B09, whose correction for water vapour doubles it over cloud.
INFRARED = ("B06", "B07", "B08", "B8A", "B11", "B12")
# The limits are medians of clear pixels, as reflectance, and leave room for an offset of 0.1.
BRIGHTEST_SNOW = 1.6
BRIGHTEST_GROUND = 0.95
DARKEST_INFRARED = 255 / REFLECTANCE_SCALE  # which also catches 8-bit pictures and percentages
DARKEST_NEAR_INFRARED = 0.06  # which catches reflectance × 1,000


class ScaleError(InputError):
    """The values are on another scale, as those of the files exported with them will be."""


def check_land(bands: Mapping[str, np.ndarray], clear: np.ndarray) -> None:
    """Refuse what no crop, soil, snow or unmasked cloud looks like."""
    level = {
        name: float(np.median(seen)) / REFLECTANCE_SCALE
        for name, values in bands.items()
        if name in VISIBLE + INFRARED
        and (seen := values[clear & (values > 0)]).size >= FEWEST_PIXELS
    }
    visible = [level[name] for name in VISIBLE if name in level]
    infrared = [level[name] for name in INFRARED if name in level]
    brightest = max(level.values(), default=0)
    # Snow and cloud may exceed any ground, but they are white.
    is_white = min(visible, default=brightest) > 0.7 * brightest
    if brightest > (BRIGHTEST_SNOW if is_white else BRIGHTEST_GROUND):
        raise ScaleError(
            "The values are too bright for land, as in a 16-bit export that spans 0 to 65535. "
            "Export reflectance or reflectance × 10,000, without stretching."
        )
    darkest = DARKEST_NEAR_INFRARED if level.keys() & {"B08", "B8A"} else DARKEST_INFRARED
    if infrared and brightest <= darkest:
        raise ScaleError(
            "The values are too dark for land, as in a picture, in per cent or in thousandths. "
            "Export reflectance or reflectance × 10,000, without stretching."
        )
    red, near_infrared = level.get("B04", np.nan), level.get("B08", level.get("B8A", np.nan))
    if max(visible, default=0) > red + 0.3 or red > 1.5 * near_infrared + 0.1:
        raise InputError(
            "No land has these colours: the bands are indices, or in another order than their "
            "names or `bands` say.",
            needs=("bands",),
        )
