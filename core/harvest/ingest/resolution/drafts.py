"""A season while it is being worked out."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

import shapely

from ....farm.ledger import FieldBoundary, WeighedTotal
from ....farm.overlap import Cultivation
from .claims import LogClaim
from .statements import Statements, about_crop


@dataclass(kw_only=True, eq=False)
class Draft:
    """It rests on logs, or else on a boundary with a crop and date, or else on a weighed total."""

    logs: list[LogClaim] = field(default_factory=list)  # oldest source first
    boundary: FieldBoundary | None = None  # None: traced around the logs, or as it was weighed
    total: WeighedTotal | None = None
    outline: shapely.Geometry
    crop: str
    seeding_date: date | None = None  # if someone has stated it
    end: date  # the first day of harvest, or the expected one
    is_standing: bool = False
    is_trimmed: bool = False
    is_removed: bool = False
    entered: int = 0  # the order of its oldest source
    said: dict[str, Statements] = field(default_factory=dict)  # of its field and its region
    kept: list[str] = field(default_factory=list)  # changed names that its polygon did not undo
    sources: list[str] = field(default_factory=list)  # ids of all that speaks about it
    description: dict[str, Any] = field(default_factory=dict)  # without the review's corrections
    review: dict[str, Any] = field(default_factory=dict)
    cleaning: dict[str, Any] = field(default_factory=dict)
    drawn: list[dict[str, Any]] = field(default_factory=list)  # as in its manifest
    weighed: dict[str, Any] | None = None
    outgrown: WeighedTotal | None = None  # its total, if that was entered for a smaller outline
    notes: list[str] = field(default_factory=list)

    @property
    def is_traced(self) -> bool:
        return bool(self.logs) and self.boundary is None

    @property
    def cultivation(self) -> Cultivation:
        return Cultivation(self.crop, self.seeding_date, self.end, bool(self.logs))

    @property
    def key(self) -> str:
        if founder := None if self.logs else self.boundary or self.total:
            return founder.id
        return " ".join(sorted(log.key for log in self.logs))

    @property
    def order(self) -> int:
        """That of its newest source."""
        sources = (self.boundary, self.total, *(log.harvest for log in self.logs))
        return max(source.order for source in sources if source)

    @property
    def adopted_from(self) -> str | None:
        """The stored season that it was made from, if no newer source has changed it."""
        sources = (self.boundary, *(log.harvest for log in self.logs))
        origins = {source.adopted_from for source in sources if source}
        return origins.pop() if len(origins) == 1 else None

    def present(self, matter: str) -> Any:
        """A matter of the description as the review has corrected it."""
        corrections = self.review.get("corrections", {})
        corrections = corrections | about_crop(corrections.get("crop"))
        return corrections.get(matter, self.description.get(matter))
