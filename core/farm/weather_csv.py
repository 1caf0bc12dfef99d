"""Parsing daily weather as CSV, also after a spreadsheet has saved it in its own locale.

The docks use this too, so it needs nothing but numpy.
"""

import codecs
import csv
import math
import re
from collections.abc import Collection
from itertools import dropwhile, zip_longest
from pathlib import Path

import numpy as np

from ..common.covariates import WEATHER
from ..common.dates import FIRST_FIGURES, parse_day
from ..common.errors import InputError
from ..common.formats import NO_VALUE, SUM_LABEL


def read_weather_columns(path: Path) -> dict[str, np.ndarray]:
    """A season's weather.csv: `date` and the columns of `WEATHER`."""
    try:
        columns = parse_weather(path.read_bytes(), WEATHER)
        if len(np.unique(columns["date"])) < len(columns["date"]):
            raise ValueError("a day occurs twice")
    except ValueError as error:
        raise InputError(
            f"{path} is damaged: {error}. Mend it, or delete it and fetch the weather again."
        ) from error
    return columns


def parse_weather(content: bytes, names: Collection[str]) -> dict[str, np.ndarray]:
    """`date` and the named columns in order of date, with NaN for no value; or a ValueError."""
    cells = _read_cells(content)
    if missing := [name for name in names if _key(name) not in cells]:
        raise ValueError(f"it has no column '{missing[0]}'")
    days = cells.get("date") or next(iter(cells.values()))  # It may be named in another language.
    dated = [row for row, text in enumerate(days) if text not in NO_VALUE]
    dates = _parse_dates([days[row] for row in dated])
    columns = {name: np.array([_number(cells[_key(name)][row]) for row in dated]) for name in names}
    order = dates.argsort(kind="stable")
    return {name: values[order] for name, values in {"date": dates, **columns}.items()}


def _read_cells(content: bytes) -> dict[str, list[str]]:
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace").lower()
    lines = list(dropwhile(lambda line: not re.search("temp.?mean", line), text.splitlines()))
    # Commas and spaces also occur within cells, so they separate them only if nothing else does.
    delimiter = next((mark for mark in "\t;|," if lines and mark in lines[0]), " ")
    try:
        rows = list(filter(any, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    except csv.Error as error:
        raise ValueError(error) from error
    rows[1:] = [row for row in rows[1:] if row != rows[0] and not SUM_LABEL.match(row[0])]
    if any(any(row[len(rows[0]) :]) for row in rows):
        raise ValueError("a row has more cells than the header")
    columns = ([cell.strip() for cell in column] for column in zip_longest(*rows, fillvalue=""))
    return {_key(name): values for name, *values in columns}


def _key(name: str) -> str:
    """A column's name without case, punctuation, or a unit in brackets."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def _parse_dates(texts: list[str]) -> np.ndarray:
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in texts):  # as we write them: faster
        return np.array(texts, "datetime64[D]")
    days = [re.sub(r"[\st_,-]\d\d?:\d\d.*", "", text) for text in texts]  # without a time of day
    parsed = ([parse_day(day, first) for day in days] for first in FIRST_FIGURES)
    readings = [np.array(dates, "datetime64[D]") for dates in parsed if all(dates)]
    if not readings or (len(texts) == 1 and len(np.unique(readings)) > 1):
        raise ValueError("its dates are not all written like 2024-07-31")
    # If several orders fit: the rows go from day to day, not month to month.
    return min(readings, key=np.ptp)


def _number(text: str) -> float:
    number = np.nan if text in NO_VALUE else float(text.replace(",", ".").replace("−", "-"))
    return number if math.isfinite(number) else np.nan
