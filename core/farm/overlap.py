"""When two outlines are the same ground, and two harvests the same season."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Generic, NamedTuple, TypeVar

import shapely

from .season import WHOLE_FIELD as WHOLE_FIELD  # It lies where QGIS, without shapely, can read it.

# Two outlines are one field when they share this much of their area.
SAME_GROUND = 0.5
# Two harvests of one crop on one field are one season when they lie this close together.
SAME_SEASON = timedelta(days=90)
# A harvest may come this much sooner or later than the crop calendar has it.
LEEWAY = timedelta(days=45)

Item = TypeVar("Item")


def share_within(outline: shapely.Geometry, other: shapely.Geometry) -> float:
    """The part of `outline` that lies in `other`."""
    return 1.0 if outline is other else outline.intersection(other).area / outline.area


def is_same_ground(first: shapely.Geometry, second: shapely.Geometry) -> bool:
    """Whether the smaller outline lies mostly in the larger."""
    smaller, larger = (first, second) if first.area <= second.area else (second, first)
    return share_within(smaller, larger) >= SAME_GROUND


def likeness(first: shapely.Geometry, second: shapely.Geometry) -> float:
    """Their intersection over their union."""
    shared = share_within(first, second) * first.area
    return shared / (first.area + second.area - shared)


def is_same_season(first: date, second: date) -> bool:
    return abs(first - second) <= SAME_SEASON


class Cultivation(NamedTuple):
    crop: str
    seeding: date | None  # if someone has stated it
    end: date  # the harvest, or the expected one
    is_logged: bool


def are_concurrent(first: Cultivation, second: Cultivation) -> bool:
    """Whether two crops cannot have followed each other on the same ground."""
    earlier, later = sorted((first, second), key=lambda cultivation: cultivation.end)
    if later.end - earlier.end <= (SAME_SEASON if first.crop == second.crop else LEEWAY):
        return True
    # A log proves that the earlier crop was harvested, whenever the later one was sown.
    return bool(not earlier.is_logged and later.seeding and later.seeding < earlier.end - LEEWAY)


class SpatialIndex(Generic[Item]):
    """Finds items by their outlines, and returns them in the order in which they were given."""

    def __init__(self, items: Sequence[Item], outline: Callable[[Item], shapely.Geometry]) -> None:
        self._items = list(items)
        self._tree = shapely.STRtree([outline(item) for item in self._items])

    def touching(self, outline: shapely.Geometry, within: float = 0.0) -> list[Item]:
        """The items that meet `outline`, or come `within` so many degrees of it."""
        if within:
            found = self._tree.query(outline, "dwithin", distance=within)
        else:
            found = self._tree.query(outline, "intersects")
        return [self._items[index] for index in sorted(found)]

    def on_ground(self, outline: shapely.Geometry) -> list[Item]:
        found = sorted(self._tree.query(outline, "intersects"))
        outlines = self._tree.geometries
        return [self._items[index] for index in found if is_same_ground(outlines[index], outline)]
