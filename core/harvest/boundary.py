"""The harvested area, traced from the swaths."""

import math
from dataclasses import replace

import numpy as np
import rasterio.features
import shapely
from scipy import ndimage
from shapely.geometry import shape

from ..common.errors import InputError
from ..common.grid import Grid
from ..gis.rasters import transform_of
from .cleaning.driving_state import driving_state
from .cleaning.flow_delay_correction import locate_cuts
from .cleaning.flow_delay_estimation import estimate_delays, is_filling
from .cleaning.settings import CleaningSettings
from .footprints import Footprints, footprints_of
from .point_table import PointTable
from .strays import position_clusters
from .track import Track, positive_median, seconds_to_ends, stretches

# All in header widths.
_MISSED_PASSES = 2.5  # a gap up to this wide is inside the field
_DRIFT = 0.75  # a gap up to this wide is the receiver's error, not unlogged ground
_LONE_TRACK = 1.4  # a strip up to this wide leads to the field
_SMALLEST_HOLE = 5.0  # side of a square

_MOST_CELLS = 16_000_000


def harvested_area(points: PointTable) -> shapely.Geometry:
    """The outline of the harvest, without stray fixes, the way to the field and small gaps."""
    area, width = _swept(points, _MISSED_PASSES)
    radius = _LONE_TRACK * width / 2
    solid = area.buffer(-radius, join_style="mitre").buffer(radius, join_style="mitre")
    # A field of one or two passes is itself a strip.
    if solid.area > area.area / 2:
        area = area.intersection(solid.buffer(width / 4, join_style="mitre"))
    smallest = (_SMALLEST_HOLE * width) ** 2
    parts = []
    for part in shapely.get_parts(area):
        if part.area > 0:
            holes = [ring for ring in part.interiors if shapely.Polygon(ring).area > smallest]
            parts.append(shapely.Polygon(part.exterior, holes))
    return shapely.union_all(parts)


def logged_area(points: PointTable) -> shapely.Geometry:
    """The ground under the logged swaths. A pass that another machine cut is not part of it."""
    return _swept(points, _DRIFT)[0]


def shows_all_ground(points: PointTable) -> bool:
    """False if the points may be those that a cleaning kept, with no trace of the others."""
    return _is_cleaned(points) or not (points.column("wet_yield") > 0).all()


def _is_cleaned(points: PointTable) -> bool:
    return not points.is_kept.all() or _is_in_place(points)


def _is_in_place(points: PointTable) -> bool:
    """Whether the expert rules have moved the points to where their grain was cut."""
    return bool(np.isfinite(points.column("unmeasured")).any())


def _swept(points: PointTable, gap: float) -> tuple[shapely.Geometry, float]:
    """The union of the footprints, closed over gaps of `gap` header widths, and that width."""
    cluster = position_clusters(points.position)
    if (cluster < 0).all():
        raise InputError("No point has a position.")
    track = points.track(cluster >= 0)
    cutting = _is_cutting(points, track)
    if not cutting.any():
        cutting[:] = True
    footprints, cluster = footprints_of(points, _unthinned(track)), cluster[track.rows]
    if _is_in_place(points):
        beyond = _unmeasured(points, track, cutting)
        ahead = np.maximum(beyond, _gaps_ahead(track, cutting))
        footprints = footprints.lengthened(ahead).lengthened(beyond.clip(max=0))
    parts = [
        _traced(footprints[cutting & (cluster == label)], track.width, gap)
        for label in np.unique(cluster[cutting])
    ]
    return shapely.union_all(parts), track.width


def _unmeasured(points: PointTable, track: Track, cutting: np.ndarray) -> np.ndarray:
    """For each of the track's rows, the metres ahead or behind that no other row stands for."""
    metres = np.nan_to_num(points.column("unmeasured"))[track.rows]
    if not points.is_kept.all():  # Removed points follow a bend better than a straight line does.
        passes = 2 * track.run + (track.mean(cutting * 1.0) > 0)
        since, until = seconds_to_ends(track.odometer, passes)
        metres[np.abs(metres) < np.where(metres > 0, until[track.fix], since[track.fix]) + 1] = 0
    return metres * np.isfinite(track.direction[track.fix])


def _gaps_ahead(track: Track, cutting: np.ndarray) -> np.ndarray:
    """Metres by which each row falls short of the next, as moved points keep their own distance."""
    follows = (np.diff(track.run) == 0) & (track.mean(cutting * 1.0)[1:] > 0)
    gaps = np.fmax(np.abs(np.diff(track.position)) - (track.step[:-1] + track.step[1:]) / 2, 0)
    return (np.r_[gaps * follows, 0] * np.isfinite(track.direction))[track.fix]


def _unthinned(track: Track) -> Track:
    """An export of every n-th record stands for the ground between its records too."""
    spacing = positive_median(np.abs(np.diff(track.position)), 0)
    thinning = spacing / positive_median(track.step, np.inf)
    return replace(track, step=track.step * thinning) if track.ordered and thinning > 1.5 else track


def _is_cutting(points: PointTable, track: Track) -> np.ndarray:
    """For each of the track's rows, whether the header was down and took in a crop."""
    # A zero that has survived cleaning is a failed crop, and part of the field.
    survived = points.is_kept & _is_cleaned(points)
    cropped = ((points.column("wet_yield") > 0) | survived)[track.rows]
    if track.ordered and not _is_in_place(points):
        cropped = _where_cut(points, track, cropped)
    return (points.column("header_on") != 0)[track.rows] & cropped


def _where_cut(points: PointTable, track: Track, cropped: np.ndarray) -> np.ndarray:
    """Move `cropped` back by the flow delay. A row stays as it is if the recording ended first."""
    wet = track.column(points.table, "wet_yield")
    driving = driving_state(points.table, track, wet, CleaningSettings())
    delays = estimate_delays(track, driving, wet)
    delay = np.array([found.seconds for found in delays])[track.machine]
    later = locate_cuts(track, -delay).fix[track.fix]
    first, last = stretches(track.fix)
    section = np.arange(len(track.fix)) - first[track.fix]
    filling = is_filling(track, driving.lowered, ~(wet > 0), delays)[track.fix]
    return cropped[np.minimum(first[later] + section, last[later])] | filling


def _traced(footprints: Footprints, width: float, gap: float) -> shapely.Geometry:
    west, south, east, north = bounds = footprints.bounds
    side = math.sqrt((east - west) * (north - south))
    size = max(min(side / 300, width / 4), width / 16, side / math.sqrt(_MOST_CELLS))
    reach = max(round((gap * width / size - 1) / 2), 1)
    grid = Grid.covering(bounds, "", size).padded(reach + 1)
    cover = footprints.sums(grid, footprints.area)[1]
    swept = (cover >= min(size**2, cover.max()) / 2).astype(np.uint8)
    swept = ndimage.grey_closing(swept, size=2 * reach + 1)
    outlines = rasterio.features.shapes(swept, swept > 0, transform=transform_of(grid))
    stepped = shapely.MultiPolygon([shape(outline) for outline, _ in outlines])
    return _without_steps(stepped, size)


def _without_steps(area: shapely.Geometry, size: float) -> shapely.Geometry:
    """Smooth the staircase of a traced raster, by joining the middles of the cells' edges."""

    def straightened(ring: shapely.LinearRing) -> np.ndarray:
        corners = shapely.get_coordinates(ring.segmentize(size * 1.001))
        return (corners[:-1] + corners[1:]) / 2

    parts = [
        shapely.Polygon(straightened(part.exterior), list(map(straightened, part.interiors)))
        for part in shapely.get_parts(area)
    ]
    return shapely.MultiPolygon(parts).simplify(size / 2).buffer(0)
