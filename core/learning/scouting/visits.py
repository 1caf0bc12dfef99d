"""Which falls of a canopy are worth a visit: those that neither ripening nor the season explain."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Literal

import numpy as np
import rasterio.features
import shapely
from scipy import ndimage
from shapely.geometry import mapping, shape

from ...common import release
from ...common.files import fingerprint
from ...farm.cube import growing_scenes
from ...farm.geometry import excluded_mask, field_mask
from ...farm.locking import locked
from ...farm.season import Season
from ...farm.visits import Scouting, Visit, scouting_of, store_scouting
from ...gis.crs import LON_LAT, reproject
from ...gis.rasters import transform_of
from ..forecast.past import Past
from ..forecast.records import SeasonRecord
from ..reuse import known_by
from .canopy_fall import CanopyFall, canopy_fall

# In NDVI: a canopy that can fall, and the fall beyond that elsewhere from which it is listed.
LEAST_CANOPY, LEAST_FALL = 0.4, 0.15
NOISE = 0.05  # of NDVI between scenes; a smaller fall is none
# A patch is outlined out to this share of that fall.
RIM = 2 / 3
SMALLEST_PATCH_HA = 0.1
# A whole field is judged only if this share of it was seen.
LEAST_SEEN = 0.5
# If this share of a fallen field was spared, the rest is outlined.
LEAST_SPARED = 0.1
# Within so many days of its calendar's harvest, a crop whose NDVI falls by this much is ripening.
RIPENING_DAYS, RIPENING_FALL = 75, 0.05
# Nothing is listed so close to the harvest. Roots and silage are cut green, and over many weeks.
HARVEST_DAYS, BULKY_HARVEST_DAYS = 30, 60
CUT_REPEATEDLY, GROWN_IN_WATER = ("forage",), ("rice",)
# Earlier views may show weeds or a cover crop. An assumed seeding date may be weeks early.
EMERGENCE_DAYS, ASSUMED_EMERGENCE_DAYS = 21, 45
# The nearest fields of the same crop, within about 20 km, that were seen within these days.
NEIGHBOURS, NEIGHBOUR_DEGREES, SAME_WEEK = 8, 0.2, 3
# A year may be so many days ahead of the field's earlier ones.
EARLY_DAYS = 15


def update_scouting(season: Season, past: Past, day: date) -> Scouting:
    """Look at a standing crop and store the result, unless the last look would be the same."""
    facts = season.seeding_assumed, season.review.excluded, repr(season.calendar)
    inputs = fingerprint(release.version(), known_by(season, past, day), facts)
    if (
        (stored := scouting_of(season, day))
        and stored.inputs == inputs
        and day <= stored.holds_until
    ):
        return stored
    scouting = replace(scout(season, past, day), inputs=inputs)
    with locked(season.folder):
        store_scouting(season, scouting)
    return scouting


def scout(season: Season, past: Past, day: date) -> Scouting:
    inside = field_mask(season)
    emergence = timedelta(ASSUMED_EMERGENCE_DAYS if season.seeding_assumed else EMERGENCE_DAYS)
    change = canopy_fall(growing_scenes(season, day), inside, season.seeding_date + emergence, day)
    if not change:
        return Scouting(day, None, [])
    return replace(_judge(season, past, day, change, inside), holds_until=change.holds_until)


def _judge(
    season: Season, past: Past, day: date, change: CanopyFall, inside: np.ndarray
) -> Scouting:
    # An edge pixel mixes the crop with a verge or a neighbour, which is mown on its own day.
    core = ndimage.binary_erosion(inside) & ~excluded_mask(season)
    if not (judged := change.compared & core).any():
        return Scouting(day, None, [])
    since, seen = _median_day(change.since[judged]), _median_day(change.seen[judged])
    lead = (past.seasons[season.id].due - seen).days
    quiet = BULKY_HARVEST_DAYS if season.calendar.is_bulky else HARVEST_DAYS
    if lead <= quiet or season.crop in CUT_REPEATEDLY:
        return Scouting(day, seen, [], is_ripening=True)
    fall, may_ripen = float(np.median(change.fall[judged])), lead <= RIPENING_DAYS
    hurt = judged & change.lost_leaves & (change.fall > NOISE)
    # No crop or soil has a negative NDVI, however young or ripe.
    flooded = hurt & (change.now < 0) & (season.crop not in GROWN_IN_WATER)
    hurt &= flooded | (change.before >= LEAST_CANOPY)
    is_seen = judged.sum() >= LEAST_SEEN * core.sum()
    if is_seen and fall >= LEAST_FALL and 2 * hurt.sum() >= judged.sum():
        usual = _usual_fall(season, past, day, since, seen)
        is_ripening = may_ripen and (usual is None or usual > RIPENING_FALL)
        is_flooded = 2 * flooded.sum() >= judged.sum()
        if is_flooded or (fall - max(usual or 0, 0) >= LEAST_FALL and not is_ripening):
            spared, visits = judged & (~flooded if is_ripening else change.fall <= NOISE), []
            if spared.sum() >= LEAST_SPARED * judged.sum():
                visits = _patch_visits(season, change, hurt & ~spared, spared)
            return Scouting(day, seen, visits or [_visit("field", season, change, judged, usual)])
    # Thin soil ripens first, and that is no news.
    is_fading = may_ripen and fall > RIPENING_FALL
    visits = _patch_visits(season, change, flooded if is_fading else hurt, judged)
    if is_fading:
        return Scouting(day, seen, visits, is_ripening=not visits)
    # What the screen took may be a flood, so an older view cannot vouch for it.
    hidden = change.hidden & core
    is_seen &= (judged & ~hidden).sum() >= LEAST_SEEN * core.sum()
    pixels = sum(int(patch.sum()) for patch in _patches(LEAST_FALL * hidden, season.grid.size))
    hidden_ha = round(pixels * season.grid.size**2 / 10_000, 2)
    return Scouting(day, seen if is_seen or visits else None, visits, hidden_ha=hidden_ha)


def _patch_visits(
    season: Season, change: CanopyFall, hurt: np.ndarray, elsewhere: np.ndarray
) -> list[Visit]:
    """The largest loss first."""
    fall = float(np.median(change.fall[elsewhere]))
    patches = _patches(np.where(hurt, change.fall - fall, 0), season.grid.size)
    visits = [_visit("patch", season, change, patch, fall) for patch in patches]
    return sorted(visits, key=lambda visit: (visit.ndvi - visit.ndvi_before) * visit.area_ha)


def _patches(excess: np.ndarray, pixel: float) -> list[np.ndarray]:
    """Connected areas that fell further than the rest of their field."""
    # Two pixels wide at least: a narrower line is a shift between two scenes, or a track.
    areas, count = ndimage.label(
        ndimage.binary_opening(excess >= RIM * LEAST_FALL, np.ones((2, 2)))
    )
    pixels = np.bincount(areas[excess >= LEAST_FALL], minlength=count + 1)
    large = np.flatnonzero(pixels * pixel**2 >= SMALLEST_PATCH_HA * 10_000)
    return [areas == number for number in large if number]


def _usual_fall(season: Season, past: Past, day: date, since: date, seen: date) -> float | None:
    """The greater of the neighbours' fall over these days, and its own in earlier years."""
    labelled = past.seasons[season.id]
    record = past.record(labelled)

    def same_crop(records: Sequence[SeasonRecord]) -> list[SeasonRecord]:
        return [row for row in records if (row.crop, row.kind) == (record.crop, record.kind)]

    nearby = same_crop(
        [past.record(other) for other in past.neighbours(labelled, NEIGHBOUR_DEGREES)]
    )
    of_neighbours = [_fall(other, since, seen, day, SAME_WEEK) for other in nearby]
    of_past = []
    for other in same_crop([past.record(other) for other in past.on_ground(labelled, day)]):
        years = timedelta(other.due - record.due)
        end = seen + years + timedelta(EARLY_DAYS)
        of_past.append(_fall(other, since + years, end, day, EARLY_DAYS))
    known = ([fall for fall in falls if fall is not None] for falls in (of_neighbours, of_past))
    return max((float(np.median(falls[:NEIGHBOURS])) for falls in known if falls), default=None)


def _fall(record: SeasonRecord, start: date, end: date, day: date, leeway: int) -> float | None:
    """From its greenest in these days to their end. None unless it was seen near that end."""
    curve = record.curve.until(day)
    days = curve.days_from(end)
    if not ((np.abs(days) <= leeway).any() and (days < -leeway).any()):
        return None
    ndvi = np.interp(np.arange((start - end).days, 1), days, curve.ndvi)
    return float(ndvi.max() - ndvi[-1])


def _visit(
    kind: Literal["field", "patch"],
    season: Season,
    change: CanopyFall,
    pixels: np.ndarray,
    fall_elsewhere: float | None,
) -> Visit:
    grid, outline, hectares = season.grid, shape(season.boundary), season.area_ha
    if kind == "patch":
        shapes = rasterio.features.shapes(pixels.view(np.uint8), pixels, 4, transform_of(grid))
        area = shapely.union_all([shape(part) for part, _ in shapes])
        outline, hectares = reproject(area, grid.crs, LON_LAT), area.area / 10_000
    point = outline.representative_point()
    return Visit(
        kind=kind,
        area_ha=round(hectares, 2),
        since=_median_day(change.since[pixels]),
        seen=_median_day(change.seen[pixels]),
        ndvi_before=round(float(change.before[pixels].mean()), 2),
        ndvi=round(float(change.now[pixels].mean()), 2),
        change_elsewhere=None if fall_elsewhere is None else round(0 - fall_elsewhere, 2),
        lon=round(point.x, 6),
        lat=round(point.y, 6),
        outline=mapping(outline),
    )


def _median_day(days: np.ndarray) -> date:
    return np.sort(days)[len(days) // 2].item()
