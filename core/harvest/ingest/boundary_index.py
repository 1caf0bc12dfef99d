"""The drawn boundaries that logs are split by: those of `fields`, then those in the farm."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from ...common.files import read_json, to_json
from ...common.text import is_year
from ...farm.registry import SAME_FIELD_OVERLAP, SAME_SEASON
from ...farm.season import Season, with_dates
from ...gis.boundaries import FieldPolygon

LONGEST_SEASON = timedelta(days=400)


def serialise_index(polygons: Sequence[FieldPolygon], seasons: Sequence[Season] = ()) -> str:
    """The index as JSON, so that a cluster's workers can share one file."""
    stored = [
        FieldPolygon(
            boundary=shape(season.boundary),
            field=season.field,
            crop=season.crop,
            seeding_date=None if season.seeding_assumed else season.seeding_date,
            harvest_date=season.harvest_date,
        )
        for season in seasons
        if not season.traced
    ]
    indexed = [*polygons, *stored]
    return to_json([asdict(replace(entry, boundary=entry.boundary.wkb_hex)) for entry in indexed])


def polygons_under(index_path: Path, places: np.ndarray, day: date | None) -> list[FieldPolygon]:
    """The polygons at lon/lat places, for a harvest on this day: one per field, best match first.

    Each keeps its crop and dates only if they are about that harvest.
    """
    polygons, tree = _load(index_path)
    found = [polygons[index] for index in np.unique(tree.query(places)[1])]
    found.sort(key=lambda entry: (not entry.row, _years_off(entry, day), entry.boundary.area))
    chosen: list[FieldPolygon] = []
    for polygon in found:
        if not any(_same_field(polygon, other) for other in chosen):
            chosen.append(polygon)
    return [_for_harvest(polygon, day) for polygon in chosen]


def _for_harvest(polygon: FieldPolygon, day: date | None) -> FieldPolygon:
    # The farm's seasons, which have no row, say nothing about the year of an undated log.
    if (day or polygon.row) and not _years_off(polygon, day):
        return polygon
    return replace(polygon, crop=None, seeding_date=None, harvest_date=None)


def _years_off(polygon: FieldPolygon, day: date | None) -> int:
    """0 if the polygon may describe a harvest on this day."""
    if day is None:
        return 0
    if known := polygon.harvest_date:
        fits = abs(known - day) <= SAME_SEASON
    elif known := polygon.seeding_date:
        fits = known < day <= known + LONGEST_SEASON
    else:
        return int(bool(polygon.year and not is_year(polygon.year, day.year)))
    return 0 if fits else 1 + abs(known.year - day.year)


def _same_field(polygon: FieldPolygon, chosen: FieldPolygon) -> bool:
    # In the user's layer, a small field may lie within a large one.
    area = polygon.boundary.area
    whole = area if polygon.row else min(area, chosen.boundary.area)
    return polygon.boundary.intersection(chosen.boundary).area >= SAME_FIELD_OVERLAP * whole


@lru_cache(maxsize=1)
def _load(index_path: Path) -> tuple[list[FieldPolygon], shapely.STRtree]:
    polygons = [_polygon(**stored) for stored in read_json(index_path)]
    return polygons, shapely.STRtree([polygon.boundary for polygon in polygons])


def _polygon(*, boundary: str, **rest: Any) -> FieldPolygon:
    return FieldPolygon(boundary=shapely.from_wkb(boundary), **with_dates(rest))
