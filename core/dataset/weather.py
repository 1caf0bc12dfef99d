"""The dataset's weather, in kelvin and metres: daily per field, and as sums in the 24 steps.

A step sums the days from the previous dated step to its own, both included. The first one
starts at seeding.
"""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.covariates import WEATHER
from ..common.errors import InputError
from ..farm.weather import daily_table
from ..farm.weather_csv import parse_weather
from . import layout

# For each variable of WEATHER: kelvin at 0 °C, and millimetres in a metre.
ZEROS = np.array([273.15 if unit == "°C" else 0 for unit in WEATHER.values()])
SCALES = np.array([1 if unit == "°C" else 1000 for unit in WEATHER.values()])
MEAN_TEMPERATURE = list(WEATHER).index("temp_mean")
COLDEST, HOTTEST = -60, 55  # °C
# The first sum's start is undocumented. A wrong count of days shows as a jump in temperature.
MAX_FIRST_JUMP = 15


def read_daily(content: bytes, path: str) -> pd.DataFrame:
    try:
        columns = parse_weather(content, layout.WEATHER_COLUMNS.values())
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    weather = _in_farm_units(daily_table(columns))
    if not weather["temp_mean"].dropna().between(COLDEST, HOTTEST).all():
        raise InputError(f"{path} has temperatures that are not in kelvin.")
    return weather[~weather.index.duplicated()]


def write_daily(path: Path, weather: pd.DataFrame) -> None:
    table = _in_dataset_units(weather).rename(columns=layout.WEATHER_COLUMNS)
    table.to_csv(path, index_label="Date", lineterminator="\n")


def sums_from_daily(weather: pd.DataFrame, dates: np.ndarray, seeding: date) -> np.ndarray:
    """The sums, (date, variable); NaN where a day is missing."""
    daily = _in_dataset_units(weather)
    spans = zip(_starts(dates, seeding), dates, strict=True)
    sums = [daily.reindex(pd.date_range(*span)).to_numpy().sum(axis=0) for span in spans]
    return np.reshape(sums, (len(dates), len(WEATHER)))


def daily_from_sums(
    dates: np.ndarray, sums: np.ndarray, seeding: date, harvest: date
) -> pd.DataFrame:
    """Each step's mean on each of its days, from seeding to the eve of harvest.

    A step from the harvest day on is left out, since it would bring in later weather.
    """
    usable = dates < np.datetime64(harvest)
    dates, sums = dates[usable], sums[usable].astype(float)
    days = np.maximum((dates - _starts(dates, seeding)).astype(int) + 1, 1)
    means = _in_farm_units(sums / days[:, None])
    temperature = means[:, MEAN_TEMPERATURE]
    # Most first steps hold 0 for "unknown", which is no temperature in kelvin.
    believed = (temperature > COLDEST) & (temperature < HOTTEST)
    if believed[1:2].any() and abs(temperature[0] - temperature[1]) > MAX_FIRST_JUMP:
        believed[0] = False
    means[~believed] = np.nan
    calendar = np.arange(np.datetime64(seeding), np.datetime64(harvest))
    # The days after the last step are unknown.
    daily = np.vstack([means, np.full(len(WEATHER), np.nan)])[np.searchsorted(dates, calendar)]
    return pd.DataFrame(daily, pd.DatetimeIndex(calendar, name="date"), list(WEATHER))


def _in_farm_units(values: Any) -> Any:
    return ((values - ZEROS) * SCALES).round(6)


def _in_dataset_units(weather: pd.DataFrame) -> pd.DataFrame:
    return (weather[list(WEATHER)].astype(float).round(6) / SCALES + ZEROS).round(9)


def _starts(dates: np.ndarray, seeding: date) -> np.ndarray:
    return np.concatenate([[np.datetime64(seeding)], dates])[:-1]
