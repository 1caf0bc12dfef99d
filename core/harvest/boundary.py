"""The harvested area, traced from the swaths."""

import math

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
from scipy import ndimage
from shapely.geometry import shape

from ..common.errors import InputError
from ..common.grid import Grid
from ..gis.rasters import transform_of
from .columns import is_kept, numbers, places
from .footprints import Footprints, footprints_of
from .strays import clusters
from .track import build_track

# All in header widths.
_MISSED_PASSES = 2.5  # a gap up to this wide is inside the field
_DRIFT = 0.75  # a gap up to this wide is the receiver's error, not unlogged ground
_LONE_TRACK = 1.4  # a strip up to this wide leads to the field
_SMALLEST_HOLE = 5.0  # side of a square

_MOST_CELLS = 16_000_000


def harvested_area(points: gpd.GeoDataFrame) -> shapely.Geometry:
    """The outline of the harvest, without stray fixes, the way to the field and small gaps."""
    area, width = _swept(points, _MISSED_PASSES)
    radius = _LONE_TRACK * width / 2
    solid = area.buffer(-radius, join_style="mitre").buffer(radius, join_style="mitre")
    # A field of one or two passes is itself a strip.
    if solid.area > area.area / 2:
        area = area.intersection(solid.buffer(width / 4, join_style="mitre"))
    parts = [
        shapely.Polygon(
            part.exterior,
            [r for r in part.interiors if shapely.Polygon(r).area > (_SMALLEST_HOLE * width) ** 2],
        )
        for part in shapely.get_parts(area)
        if part.area > 0
    ]
    return shapely.union_all(parts)


def logged_area(points: gpd.GeoDataFrame) -> shapely.Geometry:
    """The ground under the logged swaths. A pass that another machine cut is not part of it."""
    return _swept(points, _DRIFT)[0]


def _swept(points: gpd.GeoDataFrame, gap: float) -> tuple[shapely.Geometry, float]:
    """The union of the footprints, closed over gaps of so many header widths; and that width."""
    position = places(points)
    cluster = clusters(position)
    if (cluster < 0).all():
        raise InputError("No point has a position.")
    track = build_track(points, position, cluster >= 0)
    cutting = _is_cutting(points)[track.rows]
    if not cutting.any():
        cutting[:] = True
    footprints, cluster = footprints_of(points, position, track), cluster[track.rows]
    parts = [
        _traced(footprints[cutting & (cluster == each)], track.width, gap)
        for each in np.unique(cluster[cutting])
    ]
    return shapely.union_all(parts), track.width


def _is_cutting(points: gpd.GeoDataFrame) -> np.ndarray:
    lowered, grain = numbers(points, "header_on") != 0, numbers(points, "wet_yield") > 0
    kept = is_kept(points)
    # A zero that has survived cleaning is a failed crop, and part of the field.
    return lowered & (grain | (kept & ~kept.all()))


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
    """Join the middles of the cells' edges: a staircase becomes the line that it stood for."""

    def straightened(ring: shapely.LinearRing) -> np.ndarray:
        corners = shapely.get_coordinates(ring.segmentize(size * 1.001))
        return (corners[:-1] + corners[1:]) / 2

    parts = [
        shapely.Polygon(straightened(part.exterior), [straightened(r) for r in part.interiors])
        for part in shapely.get_parts(area)
    ]
    return shapely.MultiPolygon(parts).simplify(size / 2).buffer(0)
