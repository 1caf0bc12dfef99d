"""Each writer gives a whole file, or one short message and the old file."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from geopandas.testing import assert_geodataframe_equal
from support.disk import files_limited_to

from yieldsat.core.common.errors import InputError, OutputError
from yieldsat.core.gis.layer_reader import read_attributes, read_layer
from yieldsat.core.gis.layer_writer import write_layer
from yieldsat.core.tables.writing import write_table


def points(count, columns=1):
    values = np.random.default_rng(0).random((count, columns))
    places = gpd.points_from_xy(values[:, 0], values[::-1, 0])
    return gpd.GeoDataFrame(pd.DataFrame(values).add_prefix("a"), geometry=places, crs=4326)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.filterwarnings("ignore:Value .* not successfully written")
@pytest.mark.parametrize(
    ("suffix", "columns"),
    [
        *(
            (suffix, 1)
            for suffix in (".shp", ".geojson", ".fgb", ".gml", ".parquet", ".csv", ".xlsx")
        ),
        (".shp", 4),  # the attributes are the largest file
        (".gpkg", 4),
    ],
)
def test_a_full_disk_leaves_the_old_file(tmp_path, suffix, columns):
    path, frame = tmp_path / f"layer{suffix}", points(1000, columns)
    write_layer(path, frame)
    assert len(read_attributes(path)) == len(frame)
    size = max(map(len, contents(tmp_path).values()))
    write_layer(path, frame[:3])
    old = contents(tmp_path)
    # A GeoPackage is whole without the spatial index at its end.
    for room in [0, size // 2, *([] if suffix == ".gpkg" else [size - 2000, size - 30])]:
        with files_limited_to(room), pytest.raises(OutputError, match="Cannot write") as refusal:
            write_layer(path, frame)
        assert len(str(refusal.value)) < len(str(path)) + 100
        assert contents(tmp_path) == old


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".kml"])
@pytest.mark.parametrize("count", [0, 3])
def test_empty_layers_and_points_without_a_position_are_written(tmp_path, suffix, count):
    frame = points(3)
    frame.loc[1, "geometry"] = None
    write_layer(path := tmp_path / f"layer{suffix}", frame[:count])
    assert path.exists()
    assert not count or read_layer(path).geometry.isna().tolist() == [False, True, False]


def test_a_new_shapefile_does_not_keep_the_old_spatial_index(tmp_path):
    path = tmp_path / "layer.shp"
    points(50).translate(10, 10).to_file(path, SPATIAL_INDEX="YES")
    write_layer(path, points(200))
    assert len(gpd.read_file(path, bbox=(0, 0, 0.5, 1))) == (points(200)["a0"] < 0.5).sum()


def test_what_no_format_holds_is_refused_plainly(tmp_path):
    with pytest.raises(InputError, match=r"cannot be written as zones.*\.gpkg"):
        write_layer(tmp_path / "zones", points(3))
    with pytest.raises(InputError, match="too many for a workbook"):
        write_table(tmp_path / "all.xlsx", pd.DataFrame({"a": np.zeros(2**20)}))
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["Geometry", "geom"])
def test_an_attribute_may_be_named_like_the_geometry(tmp_path, name):
    frame = gpd.GeoDataFrame({name: ["flat"]}, geometry=gpd.points_from_xy([9], [50]), crs=4326)
    write_layer(tmp_path / "a.gpkg", frame)
    assert list(gpd.read_file(tmp_path / "a.gpkg")[f"{name}_"]) == ["flat"]


@pytest.mark.parametrize("crs", [32632, "OGC:CRS84", "+proj=tmerc +lon_0=10.5", None])
@pytest.mark.parametrize(
    "options", [{}, {"write_covering_bbox": True}, {"geometry_encoding": "geoarrow"}]
)
def test_geoparquet_is_read_as_geopandas_reads_it(tmp_path, crs, options):
    layer = points(3).set_crs(crs, allow_override=True).set_axis([4, 9, 5])
    layer.loc[9, "geometry"] = None
    layer.to_parquet(path := tmp_path / "layer.parquet", **options)
    assert_geodataframe_equal(read_layer(path), gpd.read_parquet(path))
