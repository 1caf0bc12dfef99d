"""Rasters with named bands. In memory, nodata is NaN."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import rasterio
import rasterio.features
import shapely
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import Affine
from rasterio.windows import Window

from ..common.errors import InputError
from ..common.files import write_bytes
from ..common.grid import Grid

NODATA = -9999.0
# "lon,lat,hectares,share" of each field that has a share without crop, such as grass strips.
UNCROPPED_TAG = "uncropped"

# We raise an error for a user's raster that is not georeferenced. rasterio also warns about its own
# scratch rasters when threads overlap, because its way of silencing that is not thread-safe.
warnings.filterwarnings("ignore", "", NotGeoreferencedWarning, "rasterio")


@dataclass(frozen=True)
class Raster:
    grid: Grid
    bands: Mapping[str, np.ndarray]
    units: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def first(self) -> np.ndarray:
        return next(iter(self.bands.values()))


def transform_of(grid: Grid) -> Affine:
    return Affine(grid.size, 0, grid.left, 0, -grid.size, grid.top)


@contextmanager
def open_raster(path: Path | str, driver: str | None = None) -> Iterator[rasterio.DatasetReader]:
    try:
        with rasterio.open(path, driver=driver) as dataset:
            yield dataset
    except rasterio.RasterioIOError as error:
        raise InputError(f"Cannot read the raster {path}: {error.__cause__ or error}") from error


def grid_of(dataset: rasterio.DatasetReader) -> Grid:
    return replace(first_pixel(dataset), width=dataset.width, height=dataset.height)


def first_pixel(dataset: rasterio.DatasetReader) -> Grid:
    size, skew_x, left, skew_y, step_y, top = dataset.transform[:6]
    if not dataset.crs:
        raise InputError(f"{dataset.name} has no coordinate reference system.")
    if skew_x or skew_y or not np.isclose(size, -step_y):
        raise InputError(f"{dataset.name} must be north-up with square pixels. Warp it first.")
    return Grid(dataset.crs.to_string(), left, top, 1, 1, size)


def read_raster(path: Path, grid: Grid | None = None) -> Raster:
    """Read a whole raster, or its values on an aligned `grid`, however large the raster is."""
    with open_raster(path) as dataset:
        grid = grid or grid_of(dataset)
        row, column = map(int, first_pixel(dataset).locate(x=grid.x[0], y=grid.y[0]))
        window = Window(column, row, grid.width, grid.height).crop(*dataset.shape)
        values = np.full((dataset.count, *grid.shape), np.nan, np.float32)
        if window.width and window.height:
            part = dataset.read(window=window, masked=True, out_dtype="float32").filled(np.nan)
            values[:, max(-row, 0) :, max(-column, 0) :][:, : window.height, : window.width] = part
        names = [name or f"band_{index}" for index, name in enumerate(dataset.descriptions, 1)]
        units = {name: unit for name, unit in zip(names, dataset.units, strict=True) if unit}
        return Raster(grid, dict(zip(names, values, strict=True)), units, dataset.tags())


def write_raster(path: Path, raster: Raster) -> None:
    write_bytes(path, encode_cog(raster))


def encode_cog(raster: Raster) -> bytes:
    """A Cloud-Optimised GeoTIFF."""
    values = np.stack(list(raster.bands.values()), dtype=np.float32)
    values[np.isnan(values)] = NODATA
    # Compressing a large block's padding would cost more than a small field's pixels.
    blocksize = 128 if max(raster.grid.shape) <= 512 else 256
    options = {"driver": "COG", "blocksize": blocksize, "resampling": "average"}
    if max(raster.grid.shape) <= blocksize:
        # One block needs no overviews, and the COG driver would take three times as long.
        rows, columns = (-(-side // 16) * 16 for side in raster.grid.shape)
        options = {"driver": "GTiff", "tiled": True, "blockysize": rows, "blockxsize": columns}
    return encode_geotiff(raster, values, **options)


def encode_geotiff(raster: Raster, values: np.ndarray, **options: object) -> bytes:
    """A file of the raster's stacked `values`, made in memory as GDAL only logs a full disk."""
    profile = profile_of(raster.grid, len(values)) | {"dtype": values.dtype, "compress": "deflate"}
    with rasterio.MemoryFile() as memory:
        with memory.open(**profile | options) as dataset:
            describe(dataset, raster)
            dataset.write(values)
        return memory.read()


def describe(dataset: rasterio.io.DatasetWriter, raster: Raster) -> None:
    dataset.descriptions = tuple(raster.bands)
    dataset.units = tuple(raster.units.get(name, "") for name in raster.bands)
    dataset.update_tags(**raster.tags)


def profile_of(grid: Grid, count: int) -> dict[str, object]:
    return {
        "width": grid.width,
        "height": grid.height,
        "count": count,
        "crs": grid.crs,
        "transform": transform_of(grid),
        "dtype": "float32",
        "nodata": NODATA,
    }


def pixels_inside(geometry: shapely.Geometry, grid: Grid) -> np.ndarray:
    """Which pixels have their centre in `geometry`, which is in the grid's CRS."""
    return ~rasterio.features.geometry_mask([geometry], grid.shape, transform_of(grid))
