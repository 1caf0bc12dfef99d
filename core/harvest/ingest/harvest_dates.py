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


def check_clocks_against_names(new: Sequence[StagedPart], stored: Sequence[LogPart]) -> None:
    """Where a log's clock and its file name disagree by years, decide which to believe.

    A name may hold the year of the export, so the clock wins. But if most files with the same
    pattern of name agree with their clocks, the name wins.
    """
    votes: Counter[str] = Counter()
    parts = [*stored, *(staged.part for staged in new)]
    for part in {part.source.name: part for part in parts}.values():
        if year_in(part.source.name):
            votes[_pattern(part)] += -1 if _contradicted(part) else 1
    for staged in new:
        if staged.by_clock and (year := _contradicted(staged.part)):
            staged.part = _decided(staged.part, year, believe_name=votes[_pattern(staged.part)] > 0)


def _pattern(part: LogPart) -> str:
    return _YEAR.sub("#", PurePosixPath(part.source.name).name).casefold()


def _contradicted(part: LogPart) -> int | None:
    """The year in the file's name, if it differs from the clock's by more than one."""
    year = year_in(part.source.name)
    return year if year and abs(year - part.first_day.year) > 1 and part.source.parts == 1 else None


def _decided(part: LogPart, year: int, *, believe_name: bool) -> LogPart:
    note = f"The clock says {part.first_day.year} and the file's name {year}."
    if not believe_name:
        return replace(part, notes=[*part.notes, f"{note} The clock was believed."])
    first_day = date(year, part.first_day.month, 1) + timedelta(days=part.first_day.day - 1)
    return replace(
        part,
        first_day=first_day,
        last_day=first_day + (part.last_day - part.first_day),
        notes=[*part.notes, f"{note} The name was believed, as it is right for the other years."],
    )
