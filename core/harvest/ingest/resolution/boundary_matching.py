"""Which drawn boundaries held at the time of a harvest, and so divide its log."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, timedelta

import shapely

from ....common.crops import known_crop
from ....common.text import is_year, name_key
from ....farm.ledger import FieldBoundary, LoggedHarvest
from ....farm.new_seasons import expected_end
from ....farm.overlap import (
    SAME_GROUND,
    SAME_SEASON,
    SpatialIndex,
    is_same_ground,
    is_same_season,
    share_within,
)
from .statements import DecisionIndex, Statements

FEWEST_GROWING_DAYS, MOST_GROWING_DAYS = timedelta(days=45), timedelta(days=400)
_FAR = 1_000_000  # days


class BoundaryMatcher:
    def __init__(
        self,
        boundaries: Sequence[FieldBoundary],
        harvests: Sequence[LoggedHarvest],
        days: dict[str, date | None],
        decisions: DecisionIndex,
        edit_orders: Collection[int],
    ) -> None:
        self._index = SpatialIndex(boundaries, lambda boundary: boundary.outline)
        self._days, self._decisions, self._edit_orders = days, decisions, edit_orders
        self._harvests = SpatialIndex(harvests, lambda harvest: harvest.footprint)
        # A layer without dates is about the harvests that it was added with.
        self._uses: defaultdict[str | None, set[tuple[int, date]]] = defaultdict(set)
        for harvest in harvests:
            if day := days[harvest.id]:
                self._uses[harvest.layer].add((harvest.layer_order, day))

    def dividing(self, harvest: LoggedHarvest) -> list[FieldBoundary]:
        """One boundary for each field under the harvest. Where two overlap, the first counts."""
        outdated = {boundary.id for boundary in self.outdated(harvest)}
        candidates = [
            (_FAR if boundary.id in outdated else self._days_off(boundary, harvest), boundary)
            for boundary in self._index.touching(harvest.footprint)
            if boundary.is_current and not _belongs_elsewhere(boundary, harvest)
        ]
        candidates.sort(key=lambda pair: (pair[0], *precedence(pair[1])))
        chosen: list[FieldBoundary] = []
        for days_off, boundary in candidates:
            if not any(_gives_way(boundary, other, outdated=days_off > 0) for other in chosen):
                chosen.append(boundary)
        return chosen

    def outdated(self, harvest: LoggedHarvest) -> list[FieldBoundary]:
        """Undated polygons whose field's latest season was redrawn before this later one came."""
        near, day = self._index.touching(harvest.footprint), self._days[harvest.id]

        def is_latest(drawn: FieldBoundary) -> bool:
            end = stated_date(drawn, "harvest_date") or stated_date(drawn, "seeding_date")
            earlier = (
                old for old in self._harvests.touching(drawn.outline) if old.entered < drawn.order
            )
            days = filter(None, (self._days[old.id] for old in earlier))
            return bool(end and day and max(days, default=end) - SAME_SEASON <= end < day)

        edited = [
            drawn
            for drawn in near
            if drawn.order in self._edit_orders
            and drawn.order < harvest.entered
            and is_latest(drawn)
        ]
        return [
            old
            for old in near
            for drawn in edited
            if not is_dated(old) and _came_with(old, harvest) and old.order < drawn.order
            if is_same_ground(old.outline, drawn.outline)
        ]

    def describes(self, boundary: FieldBoundary, harvest: LoggedHarvest) -> bool:
        """Whether the boundary's crop, dates and client are those of this harvest."""
        return self._days_off(boundary, harvest) == 0

    def is_from_later(self, boundary: FieldBoundary, harvest: LoggedHarvest) -> bool:
        """Whether the boundary is only known from after the harvest, or from no time at all."""
        day = self._day_under(boundary, harvest)
        if day is None or self.describes(boundary, harvest) or _came_with(boundary, harvest):
            return False
        known = [stated_date(boundary, name) for name in ("harvest_date", "seeding_date")]
        if not is_dated(boundary):
            known = [*self._used_on(boundary)]
        return all(other > day for other in known if other)

    def describing(self, outline: shapely.Geometry, day: date, crop: str) -> list[FieldBoundary]:
        """The dated boundaries, also replaced ones, that hold most of a season's ground."""
        return [
            boundary
            for boundary in self._index.touching(outline)
            if is_dated(boundary)
            and fits_harvest(boundary, day, crop)
            and share_within(outline, boundary.outline) >= SAME_GROUND
        ]

    def _day_under(self, boundary: FieldBoundary, harvest: LoggedHarvest) -> date | None:
        """A date that is decided for one field of a file does not move the others."""
        if harvest.first_day and _came_with(boundary, harvest):
            return self._days[harvest.id]
        decisions = self._decisions.about_sources([harvest.id], boundary.outline)
        return Statements(decisions, []).day("harvest_date") or self._days[harvest.id]

    def _days_off(self, boundary: FieldBoundary, harvest: LoggedHarvest) -> int:
        day = self._day_under(boundary, harvest)
        came_with_it = _came_with(boundary, harvest)
        if harvest.adopted_from and boundary.adopted_from == harvest.adopted_from:
            return 0
        if harvest.settled and boundary.order > harvest.settled and not is_dated(boundary):
            return _FAR + 1
        if day is None:
            year = boundary.attributes.get("harvest_date", "")[:4]
            fits = not (year and harvest.year) or int(year) == harvest.year
            return 0 if came_with_it and fits else _FAR
        if is_dated(boundary):
            if fits_harvest(boundary, day, harvest.crop):
                return 0
            known = stated_date(boundary, "harvest_date") or stated_date(boundary, "seeding_date")
            return 1 + abs(known - day).days if known else _FAR
        used = self._used_on(boundary)
        if came_with_it or any(is_same_season(use, day) for use in used):
            return 0
        return min((abs(use - day).days for use in used), default=_FAR)

    def _used_on(self, boundary: FieldBoundary) -> list[date]:
        return [day for order, day in self._uses[boundary.origin] if _held(boundary, order)]


def precedence(boundary: FieldBoundary) -> tuple[int, float, int]:
    """Sorts the newest first. Within one layer, a small field may lie inside a large one."""
    return -boundary.order, boundary.outline.area, -boundary.row


def is_dated(boundary: FieldBoundary) -> bool:
    return bool(boundary.attributes.keys() & {"harvest_date", "seeding_date", "year"})


def fits_harvest(boundary: FieldBoundary, day: date, crop: str | None) -> bool:
    """Whether a dated boundary may describe the harvest of this crop on this day."""
    if harvest := stated_date(boundary, "harvest_date"):
        return is_same_season(harvest, day)
    if seeding := stated_date(boundary, "seeding_date"):
        sown = known_crop(boundary.attributes.get("crop"))
        if sown and crop and sown.name != crop:
            expected = expected_end(sown.name, seeding, None, boundary.outline)
            return is_same_season(expected, day)
        return FEWEST_GROWING_DAYS <= day - seeding <= MOST_GROWING_DAYS
    return is_year(boundary.attributes["year"], day.year)


def has_same_name(first: FieldBoundary, second: FieldBoundary) -> bool:
    names = [boundary.attributes.get("field") for boundary in (first, second)]
    return all(names) and name_key(names[0]) == name_key(names[1])


def _gives_way(boundary: FieldBoundary, chosen: FieldBoundary, *, outdated: bool) -> bool:
    """Whether `chosen` replaces the boundary, rather than only taking a part of it."""
    if boundary.order != chosen.order and (
        outdated or boundary.withdrawn or has_same_name(boundary, chosen)
    ):
        return is_same_ground(boundary.outline, chosen.outline)
    return share_within(boundary.outline, chosen.outline) >= SAME_GROUND


def _belongs_elsewhere(boundary: FieldBoundary, harvest: LoggedHarvest) -> bool:
    """Seasons that were found in the farm keep their own logs, even where they overlap."""
    origins = {boundary.adopted_from, harvest.adopted_from}
    return None not in origins and len(origins) > 1


def _came_with(boundary: FieldBoundary, harvest: LoggedHarvest) -> bool:
    return boundary.origin == harvest.layer and _held(boundary, harvest.layer_order)


def _held(boundary: FieldBoundary, order: int) -> bool:
    """Whether the boundary was in its layer at that point of the ledger."""
    return boundary.order <= order and (boundary.withdrawn is None or order < boundary.withdrawn)


def stated_date(boundary: FieldBoundary, name: str) -> date | None:
    text = boundary.attributes.get(name)
    return date.fromisoformat(text) if text else None
