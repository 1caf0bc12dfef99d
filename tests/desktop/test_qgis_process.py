"""The plugin in `qgis_process`, as a server or a batch file calls it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from support.plain_log import write_plain_log

FIELDS = ("Feldhof1", "Holzacker", "Itzling4", "Neulandsiedlung")


def band(path, like=None):
    """The first band, NaN for nodata, on the extent of another raster."""
    with gdal.ExceptionMgr():
        corners = gdal.Info(str(like or path), format="json")["cornerCoordinates"]
        bounds = corners["lowerLeft"] + corners["upperRight"]
        options = {"outputBounds": bounds, "srcBands": [1], "dstNodata": np.nan}
        return gdal.Warp("", str(path), format="MEM", xRes=10, yRes=10, **options).ReadAsArray()


def test_a_missing_backend_fails_the_call_and_says_what_to_do(qgis_process, tmp_path):
    write_plain_log(tmp_path / "log.csv")
    printed = qgis_process("import_harvest", "INPUT=log.csv", "OUTPUT=a.gpkg", YIELDSAT_PYTHON="")
    assert "qgis_process run yieldsat:install_backend" in printed


def test_real_logs_become_a_prediction(qgis_process, shared_data, tmp_path):
    source, farm = shared_data / "freising", "FARM=Höfe bei Freising"
    for name in FIELDS:
        shutil.copytree(source / "scenes" / name, tmp_path / "scenes" / name)
    logs = [f"INPUT={source / 'yield_points' / name}.csv" for name in FIELDS]
    added = qgis_process(
        "add_harvests", *logs, f"FIELDS={source}/fields.geojson", "RULES=paper", farm
    )
    assert qgis_process("import_scenes", "INPUT=scenes", farm)["SEASONS"] == len(FIELDS)
    model = qgis_process("train", farm, "OUTPUT=wheat.safetensors")["OUTPUT"]
    prediction = qgis_process("predict", farm, f"MODEL={model}", "OUTPUT=yield.tif")["OUTPUT"]
    means = []
    for name in FIELDS:
        reference = source / "yield_10m" / f"{name}.tif"
        (mapped,) = Path(added["FARM"]).rglob(f"{name}_wheat_2018/yield.tif")
        expected = band(reference)
        valid = np.isfinite(expected)
        assert band(mapped, reference)[valid] == pytest.approx(expected[valid], abs=0.01)
        means.append((expected[valid].mean(), np.nanmean(band(prediction, reference))))
    harvested, predicted = np.transpose(means)
    assert np.sqrt(np.mean((predicted - harvested) ** 2)) < harvested.std()
