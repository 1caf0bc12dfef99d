"""One item of a dataset: a season and its yield, from a farm or from the paper's files."""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from datetime import date
from typing import Any

import numpy as np

from ...common.grid import Grid
from .field_data import FieldData


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class LabelledSeason:
    id: str
    field: str
    field_id: str  # shared by all seasons whose boundaries overlap
    crop: str
    country: str
    region: str
    year: int
    seeding: date
    harvest: date | None
    southern: bool
    simulated: bool
    grid: Grid | None  # None if the data are not georeferenced
    sources: dict[str, str]  # the data source of each modality that it has
    ground: str  # its field's own id
    due: date  # the crop calendar's harvest
    outline: Any = None  # a lon/lat shapely geometry
    season_type: str | None = None
    has_map: bool = True
    has_imagery: bool = True
    is_bad: bool = False  # its map was labelled so
    cropped_share: float = 1.0  # of its outline: the ground that its yield in t/ha refers to
    weighed: float | None = None  # t/ha
    typical_yield: float | None = None
    version: str  # changes whenever its data do
    # Loads the given modalities, and the yield map in t/ha with NaN for nodata.
    load: Callable[[Collection[str]], tuple[FieldData, np.ndarray]]
    # Lets all folds of a cross-validation reuse one pixel sample.
    sample_cache: dict[Any, Any] = dataclasses.field(default_factory=dict)

    @property
    def end(self) -> date:
        return self.harvest or self.due

    def history_day(self, cutoff: date | None) -> date:
        """A forecast as of `cutoff` knows the harvests before this day, so never its own."""
        return min(cutoff, self.due, self.end) if cutoff else self.end

    @property
    def place(self) -> str:
        return place_name(self.country, self.region)


def place_name(country: str, region: str) -> str:
    """A region's name is unique only within its country."""
    return ", ".join(filter(None, (region, country)))


def count_fields(seasons: Iterable[LabelledSeason]) -> int:
    return len({season.field_id for season in seasons})
