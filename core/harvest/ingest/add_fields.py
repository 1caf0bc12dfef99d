"""Seasons from a polygon layer: fields to predict or to fetch imagery for, with no yield map."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.crops import find_crop, known_crop
from ...common.errors import InputError
from ...common.text import some
from ...farm.ledger import FieldBoundary
from ...farm.overlap import SpatialIndex, likeness
from ...farm.season import Season
from ...farm.store import Farm
from ...gis.boundaries import FieldPolygon, read_polygons
from .boundary_sources import add_boundaries
from .map_refresh import refresh_yield_maps
from .placement import PlacedSeason
from .resolution.boundary_matching import fits_harvest
from .updating import updating

# A polygon this like a traced outline is a copy of it, and must not change that harvest's tonnes.
COPIED = 0.999


def add_fields(*, input: Path, farm: Path, **details: Any) -> dict[str, Any]:
    seasons = register_fields(input, Farm.open_or_plan(farm), **details)
    return {"count": len(seasons), "seasons": [season.id for season in seasons]}


def register_fields(
    polygons: Path,
    farm: Farm,
    *,
    crop: str | None = None,
    seeding_date: date | None = None,
    harvest_date: date | None = None,
    region: str | None = None,
    country: str | None = None,
    columns: Sequence[str] = (),
    default_crop: str | None = None,
) -> list[Season]:
    """The seasons of a layer's polygons, in its order. If one is faulty, none is added."""
    if crop:
        find_crop(crop)
    given = {"crop": crop, "seeding_date": seeding_date, "harvest_date": harvest_date}
    given = {
        name: value
        for name, value in (given | {"region": region, "country": country}).items()
        if value
    }
    fields = _overridden(read_polygons(polygons, columns), given)
    fields = _of_known_crops([replace(field, crop=field.crop or default_crop) for field in fields])
    for field in fields:
        _check_dates(field)
    with updating(farm) as update:
        last_order = update.ledger.last_order
        entries = add_boundaries(update.ledger, fields, polygons, is_season=True, overridden=given)
        update.restore_deleted({entry.id for entry in entries})
        traced = SpatialIndex(update.traced_outlines(), lambda outline: outline)
        for entry in (entry for entry in entries if entry.order > last_order):
            alike = (likeness(entry.outline, other) for other in traced.touching(entry.outline))
            entry.traced = max(alike, default=0) > COPIED
        placed = update.commit()
    refresh_yield_maps([season.season for season in placed if season.changed])
    seasons = _seasons_of(entries, placed)
    if assumed := sum(season.seeding_assumed for season in seasons):
        progress.info(f"{assumed} of {len(seasons)} seeding dates come from the crop calendar.")
    return seasons


def refuse_without_polygons(field_parameters: dict[str, Any]) -> None:
    if given := [name for name, value in field_parameters.items() if value]:
        raise InputError(f"`{given[0]}` describes the polygons of `input`, which is not given.")


def _overridden(polygons: list[FieldPolygon], given: dict[str, Any]) -> list[FieldPolygon]:
    def key(value: object) -> str:
        return (crop.name if (crop := known_crop(str(value))) else str(value)).casefold()

    for name, value in given.items():
        stated = (getattr(polygon, name) or value for polygon in polygons)
        if differing := sum(key(old) != key(value) for old in stated):
            progress.warn(f"`{name}` replaces what the layer says for {differing} of its fields.")
    return [replace(polygon, **given) for polygon in polygons]


def _of_known_crops(polygons: Sequence[FieldPolygon]) -> list[FieldPolygon]:
    """A farm's layer also holds its meadows, fallows and vegetables."""
    known = [polygon for polygon in polygons if known_crop(polygon.crop)]
    if not known:
        if not (named := next((polygon for polygon in polygons if polygon.crop), None)):
            raise InputError(
                f"{polygons[0].name} has no crop. Set `crop`, or name its column in `columns`."
            )
        try:
            find_crop(named.crop or "")
        except InputError as error:
            raise InputError(f"{named.name}: {error}") from error
    others = [
        f"{polygon.name} ({polygon.crop or 'no crop'})"
        for polygon in polygons
        if not known_crop(polygon.crop)
    ]
    if others:
        progress.warn(f"Left out, as the crop table lacks their crop: {some(others)}.")
    return known


def _check_dates(polygon: FieldPolygon) -> None:
    seeding, harvest = polygon.seeding_date, polygon.harvest_date
    if not (seeding or harvest):
        raise InputError(f"{polygon.name} needs a `seeding_date` or a `harvest_date`.")
    if seeding and harvest and seeding >= harvest:
        raise InputError(f"{polygon.name}: seeding on {seeding} is not before its harvest.")


def _seasons_of(entries: Sequence[FieldBoundary], placed: Sequence[PlacedSeason]) -> list[Season]:
    """What stands on each polygon's ground in its time, which later sources may have changed."""
    index, found = SpatialIndex(placed, lambda season: season.draft.outline), {}
    overruled = []
    for entry in entries:
        there = index.on_ground(entry.outline)
        # A polygon may also outline the logs of other years, which are not its seasons.
        own = [
            season
            for season in there
            if season.draft.boundary is entry
            and (not season.draft.logs or any(log.is_described for log in season.draft.logs))
        ]
        if not own:
            overruled.append(entry.attributes.get("field", f"Field {entry.row}"))
        for season in own or there:
            if own or fits_harvest(entry, season.draft.end, season.draft.crop):
                found[season.stored.id] = season.season
    if overruled:
        progress.warn(
            f"Removed, or replaced by a later polygon or log of the same ground: {some(overruled)}."
        )
    if not found:
        raise InputError("The seasons of all these polygons have been removed. See remove_seasons.")
    return list(found.values())
