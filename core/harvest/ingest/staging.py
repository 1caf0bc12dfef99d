"""What reading one file gives: a piece per field and harvest, or the reason for a refusal."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry import shape

from ...farm.manifest import LogPart
from ...gis.boundaries import FieldPolygon


@dataclass(frozen=True)
class StagedPart:
    """A part on its way into the farm."""

    part: LogPart
    staged: Path  # its points
    polygon: FieldPolygon | None
    stated: dict[str, Any]  # field, region, country and seeding_date, from the plan or polygon
    field: str | None  # the plan's name for it, which joins and separates pieces
    name: str  # these two serve where the farm does not know the field
    region: str | None
    by_clock: bool  # its date is only the monitor's

    @cached_property
    def outline(self) -> shapely.Geometry:
        return self.polygon.boundary if self.polygon else shape(self.part.outline)


@dataclass(frozen=True)
class Refusal:
    """A file, or one field of it, that was not added."""

    file: str
    cause: str
    failed: bool = True  # False for what was never meant to be added
    point: int | None = None
    field: str | None = None
    first_day: date | None = None


@dataclass
class ReadResult:
    staged_parts: list[StagedPart] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
