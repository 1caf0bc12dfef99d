"""Where the pixels of a field's grid lie in a source raster, and the grid's lon/lat extent."""

import numpy as np
import shapely
from rasterio.transform import Affine

from ..common.grid import Bounds, Grid
from ..gis.crs import LON_LAT, transformer

# The flat indices of those positions that lie within a raster, and their rows and columns there.
Pixels = tuple[np.ndarray, np.ndarray, np.ndarray]


def positions(grid: Grid, crs: str, transform: Affine) -> tuple[np.ndarray, np.ndarray]:
    """The fractional row and column of each pixel centre, counted from the raster's corner."""
    x, y = np.meshgrid(grid.x, grid.y)
    if crs != grid.crs:
        x, y = transformer(grid.crs, crs).transform(x, y)
    a, b, c, d, e, f = (~transform)[:6]
    return d * x + e * y + f, a * x + b * y + c


def nearest(grid: Grid, crs: str, transform: Affine, shape: tuple[int, int]) -> Pixels:
    """For each pixel of the grid, the raster's pixel that contains its centre."""
    rows, columns = positions(grid, crs, transform)
    return within(shape, rows.ravel(), columns.ravel())


def within(shape: tuple[int, int], rows: np.ndarray, columns: np.ndarray) -> Pixels:
    inside = np.flatnonzero((rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1]))
    return inside, rows[inside].astype(np.int32), columns[inside].astype(np.int32)


def footprint(bounds: Bounds, crs: str) -> shapely.Geometry:
    """A lon/lat box around these bounds, in two parts where it crosses the antimeridian."""
    west, south, east, north = transformer(crs, LON_LAT).transform_bounds(*bounds, densify_pts=3)
    if west <= east:
        return shapely.box(west, south, east, north)
    return shapely.union(
        shapely.box(west, south, 180, north), shapely.box(-180, south, east, north)
    )


def box_around(grid: Grid, metres: float) -> Bounds:
    """A lon/lat box around the padded grid. At the antimeridian, only its larger side."""
    outline = footprint(grid.padded(round(metres / grid.size)).bounds, grid.crs)
    return max(getattr(outline, "geoms", [outline]), key=lambda part: part.area).bounds
