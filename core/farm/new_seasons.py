"""Making a season, with what follows from its crop, dates and boundary."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry import mapping, shape

from ..common.crop_names import SeasonType
from ..common.crops import find_crop
from ..common.files import safe_name
from ..common.season_types import season_type_of
from ..gis.boundaries import grid_around
from ..gis.crs import LON_LAT, reproject
from .locking import locked
from .overlap import SpatialIndex, likeness
from .season import Season, crop_year, load_season, save_season, with_assumed_seeding
from .store import Farm

LONGEST_SEASON = timedelta(days=600)
# About 0.1 mm. Windows and Linux project the same point to different last digits.
SAME_POINT_DEGREES = 1e-9


def expected_end(
    crop: str,
    seeding: date | None,
    harvest: date | None,
    boundary: shapely.Geometry,
    stated_type: SeasonType | None = None,
) -> date:
    """The harvest date, or the calendar's for a standing crop."""
    if harvest:
        return harvest
    assert seeding
    known, centre = find_crop(crop), boundary.centroid
    kind = season_type_of(known, stated=stated_type, seeding=seeding, lon=centre.x, lat=centre.y)
    return known.of_type(kind).harvest_after(seeding, lat=centre.y)


def free_id(field: str, crop: str, year: int, taken: Container[str]) -> str:
    """A name for a season's folder. `taken` is in lower case, as some disks ignore case."""
    stem = f"{safe_name(field)}_{safe_name(crop)}_{year}"
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def make_season(
    folder: Path,
    boundary: shapely.Geometry,
    *,
    field: str,
    crop: str,
    seeding_date: date | None,
    harvest_date: date | None,
    region: str = "",
    country: str = "",
    simulated: bool = False,
    traced: bool = False,
    stated_type: SeasonType | None = None,
    typical_yield: float | None = None,
    earlier: Season | None = None,
) -> Season:
    """A season with this valid lon/lat boundary. `earlier` is what its folder has held so far."""
    lat = boundary.centroid.y
    if (
        seeding_date
        and harvest_date
        and not timedelta(0) < harvest_date - seeding_date <= LONGEST_SEASON
    ):
        seeding_date = None  # It belongs to a date that has since been corrected.
    end = expected_end(crop, seeding_date, harvest_date, boundary, stated_type)
    if earlier and shape(earlier.boundary).equals_exact(boundary, SAME_POINT_DEGREES):
        outline, grid, area = earlier.boundary, earlier.grid, earlier.area_ha
    else:
        # Stored imagery stays aligned only while the zone stays the same.
        stays = earlier and shape(earlier.boundary).intersects(boundary)
        grid = grid_around(boundary, earlier.grid.crs if earlier and stays else None)
        outline, area = mapping(boundary), reproject(boundary, LON_LAT, grid.crs).area / 10_000
    season = Season(
        folder=folder,
        field=field,
        field_id=folder.name,
        crop=crop,
        year=crop_year(crop, end, lat=lat),
        country=country,
        region=region,
        seeding_date=seeding_date or end,
        seeding_assumed=seeding_date is None,
        harvest_date=harvest_date,
        boundary=outline,
        area_ha=area,
        grid=grid,
        simulated=simulated,
        traced=traced,
        stated_type=stated_type,
        typical_yield=typical_yield,
    )
    return with_assumed_seeding(season)


def with_field_ids(new: Sequence[Season], stored: Sequence[Season]) -> list[Season]:
    """The new seasons, each with the field id of the likest earlier season on its ground."""
    seasons = [*stored, *new]
    outlines = [shape(season.boundary) for season in seasons]
    index = SpatialIndex(range(len(seasons)), outlines.__getitem__)
    for row in range(len(stored), len(seasons)):
        if earlier := [other for other in index.on_ground(outlines[row]) if other < row]:
            likest = max(earlier, key=lambda other: likeness(outlines[other], outlines[row]))
            seasons[row] = replace(seasons[row], field_id=seasons[likest].field_id)
    return seasons[len(stored) :]


def add_ready_made(farm: Farm, descriptions: Iterable[dict[str, Any]]) -> list[Season]:
    """Write seasons that come from no user's source. The keys are those of `make_season`.

    The ledger adopts them at its next update.
    """
    with locked(farm.folder):
        stored, seasons = farm.seasons(), []
        taken = {path.name.casefold() for path in farm.folder.iterdir()}
        for description in descriptions:
            season = make_season(farm.folder, **description)
            name = free_id(season.field, season.crop, season.year, taken)
            taken.add(name.casefold())
            seasons.append(replace(season, folder=farm.folder / name, field_id=name))
        for season in (seasons := with_field_ids(seasons, stored)):
            save_season(season)
    return [load_season(season.folder) for season in seasons]
