from dataclasses import replace

import numpy as np
import pytest
import torch
from support.learning import change_yields, copied, reviewed

import yieldsat
from yieldsat import InputError
from yieldsat.core.gis.rasters import read_raster, write_raster
from yieldsat.core.learning.config import ModelConfig
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.model_file import load_model
from yieldsat.core.learning.models.auto.lead_model import fit_lead_model
from yieldsat.core.learning.training import build_training_set, fit_model
from yieldsat.core.simulation import simulate_farm
from yieldsat.core.workflows.model import load_dataset

CPU = torch.device("cpu")


def test_skill_is_told_for_new_fields_and_for_new_years(model):
    for holdout, words in (("field", "fields of the same years"), ("year", "held-out years")):
        validation = model.validation(holdout, 0)
        assert validation.beats_average
        assert words in validation.summary
        assert f"{validation.metrics['field_rmse']:.2f} t/ha" in validation.summary


def test_maps_of_noise_do_not_beat_the_average_and_it_says_so(one_year, tmp_path):
    farm, random = copied(one_year, tmp_path / "farm"), np.random.default_rng(0)
    for season in farm.seasons():
        change_yields(season, lambda yields: 0 * yields + random.normal(7, 1, yields.shape))
    result = yieldsat.train(farm.folder, output=tmp_path / "model.safetensors")
    assert "does not beat the crop average" in result["summary"]
    assert "In a new year, the intervals of wheat lean on a stated prior" in result["summary"]


def test_maps_labelled_bad_are_left_out_unless_asked_for(one_year, tmp_path, caplog):
    farm = copied(one_year, tmp_path / "farm")
    bad = reviewed(farm.seasons()[0], label="bad")
    with caplog.at_level("INFO"):
        assert bad.id not in [season.id for season in load_dataset(farm.folder, labels=())]
    assert f"labelled their map bad: {bad.title}" in caplog.text
    assert [season.id for season in load_dataset(farm.folder, labels=["bad"])] == [bad.id]


def test_too_few_fields_are_refused_and_nothing_is_written(farm, tmp_path):
    with pytest.raises(InputError, match=r"at least 3 different fields.*there are 2"):
        yieldsat.train(farm.folder, fields="Field 01, Field 02", output=tmp_path / "m.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["auto", "aff"])
def test_three_fields_smaller_than_a_pixel_train_and_predict(name, tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=3, field_ha=0.008, years=(2021, 2022, 2023))
    model, output = tmp_path / "model.safetensors", tmp_path / "yield.tif"
    yieldsat.train(farm.folder, model=name, epochs=1, output=model)
    assert yieldsat.predict(model, farm=farm.folder, output=output)["seasons"] == 9
    assert np.isfinite(read_raster(output).first).sum() >= 3


def test_several_crops_across_new_year_share_one_model(tmp_path):
    settings = {"crops": ("soybean", "corn"), "countries": ("Argentina",), "field_ha": 1}
    farm = simulate_farm(tmp_path / "farm", fields=8, years=(2021, 2022), **settings)
    assert all(season.seeding_date.year < season.year for season in farm.seasons())
    yieldsat.train(farm.folder, output=tmp_path / "model.safetensors")
    model = load_model(tmp_path / "model.safetensors")
    assert model.scaler.averages["corn"] > 1.5 * model.scaler.averages["soybean"]
    assert model.validation("field", 0).beats_average


def test_soil_is_used_only_where_it_helps(one_year, tmp_path):
    farm = copied(one_year, tmp_path / "farm")

    def used():
        config, dataset = ModelConfig(inputs=("soil",)), build_dataset(farm.seasons())
        return fit_model(dataset, config, CPU, leads=(0,)).estimator.modalities

    random = np.random.default_rng(0)
    for season in farm.seasons():
        soil = read_raster(season.path("soil"))
        noise = random.normal(20, 5, season.grid.shape)
        write_raster(season.path("soil"), replace(soil, bands=dict.fromkeys(soil.bands, noise)))
    assert used() == ()
    for season in farm.seasons():
        noise = read_raster(season.path("soil")).first
        change_yields(season, lambda yields, noise=noise: yields + (noise - 20) / 10)
    assert used() == ("soil",)


def test_a_held_out_year_does_not_inform_its_own_prediction(farm, tmp_path):
    farm = copied(farm, tmp_path / "farm")
    seasons = [season for season in farm.seasons() if season.has("yield")]

    def held_out_2021():
        train_set = build_training_set(
            build_dataset(seasons), ModelConfig(inputs=("sentinel2",)), CPU, (0,)
        )
        of_2021 = (
            held
            for held in fit_lead_model(train_set, 0)[1]
            if (held.holdout, held.sample.season.year) == ("year", 2021)
        )
        return np.mean(
            [
                train_set.scaler.inverse_transform(held.normalised, "wheat").mean()
                for held in of_2021
            ]
        )

    before = held_out_2021()
    for season in seasons:
        change_yields(season, lambda yields, year=season.year: yields + 6 * (year == 2021))
    # The average of all seasons rises by 2 t/ha. Only the blend's two weights may notice.
    assert held_out_2021() == pytest.approx(before, abs=0.4)


def test_one_map_of_a_year_or_of_a_crop_supports_no_interval(farm):
    seasons = [season for season in farm.seasons() if season.year == 2022]
    early = next(season for season in farm.seasons() if season.year == 2023)
    dataset = build_dataset([*seasons[1:], replace(seasons[0], crop="barley"), early])
    metadata = fit_model(dataset, ModelConfig(), CPU, leads=(0,)).metadata
    assert metadata.holdout_kind("wheat", 2023) == "year"
    assert "3 training years" in metadata.why_no_interval("wheat", "year")
    assert "3 training fields of barley" in metadata.why_no_interval("barley", "field")
    assert not metadata.why_no_interval("wheat", metadata.holdout_kind("wheat", 2022))
