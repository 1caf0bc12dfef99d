"""Forecasts of a simulated season that is early, late, shaded, or not the crop that was stated."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from support.imagery import replay, shade
from support.learning import change_scenes, copied

from yieldsat.core.common.development import GreenCurve
from yieldsat.core.common.scenes import BANDS, SCL_CLOUD
from yieldsat.core.common.screening import screened_clear
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.learning.features.curve_checks import seeding_flags
from yieldsat.core.learning.prediction import predict_season
from yieldsat.core.simulation import simulate_farm
from yieldsat.core.simulation.imagery import LEAVES, SOIL


@pytest.fixture
def season(farm, tmp_path):
    seasons = copied(farm, tmp_path / "farm").seasons()
    return next(season for season in seasons if season.year == 2023)


def summary(model, season, as_of=None):
    return predict_season(model, season, as_of).summary


def clear_dates(season):
    return GreenCurve.of(growing_scenes(season), field_mask(season)).dates


@pytest.mark.parametrize("days", [-20, 20])
def test_an_early_or_late_season_yields_the_same(model, season, days):
    before = summary(model, season)
    after = summary(model, replay(season, days))
    assert after["days_late"] - before["days_late"] == pytest.approx(days, abs=2)
    assert after["mean"] == pytest.approx(before["mean"], rel=0.01)


def test_a_missed_shadow_counts_as_a_cloud(model, season):
    day = next(day.item() for day in clear_dates(season) if day > np.datetime64("2023-06-01"))
    before = summary(model, season, day)
    shade(season, day)
    shaded = summary(model, season, day)
    change_scenes(season, lambda scenes: scenes.scl.__setitem__(scenes.dates == day, SCL_CLOUD))
    assert shaded["mean"] == summary(model, season, day)["mean"]
    assert shaded["scenes"] == before["scenes"] - 1


def test_a_gap_over_the_peak_does_not_lower_the_forecast(model, season):
    before = summary(model, season)["mean"]
    start, end = (np.datetime64(season.harvest_date - timedelta(days)) for days in (70, 40))
    change_scenes(
        season, lambda scenes: scenes.select((scenes.dates < start) | (scenes.dates > end))
    )
    assert summary(model, season)["mean"] == pytest.approx(before, rel=0.02)


def test_scenes_without_b08_give_nearly_the_same_forecast(model, season):
    before = summary(model, season)["mean"]
    change_scenes(season, lambda scenes: scenes.reflectance[:, BANDS.index("B08")].fill(0))
    assert summary(model, season)["mean"] == pytest.approx(before, rel=0.02)


def test_no_ordinary_season_is_flagged(model, farm):
    for season in farm.seasons():
        flags = summary(model, replace(season, seeding_assumed=True))["flags"]
        assert not [flag for flag in flags if "curve" in flag or "assumed" in flag]


@pytest.mark.parametrize(("cover", "reason"), [(SOIL, "not green"), (LEAVES, "")])
def test_a_fallow_or_a_meadow_is_flagged(model, season, cover, reason):
    spectrum = 100 * np.array(cover)[:, None, None]
    change_scenes(season, lambda scenes: np.copyto(scenes.reflectance, spectrum, "unsafe"))
    (flag,) = (flag for flag in summary(model, season)["flags"] if "does not fit wheat" in flag)
    assert reason in flag


def test_a_wrongly_assumed_seeding_is_flagged_without_a_model(tmp_path):
    scenario = {"fields": 1, "field_ha": 1, "years": (2023,), "cloudiness": 0}
    (season,) = simulate_farm(tmp_path / "farm", crops=("corn",), **scenario).seasons()

    def seeding_check(season):
        found = predict_season(None, season, typical_yield=9).summary
        return found["observed_seeding"], any("was assumed" in flag for flag in found["flags"])

    assumed = replace(season, seeding_assumed=True)
    seen, flagged = seeding_check(assumed)
    assert not flagged
    late = replace(replay(season, 45), seeding_assumed=True)
    assert seeding_check(late) == (seen + timedelta(45), True)
    assert not seeding_check(replace(late, seeding_assumed=False))[1]


def test_a_field_that_is_green_at_its_assumed_seeding_is_flagged():
    curve = GreenCurve(np.datetime64("2023-04-20") + np.arange(0, 90, 10), np.full(9, 0.8))
    assert "green then" in next(seeding_flags(curve, date(2023, 4, 15)))


def test_the_screen_finds_the_simulators_missed_shadows(tmp_path):
    scenario = {"fields": 1, "years": (2023,), "cloudiness": 0}
    (sunny,), (shaded,) = (
        map(growing_scenes, simulate_farm(tmp_path / name, **scenario, **extra).seasons())
        for name, extra in {"sunny": {}, "shaded": {"missed_shadows": 0.2}}.items()
    )
    in_shadow = shaded.values("B08") < 0.6 * sunny.values("B08")
    assert in_shadow.mean() > 0.02 and shaded.clear.all()
    clear = screened_clear(shaded)
    assert clear[in_shadow].mean() < 0.15 and clear[~in_shadow].mean() > 0.93
