"""The dates and times in a table's columns, however they are spelled.

A time zone is dropped, not applied: the day on the operator's clock is the day of harvest.
"""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..common.dates import FIRST_FIGURES, parse_day
from ..common.errors import InputError
from .values import as_text, without_missing

_CLOCK = (
    r"(?i)(?:^|[\sT_,-])(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"[\s\x{202f}]*(?P<half>[ap]?)(?:\.? ?m\.?)?\s*(?:[a-z]{1,4})?(?:[+-]\d\d:?(?:\d\d)?)?$"
)


class AmbiguousDates(InputError):  # noqa: N818
    """Dates that read as well in one order of their figures as in another."""

    def __init__(self, message: str, readings: dict[str, np.ndarray] | None = None) -> None:
        super().__init__(message)
        self.readings = readings or {}  # by their first figure


def dates(table: pd.DataFrame, column: str) -> list[date | None]:
    return timestamps(table, column).astype("datetime64[D]").tolist()


def timestamps(table: pd.DataFrame, column: str, *, junk_share: float = 0.0) -> np.ndarray:
    """The column as datetime64[ms]. A time without a date falls on 1 January 1970."""
    values = table[column]
    if pd.api.types.is_datetime64_any_dtype(values):
        return values.dt.tz_localize(None).to_numpy("datetime64[ms]")
    text = as_text(values)
    try:
        exact = pc.ascii_rtrim(text, "Z").cast(pa.timestamp("us"))
        return exact.to_numpy(zero_copy_only=False).astype("datetime64[ms]")
    except pa.ArrowInvalid:
        encoded = without_missing(pc.utf8_trim_whitespace(text)).dictionary_encode()
    spelled = encoded.dictionary
    rows = encoded.indices.fill_null(len(spelled)).to_numpy()
    days = pc.replace_substring_regex(spelled, _CLOCK, "").dictionary_encode()
    clock = _time_of_day(spelled)

    readings = {
        first: np.append(parsed[days.indices.to_numpy()] + clock, np.datetime64("NaT", "ms"))[rows]
        for first, parsed in _readings(days.dictionary.to_pylist()).items()
    }
    failed = {first: np.isnat(times) & (rows < len(spelled)) for first, times in readings.items()}
    best = min(failed, key=lambda first: failed[first].sum())
    if failed[best].sum() > junk_share * len(rows):
        example = text[failed[best].argmax()]
        raise InputError(f"The column '{column}' holds '{example}', which is not a date.")
    tied = {first: readings[first] for first in failed if failed[first].sum() == failed[best].sum()}
    differing = np.any([times != tied[best] for times in tied.values()], 0) & ~np.isnat(tied[best])
    if differing.any():
        raise AmbiguousDates(
            f"'{text[differing.argmax()]}' in the column '{column}' could have the "
            f"{' or the '.join(tied)} first. Write dates like 2024-07-31.",
            tied,
        )
    return tied[best]


def _readings(days: list[str]) -> dict[str, np.ndarray]:
    """By their first figure."""
    parsed = {first: [parse_day(day, first) for day in days] for first in FIRST_FIGURES}
    if parsed["year"] == parsed["day"]:
        del parsed["year"]
    return {first: np.array(dates, "datetime64[ms]") for first, dates in parsed.items()}


def _time_of_day(spelled: pa.Array) -> np.ndarray:
    parts = pc.extract_regex(spelled, _CLOCK)

    def part(name: str) -> np.ndarray:
        digits = pc.replace_substring(pc.struct_field(parts, name).fill_null(""), ",", ".")
        return pc.ascii_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()

    half = pc.ascii_lower(pc.struct_field(parts, "half").fill_null(""))
    morning, afternoon = (pc.equal(half, letter).to_numpy(zero_copy_only=False) for letter in "ap")
    hour = np.where(morning | afternoon, part("hour") % 12 + 12 * afternoon, part("hour"))
    seconds = 3600 * hour + 60 * part("minute") + part("second")
    return np.round(1000 * seconds).astype("timedelta64[ms]")
