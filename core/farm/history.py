"""Which seasons hold the ground now, and which held it before.

Fields split, merge and change hands, so all of this goes by outlines, and never by a field's id.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import shapely
from shapely.geometry import shape

from ..common import progress
from ..common.errors import InputError
from ..common.grid import Grid
from ..common.text import name_key, some
from ..gis.crs import LON_LAT, reproject
from ..gis.rasters import pixels_inside, read_raster
from ..gis.warping import resample
from .forecasts import usable_forecast
from .ledger import load_ledger
from .overlap import (
    LEEWAY,
    SAME_GROUND,
    Cultivation,
    SpatialIndex,
    are_concurrent,
    is_same_ground,
    is_same_season,
    share_within,
)
from .season import METADATA_FILE, Season, end_of
from .store import Farm

# Less than this share of an outline is an edge that was drawn twice.
NEGLIGIBLE = 0.005
# A neighbour that covers less of an outline is no part of its past.
LEAST_COVER = 0.2


@dataclass(frozen=True)
class Holding:
    """A season with the ground that counts as its own."""

    season: Season
    outline: shapely.Geometry  # lon/lat; empty if other seasons have replaced it
    share: float = 1.0  # of the season's boundary
    lost_to: tuple[str, ...] = ()  # the ids of the seasons that have the rest


@dataclass
class PastMap:
    """One crop's harvest on an outline, put together from the fields that it then lay in."""

    seasons: list[Season]
    values: np.ndarray  # t/ha; NaN beyond the outline, and where those fields have no value


class History:
    """All of a farm's seasons. Of two that overlap in ground and time, the newer counts."""

    def __init__(self, seasons: Sequence[Season]) -> None:
        drawn = [Holding(season, shape(season.boundary)) for season in seasons]
        by_id = {season.id: season for season in seasons}
        grown = cache(lambda name: _cultivation(by_id[name]))

        def compete(first: Season, second: Season) -> bool:
            return are_concurrent(grown(first.id), grown(second.id))

        self._holdings = _share_out(drawn, compete)
        if any(holding.lost_to for holding in self._holdings.values()):  # Only old farms do.
            self._holdings = _share_out(_newest_first(drawn), compete)
        counted = [self._holdings[season.id] for season in seasons]
        self._counted = [holding for holding in counted if holding.share]
        self._index = SpatialIndex(self._counted, lambda holding: holding.outline)

    def holding(self, season: Season) -> Holding:
        return self._holdings[season.id]

    def with_rivals(self, seasons: Sequence[Season]) -> list[Season]:
        """These and the seasons that took ground from them, which share it out alike alone."""
        ids = (name for season in seasons for name in (season.id, *self.holding(season).lost_to))
        return [self._holdings[name].season for name in dict.fromkeys(ids)]

    def overlap_note(self, season: Season) -> str:
        holding = self.holding(season)
        if not holding.lost_to:
            return ""
        counts = f"only its other {holding.share:.0%} counts" if holding.share else "is left out"
        return f"It shares its ground and time with {some(holding.lost_to)}, and {counts}."

    def counted(self, chosen: Sequence[Season]) -> list[Season]:
        """Those that no newer season has replaced, with a warning for every overlap.

        Any that have lost a part come last, since in a mosaic the first one wins.
        """
        overlapping = [season for season in chosen if self.holding(season).lost_to]
        for season in overlapping[:10]:
            progress.warn(f"{season.title}: {self.overlap_note(season)}")
        if overlapping[10:]:
            progress.warn(f"{len(overlapping[10:])} more seasons overlap. See list_seasons.")
        counted = [season for season in chosen if self.holding(season).share]
        if chosen and not counted:
            note = self.overlap_note(chosen[0])
            raise InputError(f"{chosen[0].title}: {note} Choose that one.")
        return sorted(counted, key=lambda season: self.holding(season).share < 1)

    def latest(self, chosen: Sequence[Season] | None = None) -> list[Holding]:
        """The last of these seasons, or of all, on each piece of ground, however long ago."""
        holdings = self._counted if chosen is None else map(self.holding, chosen)
        counted = [holding for holding in holdings if holding.share]
        ranked = sorted(counted, key=lambda holding: end_of(holding.season), reverse=True)
        last = _share_out(ranked, lambda first, second: not _are_concurrent(first, second))
        kept = (last[holding.season.id] for holding in counted)
        return [holding for holding in kept if holding.share]

    def present(self, chosen: Sequence[Season], day: date | None = None) -> list[Holding]:
        """The fields of each client's latest crop year among `chosen`, on `day` or else today."""
        return still_farmed(self.latest(chosen), day=day)

    def on_outline(self, outline: shapely.Geometry, before: date | None = None) -> list[Season]:
        """The seasons that cover a lon/lat outline and ended `before` a day, the oldest first."""
        covering = [
            holding.season
            for holding in self._index.touching(outline)
            if share_within(outline, holding.outline) >= LEAST_COVER
            or is_same_ground(outline, holding.outline)
        ]
        earlier = (season for season in covering if not before or end_of(season) < before)
        return sorted(earlier, key=lambda season: (end_of(season), season.id))

    def earlier(self, season: Season) -> list[Season]:
        """A field's past: the seasons on its outline that ended before this one."""
        found = self.on_outline(shape(season.boundary), before=end_of(season))
        return [other for other in found if not _are_concurrent(other, season)]

    def maps_on(
        self,
        outline: shapely.Geometry,
        grid: Grid,
        seasons: Sequence[Season],
        *,
        or_forecast: bool = False,
    ) -> list[PastMap]:
        """The yield maps of `seasons` within a lon/lat outline, on any grid.

        Refresh the maps first. With `or_forecast`, a forecast stands in for a missing map.
        """
        inside, maps = _pixels(outline, grid), list[PastMap]()
        for season in seasons:
            if season.has("yield"):
                path = season.path("yield")
            elif or_forecast and (forecast := usable_forecast(season)):
                path = forecast.raster
            else:
                continue
            # Its own edge pixels may lie in the neighbour, whose map then has the better value.
            held = _pixels(self.holding(season).outline, season.grid)
            values = np.where(held, read_raster(path, season.grid).first, np.nan)
            values = np.where(inside, resample(values, season.grid, grid), np.nan)
            if not (values > 0).any():
                continue
            if same := next((past for past in maps if _is_one_map(past.seasons[0], season)), None):
                same.seasons.append(season)
                same.values = np.where(np.isnan(same.values), values, same.values)
            else:
                maps.append(PastMap([season], values))
        return maps


def still_farmed(
    latest: Sequence[Holding], *, idle_years: int = 0, day: date | None = None
) -> list[Holding]:
    """Leave out, and name, the fields that lack their client's latest crop year.

    A field may lag that by `idle_years`. Clients enter a year at different times, and hemispheres
    harvest at different times, so a client may lag the farm by one year.
    """

    def client(season: Season) -> tuple[str, bool]:
        return name_key(season.region), season.southern

    seasons = sorted((holding.season for holding in latest), key=lambda season: season.year)
    years = {client(season): season.year for season in seasons}

    def is_farmed(season: Season) -> bool:
        end = season.harvest_date or end_of(season) + LEEWAY
        if end >= (day or date.today()):  # Corn still stands when next year's wheat is sown.
            return True
        year = years[client(season)]
        return year - season.year <= idle_years and seasons[-1].year - year <= idle_years + 1

    if idle := [f"{season.field} ({season.year})" for season in seasons if not is_farmed(season)]:
        progress.warn(
            f"Left out, with no recent season: {some(idle[::-1])}. Choose them with `fields`."
        )
    return [holding for holding in latest if is_farmed(holding.season)]


def _newest_first(holdings: Sequence[Holding]) -> list[Holding]:
    """A harvest that was mapped beats a plan. Otherwise the season that was added last wins."""
    ledger = load_ledger(Farm(holdings[0].season.folder.parent))
    # The ledger took old seasons over in the order of their files, which an edit has since upset.
    adopted = {harvest.adopted_from: harvest.order for harvest in ledger.harvests}
    adopted |= {boundary.adopted_from: boundary.order for boundary in ledger.boundaries}

    def precedence(holding: Holding) -> tuple[object, ...]:
        season = holding.season
        written = (season.folder / METADATA_FILE).stat().st_mtime_ns
        return season.has("yield"), adopted.get(season.id, math.inf), written, season.id

    return sorted(holdings, key=precedence, reverse=True)


def _are_concurrent(first: Season, second: Season) -> bool:
    return are_concurrent(_cultivation(first), _cultivation(second))


def _cultivation(season: Season) -> Cultivation:
    seeding = None if season.seeding_assumed else season.seeding_date
    return Cultivation(season.crop, seeding, end_of(season), season.has("yield"))


def _share_out(
    ranked: Sequence[Holding], compete: Callable[[Season, Season], bool]
) -> dict[str, Holding]:
    """What each season keeps, by its id, once those before it have taken their ground."""
    index, settled = SpatialIndex(ranked, lambda holding: holding.outline), dict[str, Holding]()
    for holding in ranked:
        touching = (settled.get(other.season.id) for other in index.touching(holding.outline))
        winners = [
            other
            for other in touching
            if other
            and compete(holding.season, other.season)
            and share_within(holding.outline, other.outline) > NEGLIGIBLE
        ]
        settled[holding.season.id] = _without(holding, winners) if winners else holding
    return settled


def _without(holding: Holding, winners: Sequence[Holding]) -> Holding:
    """A season gives way altogether if it keeps too little, or if its field was redrawn."""
    season, ids = holding.season, tuple(winner.season.id for winner in winners)
    rest = holding.outline.difference(shapely.union_all([winner.outline for winner in winners]))
    share = rest.area / holding.outline.area
    is_redrawn = any(
        name_key(winner.season.field) == name_key(season.field)
        and is_same_ground(winner.outline, holding.outline)
        for winner in winners
    )
    if is_redrawn or share < SAME_GROUND:
        return Holding(season, shapely.Polygon(), 0.0, ids)
    return Holding(season, rest, holding.share * share, ids)


def _is_one_map(first: Season, second: Season) -> bool:
    is_alike = (first.crop, first.has("yield")) == (second.crop, second.has("yield"))
    return is_alike and is_same_season(end_of(first), end_of(second))


def _pixels(outline: shapely.Geometry, grid: Grid) -> np.ndarray:
    """An outline's pixels or, if it holds no pixel's centre, those around it."""
    area = reproject(outline, LON_LAT, grid.crs)
    pixels = pixels_inside(area, grid)
    return pixels if pixels.any() else pixels_inside(area.buffer(grid.size), grid)
