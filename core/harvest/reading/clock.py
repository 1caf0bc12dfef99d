"""The time of each point, and from that the order in which the machine drove."""

import re
from datetime import date

import numpy as np
import pandas as pd

from ...common.dates import SPREADSHEET_DAYS, SPREADSHEET_EPOCH
from ...common.errors import InputError
from ...tables.timestamps import AmbiguousDates, timestamps
from ..points import harvest_days
from .georeferencing import Positions
from .raw_log import JUNK_SHARE, RawLog, positive, positive_median, sample
from .vocabulary import Column

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "ms")
_FIGURE = r"[+-]?(\d*|\d{1,3}([.,\s]\d{3})+)([.,]\d*)?([eE][+-]?\d+)?$"  # but not 27.07.2018
_LAST_SECOND = 4e9  # 2096: later times are noise, and some formats cannot hold them


def read_times(raw: RawLog) -> np.ndarray:
    """Each point's time, from one column or several; NaT if unknown."""
    days, clock = _days_from_parts(raw), _clock_from_parts(raw, "hour", "minute", "second")
    for column in raw.columns_for("time") if days is None or clock is None else ():
        times, spelling = _parse(raw, column)
        known = sample(times[~np.isnat(times)])
        if not len(known):
            continue
        dated = _median_time(known) > _EPOCH + 365 * _DAY
        timed = (known != known.astype("datetime64[D]")).any()
        if (timed and (clock is None or dated)) or (dated and not timed and days is None):
            raw.record_column(column, unit=spelling)
            days, clock = (days, times) if timed else (times, clock)
        if dated and timed:
            days = None
        if clock is not None and (dated or days is not None):
            break
    if clock is None:
        clock = _clock_from_parts(raw, "hour", "minute")
    return _on_given_date(raw, _combine(days, clock, len(raw.table)))


def driving_order(raw: RawLog, positions: Positions, times: np.ndarray) -> np.ndarray | None:
    """The rows by machine and time; None if they are in order, or cannot be put in it."""
    keys = [times.astype(np.int64)]
    if machine := raw.column_for("machine"):
        keys.append(pd.factorize(raw.table[machine.name], sort=True)[0])
    if section := raw.column_for("section"):
        keys.insert(0, pd.factorize(raw.table[section.name], sort=True)[0])
    if record := raw.column_for("record"):
        ids = pd.to_numeric(raw.table[record.name][:100], errors="coerce")
        if ids.notna().all() and (np.diff(np.sort(raw.numbers(record))) > 0).all():
            keys.insert(0, raw.numbers(record))
    order = np.lexsort(keys)
    if (np.diff(order) == 1).all():
        return None

    def path_length(rows: np.ndarray | slice) -> float:
        steps = np.hypot(np.diff(positions.x[rows]), np.diff(positions.y[rows]))
        return float(np.nansum(np.minimum(steps, 30)))

    # A longer path means that sorting has interleaved two unnamed machines or two runs of a clock.
    tolerance = 1.5 if section else 1.1
    return order if path_length(order) <= tolerance * path_length(slice(None)) else None


def _parts(raw: RawLog, *roles: str) -> list[np.ndarray] | None:
    """The numbers in the column of each role, if all are there."""
    columns = list(filter(None, map(raw.column_for, roles)))
    try:
        return list(map(raw.numbers, columns)) if len(columns) == len(roles) else None
    except InputError:
        return None


def _days_from_parts(raw: RawLog) -> np.ndarray | None:
    for roles in (("year", "month", "day"), ("year", "day_of_year")):
        if (parts := _parts(raw, *roles)) is None:
            continue
        year = np.where(parts[0] < 100, parts[0] + 2000, parts[0])
        month, day = parts[1:] if "month" in roles else (1, 1)
        later = 0 if "month" in roles else parts[1] - 1
        dates = pd.to_datetime(
            pd.DataFrame({"year": year, "month": month, "day": day}).fillna(0), errors="coerce"
        )
        seconds = (dates.to_numpy("datetime64[ms]") - _EPOCH) / np.timedelta64(1, "s")
        if np.isfinite(seconds).any():
            _record_parts(raw, roles)
            return _from_seconds(seconds + 86_400 * later)
    return None


def _clock_from_parts(raw: RawLog, *roles: str) -> np.ndarray | None:
    if parts := _parts(raw, *roles):
        seconds = np.dot((3600, 60, 1)[: len(parts)], parts)
        if 0 < positive_median(seconds) <= 86_400:
            _record_parts(raw, roles)
            return _from_seconds(seconds)
    return None


def _record_parts(raw: RawLog, roles: tuple[str, ...]) -> None:
    for column in filter(None, map(raw.column_for, roles)):
        raw.record_column(column)


def _parse(raw: RawLog, column: Column) -> tuple[np.ndarray, str]:
    values = raw.table[column.name]
    try:
        if pd.api.types.is_numeric_dtype(values) or _looks_numeric(values):
            return _from_numbers(raw.numbers(column))
        times = timestamps(raw.table, column.name, junk_share=JUNK_SHARE)
    except AmbiguousDates as ambiguity:
        times = _disambiguate(raw, column, ambiguity.readings)
    except InputError as error:
        raw.warn(f"{error} It is left out.")
        times = np.full(len(values), "NaT", "datetime64[ms]")
    return _from_seconds((times - _EPOCH) / np.timedelta64(1, "s")), "date or time"


def _looks_numeric(values: pd.Series) -> bool:
    head = [str(value) for value in values[:1000].dropna()[:20]]
    figures = [text for text in head if re.match(_FIGURE, text)]
    return 2 * len(figures) > len(head)


def _from_numbers(values: np.ndarray) -> tuple[np.ndarray, str]:
    """Tell the many numeric clocks apart by their size and by how fast they tick."""
    size = positive_median(values)
    gaps = np.diff(np.sort(positive(values[:2000])))
    slow = not len(gaps) or np.median(gaps) < 0.01
    if 1.9e13 < size < 2.1e13 or (1.9e7 < size < 2.1e7 and slow):
        pattern = "%Y%m%d%H%M%S" if size > 1e13 else "%Y%m%d"
        digits = pd.Series(values).map("{:.0f}".format)
        times = pd.to_datetime(digits, format=pattern, errors="coerce")
        return times.to_numpy("datetime64[ms]"), "digits of the date"
    if size > 1e11:
        return _from_seconds(values / 1000), "ms since 1970"
    if slow and (size < 1 or SPREADSHEET_DAYS.start < size < SPREADSHEET_DAYS.stop):
        seconds = (values - (size > 1) * (date(1970, 1, 1) - SPREADSHEET_EPOCH).days) * 86_400
        # Five decimals of a day are 0.864 s, so they stand for whole seconds.
        coarse = np.allclose(values[:100], values[:100].round(5), 0, 1e-9, equal_nan=True)
        return _from_seconds(seconds.round() if coarse else seconds), "spreadsheet days"
    known = positive(values)
    minutes, seconds = known // 100 % 100, known % 100
    if size < 240_000 and np.ptp(known) > 200 and max(minutes.max(), seconds.max()) < 60:
        clock = values // 10_000 * 3600 + values // 100 % 100 * 60 + values % 100
        return _from_seconds(clock), "hhmmss"
    return _from_seconds(values), "s since 1970" if size > 3e8 else "s, without a date"


def _from_seconds(seconds: np.ndarray) -> np.ndarray:
    valid = np.abs(seconds) < _LAST_SECOND
    times = np.where(valid, seconds * 1000, 0).round().astype("datetime64[ms]")
    return np.where(valid, times, np.datetime64("NaT", "ms"))


def _disambiguate(raw: RawLog, column: Column, readings: dict[str, np.ndarray]) -> np.ndarray:
    starts, ends = (
        {first: extreme(times).astype("datetime64[D]") for first, times in readings.items()}
        for extreme in (np.nanmin, np.nanmax)
    )
    given = raw.overrides.date
    is_american = raw.layout.month_first or (raw.in_north_america and raw.unit_system == "US")
    fitting = set(readings)
    for likely in (
        {first for first in readings if given and starts[first] == np.datetime64(given)},
        # A harvest goes on from day to day, not from month to month or from year to year.
        {first for first in readings if ends[first] - starts[first] < 14 * _DAY},
        {first for first in readings if starts[first].item().year == ends[first].item().year},
        {first for first in readings if starts[first] <= np.datetime64(date.today())},
        {"month"} if is_american else set(),
    ):
        fitting = fitting & likely or fitting
    if len(fitting) == 1:
        return readings[fitting.pop()]
    left = [times for first, times in readings.items() if first in fitting]
    if not given:
        either = " or on ".join(str(_first_day(times)) for times in left)
        raw.warn(f"By '{column.name}', the harvest began on {either}. Set `date`.", needs=("date",))
    # Only the day is in doubt: the time of day still tells the order of the points.
    shortest = min(left, key=lambda times: np.nanmax(times) - np.nanmin(times))
    return move_to(shortest, date(1970, 1, 1))


def _combine(days: np.ndarray | None, clock: np.ndarray | None, count: int) -> np.ndarray:
    if clock is None:
        return np.full(count, "NaT", "datetime64[ms]") if days is None else days
    if days is None:
        return clock
    if np.nanmax(clock) <= _EPOCH + _DAY:
        return days + (clock - _EPOCH)
    return clock + (_first_day(days) - _first_day(clock))


def _on_given_date(raw: RawLog, times: np.ndarray) -> np.ndarray:
    given, untimed = raw.overrides.date, np.isnat(times).all()
    if given:
        raw.record_value("date", str(given), "`date`")
        return move_to(times, given)
    believed = harvest_days(pd.DataFrame({"time": times}, copy=False))
    named = [int(year) for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", raw.name)]
    if untimed or (not believed and _first_day(times) < _EPOCH + 365 * _DAY):
        if not any("date" in warning.needs for warning in raw.warnings):
            raw.warn("It does not say when it was harvested. Set `date`.", needs=("date",))
    elif not believed:
        raw.warn(f"Its date, {_first_day(times)}, cannot be true. Set `date`.", needs=("date",))
    elif named and all(abs(year - believed[0].year) > 1 for year in named):
        doubt = f"Its clock says {believed[0]}, but its name says {named[0]}."
        raw.warn(f"{doubt} If the clock was wrong, set `date`.", needs=("date",))
    return times


def move_to(times: np.ndarray, first_day: date) -> np.ndarray:
    """The times, moved by whole days so that they start on `first_day`."""
    if np.isnat(times).all():
        return np.full(len(times), first_day, "datetime64[ms]")
    return times + (np.datetime64(first_day) - _first_day(times))


def _first_day(times: np.ndarray) -> np.datetime64:
    known = times[~np.isnat(times)]
    return known[known > _median_time(known) - 120 * _DAY].min().astype("datetime64[D]")


def _median_time(times: np.ndarray) -> np.datetime64:
    return np.partition(times, len(times) // 2)[len(times) // 2]
