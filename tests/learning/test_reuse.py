"""A repeated forecast costs what changed, and equals a fresh one."""

import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from support.canopy import cover
from support.learning import change_yields, copied, reviewed

import yieldsat
from yieldsat.core.common import release
from yieldsat.core.farm.forecasts import usable_forecast
from yieldsat.core.farm.season import load_season
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning import batch_prediction
from yieldsat.core.learning.data import loader
from yieldsat.core.learning.forecast import records
from yieldsat.core.learning.forecast.cache import CACHE_FOLDER
from yieldsat.core.simulation import simulate_farm

DAY = "2024-06-01"
OWN, NEIGHBOUR, OTHER_CLIENT = "Field-01_wheat_2024", "Field-03_wheat_2024", "Field-02_wheat_2024"
CLIENT = {OWN, NEIGHBOUR}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """With every season forecast. The first client has no maps, so its past imagery counts."""
    size = {"fields": 3, "field_ha": 1, "years": [2022, 2023], "standing_year": 2024}
    folder = tmp_path_factory.mktemp("reuse") / "farm"
    farm = simulate_farm(folder, products=("yield", "sentinel2"), revisit_days=10, **size)
    for year in (2022, 2023):
        (folder / f"Field-01_wheat_{year}" / "yield.tif").unlink()
    predict(farm)
    return farm


@pytest.fixture
def own_farm(original, tmp_path):
    return copied(original, tmp_path / "farm")


@pytest.fixture
def made(monkeypatch):
    """The seasons that were forecast anew."""
    found, predict_season = set(), batch_prediction.predict_season

    def spy(model, season, *others):
        prediction = predict_season(model, season, *others)
        found.add(season.id)
        return prediction

    monkeypatch.setattr(batch_prediction, "predict_season", spy)
    return found


def predict(farm, **settings):
    records._READINGS.clear()  # as in a new process
    output = farm.folder.with_suffix(".tif")
    rows = yieldsat.predict(farm=farm.folder, output=output, **{"as_of": DAY} | settings)["fields"]
    return pd.DataFrame(rows), read_raster(output)


def assert_equals_fresh(farm, result, **settings):
    assert all(usable_forecast(season) for season in farm.seasons() if season.year == 2024)
    for pattern in ("*/prediction.*", "*/forecasts/*", f"{CACHE_FOLDER}/*"):
        for path in farm.folder.glob(pattern):
            path.unlink()
    (rows, raster), (fresh_rows, fresh_raster) = result, predict(farm, **settings)
    pd.testing.assert_frame_equal(rows, fresh_rows, check_exact=True)
    np.testing.assert_equal(raster.bands, fresh_raster.bands)
    assert raster.tags == fresh_raster.tags


def season(farm, name):
    return load_season(farm.folder / name)


def weigh(farm):
    (totals := farm.folder.with_name("totals.csv")).write_text("field,year,tonnes\nField 01,2023,5")
    yieldsat.add_totals(totals, farm=farm.folder)


def sow_later(farm):
    sown = season(farm, OWN).seeding_date + timedelta(40)
    reviewed(season(farm, OWN), corrections={"seeding_date": str(sown)})


def thin(name, first):
    return lambda farm: cover(season(farm, name), "soil", 0.3, first)


LAST_YEAR = "Field-03_wheat_2023"
# What happens to the farm, and which standing crops must then be forecast again.
CHANGES = {
    "nothing": (lambda farm: None, set()),
    "notes": (lambda farm: reviewed(season(farm, LAST_YEAR), notes="Hail"), set()),
    "a neighbour's scenes": (thin(NEIGHBOUR, "2024-04-01"), CLIENT),
    "a neighbour's later scenes": (thin(NEIGHBOUR, "2024-06-02"), {NEIGHBOUR}),
    "another client's scenes": (thin(OTHER_CLIENT, "2024-04-01"), {OTHER_CLIENT}),
    "earlier imagery": (thin("Field-01_wheat_2023", "2023-04-01"), CLIENT),
    "a map": (lambda farm: change_yields(season(farm, LAST_YEAR), np.flipud), CLIENT),
    "a label": (lambda farm: reviewed(season(farm, LAST_YEAR), label="bad"), CLIENT),
    "a removal": (lambda farm: shutil.rmtree(farm.folder / LAST_YEAR), CLIENT),
    "a weighed total": (weigh, CLIENT),
    "a seeding date": (sow_later, CLIENT),
    "a damaged raster": (
        lambda farm: season(farm, OWN).path("prediction").write_text("cut"),
        {OWN},
    ),
    "a damaged cache": (
        lambda farm: [path.write_text("[") for path in (farm.folder / CACHE_FOLDER).iterdir()],
        set(),
    ),
}


@pytest.mark.parametrize(("change", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_change_of_the_farm_costs_only_the_forecasts_that_see_it(
    own_farm, made, change, expected
):
    change(own_farm)
    result = predict(own_farm)
    assert {name for name in made if name.endswith("2024")} == expected
    assert_equals_fresh(own_farm, result)


@pytest.mark.parametrize("name", ["as_of", "level", "model", "release", "calendar"])
def test_a_change_of_the_settings_is_seen(own_farm, made, monkeypatch, request, name):
    settings = {"as_of": {"as_of": "2024-06-12"}, "level": {"level": 80}}.get(name, {})
    if name == "release":
        monkeypatch.setattr(release, "version", lambda: "99")
    if name == "calendar":
        (table := own_farm.folder.with_suffix(".csv")).write_text("crop,harvest_north\nwheat,08-20")
        monkeypatch.setenv("YIELDSAT_CROPS", str(table))
    if name == "model":
        settings = {"model": request.getfixturevalue("model_file")}
    result = predict(own_farm, **settings)
    assert made >= {*CLIENT, OTHER_CLIENT}
    assert_equals_fresh(own_farm, result, **settings)


def test_a_new_week_reads_no_earlier_cube_and_forecasts_no_past_year(
    own_farm, made, monkeypatch, caplog
):
    read, growing_scenes = set(), loader.growing_scenes
    thin(OWN, "2024-06-02")(own_farm)

    def spy(season, *others):
        read.add(season.year)
        return growing_scenes(season, *others)

    monkeypatch.setattr(loader, "growing_scenes", spy)
    with caplog.at_level("INFO"):
        predict(own_farm, as_of="2024-06-12")
    assert (made, read) == ({*CLIENT, OTHER_CLIENT}, {2024})
    assert "the field's own harvests for 4, other fields' harvests for 2" in caplog.text
    assert "Unchanged since the last run: 3." in caplog.text
