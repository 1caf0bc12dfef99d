"""Entering a layer of boundaries in the ledger, where a corrected polygon replaces the old one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.crops import Crop, known_crop
from ...common.errors import InputError
from ...common.files import fingerprint, origin_of
from ...common.text import name_key, some
from ...farm.ledger import FieldBoundary, Ledger, LoggedHarvest
from ...farm.new_seasons import expected_end
from ...farm.overlap import LEEWAY, SpatialIndex, is_same_ground, is_same_season
from ...gis.boundaries import FieldPolygon
from .resolution.boundary_matching import fits_harvest, has_same_name, is_dated, stated_date
from .resolution.statements import TYPICAL, about_crop

_ATTRIBUTES = ("field", "crop", "seeding_date", "harvest_date", "year", "region", "country")
# A layer whose year changes sooner than this after it was added has been corrected, not renewed.
SOONEST_RENEWAL = timedelta(days=180)
# Later than this after a harvest was added, a change to an undated layer is for the next year.
LATEST_CORRECTION = timedelta(days=14)


def attributes_of(polygon: FieldPolygon) -> dict[str, Any]:
    stated = ((name, getattr(polygon, name)) for name in _ATTRIBUTES)
    attributes: dict[str, Any] = {name: str(value) for name, value in stated if value}
    if polygon.typical_yield and (crop := known_crop(polygon.crop)):
        attributes[TYPICAL + crop.name] = _typical_yield(polygon, crop)
    return attributes | about_crop(polygon.crop)


def _typical_yield(polygon: FieldPolygon, crop: Crop) -> float:
    try:
        return crop.checked_typical_yield(polygon.typical_yield or 0)
    except InputError as error:
        raise InputError(f"{polygon.name}: {error}") from error


def add_boundaries(
    ledger: Ledger,
    polygons: Sequence[FieldPolygon],
    path: Path,
    *,
    is_season: bool,
    overridden: Collection[str] = (),
) -> list[FieldBoundary]:
    """The ledger's entry for each polygon. One that its layer had already keeps its order.

    `overridden` names the attributes that a parameter gave, rather than the layer.
    """
    origin, order = origin_of(path), ledger.last_order + 1
    earlier = [
        boundary
        for boundary in ledger.boundaries
        if (boundary.origin, boundary.is_season, boundary.superseded) == (origin, is_season, False)
    ]
    unchanged = {
        _content(boundary.outline.wkb, boundary.attributes): boundary for boundary in earlier
    }
    entries, new = [], []
    for polygon in polygons:
        attributes = attributes_of(polygon)
        if not (entry := unchanged.get(content := _content(polygon.boundary.wkb, attributes))):
            entry = unchanged[content] = FieldBoundary(
                id=fingerprint(origin, order, polygon.row),
                order=order,
                added_on=date.today(),
                file=path.name,
                origin=origin,
                row=polygon.row,
                outline=polygon.boundary,
                attributes=attributes,
                attribute_orders=dict.fromkeys(attributes, order),
                is_season=is_season,
            )
            new.append(entry)
        entry.withdrawn, entry.overridden = None, sorted({*entry.overridden, *overridden})
        entries.append(entry)
    present = {entry.id for entry in entries}
    gone = [boundary for boundary in earlier if boundary.id not in present]
    newly_gone = [boundary for boundary in gone if not boundary.withdrawn]
    for boundary in newly_gone:
        boundary.withdrawn = order
    if new or newly_gone:
        ledger.next_order()
    may_correct_year = not {"seeding_date", "harvest_date"} & set(overridden)
    _supersede(ledger, gone, new, may_correct_year=may_correct_year)
    _date_attributes(ledger, new)
    ledger.boundaries += new
    return entries


def settle_harvests(ledger: Ledger) -> None:
    """Let the harvests that are past correcting keep the undated polygons that they have."""
    for harvest in ledger.harvests:
        if harvest.settled is None and date.today() - harvest.added_on > LATEST_CORRECTION:
            harvest.settled = ledger.last_order


def attach_layer(
    ledger: Ledger, harvests: Sequence[LoggedHarvest], polygons: Sequence[FieldPolygon], path: Path
) -> None:
    """Enter the layer that came with these harvests. A settled one keeps the layer that it had."""
    origin, last_order, given = origin_of(path), ledger.last_order, set(map(id, harvests))
    known = {_content(old.outline.wkb, old.attributes) for old in ledger.boundaries}
    entries = add_boundaries(ledger, polygons, path, is_season=False)
    version = max(old.withdrawn or old.order for old in ledger.boundaries if old.origin == origin)
    new_days = (harvest.first_day for harvest in harvests if not harvest.layer)
    newest = max(filter(None, new_days), default=date.min)
    # A layer that changes with a new year's logs corrects nothing of the years before.
    for harvest in ledger.harvests:
        is_changed = (harvest.layer, harvest.layer_order) != (origin, version)
        if (
            harvest.settled is None
            and is_changed
            and (harvest.layer == origin or id(harvest) in given)
        ):
            is_past = newest - (harvest.first_day or newest) > SOONEST_RENEWAL
            harvest.settled = last_order if is_past else None
    undated = [entry for entry in entries if not is_dated(entry)]
    changed = [new for new in undated if _content(new.outline.wkb, new.attributes) not in known]
    index, kept = SpatialIndex(changed, lambda entry: entry.outline), set()
    for harvest in harvests:
        if not harvest.layer:
            harvest.added_on, harvest.settled = date.today(), None
        # Dated polygons find their harvests by themselves, unless those have no clock.
        if not harvest.layer or (harvest.settled is None if undated else not harvest.first_day):
            harvest.layer, harvest.layer_order = origin, version
        elif index.touching(harvest.footprint):
            kept.add(harvest.file)
    if kept:
        progress.warn(
            f"{path.name} has changed and has no dates, so the earlier harvests of "
            f"{some(sorted(kept))} keep their polygons. To correct those, give it a column `year`, "
            "or use edit_seasons."
        )


def _content(wkb: bytes, attributes: dict[str, Any]) -> tuple[object, ...]:
    return wkb, *sorted(attributes.items())


def _supersede(
    ledger: Ledger,
    gone: Sequence[FieldBoundary],
    new: Sequence[FieldBoundary],
    *,
    may_correct_year: bool,
) -> None:
    """A polygon that has left its layer is replaced by a new one of its name or on its ground."""
    index, namesakes = SpatialIndex(gone, lambda boundary: boundary.outline), defaultdict(list)
    for boundary in gone:
        namesakes[_name(boundary)].append(boundary)
    successors, uses = defaultdict(list), Counter(map(_name, new))
    for entry in new:
        there = index.on_ground(entry.outline)
        is_telling = "field" in entry.attributes and (uses[_name(entry)] == 1 or not there)
        named = namesakes[_name(entry)] if is_telling else []
        for old in {old.id: old for old in [*there, *named]}.values():
            if not (is_dated(old) and is_dated(entry)):
                continue
            if is_moved := may_correct_year and _is_year_corrected(ledger, old, entry):
                progress.warn(f"{entry.attributes['field']} has moved to another year.")
            if is_moved or _is_same_period(old, entry):
                old.superseded = True
                successors[old.id].append(entry.id)
                if old.outline.equals(entry.outline):
                    _keep_redrawing(ledger, old, entry)
    ledger.pass_on_totals(successors)


def _keep_redrawing(ledger: Ledger, old: FieldBoundary, new: FieldBoundary) -> None:
    """A polygon whose attributes are corrected undoes no redrawing. The new outlines take those."""
    changes = dict(new.attributes.items() - old.attributes.items())
    for edit in (edit for edit in ledger.edits if old.redrawn or edit.orders[0] > old.order):
        for drawn in ledger.boundaries:
            is_of_edit = drawn.order in edit.orders and is_same_ground(drawn.outline, old.outline)
            if not (is_of_edit and is_dated(drawn) and _is_same_period(drawn, old)):
                continue
            if not new.redrawn:
                new.redrawn = True
                edit.redrawn.append(new.id)
            for name in changes.keys() - (() if has_same_name(drawn, old) else {"field"}):
                drawn.attributes[name], drawn.attribute_orders[name] = changes[name], new.order


def _date_attributes(ledger: Ledger, new: Sequence[FieldBoundary]) -> None:
    """What layers have said of a field all along is no news, and overrules no later decision."""
    index = SpatialIndex(ledger.boundaries if new else [], lambda boundary: boundary.outline)
    for entry in new:
        earlier = [
            old
            for old in index.on_ground(entry.outline)
            if not (is_dated(old) and is_dated(entry)) or _is_same_period(old, entry)
        ]
        for name, value in entry.attributes.items():
            said = [
                (old.attribute_orders[name], old.attributes[name])
                for old in earlier
                if name in old.attributes
            ]
            if said and (latest := max(said))[1] == value:
                entry.attribute_orders[name] = latest[0]


def _name(boundary: FieldBoundary) -> tuple[str, ...]:
    return tuple(name_key(boundary.attributes.get(name, "")) for name in ("region", "field"))


def _is_same_period(first: FieldBoundary, second: FieldBoundary) -> bool:
    periods = [_period(boundary) for boundary in (first, second)]
    if not (periods[0] and periods[1]):
        return first.attributes.get("year") == second.attributes.get("year")
    (start, end), (other_start, other_end) = periods[0], periods[1]
    return is_same_season(end, other_end) or min(end, other_end) - max(start, other_start) > LEEWAY


def _period(boundary: FieldBoundary) -> tuple[date, date] | None:
    seeding, end = (stated_date(boundary, name) for name in ("seeding_date", "harvest_date"))
    if seeding and (crop := known_crop(boundary.attributes.get("crop"))):
        end = expected_end(crop.name, seeding, end, boundary.outline)
    return (seeding or end, end) if end else None


def _is_year_corrected(ledger: Ledger, old: FieldBoundary, new: FieldBoundary) -> bool:
    """Whether only the year has changed, of a season that no log or ticket bears out."""

    def without_years(boundary: FieldBoundary) -> dict[str, str]:
        attributes = boundary.attributes.items()
        return {
            name: text[4:] if name.endswith("_date") else text
            for name, text in attributes
            if name != "year"
        }

    if not has_same_name(old, new) or without_years(old) != without_years(new):
        return False
    if old.attributes == new.attributes or date.today() - old.added_on > SOONEST_RENEWAL:
        return False
    evidence = [(harvest.footprint, harvest.first_day) for harvest in ledger.harvests]
    evidence += [(total.outline, total.day) for total in ledger.totals]
    return is_same_ground(old.outline, new.outline) and not any(
        day and fits_harvest(old, day, None) and outline.intersects(old.outline)
        for outline, day in evidence
    )
