"""A weigh ticket: what the scale said of one load, or of one field's whole harvest."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from ..common.text import name_key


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

    def shares_harvest(self, other: "Ticket") -> bool:
        """Whether both name one field, and nothing else that both state tells them apart."""
        pairs = zip(self._harvest(), other._harvest(), strict=True)
        return name_key(self.field) == name_key(other.field) and all(
            not (ours and theirs) or name_key(ours) == name_key(theirs) for ours, theirs in pairs
        )

    def _harvest(self) -> tuple[str | None, ...]:
        year = self.year or (str(self.day.year) if self.day else "")
        return year[-2:], self.crop, self.region


def total_weight(loads: Sequence[Ticket]) -> tuple[float, float | None]:
    """The tonnes of one harvest, and the moisture of those loads that were tested."""
    # Weighting by mass keeps the dry matter of the loads.
    tested = [(load.moisture, load.tonnes) for load in loads if load.moisture and load.tonnes]
    moistures, weights = np.reshape(tested, (-1, 2)).T
    moisture = float(np.average(moistures, weights=weights)) if tested else None
    return sum(load.tonnes for load in loads), moisture
