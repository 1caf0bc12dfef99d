"""A season's daily weather as CSV. A missing value is an empty cell, never zero."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.covariates import WEATHER
from ..common.errors import InputError
from ..common.files import atomic
from ..tables.columns import require_column
from ..tables.reading import read_table
from ..tables.timestamps import AmbiguousDates, timestamps
from ..tables.values import numbers


def read_weather(path: Path) -> pd.DataFrame:
    """The columns of `WEATHER`, indexed by date, also after a spreadsheet has saved them."""
    try:
        weather = _read(path)
        if weather.index.has_duplicates:
            raise InputError("A day occurs twice.")
    except InputError as error:
        raise InputError(
            f"{path} is damaged. {error} Mend it, or delete it and fetch the weather again."
        ) from error
    return weather


def _read(path: Path) -> pd.DataFrame:
    try:
        # Training reads thousands of these, and our own spelling is read six times as fast.
        weather = pd.read_csv(path, index_col="date")[list(WEATHER)].astype(float)
        weather.index = pd.to_datetime(weather.index, format="%Y-%m-%d")
    except (KeyError, ValueError):
        return daily_table(read_table(path), list(WEATHER), path)
    return weather[weather.index.notna()].sort_index()


def daily_table(table: pd.DataFrame, columns: Sequence[str], source: Path) -> pd.DataFrame:
    """The dated rows in order, with these columns under the names of `WEATHER`."""
    day, *found = (require_column(table, name, source=source) for name in ("date", *columns))
    days = pd.DatetimeIndex(_days(table, day), name="date")
    values = np.column_stack([numbers(table, column) for column in found])
    return pd.DataFrame(values, days, list(WEATHER))[days.notna()].sort_index(kind="stable")


def _days(table: pd.DataFrame, column: str) -> np.ndarray:
    try:
        moments = timestamps(table, column)
    except AmbiguousDates as doubt:
        if len(table) < 2:
            raise
        # Before the 13th of a month. The rows go from day to day, not from month to month.
        moments = min(doubt.readings, key=lambda each: np.nanmax(each) - np.nanmin(each))
    return moments.astype("datetime64[D]").astype("datetime64[us]")


def write_weather(path: Path, weather: pd.DataFrame) -> None:
    with atomic(path) as temporary:
        weather[list(WEATHER)].to_csv(temporary, index_label="date")
