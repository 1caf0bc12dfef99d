"""Giving each season its share of what was weighed, also after fields have split or merged."""

from collections import defaultdict
from collections.abc import Sequence

import shapely
from shapely.geometry import mapping

from ....common.crops import find_crop
from ....common.moisture import at_moisture
from ....farm.ledger import WeighedTotal
from ....farm.overlap import SpatialIndex, is_same_season, share_within
from ...calibration import WHOLE_FIELD
from .drafts import Draft
from .naming import History


def share_totals(totals: Sequence[WeighedTotal], history: History) -> None:
    index = SpatialIndex(list(history), lambda draft: draft.outline)
    shares: defaultdict[Draft, list[tuple[WeighedTotal, float]]] = defaultdict(list)
    for total in totals:
        drafts = [
            draft
            for draft in index.on_ground(total.outline)
            if (total.id in draft.sources or is_same_season(draft.end, total.day))
            and (not total.adopted_from or draft.adopted_from in (None, total.adopted_from))
        ]
        drafts = [draft for draft in drafts if draft.crop == total.crop] or drafts
        weights = _weights(drafts, total)
        for draft, weight in zip(drafts, weights, strict=True):
            shares[draft].append((total, weight / sum(weights)))
            draft.sources = sorted({*draft.sources, total.id})
    for draft, parts in shares.items():
        _assign(draft, parts, history[draft])


def _weights(drafts: Sequence[Draft], total: WeighedTotal) -> list[float]:
    """Parts of a field share its total as their logs do, or else by area."""
    areas = [draft.outline.intersection(total.outline).area for draft in drafts]
    if not all(draft.logs for draft in drafts):
        return areas
    return [area * _mean_yield(draft) for area, draft in zip(areas, drafts, strict=True)]


def _mean_yield(draft: Draft) -> float:
    pieces = [log.piece for log in draft.logs]
    count = sum(piece.harvesting_count for piece in pieces)
    return sum(piece.mean_yield * piece.harvesting_count for piece in pieces) / count


def _assign(
    draft: Draft, parts: Sequence[tuple[WeighedTotal, float]], others: Sequence[Draft]
) -> None:
    covered = share_within(draft.outline, shapely.union_all([total.outline for total, _ in parts]))
    # A field that grew by a later log or a new drawing is still the one that was weighed.
    names = {total.field for total, _ in parts}
    if covered < WHOLE_FIELD and names != {draft.description["field"]}:
        draft.notes.append(f"Its tickets are for only {covered:.0%} of it, and were not used.")
        return
    (total, share), *more = parts
    tonnes, moisture = total.tonnes * share, total.moisture
    if more:
        standard = find_crop(draft.crop).standard_moisture
        tonnes, moisture = 0.0, None
        for total, share in parts:
            measured = total.moisture or standard
            tonnes += at_moisture(total.tonnes * share, measured=measured, target=standard)
    if shared := [total.field for total, share in parts if share < 1]:
        draft.notes.append(f"Its weighed tonnes are a share of the tickets of {shared[0]}.")
    whole = None if shared else _larger_field(draft, others)
    draft.weighed = {"tonnes": tonnes, "moisture": moisture, "field": whole}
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
