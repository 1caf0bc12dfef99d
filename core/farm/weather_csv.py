"""Parsing a season's weather.csv, also after a spreadsheet has saved it in its own locale.

The docks use this too, so it needs nothing but numpy.
"""

import codecs
import csv
from contextlib import suppress
from datetime import datetime
from itertools import dropwhile, product, zip_longest
from pathlib import Path

import numpy as np

from ..common.covariates import WEATHER
from ..common.errors import InputError

_ORDERS = ("%Y %m %d", "%d %m %Y", "%d %m %y", "%m %d %Y", "%m %d %y", "%d %b %Y", "%d %b %y")
_DATE_FORMATS = [order.replace(" ", mark) for mark, order in product("-./", _ORDERS)] + ["%Y%m%d"]
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-")


def read_weather_columns(path: Path) -> dict[str, np.ndarray]:
    """`date` and the columns of `WEATHER`, in order of date. A missing value is NaN."""
    try:
        cells = _read_cells(path)
        dated = [row for row, text in enumerate(cells["date"]) if text]
        dates = _parse_dates([cells["date"][row] for row in dated])
        columns = {name: np.array([_number(cells[name][row]) for row in dated]) for name in WEATHER}
        if len(np.unique(dates)) < len(dates):
            raise ValueError("a day occurs twice")
    except (ValueError, csv.Error) as error:
        raise InputError(
            f"{path} is damaged: {error}. Mend it, or delete it and fetch the weather again."
        ) from error
    return {name: values[dates.argsort()] for name, values in {"date": dates, **columns}.items()}


def _read_cells(path: Path) -> dict[str, list[str]]:
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    lines = list(dropwhile(lambda line: "temp_mean" not in line, text.lower().splitlines()))
    # A comma may be the decimal mark, so it separates cells only if nothing else does.
    delimiter = next((mark for mark in "\t;|" if lines and mark in lines[0]), ",")
    rows = list(csv.reader(lines, delimiter=delimiter))
    if any(any(row[len(rows[0]) :]) for row in rows):
        raise ValueError("a row has more cells than the header")
    columns = ([cell.strip() for cell in column] for column in zip_longest(*rows, fillvalue=""))
    cells = {name: values for name, *values in columns}
    if missing := [name for name in ("date", *WEATHER) if name not in cells]:
        raise ValueError(f"it has no column '{missing[0]}'")
    return cells


def _parse_dates(texts: list[str]) -> np.ndarray:
    if all(text[4:5] == "-" for text in texts):  # as we write them, and much faster than strptime
        return np.array([text[:10] for text in texts], "datetime64[D]")
    if all(len(text) == 5 for text in texts):  # a spreadsheet's day numbers
        return np.datetime64("1899-12-30") + np.array(texts).astype(int)
    readings = []
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            days = [datetime.strptime(text.split()[0], date_format) for text in texts]
            readings.append(np.array(days, "datetime64[D]"))
    if not readings or (len(texts) == 1 and len(np.unique(readings)) > 1):
        raise ValueError("its dates are not all written like 2024-07-31")
    # If both day first and month first fit: the rows go from day to day, not month to month.
    return min(readings, key=np.ptp)


def _number(text: str) -> float:
    return np.nan if text in _MISSING else float(text.replace(",", "."))
