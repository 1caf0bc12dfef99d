"""Giving each season its share of what was weighed, also after fields have split or merged."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import shapely
from shapely.geometry import mapping

from ....common.crops import find_crop
from ....common.moisture import at_moisture
from ....farm.ledger import FieldBoundary, WeighedTotal
from ....farm.overlap import (
    LEEWAY,
    SAME_GROUND,
    SAME_SEASON,
    WHOLE_FIELD,
    SpatialIndex,
    is_same_ground,
    is_same_season,
    share_within,
)
from ....gis.crs import LON_LAT, reproject
from .drafts import Draft
from .grouping import local_crs
from .naming import History
from .statements import DecisionIndex, Statements, about_crop

# A field that is drawn anew is the one that was weighed while that makes up this much of it.
SAME_FIELD = 0.6
ROUNDING = 0.995  # From this share, an outline holds all of another.
RIM = 5.0  # m by which swaths and poor fixes reach beyond a field
_NOWHERE = shapely.Polygon()


class Share(NamedTuple):
    total: WeighedTotal
    fraction: float


def share_totals(
    totals: Sequence[WeighedTotal],
    history: History,
    decisions: DecisionIndex,
    boundaries: Sequence[FieldBoundary],
    cut_off: Sequence[tuple[shapely.Geometry, date]],
    trace: Callable[[Draft], shapely.Geometry],
) -> None:
    """`cut_off` is logged ground that is in no season. Like removed ground, it keeps its share."""
    index, by_source = SpatialIndex(list(history), lambda draft: draft.outline), defaultdict(list)
    for draft in history if totals else ():
        for source in draft.sources:
            by_source[source].append(draft)
    shares: defaultdict[Draft, list[Share]] = defaultdict(list)
    entered: defaultdict[Draft, list[WeighedTotal]] = defaultdict(list)  # also replaced ones
    for total in sorted(totals, key=lambda total: -total.order):
        if not (drafts := _weighed_seasons(total, index, by_source, decisions)):
            continue
        removed = decisions.removed_ground(total.id, total.order)
        inside = shapely.union_all([draft.outline for draft in drafts])
        covered, lost = share_within(total.outline, inside), 0.0
        if covered < ROUNDING:
            harvested = [outline for outline, day in cut_off if is_same_season(day, total.day)]
            harvested += [*removed, *(trace(draft) for draft in drafts if draft.logs)]
            lost = _share_outside(total.outline, harvested, inside)
        is_namesake = [draft.description["field"] for draft in drafts] == [total.field_name]
        if covered < WHOLE_FIELD and is_namesake and not (lost and covered):
            # The field was drawn too large, or in the wrong place.
            total = replace(total, outline=drafts[0].outline, tonnes=total.tonnes * (1 - lost))
            covered = 1
        elif is_namesake or covered + lost >= WHOLE_FIELD:
            covered /= covered + lost  # The rest of its outline gave no grain.
        weights = _weights(drafts, total)
        for draft, weight in zip(drafts, weights, strict=True):
            newer = [other.outline for other in entered[draft] if not other.gap_to(total)]
            entered[draft].append(total)
            ground = draft.outline.intersection(total.outline)
            left = 1 - share_within(ground, shapely.union_all([*removed, *newer, _NOWHERE]))
            if left > 1 - WHOLE_FIELD:
                fraction = weight / sum(weights) * covered * (left if left < ROUNDING else 1)
                shares[draft].append(Share(total, fraction))
                draft.sources = sorted({*draft.sources, total.id})
    polygons = SpatialIndex([boundary.outline for boundary in boundaries], lambda outline: outline)
    for draft, parts in shares.items():
        if parts and _is_weighed_whole(draft, parts, polygons):
            _assign(draft, parts, history[draft])


def _weighed_seasons(
    total: WeighedTotal,
    index: SpatialIndex[Draft],
    by_source: Mapping[str, Sequence[Draft]],
    decisions: DecisionIndex,
) -> list[Draft]:
    """Those on its ground that continue its season or share its crop and time, or its field."""
    heirs = [draft for source in (total.id, *total.sources) for draft in by_source.get(source, ())]

    def is_concurrent(draft: Draft) -> bool:
        return abs(draft.end - total.day) <= (SAME_SEASON if draft.crop == total.crop else LEEWAY)

    def has_its_crop(draft: Draft) -> bool:
        corrected = Statements(decisions.about_sources([total.id], draft.outline), []).value("crop")
        return draft.crop in (total.crop, about_crop(corrected).get("crop"))

    drafts = [
        draft
        for draft in index.on_ground(total.outline)
        if (draft in heirs or is_concurrent(draft))
        and (not total.adopted_from or draft.adopted_from in (None, total.adopted_from))
    ]
    drafts = (
        drafts or [draft for draft in heirs if draft.description["field"] == total.field_name][:1]
    )
    if of_its_crop := list(filter(has_its_crop, drafts)):
        return of_its_crop
    for draft in drafts:
        draft.notes.append(
            f"Its tickets were entered for {total.crop}. Check its crop."
            if draft in heirs
            else f"Its ground has tickets for {total.crop}, which were not used. Check its crop."
        )
    return [draft for draft in drafts if draft in heirs]


def _share_outside(
    outline: shapely.Geometry, harvested: Sequence[shapely.Geometry], seasons: shapely.Geometry
) -> float:
    """The share of a weighed outline that gave grain, and now lies outside its seasons."""
    crs = local_crs(outline)
    outside = shapely.union_all([*harvested, _NOWHERE]).intersection(outline).difference(seasons)
    core = reproject(outside, LON_LAT, crs).buffer(-RIM / 2)
    return core.buffer(RIM / 2, join_style="mitre").area / reproject(outline, LON_LAT, crs).area


def _weights(drafts: Sequence[Draft], total: WeighedTotal) -> list[float]:
    """Parts of a field share its total as their logs do, or else by area."""
    areas = [draft.outline.intersection(total.outline).area for draft in drafts]
    # The mean yield of a season that reaches beyond the field says little about its part.
    if not all(
        draft.logs and area >= WHOLE_FIELD * draft.outline.area
        for area, draft in zip(areas, drafts, strict=True)
    ):
        return areas
    return [area * _mean_yield(draft) for area, draft in zip(areas, drafts, strict=True)]


def _mean_yield(draft: Draft) -> float:
    pieces = [log.piece for log in draft.logs]
    count = sum(piece.harvesting_count for piece in pieces)
    return sum(piece.mean_yield * piece.harvesting_count for piece in pieces) / count


def _is_weighed_whole(
    draft: Draft, parts: Sequence[Share], polygons: SpatialIndex[shapely.Geometry]
) -> bool:
    """A field that grew by a later log or a new drawing is still the one that was weighed.

    One that has taken in another field is not.
    """
    weighed = shapely.union_all([total.outline for total, _ in parts])
    if (covered := share_within(draft.outline, weighed)) >= ROUNDING:
        return True
    is_merged = not draft.is_traced and any(
        share_within(polygon, draft.outline) > SAME_GROUND and not is_same_ground(polygon, weighed)
        for polygon in polygons.touching(draft.outline)
    )
    is_namesake = {total.field_name for total, _ in parts} == {draft.description["field"]}
    has_grown = is_namesake and (draft.is_traced or covered >= SAME_FIELD)
    if is_merged or not (has_grown or covered >= WHOLE_FIELD):
        draft.notes.append(f"Its tickets are for only {covered:.0%} of it, and were not used.")
        return False
    if covered < WHOLE_FIELD and [share for _, share in parts] == [1]:
        draft.outgrown = parts[0].total
    return True


def _assign(draft: Draft, parts: Sequence[Share], others: Sequence[Draft]) -> None:
    (total, share), *more = parts
    tonnes, moisture = total.tonnes * share, total.moisture
    if more:
        standard = find_crop(draft.crop).standard_moisture
        tonnes, moisture = 0.0, None
        for total, share in parts:
            measured = total.moisture or standard
            tonnes += at_moisture(total.tonnes * share, measured=measured, target=standard)
    if shared := [total.field_name for total, share in parts if share < 1]:
        draft.notes.append(f"Its weighed tonnes are a share of the tickets of {shared[0]}.")
    whole = None if shared else _larger_field(draft, others)
    draft.weighed = {"tonnes": tonnes, "moisture": moisture, "field": whole}
    if days := [total.last_day for total, _ in parts if total.last_day]:
        draft.weighed["last_load"] = max(days).isoformat()
    if not (draft.logs or draft.description["harvest_date"]):
        draft.description["harvest_date"] = draft.end = min(total.day for total, _ in parts)
        draft.is_standing = False
        if not all(total.is_day_known for total, _ in parts):
            draft.notes.append("Only the year is known; the day comes from the crop calendar.")


def _larger_field(draft: Draft, others: Sequence[Draft]) -> dict[str, object] | None:
    """The field's outline in another year, if that shows a traced one to be only a part."""
    name = draft.description["field"]
    outlines = [other.outline for other in others if other.description["field"] == name]
    largest = max([draft.outline, *outlines], key=lambda outline: outline.area)
    is_part = draft.is_traced and draft.outline.area < WHOLE_FIELD * largest.area
    return mapping(largest) if is_part else None
