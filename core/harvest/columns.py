"""The columns of harvest points as NumPy arrays."""

import numpy as np
import pandas as pd


def numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column as floats; NaN where it is empty, or was not there when the points were stored."""
    if name not in table:
        return np.full(len(table), np.nan)
    return table[name].to_numpy(float, na_value=np.nan)


def epoch_seconds(table: pd.DataFrame) -> np.ndarray:
    """Each point's time, in seconds since 1970."""
    since = table["time"].to_numpy("datetime64[ms]") - np.datetime64(0, "s")
    return since / np.timedelta64(1, "s")


def as_complex(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Positions as x + iy; NaN where either is missing."""
    position = x.astype(complex)
    position.imag = y
    position[~np.isfinite(position)] = np.nan
    return position


def as_xy(position: np.ndarray) -> np.ndarray:
    """Complex positions as rows of x and y."""
    return np.column_stack([position.real, position.imag])


def is_nil(values: np.ndarray) -> np.ndarray:
    """Which values are zero or less. None is if all are, since that column was not measured."""
    return (values <= 0) & (values > 0).any()
