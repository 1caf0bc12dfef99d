"""The dates and times in a table's columns, however they are spelled.

A time zone is dropped, not applied: the day on the operator's clock is the day of harvest.
"""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..common.dates import parse_day
from ..common.errors import InputError
from .values import as_text, without_missing

_CLOCK = (
    r"(?i)(?:^|[\sT_,-])(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"[\s\x{202f}]*(?P<half>[ap]?)(?:\.? ?m\.?)?\s*(?:[a-z]{1,4})?(?:[+-]\d\d:?(?:\d\d)?)?$"
)


class AmbiguousDates(InputError):  # noqa: N818
    """Dates that read as well with the day first as with the month first."""

    def __init__(self, message: str, readings: tuple[np.ndarray, ...] = ()) -> None:
        super().__init__(message)
        self.readings = readings  # day first, then month first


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

    def reading(day_first: bool) -> np.ndarray:
        parsed = [parse_day(day, day_first) for day in days.dictionary.to_pylist()]
        moments = np.array(parsed, "datetime64[ms]")[days.indices.to_numpy()] + clock
        return np.append(moments, np.datetime64("NaT", "ms"))[rows]

    readings = reading(day_first=True), reading(day_first=False)
    failed = [np.isnat(times) & (rows < len(spelled)) for times in readings]
    best = int(failed[1].sum() < failed[0].sum())
    if failed[best].sum() > junk_share * len(rows):
        example = text[failed[best].argmax()]
        raise InputError(f"The column '{column}' holds '{example}', which is not a date.")
    differing = (readings[0] != readings[1]) & ~np.isnat(readings[0])
    if failed[0].sum() == failed[1].sum() and differing.any():
        raise AmbiguousDates(
            f"'{text[differing.argmax()]}' in the column '{column}' could have the day or the "
            "month first. Write dates like 2024-07-31.",
            readings,
        )
    return readings[best]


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
