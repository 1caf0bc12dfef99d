"""What has been said about a season, by decisions and by attributes, and which of it holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from typing import Any

import shapely

from ....common.crops import known_crop, stated_type
from ....farm.ledger import Decision, FieldBoundary
from ....farm.overlap import (
    LEEWAY,
    SAME_GROUND,
    SpatialIndex,
    is_same_ground,
    is_same_season,
    share_within,
)

REMOVED = "removed"
CUT_OFF = "cut_off"  # The decision's outline is ground that a new boundary has left outside.
DRAWN = "drawn"  # the outlines of drawn fields that were merged with a traced one
CLEANING = "cleaning."  # the prefix of each matter that is a cleaning setting
# The prefix of each crop's season type, which must not outlive a correction of the crop.
TYPE = "type."
TYPICAL = "typical_yield."  # likewise


def about_crop(name: str | None) -> dict[str, Any]:
    """What a name such as "Spring wheat" states: the crop, and perhaps its season type."""
    if not (crop := known_crop(name)):
        return {}
    kind = stated_type(name)
    return {"crop": crop.name} | ({TYPE + crop.name: kind} if kind else {})


@dataclass(frozen=True)
class Statement:
    order: int
    value: Any
    decision: Decision | None  # None for an attribute of a boundary

    @property
    def in_review(self) -> bool:
        return bool(self.decision and self.decision.in_review)


class Statements:
    def __init__(self, decisions: Iterable[Decision], boundaries: Iterable[FieldBoundary]) -> None:
        self.by_matter: defaultdict[str, list[Statement]] = defaultdict(list)
        for boundary in boundaries:
            for matter, value in boundary.attributes.items():
                order = boundary.attribute_orders[matter]
                self.by_matter[matter].append(Statement(order, value, None))
        for decision in decisions:
            for matter, value in decision.values.items():
                self.by_matter[matter].append(Statement(decision.order, value, decision))
        for statements in self.by_matter.values():
            statements.sort(key=lambda statement: statement.order)

    def latest(self, matter: str, *, with_review: bool = True) -> Statement | None:
        """The statement that holds."""
        return next(reversed(self._counting(matter, with_review)), None)

    def value(self, matter: str, *, with_review: bool = True) -> Any:
        statement = self.latest(matter, with_review=with_review)
        return statement and statement.value

    def decided(self, matter: str, *, with_review: bool = True) -> Any:
        """The value that holds, if a person decided it. A layer may have repeated it since."""
        value = self.value(matter, with_review=with_review)
        agreeing = takewhile(
            lambda statement: statement.value == value,
            reversed(self._counting(matter, with_review)),
        )
        return value if any(statement.decision for statement in agreeing) else None

    def decided_before(self, matter: str, order: int) -> Any:
        """The value that held at that point of the ledger, if a person had decided it."""
        earlier = [said for said in self._counting(matter, True) if said.order < order]
        return earlier[-1].value if earlier and earlier[-1].decision else None

    def attribute(self, matter: str) -> Any:
        """What the boundaries say, whatever has been decided."""
        said = reversed(self.by_matter.get(matter, []))
        return next((statement.value for statement in said if not statement.decision), None)

    def _counting(self, matter: str, with_review: bool) -> list[Statement]:
        """Corrections count for nothing once a dock has discarded them."""
        statements = self.by_matter.get(matter, [])
        corrections = [statement for statement in statements if statement.in_review]
        if corrections and not (with_review and corrections[-1].value is not None):
            return [statement for statement in statements if not statement.in_review]
        return statements

    def day(self, matter: str, *, with_review: bool = True) -> date | None:
        text = self.value(matter, with_review=with_review)
        return date.fromisoformat(text) if text else None


class DecisionIndex:
    def __init__(self, decisions: Sequence[Decision]) -> None:
        self._by_source: defaultdict[str, list[Decision]] = defaultdict(list)
        for decision in decisions:
            for source in decision.sources:
                self._by_source[source].append(decision)
        located = [decision for decision in decisions if decision.outline and decision.day]
        self._by_place = SpatialIndex(located, lambda decision: decision.outline)
        self._present_days: dict[int, date] = {}

    def of_source(self, source: str) -> list[Decision]:
        return self._by_source.get(source, [])

    def about_sources(self, sources: Collection[str], outline: shapely.Geometry) -> list[Decision]:
        """The decisions that were made about these sources on this ground."""
        found = {
            id(decision): decision for source in sources for decision in self.of_source(source)
        }
        return [
            decision
            for decision in found.values()
            if not (decision.outline and outline) or is_same_ground(decision.outline, outline)
        ]

    def follow(self, decisions: Iterable[Decision], day: date) -> None:
        """Note the day to which the season of these decisions has since been moved."""
        self._present_days |= {id(decision): day for decision in decisions}

    def about_season(
        self, sources: Collection[str], outline: shapely.Geometry, day: date
    ) -> list[Decision]:
        """Also those about a season of that ground and time whose sources have been replaced."""
        found = {id(decision): decision for decision in self.about_sources(sources, outline)}
        for decision in self._by_place.on_ground(outline):
            assert decision.day
            # While its own season lives, a decision is not about the second crop that follows it.
            present = self._present_days.get(id(decision))
            if abs(present - day) <= LEEWAY if present else is_same_season(decision.day, day):
                found[id(decision)] = decision
        return list(found.values())

    def removed_ground(self, source: str, order: int) -> list[shapely.Geometry]:
        """The outlines of the seasons of a source that have been removed since it was entered."""
        return [
            decision.outline
            for decision in self.of_source(source)
            if decision.outline and decision.values.get(REMOVED) and decision.order > order
        ]

    def is_cut_off(
        self, source: str, outline: shapely.Geometry, boundary: FieldBoundary | None
    ) -> bool:
        """Whether this ground of a log was left outside a new boundary, and not drawn since."""
        outside = [
            decision.outline
            for decision in self.of_source(source)
            if CUT_OFF in decision.values and decision.order > (boundary.order if boundary else 0)
        ]
        if not (outside and outline.area):
            return False
        return share_within(outline, shapely.union_all(outside)) >= SAME_GROUND

    def is_withdrawn(self, source: str, order: int) -> bool:
        """Whether a whole source has been removed, and has not been exported anew since."""
        whole = (decision for decision in self.of_source(source) if not decision.outline)
        return is_removed(Statements(whole, ()), order)


def is_removed(statements: Statements, source_order: int) -> bool:
    removal = statements.latest(REMOVED)
    return bool(removal and removal.value and removal.order > source_order)
