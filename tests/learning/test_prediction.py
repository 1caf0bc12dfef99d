import json
from collections import Counter
from dataclasses import replace
from datetime import date

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import safetensors.torch
import torch
from support.learning import change_scenes, copied, reviewed

import yieldsat
from yieldsat import InputError
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning import model_file as files
from yieldsat.core.learning.data import loader
from yieldsat.core.learning.prediction import predict_season
from yieldsat.core.simulation import true_yield


@pytest.fixture
def farm_copy(farm, tmp_path):
    return copied(farm, tmp_path / "färm 1")


def standing(farm):
    return [season for season in farm.seasons() if season.year == 2024]


def test_the_raster_and_the_table_agree_and_beat_the_average(
    farm_copy, model, model_file, tmp_path
):
    output, table = tmp_path / "yield.tif", tmp_path / "fields.gpkg"
    result = yieldsat.predict(model_file, farm=farm_copy.folder, output=output, table=table)
    with rasterio.open(output) as raster:
        assert raster.descriptions == ("yield", "lower", "upper", "novelty")
        assert raster.units[:3] == ("t/ha",) * 3
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.tags()["year"] == "2024"
    rows = gpd.read_file(table).set_index("season")
    assert (result["seasons"], len(rows), rows["in_raster"].sum()) == (36, 36, 9)
    errors = []
    for season in standing(farm_copy):
        truth, row = true_yield(season), rows.loc[season.id]
        inside = np.isfinite(truth)
        mean, lower, upper, _ = (
            band[inside] for band in read_raster(output, season.grid).bands.values()
        )
        assert row["mean"] == pytest.approx(mean.mean(), abs=1e-4)
        assert row["tonnes"] == pytest.approx(row["mean"] * season.area_ha, abs=1e-3)
        assert row["tonnes_lower"] < row["tonnes"] < row["tonnes_upper"]
        assert row["mean_upper"] - row["mean_lower"] < (upper - lower).mean() * 1.3
        assert (lower < mean).all()
        assert (mean < upper).all()
        assert season.record("prediction")["mean"] == pytest.approx(row["mean"], abs=1e-4)
        errors.append([mean - truth[inside], model.scaler.averages["wheat"] - truth[inside]])
    ours, average = np.mean(np.hstack(errors) ** 2, axis=1)
    assert ours < 0.9 * average


def test_a_higher_level_widens_the_interval(model, farm):
    season = standing(farm)[0]
    narrow, wide = (predict_season(model, season, level=level).summary for level in (0.5, 0.95))
    assert wide["mean_lower"] < narrow["mean_lower"] < narrow["mean"] == wide["mean"]


def test_a_network_of_two_years_borrows_the_prior_for_a_new_one(farm_copy, fusion_file, tmp_path):
    output = tmp_path / "yield.tif"
    result = yieldsat.predict(fusion_file, farm=farm_copy.folder, years=[2022, 2023], output=output)
    for row in result["fields"]:
        assert row["tonnes_lower"] < row["tonnes"] < row["tonnes_upper"]
        assert ("leans on a stated prior" in row["flags"]) == (row["year"] == 2023)
    bands = read_raster(output).bands
    assert np.array_equal(np.isfinite(bands["lower"]), np.isfinite(bands["yield"]))


def test_an_unseen_crop_is_refused_and_the_rest_predicted(farm_copy, model_file, tmp_path):
    odd = reviewed(standing(farm_copy)[0], corrections={"crop": "rapeseed"})
    given = {"farm": farm_copy.folder, "years": 2024, "output": tmp_path / "yield.tif"}
    result = yieldsat.predict(model_file, **given)
    assert (result["seasons"], result["refused"]) == (8, 1)
    assert np.isnan(
        read_raster(given["output"], odd.grid).first[np.isfinite(true_yield(odd))]
    ).all()
    given["output"].unlink()
    with pytest.raises(InputError, match="never seen rapeseed; it knows wheat"):
        yieldsat.predict(model_file, **given, crops="rapeseed")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["färm 1"]


def test_doubtful_seasons_are_flagged(farm_copy, model):
    usual, elsewhere, cloudy, strange = standing(farm_copy)[:4]
    change_scenes(
        cloudy, lambda scenes: scenes.select(np.flatnonzero(scenes.clear.any((1, 2)))[:2])
    )

    def flood(scenes):
        scenes.reflectance[:, 4:] //= 6

    change_scenes(strange, flood)
    elsewhere = replace(elsewhere, region="Far away", simulated=False)
    flags = [
        predict_season(model, season, date(2024, 6, 5)).summary["flags"]
        for season in (usual, elsewhere, cloudy, strange)
    ]
    assert flags[0] == []
    assert flags[1] == ["the model learnt from simulated data", "unseen client"]
    assert any("too few clear scenes" in flag for flag in flags[2])
    assert any("long gap" in flag for flag in flags[2])
    assert "100% of the field lies outside the training data" in flags[3]


def test_a_missing_or_different_input_is_refused_by_name(farm_copy, fusion_file):
    model, (bare, foreign, *_) = files.load_model(fusion_file), standing(farm_copy)
    bare.path("soil").unlink()
    with pytest.raises(InputError, match="needs soil"):
        predict_season(model, bare)
    foreign.write_record("weather", {"source": "nasa-power"})
    assert predict_season(model, foreign).summary["mean"] > 0
    model.metadata.sources["weather"] = "era5"
    with pytest.raises(InputError, match="weather of era5, and this season's is of nasa-power"):
        predict_season(model, foreign)


def test_a_broken_or_foreign_model_file_is_one_plain_error(
    model, model_file, tmp_path, monkeypatch
):
    whole, path = model_file.read_bytes(), tmp_path / "model.safetensors"
    foreign = safetensors.torch.save({"weight": torch.ones(3)})
    listed = safetensors.torch.save({}, {"yieldsat": json.dumps([])})
    for content in (b"", whole[:100], whole[:-1], foreign, listed, b"\x80\x04K\x01."):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole YieldSAT model"):
            files.load_model(path)
    path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    with pytest.raises(InputError, match="damaged"):
        files.load_model(path)
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT", 3)
        files.save_model(path, model)
    with pytest.raises(InputError, match=r"has format 3.*Update YieldSAT"):
        files.load_model(path)


def test_a_look_back_leaves_the_current_prediction_in_the_farm(farm_copy, model_file, tmp_path):
    season = standing(farm_copy)[0]
    given = {
        "farm": farm_copy.folder,
        "years": 2024,
        "fields": season.field,
        "output": tmp_path / "y.tif",
    }
    stored = []
    for day in ("2024-05-01", "2024-06-01", "2024-04-01"):
        yieldsat.predict(model_file, **given, as_of=day)
        stored.append(season.record("prediction")["as_of"])
    assert stored == ["2024-05-01", "2024-06-01", "2024-06-01"]


def test_a_season_that_cannot_be_written_or_read_stops_no_other(
    farm_copy, model_file, tmp_path, caplog
):
    blocked, damaged, *_ = standing(farm_copy)
    (blocked.path("prediction") / "in the way").mkdir(parents=True)
    (damaged.folder / "sentinel2.json").write_text("{")
    result = yieldsat.predict(
        model_file, farm=farm_copy.folder, years=2024, output=tmp_path / "y.tif"
    )
    assert (result["seasons"], result["refused"]) == (8, 1)
    assert f"For {blocked.title} there is no copy in the farm" in caplog.text
    assert "Simulated" in read_raster(tmp_path / "y.tif").tags["attribution"]


@pytest.mark.parametrize(("name", "file"), [("output", "yield.png"), ("table", "fields.txt")])
def test_a_format_that_cannot_be_written_is_refused_first(name, file, farm, model_file, tmp_path):
    outputs = {"output": tmp_path / "yield.tif", name: tmp_path / file}
    with pytest.raises(InputError, match=f"`{name}` must be a name that ends in"):
        yieldsat.predict(model_file, farm=farm.folder, **outputs)
    assert not list(tmp_path.iterdir())


def test_a_new_season_is_decoded_once_and_forecast_as_when_alone(
    farm, model, model_file, tmp_path, monkeypatch
):
    copy, reads, read = copied(farm, tmp_path / "farm"), Counter(), loader.growing_scenes
    season = next(season for season in copy.seasons() if season.year == 2024)
    season.path("sentinel2").touch()  # as after a download

    def counted(chosen, *window):
        reads[chosen.id] += 1
        return read(chosen, *window)

    monkeypatch.setattr(loader, "growing_scenes", counted)
    given = {"as_of": "2024-06-01", "years": [2024], "fields": [season.field]}
    given |= {"farm": copy.folder, "output": tmp_path / "yield.tif"}
    (row,) = yieldsat.predict(model_file, **given)["fields"]
    assert reads[season.id] == 1
    alone = predict_season(model, season, date(2024, 6, 1))
    assert row["mean"] == pytest.approx(alone.summary["mean"], abs=1e-6)
    stored = read_raster(season.path("prediction")).first
    np.testing.assert_allclose(stored, alone.raster.first, atol=1e-5)
