"""Models that learn from the dataset's formats, and what they may then be used on."""

import json
import shutil
from datetime import timedelta

import h5py
import numpy as np
import pandas as pd
import pytest
from support.services import Services
from support.services_ground import weather_on

import yieldsat
from yieldsat import InputError
from yieldsat.core.dataset.steps_reader import steps_seasons
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.model_file import load_model
from yieldsat.core.simulation import simulate_farm


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    return simulate_farm(folder, fields=8, years=(2021, 2022), field_ha=1, revisit_days=15)


@pytest.fixture(scope="module")
def steps(simulated, tmp_path_factory):
    """A 24-step file that passes for the dataset's own."""
    output = tmp_path_factory.mktemp("steps")
    yieldsat.export_yieldsat(simulated.folder, format="steps", output=output)
    (path,) = output.rglob("*.nc")
    with h5py.File(path, "r+") as file:
        del file.attrs["origin"]
    return path


@pytest.fixture(scope="module")
def imported(simulated, tmp_path_factory):
    """Per-field folders that pass for the dataset's own, with the mock services' weather."""
    root = tmp_path_factory.mktemp("fields")
    yieldsat.export_yieldsat(simulated.folder, output=root / "raw", years=[2022])
    for path in root.rglob("metadata-*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"origin": None}))
    for path in root.rglob("*.csv"):
        table = pd.read_csv(path, index_col="Date", parse_dates=True)
        days = np.array([weather_on(day) for day in table.index])
        table[:] = days / [1, 1, 1, 1000] + [273.15, 273.15, 273.15, 0]
        table.to_csv(path)
    yieldsat.import_yieldsat(root / "raw", farm=root / "farm")
    return Farm.open(root / "farm")


@pytest.fixture
def user_farm(imported, tmp_path, monkeypatch):
    """A farm of one season, for which the mock services download."""
    farm, season = Farm.open_or_create(tmp_path / "own"), imported.seasons()[0]
    shutil.copytree(season.folder, farm.folder / season.id)
    with Services() as services:
        for variable, address in services.variables.items():
            monkeypatch.setenv(variable, address)
        yield farm


def trained(farm, folder, inputs, model="lstm-fusion"):
    output = folder / "model.safetensors"
    return yieldsat.train(farm, model=model, epochs=1, inputs=inputs, output=output)["output"]


def predicted(model, farm):
    output = farm.folder.parent / "predicted.tif"
    yieldsat.predict(model, farm=farm.folder, output=output)
    return read_raster(output).first


def test_evaluate_reads_a_linked_file_in_place_and_keeps_a_field_in_one_fold(steps, tmp_path):
    yieldsat.import_yieldsat(steps, farm=tmp_path / "farm")
    result = yieldsat.evaluate(
        tmp_path / "farm", output=tmp_path / "out", folds=2, through_season=False
    )
    assert sum(path.stat().st_size for path in (tmp_path / "farm").rglob("*")) < 1000
    pixels = pd.read_parquet(tmp_path / "out" / "predictions.parquet")
    with h5py.File(steps) as file:
        np.testing.assert_array_equal(np.sort(pixels["observed"]), np.sort(file["target"]))
    # Each year gives a field a new number, as in the dataset: 1 and 2 are the same land.
    land = (pixels["season"].str.extract(r"field(\d+)")[0].astype(int) + 1) // 2
    assert pixels.groupby(land)["fold"].nunique().tolist() == [1] * 8
    assert result["within_r2"] > 0.15


def test_a_forecast_from_steps_sees_no_later_weather(steps, tmp_path):
    model = load_model(trained(steps.parent, tmp_path, "weather", model="mmgf"))
    copy = shutil.copyfile(steps, tmp_path / "copy.nc")
    season = steps_seasons(copy)[0]
    last_step = season.load().scenes.dates[-1].item()

    def forecasts():
        field, _ = build_dataset([season])[0].load(["weather"])
        days = [last_step - timedelta(1), last_step]
        return [estimate.bands["yield"] for estimate in model.estimate(field, days, 0.9)]

    eve, on_the_day = forecasts()
    with h5py.File(copy, "r+") as file:
        rows = slice(*season.runs[0])
        step, rain = np.nanargmax(file["times"][rows.start]), season.bands.index("total_prec")
        file["sample"][rows, step, rain] = 1
    wet_eve, wet_on_the_day = forecasts()
    assert not np.array_equal(wet_on_the_day, on_the_day)
    np.testing.assert_array_equal(wet_eve, eve)


def test_daily_weather_means_the_same_from_the_dataset_and_from_era5(imported, user_farm, tmp_path):
    model, (season,) = trained(imported.folder, tmp_path, "weather"), user_farm.seasons()
    with_the_datasets = predicted(model, user_farm)
    yieldsat.download_eo(user_farm.folder, products="weather", weather_source="nasa-power")
    with pytest.raises(InputError, match=r"era5.*nasa-power"):
        predicted(model, user_farm)
    yieldsat.download_eo(user_farm.folder, products="weather", weather_source="era5")
    assert "Open-Meteo" in season.record("weather")["attribution"]
    np.testing.assert_allclose(predicted(model, user_farm), with_the_datasets, rtol=1e-6)


def test_a_model_of_24_steps_predicts_a_farm_from_imagery_and_soil(steps, user_farm, tmp_path):
    yields = predicted(trained(steps.parent, tmp_path, "soil"), user_farm)
    assert 4 < np.nanmean(yields) < 12


def test_a_model_of_weather_sums_refuses_daily_weather(steps, user_farm, tmp_path):
    with pytest.raises(InputError, match="era5-steps"):
        predicted(trained(steps.parent, tmp_path, "weather"), user_farm)


def test_a_model_of_the_datasets_terrain_refuses_slope_in_degrees(imported, user_farm, tmp_path):
    model, (season,) = trained(imported.folder, tmp_path, "terrain"), user_farm.seasons()
    season.write_record("terrain", {"source": "srtm"})
    with pytest.raises(InputError, match="yieldsat-terrain"):
        predicted(model, user_farm)
