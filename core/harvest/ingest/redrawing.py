"""Entering the new boundaries of `edit_seasons` in the ledger."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import combinations, count
from pathlib import Path
from typing import Any

import shapely

from ...common import progress
from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.text import name_key
from ...farm.ledger import Decision, FieldBoundary, Ledger
from ...farm.overlap import WHOLE_FIELD, are_concurrent, is_same_ground, share_within
from ...farm.season import Season
from ...gis.boundaries import FieldPolygon
from .placement import PlacedSeason
from .resolution.conflicts import LEAST_REMAINDER
from .resolution.statements import CUT_OFF, DRAWN, TYPE, TYPICAL, about_crop


def redraw(
    ledger: Ledger,
    chosen: Sequence[PlacedSeason],
    others: Sequence[PlacedSeason],
    polygons: Sequence[FieldPolygon],
    path: Path,
    values: dict[str, Any],
) -> None:
    """One polygon redraws a season, several split it, and one over several seasons merges them."""
    order, successors = ledger.next_order(), defaultdict(list)
    field_ids = {placed.stored.field_id for placed in chosen}
    drawn: dict[str, FieldBoundary] = {}
    under = defaultdict(list)  # by the polygon's row: each season, with its new boundary's id
    for placed in chosen:
        season, draft = placed.season, placed.draft
        mine = [polygon for polygon in polygons if is_same_ground(polygon.boundary, draft.outline)]
        if not (mine or draft.logs) and len(field_ids) == len(polygons) == 1:
            mine = list(polygons)
        if not mine:
            raise InputError(f"No polygon of `boundary` lies on {season.title}.")
        if draft.boundary and draft.boundary.is_season and not draft.is_trimmed:
            draft.boundary.redrawn = True
        if draft.logs:
            _cut_off(ledger, placed, mine, order)
        names = _part_names(season, others)
        for polygon, number_name in zip(mine, names, strict=False):
            key = fingerprint(order, polygon.row, season.crop, season.year)
            for source in () if draft.logs else draft.sources:
                successors[source].append(key)
            under[polygon.row].append((key, placed))
            if key in drawn:
                attributes = drawn[key].attributes
                attributes["field"] = values.get("field") or polygon.field or attributes["field"]
                continue
            news = {"field": season.field}
            if len(mine) > 1:
                said = {"field": polygon.field or number_name}
                said |= {"region": polygon.region} if polygon.region else {}
                said |= {} if draft.logs else about_crop(polygon.crop)
                news = {name: said[name] for name in said if name == "field" or name not in values}
            attributes = _attributes(season) | news
            drawn[key] = FieldBoundary(
                id=key,
                order=order,
                added_on=date.today(),
                file=path.name,
                origin=fingerprint(order),
                row=polygon.row,
                outline=polygon.boundary,
                attributes=attributes,
                attribute_orders=dict.fromkeys(attributes, 0) | dict.fromkeys(news, order),
                is_season=not draft.logs,
                traced=season.traced and len(mine) > 1,
            )
    ledger.boundaries += drawn.values()
    for seasons in under.values():
        _check_merging(seasons)
        for key in dict(seasons):
            if len(parts := [placed for other, placed in seasons if other == key]) > 1:
                _merge(ledger, drawn[key], parts)
    ledger.pass_on_totals(successors)


def _cut_off(
    ledger: Ledger, placed: PlacedSeason, polygons: Sequence[FieldPolygon], order: int
) -> None:
    """Logs on the ground that a season gives up must not come back as a season of their own."""
    draft, inside = placed.draft, shapely.union_all([polygon.boundary for polygon in polygons])
    if not (outside := draft.outline.difference(inside)).area:
        return
    logs = sorted({log.harvest.id for log in draft.logs})
    ledger.decisions.append(
        Decision(order=order, values={CUT_OFF: True}, sources=logs, outline=outside)
    )
    if (share := share_within(draft.outline, outside)) > LEAST_REMAINDER:
        progress.warn(
            f"{share * placed.stored.area_ha:.2f} ha of {placed.season.title} lie outside the new "
            "boundary, and no longer count. To keep such ground as a field, split the season."
        )


def _part_names(season: Season, others: Sequence[PlacedSeason]) -> Iterator[str]:
    """The field's name with each number that no other field of its client has."""
    taken = {
        name_key(other.field)
        for other in (placed.season for placed in others)
        if name_key(other.region) == name_key(season.region)
        and (other.field_id != season.field_id or other.year == season.year)
    }
    names = (f"{season.field} {number}" for number in count(1))
    return (name for name in names if name_key(name) not in taken)


def _check_merging(seasons: Sequence[tuple[str, PlacedSeason]]) -> None:
    """Of the seasons under one polygon, none may be lost. Only logs can share one between crops."""
    for (key, first), (other_key, second) in combinations(seasons, 2):
        if key == other_key and name_key(first.season.region) != name_key(second.season.region):
            differing, parameter = "clients", "region"
        elif (
            first.draft.crop != second.draft.crop
            and not (first.draft.logs and second.draft.logs)
            and are_concurrent(first.draft.cultivation, second.draft.cultivation)
        ):
            differing, parameter = "crops", "crop"
        else:
            continue
        raise InputError(
            f"Nothing was changed. One polygon would merge {first.season.title} and "
            f"{second.season.title}, whose {differing} differ. Set `{parameter}` to that of the "
            "merged field."
        )


def _merge(ledger: Ledger, boundary: FieldBoundary, parts: Sequence[PlacedSeason]) -> None:
    """Let each part's tonnes count as before: all of a drawn one, the swaths of a traced one."""
    boundary.traced = any(part.stored.traced for part in parts)
    for part in parts if boundary.traced else ():
        season, draft = part.stored, part.draft
        if season.traced:  # Its former outline shows that a neighbour's tickets are not for it.
            former = replace(boundary, id=fingerprint(boundary.id, season.id), is_season=False)
            ledger.boundaries.append(
                replace(former, outline=draft.outline, attributes={}, redrawn=True)
            )
        elif (season.record("yield").get("logged_share") or 0) >= WHOLE_FIELD:
            ledger.decisions.append(
                Decision(
                    order=boundary.order,
                    values={DRAWN: [season.boundary]},
                    sources=draft.sources,
                    outline=draft.outline,
                )
            )


def _attributes(season: Season) -> dict[str, Any]:
    names = (
        "crop",
        "region",
        "country",
        "harvest_date",
        *(() if season.seeding_assumed else ("seeding_date",)),
    )
    attributes: dict[str, Any] = {
        name: str(value) for name in names if (value := getattr(season, name))
    }
    if season.stated_type:
        attributes[TYPE + season.crop] = season.stated_type
    if season.typical_yield:
        attributes[TYPICAL + season.crop] = season.typical_yield
    return attributes | ({"simulated": True} if season.simulated else {})
