"""A season's files, read through QGIS's GDAL on any thread.

Every file is closed again at once: on Windows, an open one could not be replaced by a tool.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

from ...core.common.errors import InputError
from ...core.common.grid import Grid
from ...core.common.scenes import BANDS, Scenes
from ...core.farm.season import Product, Season
from ...core.farm.weather_csv import read_weather_columns

Bands = dict[str, np.ndarray]


@dataclass(frozen=True)
class FlaggedPoints:
    x: np.ndarray  # in the CRS of the season's grid; infinite for a point that has no position
    y: np.ndarray
    reason: np.ndarray  # an index into `reasons`; -1 for a kept point
    reasons: list[str]


def read_bands(season: Season, product: Product, grid: Grid | None = None) -> Bands:
    """A raster's bands on the season's grid or a part of it; none if there is no such file."""
    if not season.has(product):
        return {}
    grid = grid or season.grid
    with _opened(season.path(product), gdal.OF_RASTER, "GTiff") as dataset:
        left, size, _, top, _, _ = dataset.GetGeoTransform()
        stored = Grid(grid.crs, left, top, dataset.RasterXSize, dataset.RasterYSize, size)
        values = np.full((dataset.RasterCount, *grid.shape), np.nan, np.float32)
        if (target := values[(..., *grid.window(stored))]).size:
            rows, columns = stored.window(grid)
            target[:] = dataset.ReadAsArray(columns.start, rows.start, *target.shape[:0:-1])
        values[values == dataset.GetRasterBand(1).GetNoDataValue()] = np.nan
        names = [dataset.GetRasterBand(index + 1).GetDescription() for index in range(len(values))]
    return dict(zip(names, values, strict=True))


def read_scenes(season: Season, bands: Collection[str], grid: Grid) -> Scenes:
    """Every scene on a part of the season's grid. Only the named bands, or SCL, are read."""
    if not season.has("sentinel2"):
        return Scenes.blank(np.array([]), grid.shape)
    # Not the netCDF driver: some builds of its library hand the file's path to a shell.
    with _opened(season.path("sentinel2"), gdal.OF_MULTIDIM_RASTER, "HDF5") as dataset:
        cube = dataset.GetRootGroup()
        time, y, x = (cube.OpenMDArray(name) for name in ("time", "y", "x"))
        if not time.GetTotalElementsCount():
            return Scenes.blank(np.array([]), grid.shape)
        scenes = Scenes.blank(time.ReadAsArray(), grid.shape)
        x, y, half = x.ReadAsArray(), y.ReadAsArray(), grid.size / 2
        stored = Grid(grid.crs, x[0] - half, y[0] + half, len(x), len(y))
        rows, columns = stored.window(grid)
        for name in bands:
            layer = scenes.scl if name == "SCL" else scenes.reflectance[:, BANDS.index(name)]
            if (target := layer[(..., *grid.window(stored))]).size:
                start = [0, rows.start, columns.start]
                target[:] = cube.OpenMDArray(name).ReadAsArray(start, list(target.shape))
        return scenes


def read_weather(season: Season) -> Bands:
    """`date` and the columns of `WEATHER`; nothing if the season has no weather."""
    if not season.has("weather"):
        return {}
    weather = read_weather_columns(season.path("weather"))
    return weather if weather["date"].size else {}


def read_points(season: Season) -> FlaggedPoints:
    with _opened(season.path("points"), gdal.OF_VECTOR, "GPKG") as dataset:
        layer = dataset.GetLayer(0)
        shape, table = layer.GetGeometryColumn(), layer.GetName()
        # Numbers only: a Python object for each of a million points would stall the interface.
        query = f'SELECT DISTINCT reason FROM "{table}" WHERE reason NOT NULL ORDER BY 1'  # nosec B608
        reasons = [text.decode() for text in _select(dataset, query).get("reason", [])]
        quoted = [reason.replace("'", "''") for reason in reasons]
        cases = "".join(f" WHEN '{text}' THEN {index}" for index, text in enumerate(quoted))
        query = (
            f'SELECT IFNULL(ST_MinX("{shape}"), 9e999) x, '  # nosec B608
            f'IFNULL(ST_MinY("{shape}"), 9e999) y, '
            f'CASE reason WHEN NULL THEN -1{cases} ELSE -1 END code FROM "{table}"'
        )
        found = _select(dataset, query)
        x, y, codes = (found.get(name, np.array([], int)) for name in ("x", "y", "code"))
        source, target = layer.GetSpatialRef(), _reference(season.grid)
        if len(x) and not source.IsSame(target):
            moved = osr.CoordinateTransformation(source, target).TransformPoints(np.c_[x, y])
            x, y, _ = np.transpose(moved)
        return FlaggedPoints(x, y, codes, reasons)


def pixels_inside(areas: list[dict[str, Any]], grid: Grid) -> np.ndarray:
    """Which pixels have their centre in any of these lon/lat GeoJSON polygons."""
    inside = np.zeros(grid.shape, np.uint8)
    if areas:
        with _gdal_raising():
            target = gdal_array.OpenArray(inside)
            target.SetGeoTransform((grid.left, grid.size, 0, grid.top, 0, -grid.size))
            target.SetSpatialRef(_reference(grid))
            features = [{"type": "Feature", "geometry": area} for area in areas]
            text = json.dumps({"type": "FeatureCollection", "features": features})
            source = gdal.OpenEx(text, gdal.OF_VECTOR, ["GeoJSON"])
            gdal.RasterizeLayer(target, [1], source.GetLayer(0), burn_values=[1])
            target.FlushCache()
    return inside.astype(bool)


def field_pixels(season: Season) -> np.ndarray:
    """The pixels that the field's means are taken over. The smallest field still has one."""
    inside = pixels_inside([season.boundary], season.grid)
    if not inside.any():
        inside[season.grid.height // 2, season.grid.width // 2] = True
    return inside


def read_yield(season: Season, grid: Grid | None = None) -> Bands:
    """The yield map without its excluded areas, which the file holds until a tool rebuilds it."""
    bands = read_bands(season, "yield", grid)
    excluded = pixels_inside(season.review.excluded, grid or season.grid)
    return {name: np.where(excluded, np.nan, values) for name, values in bands.items()}


def _reference(grid: Grid) -> osr.SpatialReference:
    reference = osr.SpatialReference()
    reference.SetFromUserInput(grid.crs)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


def _select(dataset: gdal.Dataset, query: str) -> Bands:
    with dataset.ExecuteSQL(query) as rows:
        stream = rows.GetArrowStreamAsNumPy(["INCLUDE_FID=NO", "USE_MASKED_ARRAYS=NO"])
        batches = [{name: values.copy() for name, values in batch.items()} for batch in stream]
        del stream  # It must go before its rows do.
    names = batches[0] if batches else ()
    return {name: np.concatenate([batch[name] for batch in batches]) for name in names}


@contextmanager
def _opened(path: Path, kind: int, driver: str) -> Iterator[gdal.Dataset]:
    try:
        with _gdal_raising(), gdal.OpenEx(str(path), kind, [driver]) as dataset:
            yield dataset
    except (RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"{path} is damaged. Delete it and make it again. ({error})") from error


@contextmanager
def _gdal_raising() -> Iterator[None]:
    """Make GDAL raise, on this thread only: other plugins may rely on its error codes."""
    with gdal.ExceptionMgr(), ogr.ExceptionMgr(), osr.ExceptionMgr():
        yield
