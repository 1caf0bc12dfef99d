"""What reading one file gives: a part for each field and harvest, or the reason for a refusal."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry import shape

from ...farm.manifest import LogPart
from ...gis.boundaries import FieldPolygon


@dataclass
class StagedPart:
    """A part whose points wait in the staging folder to be moved into a season."""

    part: LogPart
    path: Path  # of its points
    polygon: FieldPolygon | None
    stated: dict[str, Any]  # field, region, country and seeding_date, from the plan or polygon
    field: str | None  # the plan's name for it, which joins and separates parts
    name: str  # this and `region` are used only for a field that is new to the farm
    region: str | None
    needs: tuple[str, ...]  # the parameters that the warnings about it ask for
    by_clock: bool  # its date comes from the monitor's clock alone

    @cached_property
    def outline(self) -> shapely.Geometry:
        return self.polygon.boundary if self.polygon else shape(self.part.outline)


@dataclass(frozen=True)
class Refusal:
    """A file, or one field of it, that was not added."""

    file: str
    cause: str
    failed: bool = True  # False for what was never meant to be added
    needs: tuple[str, ...] = ()
    point: int | None = None
    field: str | None = None
    first_day: date | None = None


@dataclass
class ReadResult:
    staged_parts: list[StagedPart] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def needs(self) -> set[str]:
        """The parameters that its errors and warnings ask for."""
        for_parts = {name for staged in self.staged_parts for name in staged.needs}
        return for_parts.union(*(refusal.needs for refusal in self.refusals))
