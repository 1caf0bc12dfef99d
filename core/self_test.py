"""Checks that this Python can run every tool, and prints its findings as one line of JSON."""

import importlib
import importlib.metadata
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from .common.files import to_json

REPORTED = ("torch", "numpy", "pandas", "geopandas", "rasterio", "pyogrio", "pyproj")


def main() -> None:
    try:
        for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
            importlib.import_module(module.name)
        _write_and_read()
        _train_a_step()
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    versions = {name: importlib.metadata.version(name) for name in REPORTED}
    print(to_json({"python": platform.python_version(), **versions, **_accelerator()}))


def _write_and_read() -> None:
    """Fails where GDAL's drivers or PROJ's database are missing, or are another program's."""
    import geopandas as gpd
    import numpy as np

    from .common.grid import Grid
    from .gis.crs import LON_LAT
    from .gis.layer_reader import read_layer
    from .gis.layer_writer import write_layer
    from .gis.rasters import Raster, read_raster, write_raster

    grid = Grid("EPSG:32632", 500_000, 5_000_000, 2, 2, 10)
    points = gpd.GeoDataFrame(geometry=gpd.points_from_xy([grid.left], [grid.top]), crs=grid.crs)
    with tempfile.TemporaryDirectory() as name:
        write_layer(Path(name, "test.gpkg"), points.to_crs(LON_LAT))
        np.testing.assert_allclose(read_layer(Path(name, "test.gpkg")).geometry.x, 9)
        write_raster(Path(name, "test.tif"), Raster(grid, {"ones": np.ones(grid.shape)}))
        np.testing.assert_equal(read_raster(Path(name, "test.tif")).first, 1)


def _train_a_step() -> None:
    import torch

    torch.nn.LSTM(2, 2)(torch.ones(3, 2))[0].sum().backward()


def _accelerator() -> dict[str, str]:
    """The device that `device=auto` will use, with the reason if a GPU was rejected."""
    from .learning.devices import find_gpu, gpu_fault

    gpu = find_gpu()
    if gpu and (fault := gpu_fault(gpu)):
        return {"device": "cpu", "gpu_fault": fault}
    return {"device": gpu or "cpu"}
