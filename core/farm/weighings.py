"""A user's table of what the weighbridge said: one row for each load, or for each field."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.text import is_year, name_key, plain_words
from ..common.units import KILOGRAMS_PER_POUND
from ..gis.attributes import read_attributes
from ..tables.columns import find_column, require_column
from ..tables.reading import SUM_LABEL
from ..tables.timestamps import dates
from ..tables.values import numbers, texts
from .registry import SAME_SEASON
from .season import Season

MOISTURE_LIMITS = (1.0, 75.0)  # %
# "Tons" is absent: they are short in America and metric elsewhere.
_TONNES_PER_UNIT = {
    **dict.fromkeys(("t", "tn", "tonne", "tonnes", "tonnen", "toneladas"), 1.0),
    **dict.fromkeys(("dt", "qq"), 0.1),
    **dict.fromkeys(("kg", "kgs", "kilos"), 0.001),
    **dict.fromkeys(("lb", "lbs"), KILOGRAMS_PER_POUND / 1000),
}
# What a header says besides its unit. Earlier patterns win, and none takes a gross weight.
_WEIGHT_NAMES = (
    r"(peso |poids )?(net|neto|netos|netto|liquido)( ?(weight|wt|gewicht))?",
    r"(total|weighed|weight|gewicht|menge|peso|poids)?",
)


@dataclass(frozen=True)
class Weighing:
    field: str
    tonnes: float
    moisture: float | None  # %
    day: date | None
    year: str | None
    crop: str | None
    region: str | None

    def __str__(self) -> str:
        parts = (self.field, self.crop, self.day or self.year, self.region)
        return ", ".join(map(str, filter(None, parts)))

    def names(self, season: Season) -> bool:
        return _same(self.field, season.field) or self.field == season.id

    def fits(self, season: Season) -> bool:
        return (
            self.names(season)
            and self._is_of_harvest(season)
            and (not self.crop or find_crop(self.crop).name == season.crop)
            and (not self.region or not season.region or _same(self.region, season.region))
        )

    def _is_of_harvest(self, season: Season) -> bool:
        if self.day and season.harvest_date:
            return abs(self.day - season.harvest_date) <= SAME_SEASON
        return not (year := self.year or (self.day and str(self.day.year))) or is_year(
            year, season.year
        )


def read_weighings(path: Path) -> list[Weighing]:
    """The rows that have a weight, less those of sums."""
    table = read_attributes(path)

    def cells(read: Callable[..., Any], *names: str) -> Sequence[Any]:
        column = find_column(table, *names)
        return read(table, column) if column else [None] * len(table)

    rows = zip(
        texts(table, require_column(table, "field", source=path)),
        _tonnes(table, path).tolist(),
        np.array(cells(numbers, "moisture"), float).tolist(),
        cells(dates, "date", "harvest_date"),
        *(cells(texts, name) for name in ("year", "crop", "region")),
        strict=True,
    )
    weighings: list[Weighing] = []
    unweighed: list[Weighing] = []
    for name, tonnes, moisture, *rest in rows:
        if np.isnan(tonnes):
            unweighed += [Weighing(name, tonnes, None, *rest)] if name else []
            continue
        if SUM_LABEL.match(name or ""):
            continue
        if not name:
            if np.isclose(tonnes, sum(each.tonnes for each in weighings), rtol=1e-3):
                continue
            raise InputError(f"{path.name} has a weight of {tonnes:g} t in a row without a field.")
        if tonnes < 0:
            raise InputError(f"{path.name} gives {name} a negative weight.")
        if moisture < MOISTURE_LIMITS[0] or moisture > MOISTURE_LIMITS[1]:
            raise InputError(
                f"{path.name} gives {name} a moisture of {moisture:g}. "
                "Give it in per cent, such as 14.5."
            )
        weighings.append(Weighing(name, tonnes, None if np.isnan(moisture) else moisture, *rest))
    harvests = set(map(_harvest, weighings))
    if missing := [each for each in unweighed if _harvest(each) in harvests]:
        raise InputError(f"{path.name} lacks the weight of one load of {missing[0]}.")
    return weighings


def total_of(loads: Sequence[Weighing]) -> tuple[float, float | None]:
    """The tonnes of one harvest, and the moisture of those loads that were tested."""
    # Weighting by mass keeps the dry matter of the loads.
    tested = [(load.moisture, load.tonnes) for load in loads if load.moisture and load.tonnes]
    moistures, weights = np.reshape(tested, (-1, 2)).T
    moisture = float(np.average(moistures, weights=weights)) if tested else None
    return sum(load.tonnes for load in loads), moisture


def _harvest(load: Weighing) -> tuple[object, ...]:
    return name_key(load.field), load.year or (load.day and load.day.year), load.crop, load.region


def _tonnes(table: pd.DataFrame, path: Path) -> np.ndarray:
    for pattern in _WEIGHT_NAMES:
        for column in table.columns:
            words = plain_words(str(column)).split()
            factors = {_TONNES_PER_UNIT[word] for word in words if word in _TONNES_PER_UNIT}
            name = " ".join(word for word in words if word not in _TONNES_PER_UNIT)
            if len(factors) == 1 and re.fullmatch(pattern, name):
                return numbers(table, column) * factors.pop()
    raise InputError(
        f"{path.name} needs a column named 'tonnes', or a net weight with its unit, such as "
        f"'Net (kg)'. It has: {', '.join(map(str, table.columns))}."
    )


def _same(one: str, other: str) -> bool:
    return name_key(one) == name_key(other)
