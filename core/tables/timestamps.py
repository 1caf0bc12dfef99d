"""The dates and times in a table's columns, however they are spelled.

A time zone is dropped, not applied: the day on the operator's clock is the day of harvest.
"""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import InputError
from ..common.text import plain_words
from .values import as_text, without_missing

SPREADSHEET_EPOCH = date(1899, 12, 30)
SPREADSHEET_DAYS = range(20_000, 80_000)  # 1954 to 2119

# How each month's name starts in English, Spanish, Portuguese, German and French.
_MONTHS = (
    *("jan|ene", "feb|fev", "mar|mrz|maer", "apr|abr|avr", "may|mai", "jun|juin"),
    *("jul|juil", "aug|ago|aou", "sep|set", "oct|okt|out", "nov", "dec|dez|dic"),
)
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
        parsed = [_day(day, day_first) for day in days.dictionary.to_pylist()]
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


def _day(text: str, day_first: bool) -> date | None:
    text = text.strip()
    if not text:
        return date(1970, 1, 1)
    if serial := re.fullmatch(r"([0-9]{5})([.,]\d*)?", text):
        days = int(serial[1])
        return SPREADSHEET_EPOCH + timedelta(days) if days in SPREADSHEET_DAYS else None
    compact = re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0)?", text)
    figures = list(compact.groups()) if compact else re.findall("[0-9]+", text)
    named = [
        str(number)
        for word in re.findall("[a-z]+", plain_words(text))
        for number, start in enumerate(_MONTHS, 1)
        if re.match(start, word)
    ]
    if len(figures) == 2 and named:
        # The last name, because a weekday such as "martes" may come first.
        figures.insert(1, named[-1])
        day_first = True
    if len(figures) != 3:
        return None
    if len(figures[0]) == 4:
        year, month, day = figures
    elif day_first or re.fullmatch(r"\d+\. ?\d+\. ?\d+\.?", text):
        day, month, year = figures
    else:
        month, day, year = figures
    if len(year) == 2:
        year = ("19" if year >= "70" else "20") + year
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except (ValueError, OverflowError):
        return None
