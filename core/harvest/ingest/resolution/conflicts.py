"""No ground carries two seasons at one time: the weaker of two is trimmed or replaced."""

from collections.abc import Callable, Sequence

import shapely

from ....farm.overlap import (
    LEEWAY,
    SAME_GROUND,
    SpatialIndex,
    are_concurrent,
    is_same_ground,
    likeness,
    share_within,
)
from ....gis.crs import LON_LAT, reproject
from .boundary_matching import has_same_name
from .drafts import Draft
from .grouping import local_crs

# Less than this share of an outline is the rounding of a shared edge.
NEGLIGIBLE = 1e-4
# What trimming leaves is no field unless it has this share of the area and is this wide somewhere.
LEAST_REMAINDER, LEAST_WIDTH = 0.05, 10.0


def settle_conflicts(
    drafts: Sequence[Draft], trace: Callable[[Draft], shapely.Geometry]
) -> list[Draft]:
    """The drafts that keep some ground. `trace` gives the area under a draft's logs."""
    _leave_resown_parts(drafts, trace)
    ranked = sorted(drafts, key=_strength, reverse=True)
    sharing = _sharing_a_boundary(ranked)
    for draft in sharing:
        draft.outline, draft.is_trimmed = _polygons(trace(draft).intersection(draft.outline)), True
    covered = set(sharing).difference(_without_overlaps(sharing))
    ranked = [draft for draft in ranked if draft not in covered]
    # A crop that has replaced the other one altogether has the whole field again.
    still_sharing = _sharing_a_boundary(ranked)
    for draft in set(sharing).difference(covered, still_sharing):
        assert draft.boundary
        draft.outline, draft.is_trimmed = draft.boundary.outline, False
    return _without_overlaps(ranked)


def _leave_resown_parts(
    drafts: Sequence[Draft], trace: Callable[[Draft], shapely.Geometry]
) -> None:
    """A log does not win back ground that it skipped because another crop stood there by then."""
    sown = [(draft.outline, draft.seeding_date, draft) for draft in drafts if draft.seeding_date]
    index = SpatialIndex(sown, lambda entry: entry[0])
    for draft in (draft for draft in drafts if draft.logs and draft.boundary):
        standing = [
            outline
            for outline, seeding, other in index.touching(draft.outline)
            if seeding + LEEWAY < draft.end < other.end - LEEWAY
            and share_within(outline, draft.outline) > SAME_GROUND
            and share_within(outline, trace(draft)) < SAME_GROUND
        ]
        if standing and (remainder := _remainder(draft.outline, shapely.union_all(standing))):
            draft.outline, draft.is_trimmed = remainder, True


def _strength(draft: Draft) -> tuple[object, ...]:
    """Logs beat plans, a drawn edge beats a traced one, and the newer source beats the older."""
    row = draft.boundary.row if draft.boundary else 0
    kind = (bool(draft.logs), bool(draft.boundary))
    return *kind, draft.order, -draft.outline.area, row, draft.end, draft.key


def _sharing_a_boundary(drafts: Sequence[Draft]) -> list[Draft]:
    """The logged drafts in whose boundary another crop was logged at the same time."""
    pairs = [(draft, draft.boundary.outline) for draft in drafts if draft.logs and draft.boundary]
    index = SpatialIndex(pairs, lambda pair: pair[1])
    return [
        draft
        for draft, outline in pairs
        if any(
            _are_rivals(draft, other) and likeness(outline, others) >= SAME_GROUND
            for other, others in index.touching(outline)
        )
    ]


def _without_overlaps(ranked: Sequence[Draft]) -> list[Draft]:
    ranked = [draft for draft in ranked if draft.outline.area]
    index, kept = SpatialIndex(ranked, lambda draft: draft.outline), dict[Draft, None]()
    for draft in ranked:
        winners = [
            other
            for other in index.touching(draft.outline)
            if other in kept
            and _are_rivals(draft, other)
            and share_within(draft.outline, other.outline) > NEGLIGIBLE
        ]
        if any(_is_replaced(draft, winner) for winner in winners):
            continue
        if winners:
            taken = shapely.union_all([winner.outline for winner in winners])
            if not (remainder := _remainder(draft.outline, taken)):
                continue
            draft.outline, draft.is_trimmed = remainder, True
        kept[draft] = None
    return list(kept)


def _are_rivals(first: Draft, second: Draft) -> bool:
    # Seasons that were found in the farm stay as they are. Whoever sums them takes only one.
    origins = {first.adopted_from, second.adopted_from}
    both_adopted = None not in origins and len(origins) > 1
    return (
        first is not second
        and not both_adopted
        and are_concurrent(first.cultivation, second.cultivation)
    )


def _is_replaced(draft: Draft, winner: Draft) -> bool:
    """Whether the winner is a new drawing of the same field, and leaves none of the old one."""
    if draft.logs or not is_same_ground(draft.outline, winner.outline):
        return False
    if not (draft.boundary and winner.boundary):
        return draft.boundary is None
    if draft.boundary.order == winner.boundary.order:
        return likeness(draft.outline, winner.outline) >= SAME_GROUND
    return has_same_name(draft.boundary, winner.boundary) or (
        draft.crop == winner.crop and likeness(draft.outline, winner.outline) >= SAME_GROUND
    )


def _remainder(outline: shapely.Geometry, taken: shapely.Geometry) -> shapely.Geometry | None:
    """What is left of an outline, without the slivers along a redrawn edge."""
    crs = local_crs(outline)
    parts = [
        part
        for part in shapely.get_parts(_polygons(outline.difference(taken)))
        if part.area > SAME_GROUND * outline.area
        or not reproject(part, LON_LAT, crs).buffer(-LEAST_WIDTH / 2).is_empty
    ]
    remainder = shapely.union_all(parts)
    return remainder if remainder.area > LEAST_REMAINDER * outline.area else None


def _polygons(geometry: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(geometry)
    return shapely.union_all(parts[shapely.area(parts) > 0])
