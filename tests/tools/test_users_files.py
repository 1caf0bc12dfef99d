"""An output replaces what a tool wrote, and nothing else in the same file."""

import sqlite3
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
from support.advice import plot
from support.plain_log import write_plain_log

import yieldsat
from yieldsat.core.common.errors import OutputError
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.harvest.points import read_points


def add_layers(path, *names, driver="GPKG"):
    for name in names:
        fields = gpd.GeoDataFrame({"owner": [name]}, geometry=[plot(0, 0, 9, 9)], crs=32632)
        fields.to_file(path, layer=name, driver=driver)


def counts(path):
    names = pyogrio.list_layers(path)[:, 0]
    return {name: len(pyogrio.read_dataframe(path, name)) for name in names}


@pytest.mark.parametrize(
    ("layers", "ours"), [(["roads"], "farm"), (["Farm", "roads"], "farm_2"), (["farm"], "farm_2")]
)
def test_a_geopackage_keeps_its_other_layers_over_reruns(log, tmp_path, layers, ours):
    add_layers(path := tmp_path / "farm.gpkg", *layers)
    yieldsat.import_harvest(log, output=path)
    assert counts(path) == dict.fromkeys(layers, 1) | {ours: 300}
    yieldsat.import_harvest(write_plain_log(tmp_path / "more.csv", passes=8), output=path)
    assert counts(path) == dict.fromkeys(layers, 1) | {ours: 400}
    assert len(read_points(path)) == 400


def test_a_layer_that_was_copied_to_keep_it_stays(log, tmp_path):
    path = yieldsat.import_harvest(log, output=tmp_path / "out.gpkg")["output"]
    description = {"DESCRIPTION": pyogrio.read_info(path)["layer_metadata"]["DESCRIPTION"]}
    gpd.read_file(path).to_file(tmp_path / "farm.gpkg", layer="farm", **description)
    yieldsat.field_boundary(path, output=tmp_path / "farm.gpkg")
    assert counts(tmp_path / "farm.gpkg") == {"farm": 300, "farm_2": 1}


def test_an_output_of_the_first_release_is_replaced(log, tmp_path):
    path = yieldsat.import_harvest(log, output=tmp_path / "out.gpkg")["output"]
    with closing(sqlite3.connect(path)) as database:
        database.executescript("UPDATE gpkg_contents SET description = ''")
    yieldsat.import_harvest(write_plain_log(tmp_path / "more.csv", passes=8), output=path)
    assert counts(path) == {"out": 400}


@pytest.mark.parametrize("suffix", [".sqlite", ".kml", ".gml"])
def test_other_formats_are_replaced_by_a_rerun(log, tmp_path, suffix):
    path = yieldsat.import_harvest(log, output=tmp_path / f"1 Süd-West{suffix}")["output"]
    yieldsat.import_harvest(write_plain_log(tmp_path / "more.csv", passes=8), output=path)
    assert list(counts(path).values()) == [400]


def test_what_was_added_to_an_output_survives_a_rerun(log, tmp_path):
    points = yieldsat.import_harvest(log, output=tmp_path / "points.gpkg")["output"]
    path = yieldsat.field_boundary(points, output=tmp_path / "area.gpkg")["output"]
    add_layers(path, "roads")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE qgis_projects (name TEXT); INSERT INTO qgis_projects VALUES ('mine')"
        )
    yieldsat.field_boundary(points, output=path)
    assert counts(path) == {"area": 1, "roads": 1, "qgis_projects": 1}


def test_other_files_that_hold_something_else_are_refused(log, tmp_path):
    add_layers(tmp_path / "farm.sqlite", "fields", driver="SQLite")
    with closing(sqlite3.connect(tmp_path / "farm.sqlite")) as database:
        database.executescript("CREATE TABLE roads (name TEXT)")
    with pd.ExcelWriter(tmp_path / "farm.xlsx") as book:
        for name in ("fields", "roads"):
            pd.DataFrame({"a": [1]}).to_excel(book, sheet_name=name)
    write_plain_log(tmp_path / "farm.csv")
    for path in tmp_path.glob("farm.*"):
        before = path.read_bytes()
        with pytest.raises(OutputError, match="would be lost"):
            yieldsat.import_harvest(log, output=path)
        assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_points_in_a_spreadsheet_keep_their_place_and_feed_the_next_step(log, tmp_path, suffix):
    found = []
    for path in (tmp_path / "points.gpkg", tmp_path / f"points{suffix}"):
        for _ in range(2):
            yieldsat.import_harvest(log, output=path)
        yieldsat.rasterize_yield(path, column="wet_yield", output=tmp_path / "map.tif")
        found.append((read_points(path), read_raster(tmp_path / "map.tif")))
    (layer, layer_map), (table, table_map) = found
    assert table.distance(layer).max() < 0.001
    pd.testing.assert_frame_equal(table.drop(columns="geometry"), layer.drop(columns="geometry"))
    assert table_map.grid == layer_map.grid
    assert table_map.first == pytest.approx(layer_map.first, abs=1e-3, nan_ok=True)


def test_real_points_in_a_csv_file_are_where_they_were_logged(shared_data, tmp_path):
    log = shared_data / "cases" / "csv-output-has-no-coordinates" / "wheat.csv"
    table = pd.read_csv(yieldsat.import_harvest(log, output=tmp_path / "points.csv")["output"])
    centre = table[["longitude", "latitude"]].mean()
    assert list(centre) == pytest.approx([10.31033, 52.71053], abs=1e-5)
