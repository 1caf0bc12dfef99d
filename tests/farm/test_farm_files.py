"""No tool's output replaces a farm's own files."""

import pytest
from support.plain_log import write_plain_log

import yieldsat
from yieldsat.core.common.errors import InputError


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    yieldsat.add_harvests(write_plain_log(folder / "log.csv"), farm=folder / "farm")
    (metadata,) = folder.glob("farm/*/season.json")
    return metadata.parent


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name",
    ["points.gpkg", "review.json", "logs/a.parquet", "../farm.json", "../releases.json"],
)
def test_a_layer_is_refused_with_and_without_the_farm_as_a_parameter(season, name):
    farm, before = season.parent, contents(season.parent)
    with pytest.raises(InputError, match="a farm's own files"):
        yieldsat.list_seasons(farm, output=season / name)
    with pytest.raises(InputError, match="a farm's own files"):
        yieldsat.import_harvest(farm.parent / "log.csv", output=season / name)
    assert contents(farm) == before


def test_a_raster_and_a_folder_are_refused(season):
    with pytest.raises(InputError, match="a farm's own files"):
        yieldsat.rasterize_yield(season / "points.gpkg", output=season / "yield.tif")
    with pytest.raises(InputError, match="a farm's own files"):
        yieldsat.export_yieldsat(season.parent, output=season)


@pytest.mark.parametrize("name", ["seasons.gpkg", "reports/seasons.geojson"])
def test_an_output_beside_the_seasons_may_be_written_and_replaced(season, name):
    for _ in range(2):
        assert yieldsat.list_seasons(season.parent, output=season.parent / name)["output"].exists()
