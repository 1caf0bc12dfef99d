import shutil
from datetime import date

import h5py
import numpy as np
import pytest
import xarray as xr
from support import dataset

import yieldsat
from yieldsat.core.common.covariates import SOIL, SOIL_UNCERTAINTY, TERRAIN
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.scenes import BANDS, Scenes
from yieldsat.core.common.steps import choose_scenes, cloudy_pixels, step_of
from yieldsat.core.dataset import steps_reader
from yieldsat.core.dataset.steps_reader import steps_seasons


def days(*texts):
    return np.array(texts, "datetime64[D]")


def test_steps_are_30_day_windows_not_months():
    dates = days("2018-01-01", "2018-01-02", "2018-01-31", "2018-02-01", "2019-12-22", "2019-12-23")
    assert step_of(dates, 2019).tolist() == [-1, 0, 0, 1, 23, 24]


def test_each_window_takes_its_least_cloudy_scene_and_the_latest_of_equals():
    dates = days("2017-12-30", "2018-01-05", "2018-01-10", "2018-01-20", "2018-03-10", "2020-01-01")
    chosen = choose_scenes(dates, np.array([0, 2, 2, 3, 50, 0]), 2019)
    assert chosen.tolist() == [2, -1, 4] + [-1] * 21
    assert (choose_scenes(days(), np.array([]), 2019) == -1).all()


def test_65535_is_no_reflectance():
    scenes, values = Scenes.blank(days("2019-05-01"), (1, 2)), np.full((2, 1, len(BANDS)), 700.0)
    values[1, 0, 3] = 65_535
    steps_reader._place(scenes, values, np.arange(2))
    assert (scenes.reflectance.max(), scenes.clear.ravel().tolist()) == (700, [True, False])


def test_cloud_and_nodata_count_inside_the_field_only():
    scl = np.array([[[8, 9, 0, 3, 4, 9]]], np.uint8)
    assert cloudy_pixels(scl, np.array([[1, 1, 1, 1, 1, 0]], bool)).tolist() == [3]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    shuffled = np.random.default_rng(0).permutation(dataset.step_bands()).tolist()
    return dataset.steps_file(tmp_path_factory.mktemp("steps") / "Germany/merge.nc", bands=shuffled)


def test_coded_variables_are_decoded(file):
    (season,) = steps_seasons(file)
    assert (season.id, season.field) == (dataset.NAME, "Germany_DUP3_farm5_field263")
    assert (season.crop, season.country, season.region) == ("rapeseed", "Germany", "farm5")
    assert (season.seeding_date, season.harvest_date) == (date(2018, 8, 25), date(2019, 7, 12))
    assert (season.year, season.shape, season.pixels) == (2019, dataset.SHAPE, 101)
    assert list(season.sources.values()) == ["era5-steps", "soilgrids-2", "yieldsat-terrain"]


def test_pixels_and_bands_land_in_their_places(file, monkeypatch):
    monkeypatch.setattr(steps_reader, "ROWS_PER_READ", 17)
    data = steps_seasons(file)[0].load()
    np.testing.assert_array_equal(data.yields, dataset.yield_map())
    assert data.scenes.dates.astype(str).tolist() == ["2018-09-08", "2019-04-02", "2019-06-05"]
    assert data.scenes.reflectance[2, :, 3, 3].tolist() == [
        dataset.reflectance(b, 2) for b in BANDS
    ]
    clear = np.isfinite([dataset.yield_map()] * 3)
    clear[1, -1] = False
    np.testing.assert_array_equal(data.scenes.clear, clear)
    assert set(data.soil) == set(SOIL | SOIL_UNCERTAINTY) and list(data.terrain) == list(TERRAIN)
    assert data.soil["clay_5-15"][3, 3] == pytest.approx(14.1)
    assert data.soil["nitrogen_100-200"][3, 3] == pytest.approx(1.65)
    assert data.terrain["dem"][3, 3] == 41


def test_weather_sums_become_daily_values_that_end_before_harvest(file):
    weather = steps_seasons(file)[0].load().weather
    temperature = weather["temp_mean"]
    np.testing.assert_allclose(temperature["2018-08-25":"2018-09-08"], [10] * 15, atol=1e-3)
    np.testing.assert_allclose(temperature[["2018-09-09", "2019-04-02"]], 11, atol=1e-3)
    np.testing.assert_allclose(weather.loc["2019-06-05"], [12, 17, 7, 2], atol=1e-3)
    assert weather["2019-06-06":].isna().all(axis=None)


def test_a_first_sum_of_zero_is_missing_weather(tmp_path):
    file = dataset.steps_file(tmp_path / "a.nc", unknown_first_weather=True)
    weather = steps_seasons(file)[0].load().weather
    assert weather[:"2018-09-08"].isna().all(axis=None)
    assert weather.loc["2018-09-09"].notna().all()


def test_seasons_on_the_same_land_share_their_ground(tmp_path):
    width = 1.5e-4 * dataset.SHAPE[1]
    places = [12.89, 12.89 + 0.2 * width, 12.89 - width, 13.4]
    names = {f"Germany_DUP3_farm1_field{n}_wheat_2019": lon for n, lon in enumerate(places)}
    first, shifted, neighbour, far = steps_seasons(dataset.steps_file(tmp_path / "a.nc", names))
    assert first.field_id == shifted.field_id
    assert len({first.field_id, neighbour.field_id, far.field_id}) == 3


def test_a_shuffled_subset_without_soil_is_read(tmp_path):
    names = {dataset.NAME: 12.89, "Germany_DUP3_farm1_field1_wheat_2019": 13.2}
    with xr.open_dataset(dataset.steps_file(tmp_path / "a.nc", names)) as whole:
        order = np.random.default_rng(0).permutation(whole.sizes["index"])
        whole.load().isel(index=order).sel(band=list(BANDS)).to_netcdf(tmp_path / "b.nc")
    seasons = steps_seasons(tmp_path / "b.nc")
    assert len({season.field_id for season in seasons}) == 2
    data = seasons[1].load()
    np.testing.assert_array_equal(data.yields, dataset.yield_map())
    assert not seasons[1].sources and not data.soil and data.weather.isna().all(axis=None)


def test_a_file_that_a_notebook_has_open_is_read(file):
    with xr.open_dataset(file, engine="h5netcdf"):
        assert np.nanmax(steps_seasons(file)[0].load().yields) == np.nanmax(dataset.yield_map())


def test_truncated_and_foreign_files_get_a_message(file, tmp_path):
    (tmp_path / "cut.nc").write_bytes(file.read_bytes()[:50_000])
    xr.Dataset({"rain": ("time", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    for name in ("cut.nc", "other.nc"):
        with pytest.raises(InputError, match=f"{name} is not a whole 24-step file"):
            yieldsat.import_yieldsat(tmp_path / name, farm=tmp_path / "farm")
    assert not (tmp_path / "farm").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file["times"].__setitem__((0, 15), -400), "not in order"),
        (lambda file: file["row"].attrs.pop("0"), "row has no value for its code 0"),
        (lambda file: file["row"].attrs.create("0", 2**30), "spans more than"),
        (lambda file: file.attrs.create("origin", f'{{"{dataset.NAME}": 3}}'), "origin entry"),
    ],
)
def test_a_file_that_contradicts_itself_gets_a_message(file, tmp_path, damage, cause):
    copy = shutil.copyfile(file, tmp_path / "a.nc")
    with h5py.File(copy, "r+") as opened:
        damage(opened)
    with pytest.raises(InputError, match=cause):
        steps_seasons(copy)[0].load()


def test_a_season_that_cannot_be_used_does_not_cost_the_rest_of_its_file(tmp_path):
    names = {dataset.NAME: 12.89, "Germany_DUP3_farm1_field1_quinoa_2019": 13.2}
    seasons = steps_seasons(dataset.steps_file(tmp_path / "a.nc", names))
    assert [season.id for season in seasons] == [dataset.NAME]


def test_import_links_the_file_and_counts_no_season_twice(file, tmp_path):
    farm = tmp_path / "farm"
    for _ in range(2):
        assert yieldsat.import_yieldsat(file.parent.parent, farm=farm)["linked"] == 1
    assert [season.id for season in steps_seasons(farm)] == [dataset.NAME]
    yieldsat.import_yieldsat(dataset.field_folder(tmp_path / "raw"), farm=farm)
    assert steps_seasons(farm) == []


def test_a_linked_file_that_moved_is_named_and_can_be_linked_again(tmp_path):
    file, farm = dataset.steps_file(tmp_path / "a.nc"), tmp_path / "farm"
    yieldsat.import_yieldsat(file, farm=farm)
    moved = file.rename(tmp_path / "b.nc")
    with pytest.raises(InputError, match=r"a\.nc is gone"):
        steps_seasons(farm)
    yieldsat.import_yieldsat(moved, farm=farm)
    assert len(steps_seasons(farm)) == 1
