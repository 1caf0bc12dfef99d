"""Statistics of maps that have NaN where there are no data."""

import numpy as np


def finite_mean(values: np.ndarray) -> float:
    """The mean of the finite values, or NaN if there are none."""
    known = values[np.isfinite(values)]
    return float(known.mean(dtype=float)) if known.size else np.nan


def colour_limits(*arrays: np.ndarray) -> tuple[float, float]:
    """The 2nd and 98th percentile of all the arrays, as the ends of one colour stretch."""
    values = np.concatenate([array[np.isfinite(array)] for array in arrays])
    low, high = np.percentile(values, [2, 98]) if values.size else (0.0, 1.0)
    margin = 0.0 if high > low else max(abs(low) * 0.1, 0.1)
    return float(low - margin), float(high + margin)
