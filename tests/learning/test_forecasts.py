"""A prediction reads nothing that could not have been known."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from support.freising import freising_farm
from support.learning import change_scenes, copied, reviewed

from yieldsat import InputError
from yieldsat.core.common.scenes import SCL_CLOUD, SCL_VEGETATION
from yieldsat.core.farm.cube import read_dates
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import load_season, save_season
from yieldsat.core.farm.weather import read_weather, write_weather
from yieldsat.core.learning.data.crop_calendar import CropCalendar
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.data.loader import load_field
from yieldsat.core.learning.model_file import load_model
from yieldsat.core.learning.prediction import predict_season

MID_MAY = date(2023, 5, 15)


@pytest.fixture(params=["model_file", "fusion_file"])
def either(request):
    return load_model(request.getfixturevalue(request.param))


@pytest.fixture
def season(farm, tmp_path):
    return next(
        season for season in copied(farm, tmp_path / "farm").seasons() if season.year == 2023
    )


def bands(model, season, as_of=None):
    return np.stack(list(predict_season(model, season, as_of).raster.bands.values()))


def spoil_from(season, day):
    def spoil(scenes):
        later = scenes.dates >= np.datetime64(day)
        assert later.any()
        scenes.reflectance[later], scenes.scl[later] = 1500, SCL_VEGETATION

    change_scenes(season, spoil)
    weather = read_weather(season.path("weather"))
    weather.loc[str(day) :] += 20
    write_weather(season.path("weather"), weather)


def test_later_scenes_and_weather_change_no_forecast(either, season):
    forecast, final = bands(either, season, MID_MAY), bands(either, season)
    spoil_from(season, MID_MAY + timedelta(1))
    np.testing.assert_array_equal(bands(either, season, MID_MAY), forecast)
    assert not np.allclose(bands(either, season)[0], final[0], equal_nan=True)


@pytest.mark.parametrize("assumed", [False, True])
def test_the_harvest_date_changes_no_forecast(either, season, assumed):
    save_season(replace(season, seeding_assumed=assumed))
    early, late = (
        bands(either, reviewed(season, corrections={"harvest_date": day}), MID_MAY)
        for day in ("2023-06-25", "2023-08-28")
    )
    np.testing.assert_array_equal(early, late)
    standing = replace(load_season(season.folder), harvest_date=None)
    np.testing.assert_array_equal(bands(either, standing, MID_MAY), late)


def test_nothing_from_the_first_day_of_harvest_on_counts(either, season):
    dates = read_dates(season.path("sentinel2"))
    day = dates[dates <= np.datetime64(season.harvest_date)][-1].item()
    season = reviewed(season, corrections={"harvest_date": str(day)})
    before = bands(either, season)
    spoil_from(season, day)
    np.testing.assert_array_equal(bands(either, season), before)


def test_real_scenes_of_the_harvest_day_reach_no_model(shared_data, tmp_path):
    farm = freising_farm(shared_data, tmp_path / "farm", ["Sieblerfeld", "Viehhausen3"])
    for season in farm.seasons():
        harvest = np.datetime64(season.harvest_date)
        on_disk = (shared_data / "freising" / "scenes" / season.field).rglob("*.tif")
        assert any(name >= f"{season.harvest_date:%Y%m%d}" for name in map(digits, on_disk))
        assert load_field(season, ()).overview.dates.max() < harvest


def digits(path):
    return "".join(filter(str.isdigit, path.stem))[:8]


def test_imagery_beyond_the_boundary_changes_nothing(either, season):
    unclipped, outside = bands(either, season), ~field_mask(season)

    def clip(scenes):
        scenes.reflectance[..., outside], scenes.scl[:, outside] = 0, 0

    change_scenes(season, clip)
    np.testing.assert_array_equal(bands(either, season), unclipped)


def test_a_pixel_that_was_never_clear_is_nodata(either, season):
    hidden = field_mask(season)
    hidden[hidden.nonzero()[0].min() + 4 :] = False

    def cloud(scenes):
        scenes.scl[:, hidden] = SCL_CLOUD

    change_scenes(season, cloud)
    prediction = predict_season(either, season)
    assert np.array_equal(np.isfinite(prediction.raster.first), field_mask(season) & ~hidden)
    assert any("never seen clear" in flag for flag in prediction.summary["flags"])


def test_a_field_with_no_clear_scene_is_refused(model, season):
    change_scenes(season, lambda scenes: scenes.scl.fill(SCL_CLOUD))
    with pytest.raises(InputError, match="no clear scene"):
        predict_season(model, season)


def test_an_earlier_forecast_is_less_sure(model, farm):
    season = next(season for season in farm.seasons() if season.year == 2023)
    early, late = (bands(model, season, day) for day in (date(2023, 2, 20), None))
    assert np.nanmean(early[2] - early[1]) > np.nanmean(late[2] - late[1])


def test_a_long_gap_is_not_bridged(model, season):
    start, end = (np.datetime64(season.harvest_date - timedelta(days)) for days in (110, 20))
    change_scenes(
        season, lambda scenes: scenes.select((scenes.dates < start) | (scenes.dates > end))
    )
    summary = predict_season(model, season).summary
    assert summary["last_scene"] < start
    assert any("long gap" in flag for flag in summary["flags"])
    change_scenes(season, lambda scenes: scenes.select(scenes.dates > end))
    with pytest.raises(InputError, match="none before the crop was far advanced"):
        predict_season(model, season)


def test_spring_wheat_is_not_taken_for_late_winter_wheat(model, farm, season):
    spring = reviewed(season, corrections={"seeding_date": "2023-04-20"})
    with pytest.raises(InputError, match="never seen wheat sown at that time of year"):
        predict_season(model, spring)
    winter = [season for season in farm.seasons() if season.has("yield")]
    alone, mixed = (
        CropCalendar.fit(build_dataset(seasons)) for seasons in (winter, [*winter, spring])
    )
    assert mixed.harvest("wheat", spring.seeding_date, False) == spring.harvest_date
    late = ("wheat", date(2022, 11, 5), False)
    assert mixed.harvest(*late) == alone.harvest(*late)
