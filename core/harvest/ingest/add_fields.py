"""Seasons from a polygon layer: fields to predict or to fetch imagery for, with no yield map."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.crops import find_crop
from ...common.errors import InputError
from ...farm.registry import Registry, registry_of
from ...farm.season import Season
from ...farm.store import Farm
from ...gis.boundaries import FieldPolygon, read_polygons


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
    """Add or update a season for each polygon, in the layer's order. If one is faulty, add none."""
    fields = _overridden(
        read_polygons(polygons, columns),
        crop=crop and find_crop(crop).name,
        seeding_date=seeding_date,
        harvest_date=harvest_date,
        region=region,
        country=country,
    )
    with registry_of(Farm.open_or_create(farm.folder)) as registry:
        planned: dict[str, Season] = {}
        for polygon in fields:
            season = _plan(registry, polygon, default_crop)
            if earlier := planned.get(season.id):
                progress.warn(
                    f"{earlier.field} and {season.field} are one crop on the same ground, "
                    "so the later polygon replaces the earlier."
                )
            planned[season.id] = season
        seasons = [
            registry.save(season) for season in progress.track(planned.values(), "Adding fields")
        ]
    if assumed := sum(season.seeding_assumed for season in seasons):
        progress.info(f"{assumed} of {len(seasons)} seeding dates come from the crop calendar.")
    return seasons


def refuse_without_polygons(field_parameters: dict[str, Any]) -> None:
    if given := [name for name, value in field_parameters.items() if value]:
        raise InputError(f"`{given[0]}` describes the polygons of `input`, which is not given.")


def _overridden(polygons: list[FieldPolygon], **given: Any) -> list[FieldPolygon]:
    given = {name: value for name, value in given.items() if value}
    for name, value in given.items():
        stated = (getattr(polygon, name) or value for polygon in polygons)
        if differing := sum(str(old).casefold() != str(value).casefold() for old in stated):
            progress.warn(f"`{name}` replaces what the layer says for {differing} of its fields.")
    return [replace(polygon, **given) for polygon in polygons]


def _plan(registry: Registry, polygon: FieldPolygon, default_crop: str | None) -> Season:
    if not (crop := polygon.crop or default_crop):
        raise InputError(
            f"{polygon.name} has no crop. Set `crop`, or name its column in `columns`."
        )
    try:
        crop = find_crop(crop).name
    except InputError as error:
        raise InputError(f"{polygon.name}: {error}") from error
    known = [] if polygon.field else registry.overlapping(polygon.boundary)
    return registry.plan(
        field=known[0].field if known else polygon.name,
        crop=crop,
        boundary=polygon.boundary,
        seeding_date=polygon.seeding_date,
        harvest_date=polygon.harvest_date,
        country=polygon.country or "",
        region=polygon.region or "",
    )
