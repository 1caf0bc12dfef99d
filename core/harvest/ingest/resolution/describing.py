"""A season's crop, dates, review and cleaning settings, from all that has been said about it."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import shapely
from shapely.geometry import shape

from ....common.crop_names import SeasonType
from ....farm.ledger import Decision, FieldBoundary
from ....farm.overlap import SAME_GROUND, is_same_ground, likeness, share_within
from ....farm.season import CORRECTABLE, LABELS
from .boundary_matching import is_dated
from .drafts import Draft
from .statements import CLEANING, DRAWN, TYPE, TYPICAL, Statement, Statements, about_crop


def describe(
    draft: Draft, decisions: Sequence[Decision], boundaries: Sequence[FieldBoundary]
) -> None:
    """Fill in what was stated. `naming` adds what follows from the ground's other years."""
    # The dates of a crop that failed are not those of the crop that was sown in its place.
    crops = {None, draft.crop, *(log.harvest.crop for log in draft.logs)}
    alike = [
        boundary
        for boundary in boundaries
        if boundary is draft.boundary or boundary.attributes.get("crop") in crops
    ]
    statements, of_crop = Statements(decisions, boundaries), Statements(decisions, alike)
    harvest: date | None
    if draft.logs:
        crop = _logged_crop(draft, statements)
        harvest = min(log.day(with_review=False) for log in draft.logs)
    else:
        crop = of_crop.value("crop", with_review=False) or draft.crop
        harvest = of_crop.day("harvest_date", with_review=False)
    draft.said = {"field": _about_name(draft, decisions, boundaries), "region": statements}
    orders = [log.harvest.entered for log in draft.logs]
    orders += [boundary.order for boundary in boundaries if is_dated(boundary)]
    draft.entered = min(orders, default=draft.order)
    draft.description = {
        "field": draft.said["field"].value("field"),
        "crop": crop,
        "stated_type": _stated_type(draft, crop, statements),
        "typical_yield": statements.value(TYPICAL + crop),
        "seeding_date": of_crop.day("seeding_date", with_review=False),
        "harvest_date": harvest,
        "region": statements.value("region", with_review=False),
        "country": statements.value("country", with_review=False),
        "simulated": bool(statements.value("simulated")),
    }
    draft.seeding_date = of_crop.day("seeding_date")
    draft.drawn = [area for said in statements.by_matter.get(DRAWN, ()) for area in said.value]
    draft.review = _review(draft, statements)
    settings = (matter for matter in sorted(statements.by_matter) if matter.startswith(CLEANING))
    values = {matter.removeprefix(CLEANING): statements.value(matter) for matter in settings}
    draft.cleaning = {name: value for name, value in values.items() if value is not None}


def _logged_crop(draft: Draft, statements: Statements) -> str:
    decided = statements.decided("crop", with_review=False)
    return decided or draft.logs[-1].crop(with_review=False)


def _stated_type(draft: Draft, crop: str, statements: Statements) -> SeasonType | None:
    """A person's word, else the log's, else the boundary's, else the fallback's or the ticket's."""
    kinds = [statements.decided(TYPE + crop)]
    for log in reversed(draft.logs):
        if crop == (log.harvest.crop or log.harvest.crop_in_name):
            logged = log.harvest.stated_types
            kinds.append(logged.get(log.piece.field_label or "") or logged.get(""))
    kinds.append(statements.value(TYPE + crop))
    given = (about_crop(log.harvest.fallbacks.get("crop")) for log in reversed(draft.logs))
    kinds += [said.get(TYPE + crop) for said in given]
    if draft.total and draft.total.crop == crop:
        kinds.append(draft.total.stated_type)
    return next(filter(None, kinds), None)


def _about_name(
    draft: Draft, decisions: Sequence[Decision], boundaries: Sequence[FieldBoundary]
) -> Statements:
    """A part of a field that was split does not take the name of the whole."""

    def is_about_it(outline: shapely.Geometry | None) -> bool:
        return not outline or draft.is_traced or likeness(outline, draft.outline) >= SAME_GROUND

    own = [draft.boundary] if draft.boundary else []
    return Statements(
        [decision for decision in decisions if is_about_it(decision.outline)],
        [boundary for boundary in boundaries if is_about_it(boundary.outline)] + own,
    )


def _review(draft: Draft, statements: Statements) -> dict[str, Any]:
    """Where fields have merged, the worst label holds, and all notes and exclusions do."""

    def standing(matter: str) -> list[Statement]:
        return _not_overruled(statements.by_matter.get(matter, []), draft.outline)

    labels = [statement.value for statement in standing("label") if statement.value["label"]]
    review: dict[str, Any] = max(labels, key=lambda label: LABELS.index(label["label"]), default={})
    notes = sorted({statement.value for statement in standing("notes")} - {""})
    corrections = {
        matter: statement.value
        for matter in CORRECTABLE
        if (statement := statements.latest(matter)) and statement.in_review
    }
    excluded = [
        area
        for statement in standing("excluded")
        for area in statement.value
        if _is_whole(statement, draft.outline) or shape(area).envelope.intersects(draft.outline)
    ]
    excluded = [area for index, area in enumerate(excluded) if area not in excluded[:index]]
    return review | {"notes": "\n".join(notes), "corrections": corrections, "excluded": excluded}


def _not_overruled(statements: Sequence[Statement], outline: shapely.Geometry) -> list[Statement]:
    """The statements about a part of the season that no later one has spoken about."""
    grounds = [_ground(statement, outline) for statement in statements]
    return [
        statement
        for index, statement in enumerate(statements)
        if not any(is_same_ground(grounds[index], later) for later in grounds[index + 1 :])
    ]


def _is_whole(statement: Statement, outline: shapely.Geometry) -> bool:
    """Whether the season still has all the ground that the statement was made about."""
    return share_within(_ground(statement, outline), outline) > 0.99


def _ground(statement: Statement, outline: shapely.Geometry) -> shapely.Geometry:
    return (statement.decision and statement.decision.outline) or outline
