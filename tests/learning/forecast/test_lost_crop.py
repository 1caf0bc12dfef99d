"""Forecasts of simulated fields in which a patch has lost its crop."""

from datetime import date

import numpy as np
import pytest
from support.canopy import cover, disc
from support.learning import copied

import yieldsat
from yieldsat.core.common.development import GreenCurve
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning.prediction import predict_season
from yieldsat.core.simulation import simulate_farm


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    size = {"fields": 4, "field_ha": 3, "years": [2023], "standing_year": 2024, "cloudiness": 0}
    farm = simulate_farm(
        tmp_path_factory.mktemp("lost") / "farm", products=("yield", "sentinel2"), **size
    )
    path = yieldsat.train(farm.folder, output=farm.folder.with_name("model.safetensors"))["output"]
    return farm, yieldsat.load_model(path)


@pytest.fixture(params=["model", "no model"])
def forecasts(request, simulated, tmp_path):
    """A field's forecast before and after a patch is covered, then the patch and the rest."""
    farm, model = copied(simulated[0], tmp_path / "farm"), simulated[1]
    stored = next(season for season in farm.seasons() if season.year == 2024)
    (season,) = yieldsat.open_farm(farm.folder).seasons(years=2024, fields=[stored.field])

    def forecast(day):
        has_model = request.param == "model"
        return model.predict(season, as_of=day) if has_model else season.forecast(as_of=day)

    def run(day, *covering):
        before, patch = forecast(day), disc(stored)
        cover(stored, *covering, where=patch)
        return before, forecast(day), patch, field_mask(stored) & ~patch

    return run


def test_a_destroyed_patch_yields_nothing_and_the_rest_about_as_before(forecasts):
    before, after, patch, rest = forecasts("2024-06-03", "soil", 1, "2024-05-15")
    assert after["yield"].values[patch].max() < 1
    assert after["yield"].values[rest].mean() == pytest.approx(
        before["yield"].values[rest].mean(), rel=0.08
    )
    assert after.tonnes == pytest.approx(before["yield"].values[rest].sum() / 100, rel=0.08)
    assert ("bare" in before.flags, "bare" in after.flags) == (False, True)


@pytest.mark.parametrize("share", [0.1, 0.35])
def test_ground_that_stays_under_water_yields_nothing(simulated, tmp_path, share):
    """The screen takes it for a shadow in both scenes."""
    seasons = copied(simulated[0], tmp_path / "farm").seasons()
    season, day = next(season for season in seasons if season.year == 2024), date(2024, 6, 3)
    inside = field_mask(season)
    flooded = disc(season, np.sqrt(share * inside.sum() / np.pi)) & inside
    clear = GreenCurve.of(growing_scenes(season, day), inside).dates
    cover(season, "water", 1, clear[-2], where=flooded)
    yields = predict_season(None, season, day).raster.first
    assert np.median(yields[flooded]) == 0 and np.median(yields[inside & ~flooded]) > 3


@pytest.mark.parametrize(
    ("day", "covering"),
    [
        ("2024-06-03", ("haze", 0.5, "2024-05-15")),
        ("2024-06-03", ("cloud", 1, "2024-05-15")),
        ("2024-07-20", ("straw", 1, "2024-07-05")),
    ],
)
def test_haze_cloud_and_early_ripening_are_no_loss(forecasts, day, covering):
    before, after, patch, _ = forecasts(day, *covering)
    assert np.mean(after["yield"].values[patch] / before["yield"].values[patch]) > 0.8
    assert "bare" not in after.flags


def test_a_run_over_the_farm_finds_the_patch_in_new_scenes(simulated, tmp_path):
    farm = copied(simulated[0], tmp_path / "farm")
    model = simulated[0].folder.with_name("model.safetensors")
    season = next(season for season in farm.seasons() if season.year == 2024)
    cover(season, "soil", 1, "2024-05-15", where=disc(season))
    given = {"farm": farm.folder, "as_of": "2024-06-03", "years": [2024]}
    yieldsat.predict(model, output=tmp_path / "yield.tif", **given)
    assert read_raster(season.path("prediction")).first[disc(season)].max() < 1
