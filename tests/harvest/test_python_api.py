"""`yieldsat.harvest` gives what the tools give."""

import inspect

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from geopandas.testing import assert_geodataframe_equal
from support import combine
from support.plain_log import write_plain_log

import yieldsat
from yieldsat import harvest
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.harvest import point_table
from yieldsat.core.harvest.points import read_points
from yieldsat.core.tools.catalogue import TOOLS

FIELD = gpd.GeoDataFrame(geometry=[combine.box(0, 0, 300, 72)], crs=combine.CRS).to_crs(4326)
STEPS = [
    (harvest.clean, "clean_harvest", {"boundary": FIELD, "max_speed": 9}),
    (harvest.clean, "clean_harvest", {"rules": "paper", "crop": "barley"}),
    (harvest.to_standard_moisture, "scale_dry_yield", {"standard_moisture": 12}),
    (harvest.calibrate, "calibrate_harvest", {"boundary": FIELD, "weighed_tonnes": 20}),
    (harvest.field_boundary, "field_boundary", {}),
]
FUNCTIONS = [getattr(harvest, name) for name in harvest.__all__ if name != "read"]


@pytest.fixture
def log():
    first = combine.harvest(lanes=range(0, 12, 2), delay=10)
    second = combine.harvest(lanes=range(1, 12, 2), delay=10, machine="B", gain=1.15, seed=1)
    return harvest.to_standard_moisture(combine.together(first, second))


def test_read_equals_import_harvest(tmp_path):
    write_plain_log(path := tmp_path / "log.csv")
    yieldsat.import_harvest(input=path, crop="barley", output=tmp_path / "points.parquet")
    expected = read_points(tmp_path / "points.parquet")
    assert_geodataframe_equal(harvest.read(str(path), crop="barley"), expected)


def test_read_takes_columns_as_a_mapping_and_names_a_missing_file(tmp_path):
    write_plain_log(path := tmp_path / "log.csv")
    assert harvest.read(path, crop="wheat", columns={"moisture": ""})["moisture"].isna().all()
    with pytest.raises(yieldsat.InputError, match=r"`path`.*does not exist"):
        harvest.read(tmp_path / "absent.csv")


@pytest.mark.parametrize(("function", "tool", "options"), STEPS)
def test_a_step_equals_its_tool(log, saved, tmp_path, function, tool, options):
    paths = {"boundary": saved(FIELD)} if "boundary" in options else {}
    output = tmp_path / "output.parquet"
    results = TOOLS[tool].run(options | paths | {"input": saved(log), "output": output})
    layer = function(log, **options)
    assert_geodataframe_equal(
        layer.reset_index(drop=True), gpd.read_parquet(output), check_like=True
    )
    assert layer.attrs.items() <= results.items()


@pytest.mark.parametrize("method", ["footprints", "points"])
def test_rasterize_equals_its_tool(log, saved, tmp_path, method):
    yieldsat.rasterize_yield(input=saved(log), method=method, output=tmp_path / "map.tif")
    expected, dataset = read_raster(tmp_path / "map.tif"), harvest.rasterize(log, method=method)
    assert list(dataset) == ["mean", "count", "std"]
    np.testing.assert_array_equal(dataset["x"], expected.grid.x)
    for name, band in expected.bands.items():
        np.testing.assert_array_equal(dataset[name], band)


@pytest.mark.parametrize(("function", "tool"), [step[:2] for step in STEPS])
def test_a_function_has_the_parameters_and_defaults_of_its_tool(function, tool):
    arguments = inspect.signature(function).parameters
    for parameter in TOOLS[tool].parameters:
        if not parameter.is_path:
            assert arguments[parameter.name].default == parameter.default


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_input_is_never_changed(log, function):
    points = log.drop(columns=["heading", "reason"]).astype({"crop": object})
    before = points.copy()
    if isinstance(result := function(points), gpd.GeoDataFrame) and "wet_yield" in result:
        result.loc[result.index[0], ["wet_yield", "swath", "geometry"]] = 0, 0, None
    assert_geodataframe_equal(points, before)
    assert points.attrs == before.attrs


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_wrong_object_is_named(log, function):
    for wrong in ("points.gpkg", pd.DataFrame(log), None):
        with pytest.raises(yieldsat.InputError, match=f"GeoDataFrame.*not {type(wrong).__name__}"):
            function(wrong)
    with pytest.raises(yieldsat.InputError, match="wet_yield"):
        function(FIELD)


def test_values_are_checked_as_the_tools_check_them(log):
    with pytest.raises(yieldsat.InputError, match="`rules` must be one of expert, paper"):
        harvest.clean(log, rules="strict")
    with pytest.raises(yieldsat.InputError, match="`boundary`: the Polygon is not a layer"):
        harvest.clean(log, boundary=combine.box(0, 0, 300, 72))


def test_points_keep_their_index_labels(log):
    points = log.set_axis([f"row {row}" for row in range(len(log))]).to_crs(4326)
    kept, flagged = harvest.clean(points), harvest.clean(points, keep_removed=True)
    assert flagged.index.equals(points.index)
    assert kept.index.equals(flagged.index[flagged["reason"].isna()])
    assert kept["wet_yield"].equals(points["wet_yield"][kept.index])


def test_split_separates_crops_and_long_pauses_but_not_a_slip():
    days = (0, 80, 180)
    logs = [combine.harvest(lanes=[n], start=combine.START + pd.Timedelta(days=n)) for n in days]
    points = combine.together(*logs, logs[0].assign(crop="corn"))
    points.loc[:9, "crop"] = "barley"
    parts = {part.attrs["name"]: len(part) for part in harvest.split(points)}
    assert parts == {"corn, 2021-07-20": 200, "wheat, 2021-07-20": 400, "wheat, 2022-01-16": 200}


def test_a_few_points_of_two_crops_are_scaled_by_their_crops(log):
    points = log[20:24].assign(crop=["wheat", "wheat", "rapeseed", "rapeseed"])
    dry = harvest.to_standard_moisture(points)
    assert (dry["dry_yield"] / dry["wet_yield"]).tolist() == pytest.approx([1, 1, 85 / 91, 85 / 91])


def test_calibration_builds_one_track(log, monkeypatch):
    built, build = [], point_table.build_track
    monkeypatch.setattr(point_table, "build_track", lambda *args: built.append(1) or build(*args))
    harvest.calibrate(log.assign(distance=np.nan), weighed_tonnes=20, boundary=FIELD)
    assert len(built) == 1
