"""The crop table, which a user's own table extends or corrects."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from .errors import InputError
from .services import CROP_TABLE
from .text import plain_words

# With one of these words, a crop's name means another plant or another product.
_OTHER_PRODUCT = re.compile(
    r"\b(silage|silagem|silo|ensilage|ensilaje|forage|fourrage|forrajer[oa]|hay|straw|grass|sweet"
    r"|pop|buck|noir|sarraceno)\b"
)

SEEDING_STEP = timedelta(60)


@dataclass(frozen=True)
class Crop:
    name: str
    standard_moisture: float  # %
    max_yield: float  # t/ha
    pounds_per_bushel: float
    us_moisture: float  # %
    seeding_north: str  # MM-DD
    harvest_north: str
    seeding_south: str
    harvest_south: str
    aliases: tuple[str, ...] = field(default=(), repr=False)

    def usual_season(self, harvest_year: int, *, lat: float) -> tuple[date, date]:
        """The calendar's seeding and harvest dates."""
        north = self.seeding_north, self.harvest_north
        seeding, harvest = north if lat >= 0 else (self.seeding_south, self.harvest_south)
        return _on(seeding, harvest_year - (seeding >= harvest)), _on(harvest, harvest_year)

    @property
    def season_days(self) -> int:
        """From seeding to harvest, in the hemisphere where that takes longer."""
        return max(self._lengths())

    def seeding_before(self, harvest: date, *, lat: float) -> date:
        """The calendar's seeding date for a harvest on this day.

        For an unusual harvest it moves in long steps, so as not to leak that date to a forecast.
        """
        usual = (self.usual_season(harvest.year + step, lat=lat)[0] for step in (-1, 0, 1))
        seeding = max(day for day in usual if day < harvest)
        while (harvest - seeding).days > self.season_days + 75:
            seeding += SEEDING_STEP
        while (harvest - seeding).days < 0.6 * min(self._lengths()):
            seeding -= SEEDING_STEP
        return seeding

    def harvest_after(self, seeding: date, *, lat: float) -> date:
        """The calendar's harvest date for a crop sown on this day."""
        usual = (self.usual_season(seeding.year + step, lat=lat)[1] for step in (0, 1))
        days = (min(day for day in usual if day > seeding) - seeding).days
        # Spring cereals and second crops are off the calendar, but still need their time.
        shortest = round(0.75 * min(self._lengths()))
        return seeding + timedelta(min(max(days, shortest), self.season_days + 45))

    def _lengths(self) -> list[int]:
        seasons = (self.usual_season(2002, lat=lat) for lat in (1, -1))
        return [(harvest - seeding).days for seeding, harvest in seasons]


def crops() -> dict[str, Crop]:
    """Every crop by its name."""
    if not (custom := CROP_TABLE.value):
        return _load()
    try:
        # A worker outlives edits to the file.
        return _load(Path(custom), Path(custom).stat().st_mtime_ns)
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read the crop table {custom} as UTF-8 CSV: {error}") from error


def recognise_crop(text: str) -> Crop | None:
    """The one crop that a text such as "Barley - Winter" or "2018_Weizen_D2" names, if any."""
    known = crops().values()
    words = plain_words(text)
    for crop in known:
        if words == plain_words(crop.name) or words in crop.aliases:
            return crop
    words = " ".join(re.sub(r"\d+|\b(winter|sommer)", " ", words).split())
    named = [
        crop
        for crop in known
        if any(f" {name} " in f" {words} " for name in (plain_words(crop.name), *crop.aliases))
    ]
    return named[0] if len(named) == 1 and not _OTHER_PRODUCT.search(words) else None


def known_crop(name: str | None) -> Crop | None:
    """The crop of this name, or None where the table has none."""
    return (crops().get(name) or recognise_crop(name)) if name else None


def find_crop(name: str) -> Crop:
    if crop := known_crop(name):
        return crop
    raise InputError(
        f"Unknown crop '{name}'. Known: {', '.join(crops())}. To add one, name a CSV file in the "
        f"setting '{CROP_TABLE.label}' ({CROP_TABLE.variable})."
    )


@cache
def _load(custom: Path | None = None, _modified: int = 0) -> dict[str, Crop]:
    table: dict[str, Crop] = {}
    for path in filter(None, [Path(__file__).with_name("crops.csv"), custom]):
        for row in _rows(path):
            name = row.get("crop", "").casefold()
            try:
                table[name] = _crop(name, row, table)
            except ValueError as error:
                raise InputError(f"The crop '{name}' in {path}: {error}.") from error
    return table


def _rows(path: Path) -> Iterator[dict[str, str]]:
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip(" ,;\t")]
    delimiter = max(",;\t", key="".join(lines[:1]).count)
    rows = csv.reader(lines, delimiter=delimiter)
    header = [plain_words(name).replace(" ", "_") for name in next(rows, [])]
    for row in rows:
        yield {name: cell.strip() for name, cell in zip(header, row, strict=False) if cell.strip()}


def _crop(name: str, row: Mapping[str, str], table: Mapping[str, Crop]) -> Crop:
    """The crop of a row. An empty cell keeps the value of this crop, or of the one it is `like`."""
    if not name:
        raise ValueError("each row needs a name in the column 'crop'")
    if unknown := row.keys() - {"crop", "like", "aliases", *_READERS}:
        raise ValueError(f"a crop table has no column '{min(unknown)}'")
    base = table.get(row.get("like", name).casefold())
    values = {}
    for column, read in _READERS.items():
        if column not in row and base is None:
            raise ValueError(f"it needs '{column}', or a known crop in the column 'like'")
        try:
            values[column] = read(row[column]) if column in row else getattr(base, column)
        except ValueError:
            raise ValueError(f"'{row[column]}' is not a possible {column}") from None
    aliases = filter(None, map(plain_words, re.split("[;,]", row.get("aliases", ""))))
    earlier = table[name].aliases if name in table else ()
    return Crop(name, **values, aliases=(*earlier, *aliases))


def _on(month_day: str, year: int) -> date:
    month, day = map(int, month_day.split("-"))
    return date(year, month, day)


def _month_day(text: str) -> str:
    return f"{_on(text, 2001):%m-%d}"


def _between(low: float, high: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not low <= (number := float(text.replace(",", "."))) <= high:
            raise ValueError(text)
        return number

    return read


_READERS: dict[str, Callable[[str], Any]] = {
    "standard_moisture": _between(0, 95),
    "max_yield": _between(0.1, 500),
    "pounds_per_bushel": _between(5, 100),
    "us_moisture": _between(0, 95),
    "seeding_north": _month_day,
    "harvest_north": _month_day,
    "seeding_south": _month_day,
    "harvest_south": _month_day,
}
