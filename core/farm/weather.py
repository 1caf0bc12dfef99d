"""A season's daily weather as CSV. A missing value is an empty cell, never zero."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.covariates import WEATHER
from ..common.files import atomic
from ..tables.columns import require_column
from ..tables.timestamps import AmbiguousDates, timestamps
from ..tables.values import numbers
from .weather_csv import read_weather_columns


def read_weather(path: Path) -> pd.DataFrame:
    """The columns of `WEATHER`, indexed by date."""
    columns = read_weather_columns(path)
    days = pd.DatetimeIndex(columns.pop("date").astype("datetime64[us]"), name="date")
    return pd.DataFrame(columns, days)


def daily_table(table: pd.DataFrame, columns: Sequence[str], source: Path) -> pd.DataFrame:
    """Another program's daily table in order of date, its `columns` renamed to `WEATHER`."""
    day, *found = (require_column(table, name, source=source) for name in ("date", *columns))
    days = pd.DatetimeIndex(_days(table, day), name="date")
    values = np.column_stack([numbers(table, column) for column in found])
    return pd.DataFrame(values, days, list(WEATHER))[days.notna()].sort_index(kind="stable")


def _days(table: pd.DataFrame, column: str) -> np.ndarray:
    try:
        moments = timestamps(table, column)
    except AmbiguousDates as error:
        if len(table) < 2:
            raise
        # Day first and month first both fit. The rows go from day to day, not month to month.
        moments = min(error.readings, key=lambda days: np.nanmax(days) - np.nanmin(days))
    return moments.astype("datetime64[D]").astype("datetime64[us]")


def write_weather(path: Path, weather: pd.DataFrame) -> None:
    with atomic(path) as temporary:
        weather[list(WEATHER)].to_csv(temporary, index_label="date")
