"""Smoothing and completing maps that have gaps."""

import numpy as np
from scipy import ndimage

# A gap is filled from its nearest neighbour up to this distance.
REACH_PIXELS = 3


def gaussian_smooth(values: np.ndarray, pixels: float) -> np.ndarray:
    """A Gaussian mean of the known values. Gaps stay gaps, and do not darken their edges."""
    known = np.isfinite(values)
    total = ndimage.gaussian_filter(np.where(known, values, 0.0), pixels, mode="constant")
    weight = ndimage.gaussian_filter(known.astype(float), pixels, mode="constant")
    return np.divide(total, weight, out=np.full(values.shape, np.nan), where=known)


def fill_gaps(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A value for every pixel: the nearest known one, or deep in a gap the field's mean."""
    known = np.isfinite(values) & inside
    distance, nearest = ndimage.distance_transform_edt(~known, return_indices=True)
    within = np.where(distance > REACH_PIXELS, values[known].mean(), values[tuple(nearest)])
    return extend_outward(within, inside)


def extend_outward(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The field's edge values carried outward, so that they reach its exact boundary."""
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    return values[tuple(nearest)]
