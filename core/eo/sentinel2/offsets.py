"""The offset of 1000 in reflectance since baseline 04.00: removing it, and testing for it."""

from collections.abc import Mapping

import numpy as np

OFFSET = 1000
FIRST_OFFSET_BASELINE = 4.0

# Under the offset, this value would be a reflectance of -0.015.
DARK = 850
FEWEST_PIXELS = 5


def without_offset(values: np.ndarray, offset: int) -> np.ndarray:
    """Reflectance × 10,000. Zero stays nodata, and what falls below 1 becomes 1."""
    if not offset:
        return values
    return np.where(values > 0, np.maximum(values, offset + 1) - offset, 0).astype(np.uint16)


def proves_no_offset(bands: Mapping[str, np.ndarray], clear: np.ndarray) -> bool:
    """Whether many clear pixels are too dark to carry the offset. False proves nothing."""
    for name in bands.keys() & {"B02", "B04"}:
        values = bands[name][clear & (bands[name] > 0)]
        if np.count_nonzero(values < DARK) >= max(FEWEST_PIXELS, 0.1 * values.size):
            return True
    return False


def suggests_offset(bands: Mapping[str, np.ndarray], clear: np.ndarray) -> bool:
    """Whether a closed canopy is bright in every band, as haze alone rarely makes it."""
    infrared = bands.get("B08", bands.get("B8A"))
    if infrared is None or "B04" not in bands:
        return False
    canopy = clear & (bands["B04"] > 0) & (infrared.astype(np.int32) - bands["B04"] > 2500)
    values = np.stack([band[canopy] for band in bands.values()])
    return canopy.sum() >= 4 * FEWEST_PIXELS and bool(values[values > 0].min() >= OFFSET)
