"""A season's daily weather as CSV. A missing value is an empty cell, never zero."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..common.covariates import WEATHER
from ..common.files import atomic
from .weather_csv import read_weather_columns


def read_weather(path: Path) -> pd.DataFrame:
    """The columns of `WEATHER`, indexed by date."""
    return daily_table(read_weather_columns(path))


def daily_table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """What `parse_weather` gives, with its columns under the names of `WEATHER`."""
    days = pd.DatetimeIndex(columns.pop("date").astype("datetime64[us]"), name="date")
    return pd.DataFrame(dict(zip(WEATHER, columns.values(), strict=True)), days)


def write_weather(path: Path, weather: pd.DataFrame) -> None:
    with atomic(path) as temporary:
        weather[list(WEATHER)].to_csv(temporary, index_label="date")
