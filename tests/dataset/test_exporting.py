import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from support import dataset

import yieldsat
from yieldsat.core.common.errors import InputError, OutputError
from yieldsat.core.dataset.steps_reader import steps_seasons
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.farm.store import Farm
from yieldsat.core.farm.weather import read_weather
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import simulate_farm


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    farm = simulate_farm(
        tmp_path_factory.mktemp("farm"),
        fields=2,
        years=(2021, 2022),
        standing_year=2023,
        crops=("soybean",),
        countries=("Germany", "Argentina"),
        field_ha=1.5,
        revisit_days=15,
    )
    save_review(farm.seasons()[0].folder, Review(label="good"))
    return farm


@pytest.fixture(scope="module")
def exported(farm, tmp_path_factory):
    output = tmp_path_factory.mktemp("fields")
    assert yieldsat.export_yieldsat(farm.folder, output=output)["seasons"] == 4
    return output


def test_export_import_export_changes_no_byte(exported, tmp_path):
    yieldsat.import_yieldsat(exported, farm=tmp_path / "farm")
    yieldsat.export_yieldsat(tmp_path / "farm", output=tmp_path / "again")
    first, second = contents(exported), contents(tmp_path / "again")
    assert first.keys() == second.keys() and len(first) > 150
    assert [name for name in first if first[name] != second[name]] == []

    seasons = Farm.open(tmp_path / "farm").seasons()
    assert [season.review.label for season in seasons] == [None, None, "good", None]
    assert all(
        season.simulated and season.record("weather")["source"] == "simulated" for season in seasons
    )


def test_names_follow_the_datasets_pattern(exported):
    names = [path.relative_to(exported).as_posix() for path in exported.glob("*/*")]
    pattern = r"(Germany|Argentina)/\1_OWN_farm1_field\d_soybean_202[12]"
    assert len(names) == 4 and all(re.fullmatch(pattern, name) for name in names)


def test_the_datasets_own_files_come_back_with_their_values(tmp_path):
    original = dataset.field_folder(tmp_path / "raw", seeding_date_type="321 days before harvest")
    yieldsat.import_yieldsat(original, farm=tmp_path / "farm")
    yieldsat.export_yieldsat(tmp_path / "farm", output=tmp_path / "out")
    copy = tmp_path / "out" / "Germany" / dataset.NAME
    assert contents(copy).keys() == contents(original).keys()
    for path in original.rglob("*.tif"):
        with rasterio.open(path) as old, rasterio.open(copy / path.relative_to(original)) as new:
            assert new.dtypes == old.dtypes and new.crs == old.crs
            np.testing.assert_allclose(new.read(), old.read(), rtol=1e-6)
    old, new = (pd.read_csv(next(folder.glob("weather/*"))) for folder in (original, copy))
    pd.testing.assert_frame_equal(new, old.drop(columns="S_rad"))
    old, new = (json.loads(next(folder.glob("*.json")).read_text()) for folder in (original, copy))
    assert {key: new[key] for key in old} == old


def test_an_export_is_never_mixed_with_a_different_one(farm, tmp_path):
    for _ in range(2):
        yieldsat.export_yieldsat(farm.folder, output=tmp_path, years=[2021], countries=["Germany"])
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="different export"):
        yieldsat.export_yieldsat(farm.folder, output=tmp_path, years=[2022], countries=["Germany"])
    assert contents(tmp_path) == before
    with pytest.raises(InputError, match="No season has a yield map"):
        yieldsat.export_yieldsat(farm.folder, output=tmp_path, years=[2023])


@pytest.fixture(scope="module")
def steps(farm, tmp_path_factory):
    output = tmp_path_factory.mktemp("steps")
    yieldsat.export_yieldsat(farm.folder, format="steps", output=output)
    return output


def test_xarray_finds_the_datasets_layout(farm, steps):
    season = farm.seasons()[0]
    with xr.open_dataset(steps / "Germany" / "merge_s2-soil-dem-weather-coords.nc") as file:
        file.load()
    assert file["band"].values.tolist() == dataset.step_bands()
    assert file["sample"].dims == ("index", "time_step", "band") and file.sizes["time_step"] == 24
    assert len(set(file["index"].values)) == file.sizes["index"]
    assert file["crop"].attrs == {"0": "soybean"} and file["year"].attrs == {"0": 2021, "1": 2022}
    assert file.attrs["Germany_OWN_farm1_field1_soybean_2021_<>_yield_ground_truth"] == "UNKNOWN"
    bands = file["sample"].astype(float)
    for name in ("mean", "std", "min", "max"):
        expected = getattr(bands, name)(["index", "time_step"])
        np.testing.assert_allclose(file[f"stats-{name}"], expected, rtol=1e-4, atol=1e-5)

    pixel = file.isel(index=0)
    dated = pixel.isel(time_step=pixel["times"].notnull())
    dates = pd.DatetimeIndex(dated["times"].values)
    assert ((dates - pd.Timestamp("2020-01-02")).days // 30).tolist() == list(dated["time_step"])
    assert dates.max().date() < season.harvest_date
    between = read_weather(season.path("weather"))[dates[1] : dates[2]]
    sums = dated["sample"].sel(band=["temp_mean", "total_prec"])[2]
    expected = [(between["temp_mean"] + 273.15).sum(), between["precipitation"].sum() / 1000]
    np.testing.assert_allclose(sums, expected, rtol=1e-6)


def test_an_exported_steps_file_reads_back_as_the_farm(farm, steps):
    argentine, _, german, next_year = steps_seasons(steps)
    assert german.field_id == next_year.field_id != argentine.field_id
    assert german.simulated and german.sources["weather"] == "simulated-steps"
    season, data = farm.seasons()[0], german.load()
    window = (..., *map(slice, german.shape))
    np.testing.assert_array_equal(data.yields, read_raster(season.path("yield")).first[window])
    scenes = growing_scenes(season)
    scenes = scenes.select(np.isin(scenes.dates, data.scenes.dates))
    clear = data.scenes.clear
    np.testing.assert_array_equal(clear, scenes.clear[window] & np.isfinite(data.yields))
    assert clear.any()
    np.testing.assert_array_equal(
        data.scenes.reflectance, scenes.reflectance[window] * clear[:, None]
    )
    sand = read_raster(season.path("soil")).bands["sand_15-30"][window]
    assert np.nanmax(abs(data.soil["sand_15-30"] - sand)) < 1e-4


def test_an_export_that_comes_back_adds_only_what_the_farm_has_lost(farm, exported, tmp_path):
    copy = Farm.open(shutil.copytree(farm.folder, tmp_path / "farm"))
    before = copy.season_folders()
    result = yieldsat.import_yieldsat(exported, farm=copy.folder)
    assert (result["imported"], result["unchanged"], copy.season_folders()) == (0, 4, before)

    shutil.rmtree(next(season.folder for season in copy.seasons() if season.has("yield")))
    result = yieldsat.import_yieldsat(exported, farm=copy.folder)
    assert (result["imported"], result["unchanged"], len(copy.seasons())) == (1, 3, len(before))


def test_a_24_step_export_that_comes_back_adds_no_season_twice(farm, tmp_path):
    copy = Farm.open(shutil.copytree(farm.folder, tmp_path / "farm"))
    yieldsat.export_yieldsat(copy.folder, format="steps", output=tmp_path / "out")
    yieldsat.import_yieldsat(tmp_path / "out", farm=copy.folder)
    assert steps_seasons(copy.folder) == []

    shutil.rmtree(next(season.folder for season in copy.seasons() if season.has("yield")))
    assert len(steps_seasons(copy.folder)) == 1


def test_another_farms_field_of_the_same_number_replaces_nothing(tmp_path):
    for name, fields in (("first", 1), ("second", 2)):
        source = simulate_farm(
            tmp_path / name, fields=fields, regions=1, years=(2021,), field_ha=1, revisit_days=30
        )
        for season in source.seasons()[:-1]:
            shutil.rmtree(season.folder)
        yieldsat.export_yieldsat(source.folder, output=tmp_path / f"{name} export")
    yieldsat.import_yieldsat(tmp_path / "first export", farm=tmp_path / "both")
    before = contents(tmp_path / "both")
    with pytest.raises(InputError, match="another season in the folder"):
        yieldsat.import_yieldsat(tmp_path / "second export", farm=tmp_path / "both")
    assert contents(tmp_path / "both") == before
