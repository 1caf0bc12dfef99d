"""Which pieces of logs are one harvest of one field."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import shapely

from ....common.grid import utm_crs
from ....common.text import name_key
from ....farm.overlap import (
    SAME_GROUND,
    SpatialIndex,
    is_same_ground,
    is_same_season,
    likeness,
    share_within,
)
from ....gis.crs import LON_LAT, reproject
from .boundary_matching import precedence
from .claims import LogClaim
from .drafts import Draft

# Passes of one field lie edge to edge; between two fields there is at least a furrow or a track.
SEAM = 1.0  # m
# Two logs are one field if their seam is this long, against the side of the smaller's square.
SHORTEST_SEAM = 0.4
WITHIN = 0.8  # of a log's area lies in a field that is known from another harvest
NEIGHBOUR_DEGREES, NAMESAKE_DEGREES = 0.0001, 0.02


def group_logs(claims: Sequence[LogClaim]) -> list[Draft]:
    groups = _Groups(sorted(claims, key=lambda claim: (claim.day(), claim.outline.bounds)))
    groups.join_drawn()
    groups.join_neighbours()
    groups.join_namesakes()
    groups.join_parts_of_known_fields()
    return [_draft(members) for members in groups.all()]


class _Group:
    def __init__(self, claim: LogClaim) -> None:
        self.members = [claim]
        self.day = claim.day()
        self.crops = {claim.crop(), claim.harvest.crop} - {None}
        name = None if claim.boundary else claim.statements.decided("field")
        # Two groups that differ in any of these stay apart.
        self.fixed = {
            "field": name and name_key(name),
            "crop": claim.statements.decided("crop"),
            "season": claim.harvest.adopted_from if _is_as_adopted(claim) else None,
        }

    def is_same_harvest(self, other: "_Group") -> bool:
        clashes = (
            value and other.fixed[matter] not in (None, value)
            for matter, value in self.fixed.items()
        )
        return bool(
            self.crops & other.crops and is_same_season(self.day, other.day) and not any(clashes)
        )


class _Groups:
    def __init__(self, claims: Sequence[LogClaim]) -> None:
        self._claims = claims
        self._group_of = {id(claim): _Group(claim) for claim in claims}
        self._traced = [claim for claim in claims if claim.boundary is None]

    def all(self) -> list[list[LogClaim]]:
        groups = {id(group): group for group in self._group_of.values()}
        return [group.members for group in groups.values()]

    def join_drawn(self) -> None:
        """Each piece joins the first one in a like boundary, so that no chain of them forms."""
        ranks = [(precedence(claim.boundary), claim) for claim in self._claims if claim.boundary]
        drawn = [claim for _, claim in sorted(ranks, key=lambda pair: pair[0])]
        index, leaders = SpatialIndex(drawn, lambda claim: claim.outline), set()
        for claim in drawn:
            for other in index.touching(claim.outline):
                is_alike = (
                    id(other) in leaders and likeness(claim.outline, other.outline) >= SAME_GROUND
                )
                if is_alike and self._join(other, claim):
                    break
            else:
                leaders.add(id(claim))

    def join_neighbours(self) -> None:
        index = SpatialIndex(self._traced, lambda claim: claim.outline)
        for claim in self._traced:
            for other in index.touching(claim.outline, within=NEIGHBOUR_DEGREES):
                if self._may_join(claim, other) and (
                    is_same_ground(claim.outline, other.outline)
                    or _abut(claim.outline, other.outline)
                ):
                    self._join(claim, other)

    def join_namesakes(self) -> None:
        """A name that a person gave joins pieces that do not touch."""
        namesakes = defaultdict(list)
        for claim in self._traced:
            if name := claim.statements.decided("field"):
                namesakes[name_key(name)].append(claim)
        for claims in namesakes.values():
            index = SpatialIndex(claims, lambda claim: claim.outline)
            for claim in claims:
                for other in index.touching(claim.outline, within=NAMESAKE_DEGREES):
                    self._join(claim, other)

    def join_parts_of_known_fields(self) -> None:
        index = SpatialIndex(self._traced, lambda claim: claim.outline)
        for field in [_draft(members) for members in self.all()] if self._traced else []:
            parts = [
                claim
                for claim in index.touching(field.outline)
                if not is_same_season(claim.day(), field.end)
                and share_within(claim.outline, field.outline) >= WITHIN
            ]
            for first, second in pairwise(
                sorted(parts, key=lambda claim: (claim.crop(), claim.day()))
            ):
                self._join(first, second)

    def _may_join(self, first: LogClaim, second: LogClaim) -> bool:
        group, other = self._group_of[id(first)], self._group_of[id(second)]
        return group is not other and group.is_same_harvest(other)

    def _join(self, first: LogClaim, second: LogClaim) -> bool:
        if not self._may_join(first, second):
            return False
        group, other = self._group_of[id(first)], self._group_of[id(second)]
        group.members += other.members
        group.day, group.crops = min(group.day, other.day), group.crops | other.crops
        group.fixed = {
            matter: value or other.fixed[matter] for matter, value in group.fixed.items()
        }
        self._group_of |= {id(claim): group for claim in other.members}
        return True


def _is_as_adopted(claim: LogClaim) -> bool:
    """Whether no newer boundary or name has a say in where an adopted log belongs."""
    if claim.boundary:
        return claim.boundary.adopted_from is not None
    name = claim.statements.latest("field")
    return not name or name.order <= claim.harvest.order


def _draft(members: Sequence[LogClaim]) -> Draft:
    logs = sorted(members, key=lambda claim: (claim.harvest.order, claim.harvest.file, claim.key))
    boundary = min(filter(None, (log.boundary for log in logs)), key=precedence, default=None)
    decided = [log for log in logs if log.statements.decided("crop")]
    crop = (decided or logs)[-1].crop()
    sown = (log.statements for log in logs if log.statements.value("crop") in (None, crop))
    return Draft(
        logs=logs,
        boundary=boundary,
        outline=boundary.outline if boundary else joined([log.outline for log in logs]),
        crop=crop,
        seeding_date=next(filter(None, (said.day("seeding_date") for said in sown)), None),
        end=min(log.day() for log in logs),
    )


def joined(outlines: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """The union of the outlines, with the seams between them closed."""
    if len(outlines) == 1:
        return outlines[0]
    outlines = sorted(outlines, key=lambda outline: outline.bounds)
    crs = local_crs(outlines[0])
    widened = [
        reproject(outline, LON_LAT, crs).buffer(3, join_style="mitre") for outline in outlines
    ]
    closed = shapely.union_all(widened).buffer(-3, join_style="mitre")
    return reproject(closed, crs, LON_LAT).buffer(0)


def local_crs(outline: shapely.Geometry) -> str:
    centre = outline.centroid
    return utm_crs(lon=centre.x, lat=centre.y)


def _abut(first: shapely.Geometry, second: shapely.Geometry) -> bool:
    crs = local_crs(first)
    metric = (reproject(outline, LON_LAT, crs) for outline in (first, second))
    smaller, larger = sorted(metric, key=lambda outline: outline.area)
    seam = smaller.boundary.intersection(larger.buffer(SEAM))
    return seam.length >= SHORTEST_SEAM * smaller.area**0.5
