"""When a log was harvested. Monitors' clocks are often unset or wrong."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import PurePosixPath

from ...common.crops import Crop
from ...farm.manifest import FIRST_SENTINEL_YEAR, LogPart
from .staging import StagedPart

_YEAR = re.compile(r"(?<![\d.])(199\d|20[0-9]\d)(?!\d)")


def year_in(name: str) -> int | None:
    """The one possible harvest year in a file's name."""
    years = {int(year) for year in _YEAR.findall(PurePosixPath(name).stem)}
    return year if len(years) == 1 and (year := years.pop()) <= date.today().year else None


def calendar_day(crop: Crop, year: int | None, lat: float) -> date | None:
    """A harvest day for an undated log, if no satellite scene can depend on the guess."""
    if year is None or year >= FIRST_SENTINEL_YEAR:
        return None
    return crop.usual_season(year, lat=lat)[1]


def checked_against_names(staged_parts: Sequence[StagedPart], stored: Sequence[LogPart]) -> list[StagedPart]:
    """Doubt a clock that is years off the year in its file's name.

    A name may hold the year of the export. It is believed only where files that are named in
    the same way have shown that theirs is the year of the harvest.
    """
    votes: Counter[str] = Counter()
    for part in {part.source.name: part for part in [*stored, *(p.part for p in staged_parts)]}.values():
        if year_in(part.source.name):
            votes[_pattern(part)] += -1 if _contradicted(part) else 1
    return [
        replace(staged, part=_doubted(staged.part, believe_name=votes[_pattern(staged.part)] > 0))
        if staged.by_clock and _contradicted(staged.part)
        else staged
        for staged in staged_parts
    ]


def in_year(day: date, year: int) -> date:
    return date(year, day.month, 1) + timedelta(days=day.day - 1)


def _pattern(part: LogPart) -> str:
    return _YEAR.sub("#", PurePosixPath(part.source.name).name).casefold()


def _contradicted(part: LogPart) -> int | None:
    """The year in the file's name, if no way of counting crop years makes it the clock's."""
    year = year_in(part.source.name)
    return year if year and abs(year - part.first_day.year) > 1 and part.source.parts == 1 else None


def _doubted(part: LogPart, *, believe_name: bool) -> LogPart:
    year = _contradicted(part)
    assert year
    note = f"The clock says {part.first_day.year} and the file's name {year}."
    if not believe_name:
        return replace(part, notes=[*part.notes, f"{note} The clock was believed."])
    first_day = in_year(part.first_day, year)
    return replace(
        part,
        first_day=first_day,
        last_day=first_day + (part.last_day - part.first_day),
        notes=[*part.notes, f"{note} The name was believed, as it is right for the other years."],
    )
