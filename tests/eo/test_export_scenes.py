from datetime import date

import numpy as np
import pytest
from support.services import season_of_scenes
from support.services_farm import TILE, add_seasons, download, expected, plot
from support.services_imagery import Scene

import yieldsat
from yieldsat.core.common.errors import InputError, OutputError
from yieldsat.core.common.scenes import BANDS
from yieldsat.core.eo.sentinel2 import exporting
from yieldsat.core.gis.rasters import read_raster


@pytest.mark.parametrize("at_once", [1, 10**9])
def test_each_clear_scene_lasts_until_the_next(services, farm, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(exporting, "MOST_BYTES_AT_ONCE", at_once)
    clear = season_of_scenes(date(2023, 5, 1), 2)
    services.scenes = [*clear, Scene("2023-05-06T10:17:00", cloud=TILE.box)]
    [season] = add_seasons(farm)
    download(season, keep_cloudy=True)
    rasters = list(
        map(read_raster, yieldsat.export_scenes(farm, output=tmp_path / "out")["layers"])
    )
    periods = [(raster.tags["date"], raster.tags["until"]) for raster in rasters]
    assert periods == [("2023-05-01", "2023-05-11"), ("2023-05-11", "2023-05-16")]
    for raster, scene in zip(rasters, clear, strict=True):
        assert raster.grid == season.grid
        assert (raster.bands["SCL"] == 4).all()
        np.testing.assert_array_equal([raster.bands[b] for b in BANDS], expected(scene, season))
    assert yieldsat.export_scenes(farm, output=tmp_path / "out", keep_cloudy=True)["scenes"] == 3

    monkeypatch.setattr(exporting, "MOST_SCENES", 2)
    with pytest.raises(InputError, match="Choose fewer"):
        yieldsat.export_scenes(farm, output=tmp_path / "out")


def test_a_season_without_imagery_is_named(farm, tmp_path):
    [season] = add_seasons(farm)
    with pytest.raises(InputError, match=f"no clear scene of {season.field}"):
        yieldsat.export_scenes(farm, output=tmp_path / "out")


def test_another_farms_field_of_the_same_name_is_not_overwritten(services, tmp_path):
    services.scenes = season_of_scenes(date(2023, 5, 1), 1)
    for name, east in {"a": 0, "b": 600}.items():
        download(*add_seasons(tmp_path / name, plot(east)))
    [layer] = yieldsat.export_scenes(tmp_path / "a", output=tmp_path / "out")["layers"]
    grid = read_raster(layer).grid
    with pytest.raises(OutputError, match="another farm's field"):
        yieldsat.export_scenes(tmp_path / "b", output=tmp_path / "out")
    assert read_raster(layer).grid == grid
