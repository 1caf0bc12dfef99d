"""Reading weigh tickets: a user's table with one row for each load, or for each field."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.text import name_key, plain_words
from ..common.units import KILOGRAMS_PER_POUND
from .columns import find_column, require_column
from .reading import SUM_LABEL
from .timestamps import dates
from .values import numbers, texts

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
class Ticket:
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


def parse_tickets(table: pd.DataFrame, path: Path) -> list[Ticket]:
    """A ticket for each row of the table in `path` that has a weight and is not a sum."""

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
    tickets: list[Ticket] = []
    unweighed: list[Ticket] = []
    for name, tonnes, moisture, *rest in rows:
        if np.isnan(tonnes):
            unweighed += [Ticket(name, tonnes, None, *rest)] if name else []
            continue
        if SUM_LABEL.match(name or ""):
            continue
        if not name:
            if np.isclose(tonnes, sum(ticket.tonnes for ticket in tickets), rtol=1e-3):
                continue
            raise InputError(f"{path.name} has a weight of {tonnes:g} t in a row without a field.")
        if tonnes < 0:
            raise InputError(f"{path.name} gives {name} a negative weight.")
        if moisture < MOISTURE_LIMITS[0] or moisture > MOISTURE_LIMITS[1]:
            raise InputError(
                f"{path.name} gives {name} a moisture of {moisture:g}. "
                "Give it in per cent, such as 14.5."
            )
        tickets.append(Ticket(name, tonnes, None if np.isnan(moisture) else moisture, *rest))
    harvests = set(map(_harvest_key, tickets))
    if missing := [load for load in unweighed if _harvest_key(load) in harvests]:
        raise InputError(f"{path.name} lacks the weight of one load of {missing[0]}.")
    return tickets


def total_weight(loads: Sequence[Ticket]) -> tuple[float, float | None]:
    """The tonnes of one harvest, and the moisture of those loads that were tested."""
    # Weighting by mass keeps the dry matter of the loads.
    tested = [(load.moisture, load.tonnes) for load in loads if load.moisture and load.tonnes]
    moistures, weights = np.reshape(tested, (-1, 2)).T
    moisture = float(np.average(moistures, weights=weights)) if tested else None
    return sum(load.tonnes for load in loads), moisture


def _harvest_key(load: Ticket) -> tuple[object, ...]:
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
