from datetime import timedelta

import numpy as np
import pytest
import shapely

from yieldsat.core.farm.cube import growing_scenes, read_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.weather import read_weather
from yieldsat.core.gis.boundaries import grid_around
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import Scenario, imagery, simulate_farm, site, true_yield
from yieldsat.core.simulation.growth import grow
from yieldsat.core.simulation.harvester import combines, harvest_log


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return simulate_farm(
        tmp_path_factory.mktemp("farm"), fields=2, years=[2022], standing_year=2023
    )


def grown(plan):
    return grow(plan, grid_around(plan.field.boundary))


def test_a_season_is_complete_and_marked_simulated(farm):
    season = farm.seasons()[0]
    products = ("yield", "sentinel2", "weather", "soil", "terrain")
    assert season.simulated
    assert all(
        season.has(product) and season.record(product)["source"] == "simulated"
        for product in products
    )
    truth, mapped, inside = (
        true_yield(season),
        read_raster(season.path("yield")).first,
        field_mask(season),
    )
    np.testing.assert_array_equal(np.isfinite(mapped), inside)
    assert 0.8 < np.corrcoef(truth[inside], mapped[inside])[0, 1] < 0.99
    scenes = read_scenes(season.path("sentinel2"), season.grid)
    clear = scenes.clear[:, inside].mean(axis=1)
    assert (clear == 0).any() and (clear == 1).any() and ((clear > 0) & (clear < 1)).any()
    assert scenes.dates[-1] > np.datetime64(season.harvest_date)


def test_the_standing_crop_has_no_harvest_and_no_future(farm):
    harvested, standing = farm.seasons()[:2]
    assert standing.field_id == harvested.field_id
    assert standing.harvest_date is None and not standing.has("yield")
    last = Scenario(fields=2, years=[], standing_year=2023).plans()[0].harvest - timedelta(35)
    assert growing_scenes(standing).dates[-1] <= np.datetime64(last)
    assert read_weather(standing.path("weather")).index[-1].date() == last


def test_the_seed_decides_everything():
    def scenes(seed):
        (plan,) = Scenario(fields=1, years=[2022], seed=seed, revisit_days=60).plans()
        return imagery.scenes(plan, grown(plan)).reflectance

    assert np.array_equal(scenes(1), scenes(1)) and not np.array_equal(scenes(1), scenes(2))


@pytest.mark.parametrize("regions", [1, 5])
def test_fields_never_touch(regions):
    plans = Scenario(fields=150, years=[2022], regions=regions, field_ha=40).plans()
    outlines = [plan.field.boundary for plan in plans]
    assert shapely.STRtree(outlines).query(outlines, "intersects").shape[1] == len(outlines)


@pytest.mark.parametrize("crop", ["wheat", "rapeseed", "soybean", "corn"])
def test_each_crop_is_harvested_in_the_year_asked_for_in_both_hemispheres(crop):
    plans = Scenario(years=[2022], crops=[crop], countries=["Germany", "Brazil"]).plans()
    assert {plan.harvest.year for plan in plans} == {2022}


def test_imagery_shows_more_as_the_season_goes_on_but_never_all():
    early, late = [], []
    for plan in Scenario(fields=6, years=[2022], cloudiness=0, revisit_days=20).plans():
        growth = grown(plan)
        scenes = imagery.scenes(plan, growth)
        index, yields = scenes.values("NDRE")[:, growth.inside], growth.yields[growth.inside]
        for found, days in ((early, 200), (late, 35)):
            scene = np.searchsorted(scenes.dates, np.datetime64(plan.harvest) - days) - 1
            found.append(np.corrcoef(index[scene], yields)[0, 1])
    assert np.mean(early) + 0.2 < np.mean(late) < 0.8


def test_hidden_stress_changes_the_yield_on_sand_and_no_scene():
    calm, harsh = (
        Scenario(fields=30, years=[2022], field_ha=1, hidden_stress=stress, revisit_days=60).plans()
        for stress in (0, 0.25)
    )
    sand = [site.sandiness(plan.field, grown(plan).grid).mean() for plan in calm]
    without, stressed = ([grown(plan).yields.mean() for plan in plans] for plans in (calm, harsh))
    assert abs(np.corrcoef(sand, without)[0, 1]) < 0.4 and np.corrcoef(sand, stressed)[0, 1] < -0.55
    first, second = (imagery.scenes(plans[0], grown(plans[0])) for plans in (calm, harsh))
    np.testing.assert_array_equal(first.reflectance, second.reflectance)


def test_a_log_holds_the_fields_grain_and_a_monitors_faults():
    plan = next(plan for plan in Scenario().plans() if len(combines(plan)) == 2)
    log, growth = harvest_log(plan), grown(plan)
    calibration = log["Machine"].map(
        {combine.name: combine.calibration for combine in combines(plan)}
    )
    moisture = log["Moisture (%)"].replace(0, np.nan).bfill()
    dry = log["Wet yield (t/ha)"] / calibration * (100 - moisture) / 85
    tonnes = (dry * log["Swath (m)"] * log["Distance (m)"]).sum() / 10_000
    assert tonnes == pytest.approx(growth.yields[growth.inside].sum() / 100, rel=0.03)
    assert log["Machine"].nunique() == 2 and (log["Longitude"] == 0).sum() == 2
    # The delay: grain still arrives in the turns, and little at the start of a pass.
    header = log["Header status"]
    assert dry[header.diff() == -1].median() > 2 * dry[header.diff() == 1].median()
    assert (dry[header == 1] < 1).mean() > 0.02
