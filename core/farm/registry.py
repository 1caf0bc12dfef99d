"""Adding seasons to a farm, where a field is identified by its location and not by its name."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from itertools import count, product
from typing import Any

import shapely
from shapely.geometry import mapping, shape

from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.files import safe_name
from ..gis.boundaries import grid_around
from ..gis.crs import LON_LAT, reproject
from .locking import locked
from .manifest import load_manifest
from .season import Season, load_season, save_season
from .store import Farm

# Two outlines are one field when they share this much of the smaller one.
SAME_FIELD_OVERLAP = 0.5
# Two harvests of one crop on one field are one season when they end this close together.
SAME_SEASON = timedelta(days=90)
# The index of outlines: its cells, and how far beyond an outline it looks, in degrees.
_CELL, _REACH = 0.02, 0.001


@contextmanager
def registry_of(farm: Farm) -> Iterator["Registry"]:
    """Hold the farm while seasons are added. Keep slow work outside the block."""
    with locked(farm.folder):
        yield Registry(farm)


class Registry:
    """The farm's seasons as tools stored them, without a person's corrections."""

    def __init__(self, farm: Farm) -> None:
        self.farm = farm
        self._seasons: dict[str, Season] = {}
        self._outlines: dict[str, shapely.Geometry] = {}
        self._cells: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
        for folder in farm.season_folders():
            self.remember(load_season(folder, corrected=False))

    @property
    def seasons(self) -> list[Season]:
        return list(self._seasons.values())

    def outline(self, season: Season) -> shapely.Geometry:
        return self._outlines[_key(season)]

    def near(self, boundary: shapely.Geometry) -> list[Season]:
        """The seasons on or beside the land of this lon/lat boundary."""
        keys = sorted({key for cell in _cells(boundary) for key in self._cells.get(cell, ())})
        close = shapely.dwithin([self._outlines[key] for key in keys], boundary, _REACH)
        return [self._seasons[key] for key, keep in zip(keys, close, strict=True) if keep]

    def overlapping(self, boundary: shapely.Geometry) -> list[Season]:
        """The seasons on the land of this lon/lat boundary, the closest match first."""
        scored = [
            (season, _overlap(self.outline(season), boundary)) for season in self.near(boundary)
        ]
        scored.sort(key=lambda pair: pair[1][1], reverse=True)
        return [season for season, (of_smaller, _) in scored if of_smaller >= SAME_FIELD_OVERLAP]

    def repeated(self, boundary: shapely.Geometry, crop: str, end: date) -> Season | None:
        """The known season, if any, with about this drawn boundary, crop and harvest date."""
        for season in self.overlapping(boundary):
            # A log may cover a corner of its field, but a polygon in a corner is another field.
            alike = (
                season.traced or _overlap(self.outline(season), boundary)[1] >= SAME_FIELD_OVERLAP
            )
            if alike and self.is_harvest(season, crop, end):
                return season
        return None

    def is_harvest(self, season: Season, crop: str, end: date) -> bool:
        """Whether a season, as stored or as corrected, is this crop harvested about then."""
        corrections = season.review.corrections
        if crop not in (season.crop, corrections.get("crop")):
            return False
        lat = self.outline(season).centroid.y
        ends = [expected_end(season.crop, season.seeding_date, season.harvest_date, lat=lat)]
        if corrected := corrections.get("harvest_date"):
            ends.append(date.fromisoformat(corrected))
        return any(abs(known - end) <= SAME_SEASON for known in ends)

    def add(self, **description: Any) -> Season:
        """Store a season, or update the one that it repeats. The keywords are those of `plan`."""
        return self.save(self.plan(**description))

    def plan(
        self,
        *,
        field: str,
        crop: str,
        boundary: shapely.Geometry,
        seeding_date: date | None = None,
        harvest_date: date | None = None,
        country: str = "",
        region: str = "",
        simulated: bool = False,
    ) -> Season:
        """Enter a season with this valid lon/lat boundary, without storing it yet."""
        crop = find_crop(crop).name
        if seeding_date and harvest_date and seeding_date >= harvest_date:
            raise InputError(f"{field}: seeding on {seeding_date} is not before its harvest.")
        if not (seeding_date or harvest_date):
            raise InputError(f"{field} needs a `seeding_date` or a `harvest_date`.")
        end = expected_end(crop, seeding_date, harvest_date, lat=boundary.centroid.y)
        if old := self.repeated(boundary, crop, end):
            crop = old.crop
            # Scenes from the first logged day on show stubble, whatever a table says.
            days = (harvest_date or old.harvest_date, load_manifest(old).first_day)
            harvest_date = min(filter(None, days), default=None)
        return self.put(
            old,
            field=field,
            crop=crop,
            boundary=boundary,
            seeding_date=seeding_date,
            harvest_date=harvest_date,
            country=country,
            region=region,
            simulated=simulated,
        )

    def put(
        self,
        old: Season | None,
        *,
        field: str,
        crop: str,
        boundary: shapely.Geometry,
        seeding_date: date | None,
        harvest_date: date | None,
        country: str,
        region: str,
        simulated: bool = False,
        traced: bool = False,
    ) -> Season:
        """Enter a new season, or replace `old`, which fills in whatever is not given."""
        lat = boundary.centroid.y
        if old and not seeding_date and not old.seeding_assumed:
            seeding_date = old.seeding_date
        if seeding_date and harvest_date and seeding_date >= harvest_date:
            seeding_date = None
        end = expected_end(crop, seeding_date, harvest_date, lat=lat)
        # Stored imagery stays aligned only while the zone stays the same.
        grid = grid_around(boundary, old.grid.crs if old else None)
        known = old or next(iter(self.overlapping(boundary)), None)
        folder = old.folder if old else self.farm.folder / self._free_name(field, crop, end.year)
        season = Season(
            folder=folder,
            field=field,
            field_id=known.field_id if known else folder.name,
            crop=crop,
            year=end.year,
            country=country or (known.country if known else ""),
            region=region or (known.region if known else ""),
            seeding_date=seeding_date or find_crop(crop).seeding_before(end, lat=lat),
            seeding_assumed=seeding_date is None,
            harvest_date=harvest_date,
            boundary=mapping(boundary),
            area_ha=reproject(boundary, LON_LAT, grid.crs).area / 10_000,
            grid=grid,
            simulated=simulated or bool(old and old.simulated),
            traced=traced,
        )
        if old:
            season = replace(season, review=old.review)
        self.remember(season)
        return season

    def save(self, season: Season) -> Season:
        """Store what was last entered for a season, and return it as corrected."""
        save_season(self._seasons[_key(season)])
        return load_season(season.folder)

    def forget(self, season: Season) -> None:
        key = _key(season)
        del self._seasons[key]
        for cell in _cells(self._outlines.pop(key)):
            self._cells[cell].discard(key)

    def remember(self, season: Season) -> None:
        """Index a season, so that later ones can overlap it. The caller stores it."""
        if (key := _key(season)) in self._seasons:
            self.forget(season)
        self._seasons[key], self._outlines[key] = season, shape(season.boundary)
        for cell in _cells(self._outlines[key]):
            self._cells[cell].add(key)

    def _free_name(self, field: str, crop: str, year: int) -> str:
        stem = f"{safe_name(field)}_{safe_name(crop)}_{year}"
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if name.casefold() not in self._seasons)


def expected_end(crop: str, seeding: date | None, harvest: date | None, *, lat: float) -> date:
    """The harvest date, or the calendar's for a standing crop."""
    if harvest:
        return harvest
    assert seeding
    return find_crop(crop).harvest_after(seeding, lat=lat)


def _key(season: Season) -> str:
    # Windows and macOS ignore case, and a farm may be moved there.
    return season.id.casefold()


def _cells(boundary: shapely.Geometry) -> Iterator[tuple[int, int]]:
    west, south, east, north = boundary.bounds

    def span(low: float, high: float) -> range:
        return range(math.floor((low - _REACH) / _CELL), math.floor((high + _REACH) / _CELL) + 1)

    return product(span(west, east), span(south, north))


def _overlap(first: shapely.Geometry, second: shapely.Geometry) -> tuple[float, float]:
    """The area that two outlines share, as a part of the smaller and of their union."""
    shared = first.intersection(second).area
    return shared / min(first.area, second.area), shared / (first.area + second.area - shared)
