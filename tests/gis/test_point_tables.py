import geopandas as gpd
import pyogrio
import pytest
from geopandas.testing import assert_geodataframe_equal
from support.combine import harvest

from yieldsat.core.gis.crs import LON_LAT
from yieldsat.core.gis.layer_reader import read_layer
from yieldsat.core.gis.layer_writer import write_layer
from yieldsat.core.gis.point_tables import are_plain_points


@pytest.fixture
def log():
    return harvest(lanes=[0]).assign(note="Größe")[5:]


@pytest.mark.parametrize("crs", ["EPSG:32632", LON_LAT, "+proj=aeqd +lon_0=9 +lat_0=48"])
@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
def test_plain_points_are_written_as_geopandas_writes_them(log, tmp_path, suffix, crs):
    log, ours, theirs = log.to_crs(crs), tmp_path / f"ours{suffix}", tmp_path / f"theirs{suffix}"
    assert are_plain_points(log)
    write_layer(ours, log)
    if suffix == ".gpkg":
        log.to_file(theirs, use_arrow=True)
        assert pyogrio.read_info(ours)["crs"] == pyogrio.read_info(theirs)["crs"]
    else:
        log.to_parquet(theirs, index=False)
    assert_geodataframe_equal(read_layer(ours), read_layer(theirs))


@pytest.mark.parametrize("odd", [None, "POINT Z (1 2 3)", "POINT EMPTY", "LINESTRING (0 0, 1 1)"])
def test_other_shapes_are_kept_as_they_are(log, tmp_path, odd):
    log = log.reset_index(drop=True)
    log.loc[3, "geometry"] = gpd.GeoSeries.from_wkt([odd])[0]
    write_layer(tmp_path / "odd.parquet", log)
    assert (
        read_layer(tmp_path / "odd.parquet").to_wkt()["geometry"].equals(log.to_wkt()["geometry"])
    )
