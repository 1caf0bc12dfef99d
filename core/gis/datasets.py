"""Rasters as xarray Datasets, georeferenced the way rioxarray and odc-geo expect."""

import math

import pyproj
import xarray

from ..common.grid import Grid
from .rasters import Raster, transform_of

GRID_MAPPING = "spatial_ref"


def to_dataset(raster: Raster) -> xarray.Dataset:
    """One variable per band, with its unit; the raster's tags become the Dataset's attributes."""
    dataset = xarray.Dataset({name: (("y", "x"), band) for name, band in raster.bands.items()})
    for name, variable in dataset.items():
        variable.attrs["nodata"] = math.nan
        if unit := raster.units.get(str(name)):
            variable.attrs["units"] = unit
    return georeference(dataset.assign_attrs(raster.tags), raster.grid)


def georeference(dataset: xarray.Dataset, grid: Grid) -> xarray.Dataset:
    """Give the dimensions `y` and `x` their pixel centres, and add a CF grid mapping."""
    crs = pyproj.CRS(grid.crs)
    axes = {axis.get("axis"): axis for axis in crs.cs_to_cf()}
    # The transform is stated because the centres of a single row or column do not give it.
    transform = " ".join(map(str, transform_of(grid).to_gdal()))
    dataset = dataset.assign_coords(
        {
            "y": ("y", grid.y, axes.get("Y")),
            "x": ("x", grid.x, axes.get("X")),
            GRID_MAPPING: ((), 0, crs.to_cf() | {"GeoTransform": transform}),
        }
    )
    for variable in dataset.values():
        if "x" in variable.dims:
            variable.attrs["grid_mapping"] = GRID_MAPPING
    return dataset
