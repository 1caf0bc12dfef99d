"""From points to a yield raster."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.errors import InputError
from ..common.grid import Bounds, Grid
from ..gis.crs import transformer
from ..gis.rasters import Raster, first_pixel, open_raster
from .point_table import PointTable
from .strays import position_clusters
from .track import WIDEST_HEADER

# A pixel that holds no point needs this share of it under footprints. Less is an edge's sliver.
_LEAST_COVER = 0.1
_WHOLE_GRID = 4_000_000  # pixels of a given grid beyond which only the harvest's part is made


def yield_map(points: PointTable, method: str, column: str, like: Path | None = None) -> Raster:
    """Rasterise on the grid of the raster `like`, or else on Sentinel-2's around the harvest."""
    position = points.position[points.is_kept & (position_clusters(points.position) >= 0)]
    if not len(position):
        raise InputError("No kept point has a position.")
    x, y, source, reach = position.real, position.imag, points.crs.to_string(), WIDEST_HEADER
    bounds = x.min() - reach, y.min() - reach, x.max() + reach, y.max() + reach
    if like is None:
        raster = _cropped(rasterize(points, Grid.covering(bounds, source), method, column))
    else:
        raster = rasterize(points, _grid_like(like, bounds, source), method, column)
    return raster if column.endswith("_yield") else replace(raster, units={})


def rasterize(points: PointTable, grid: Grid, method: str, column: str = "dry_yield") -> Raster:
    """The mean, count and standard deviation per pixel of the points that cleaning kept."""
    position, values = points.position, points.column(column)
    usable = points.is_kept & np.isfinite(values) & np.isfinite(position)
    source = points.crs.to_string()
    pixel = _pixel_of(position, source, grid)
    inside = usable & (pixel >= 0)
    if method == "points" or not (points.column("swath")[usable] > 0).any():
        return _point_means(pixel[inside], values[inside], grid)

    from .footprints import footprints_of  # numba is slow to import

    track = points.track()
    chosen = usable[track.rows]
    footprints = footprints_of(points, track)[chosen]
    if source != grid.crs:
        footprints = footprints.reprojected(source, grid.crs)
    sums = footprints.sums(grid, values[track.rows][chosen])
    area = sums[1]
    on_grid = 4 * np.abs((footprints.along * footprints.across.conj()).imag)
    pixel_area = grid.size**2 * np.nanmedian(footprints.area / on_grid)
    filled = area >= _LEAST_COVER * pixel_area
    filled.flat[pixel[inside]] = area.flat[pixel[inside]] > 0
    return _raster(grid, "footprints", np.flatnonzero(filled), sums[:, filled])


def _grid_like(path: Path, bounds: Bounds, crs: str) -> Grid:
    """A raster's grid; of a very large one, the part within `bounds`."""
    with open_raster(path) as dataset:
        corner, (height, width) = first_pixel(dataset), dataset.shape
    if height * width <= _WHOLE_GRID:
        return replace(corner, height=height, width=width)
    west, south, east, north = transformer(crs, corner.crs).transform_bounds(*bounds)
    rows, columns = corner.locate(x=np.array([west, east]), y=np.array([north, south]))
    return _span(corner, rows.clip(0, height - 1), columns.clip(0, width - 1))


def _span(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> Grid:
    height, width = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1
    return grid.part(row=int(rows.min()), column=int(columns.min()), height=height, width=width)


def _cropped(raster: Raster) -> Raster:
    filled = np.isfinite(raster.first)
    if not filled.any():
        return raster
    grid = _span(raster.grid, *filled.nonzero())
    window = raster.grid.window(grid)
    bands = {name: band[window] for name, band in raster.bands.items()}
    return replace(raster, grid=grid, bands=bands)


def _pixel_of(position: np.ndarray, source: str, grid: Grid) -> np.ndarray:
    """Each position's index in the flattened grid; -1 beyond it."""
    x, y = position.real, position.imag
    if source != grid.crs:
        x, y = transformer(source, grid.crs).transform(x, y)
    left, bottom, right, top = grid.bounds
    inside = (x >= left) & (x < right) & (y > bottom) & (y <= top)
    rows, columns = grid.locate(x=x[inside], y=y[inside])
    pixel = np.full(len(position), -1)
    pixel[inside] = np.ravel_multi_index((rows, columns), grid.shape, mode="clip")
    return pixel


def _point_means(pixel: np.ndarray, values: np.ndarray, grid: Grid) -> Raster:
    filled, index, count = np.unique(pixel, return_inverse=True, return_counts=True)
    total, squares = np.bincount(index, values), np.bincount(index, values**2)
    return _raster(grid, "points", filled, np.array([count, count, total, squares]))


def _raster(grid: Grid, method: str, filled: np.ndarray, sums: np.ndarray) -> Raster:
    count, weight, total, squares = sums
    mean = total / weight
    spread = np.sqrt(np.maximum(squares / weight - mean**2, 0))
    bands = {}
    for name, values in {"mean": mean, "count": count, "std": spread}.items():
        bands[name] = np.full(grid.shape, np.nan, np.float32)
        bands[name].flat[filled] = values
    return Raster(grid, bands, {"mean": "t/ha", "std": "t/ha"}, {"method": method})
