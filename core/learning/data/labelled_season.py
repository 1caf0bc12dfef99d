"""A season with a yield map, wherever it is stored."""

import dataclasses
from collections.abc import Callable, Collection
from datetime import date
from typing import Any

import numpy as np

from ...common.grid import Grid
from .field_data import Observations


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Example:
    id: str
    field: str
    field_id: str  # shared by all seasons that overlap on the ground
    crop: str
    country: str
    region: str
    year: int
    seeding: date
    harvest: date | None
    southern: bool
    simulated: bool
    grid: Grid | None  # None where the source has no georeference
    sources: dict[str, str]  # each modality that it has, and where that came from
    version: str  # changes whenever its data do
    # Given the modalities wanted: the observations, and t/ha on their rectangle with NaN for none.
    load: Callable[[Collection[str]], tuple[Observations, np.ndarray]]
    # Samples that every fold of an evaluation can reuse.
    memo: dict[Any, Any] = dataclasses.field(default_factory=dict)

    @property
    def place(self) -> str:
        """Regions' names are unique only within a country."""
        return place_name(self.country, self.region)


def place_name(country: str, region: str) -> str:
    return ", ".join(filter(None, (region, country)))
