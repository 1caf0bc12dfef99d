"""Downloads for a forecast, which leave bands out, and repeats, which cost what has changed."""

from dataclasses import replace
from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pytest
import shapely
from support.services import season_of_scenes
from support.services_farm import TILE, add_seasons, cube, days, download, expected, plot
from support.services_imagery import PLANETARY, Scene

import yieldsat
from yieldsat.core.common.scenes import BANDS, FORECAST_BANDS
from yieldsat.core.eo.download import download_missing
from yieldsat.core.eo.sentinel2 import fetching, needs
from yieldsat.core.farm.finished_map import store_finished_map
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.omitted_bands import omitted_bands
from yieldsat.core.farm.season import Review, load_season, save_review
from yieldsat.core.farm.store import Farm

MAY, JUNE = "2023-05-10T10:17:00", "2023-06-09T10:17:00"
OTHERS = [band for band in BANDS if band not in FORECAST_BANDS]


def for_forecast(season):
    return download_missing([season], ["sentinel2"], bands=FORECAST_BANDS)


def bands_fetched(services):
    requests, services.requests = services.requests, []
    return {request.path[-7:-4] for request in requests if request.is_block} - {"SCL"}


def assert_whole(season, scenes):
    np.testing.assert_array_equal(cube(season).reflectance, [expected(s, season) for s in scenes])
    assert not omitted_bands(season)


def test_a_forecast_fetches_its_bands_and_a_download_the_rest(services, farm, tmp_path, caplog):
    services.scenes = [Scene(MAY), Scene(JUNE)]
    gpd.GeoDataFrame({"field": ["Au"]}, geometry=[plot()], crs=4326).to_file(tmp_path / "au.gpkg")
    field = {"crop": "wheat", "seeding_date": "2023-04-01", "harvest_date": "2023-07-20"}
    yieldsat.predict(
        farm=farm, input=tmp_path / "au.gpkg", typical_yield=8, output=tmp_path / "a.tif", **field
    )
    [season] = Farm.open(farm).seasons()
    assert bands_fetched(services) == set(FORECAST_BANDS)
    assert omitted_bands(season) == OTHERS
    yieldsat.export_scenes(farm, output=tmp_path / "scenes")
    assert "without B01, B05" in caplog.text
    caplog.clear()
    assert yieldsat.open_farm(farm).seasons()[0].scenes()["B05"].isnull().all()
    assert "without B01, B05" in caplog.text
    yieldsat.list_seasons(farm, output=tmp_path / "seasons.gpkg")
    assert "without B01, B05" in gpd.read_file(tmp_path / "seasons.gpkg")["flags"][0]

    for_forecast(season)
    assert not services.requests
    assert download(season)["complete"]
    assert bands_fetched(services) == set(OTHERS)
    assert_whole(season, services.scenes)
    for_forecast(season)
    download(season)
    assert not services.requests


def test_a_forecast_of_a_farm_fetches_what_its_standing_crops_lack(
    services, farm, tmp_path, caplog
):
    services.scenes = [Scene(MAY), Scene(JUNE)]
    columns = {"field": ["Standing", "Cut"], "harvest_date": [None, "2023-07-20"]}
    gpd.GeoDataFrame(columns, geometry=[plot(), plot(600)], crs=4326).to_file(tmp_path / "a.gpkg")
    yieldsat.add_fields(tmp_path / "a.gpkg", farm=farm, crop="wheat", seeding_date="2023-04-01")
    cut, standing = Farm.open(farm).seasons()

    def last_scenes(day):
        rows = yieldsat.predict(farm=farm, as_of=day, typical_yield=8, output=tmp_path / "a.tif")
        return [row["last_scene"] for row in rows["fields"]]

    assert last_scenes("2023-05-20") == ["", "2023-05-10"]
    assert last_scenes("2023-06-15") == ["", "2023-06-09"]
    assert bands_fetched(services) == set(FORECAST_BANDS)
    assert f"For {cut.title} there is no clear scene" in caplog.text

    standing.write_record("sentinel2", {"source": standing.record("sentinel2")["source"]})
    last_scenes("2023-06-30")  # Now its scenes look imported.
    assert not services.requests


def test_a_forecast_of_a_farm_goes_on_while_the_services_are_down(farm, tmp_path, caplog):
    gpd.GeoDataFrame({"field": ["Au"]}, geometry=[plot()], crs=4326).to_file(tmp_path / "au.gpkg")
    yieldsat.add_fields(tmp_path / "au.gpkg", farm=farm, crop="wheat", seeding_date="2023-04-01")
    given = {"as_of": "2023-06-15", "typical_yield": 8, "output": tmp_path / "a.tif"}
    (row,) = yieldsat.predict(farm=farm, **given)["fields"]
    assert row["mean"] == pytest.approx(8)
    assert "does not see this season" in row["flags"]
    assert "No imagery could be downloaded" in caplog.text


def test_tools_that_read_more_bands_fetch_them(services, farm, tmp_path):
    services.scenes = season_of_scenes(date(2023, 4, 20), 5)
    seasons = add_seasons(farm, *(plot(300 * number, metres=120) for number in range(1, 7)))
    download_missing(seasons, ["sentinel2"], bands=FORECAST_BANDS)
    *harvested, unmapped = seasons
    for number, season in enumerate(harvested):
        inside = np.where(field_mask(season), 1, np.nan)
        yields = np.random.default_rng(number).normal(7 + number / 3, 0.5, inside.shape) * inside
        store_finished_map(season, {"mean": yields, "count": inside, "std": inside}, 15, {})

    yieldsat.train(farm, output=tmp_path / "auto.safetensors")
    assert list(map(omitted_bands, seasons)) == [["B01", "B09"]] * 5 + [OTHERS]
    result = yieldsat.predict(
        farm=farm, model=tmp_path / "auto.safetensors", output=tmp_path / "a.tif"
    )
    assert (result["refused"], omitted_bands(unmapped)) == (0, ["B01", "B09"])
    yieldsat.export_yieldsat(farm=farm, output=tmp_path / "dataset")
    assert_whole(harvested[0], services.scenes)


def test_a_lost_copy_is_no_gap_where_the_other_copy_covers_as_little(services, farm):
    swath = shapely.clip_by_rect(TILE.box, 0, 0, TILE.left + 380, TILE.top)
    copy = Scene(MAY, collection=PLANETARY, swath=swath)
    services.scenes = [Scene(MAY, swath=swath, absent="B04"), copy]
    [season] = add_seasons(farm)
    assert download(season)["complete"]
    assert days(season) == ["2023-05-10"]


def test_bands_of_two_processings_are_not_mixed(services, farm):
    services.scenes = [Scene(MAY, baseline="05.00")]
    [season] = add_seasons(farm)
    for_forecast(season)
    services.scenes.append(Scene(MAY, brighter=30))
    download(season)
    assert_whole(season, services.scenes[1:])


def test_days_after_a_harvest_date_that_came_later_are_completed_too(services, farm):
    services.scenes = [Scene(MAY), Scene(JUNE)]
    [season] = add_seasons(farm)
    for_forecast(season)
    save_review(season.folder, Review(corrections={"harvest_date": "2023-06-01"}))
    download(season)
    assert_whole(season, services.scenes)


def test_a_day_that_cannot_be_completed_is_reported(services, farm):
    services.scenes = [Scene(MAY), Scene(JUNE, collection=PLANETARY)]
    [season] = add_seasons(farm)
    for_forecast(season)
    [gap] = download(season, catalogue="earth-search")["missing"]
    assert gap["reason"].startswith("2023-06-09: It lacks bands")
    assert omitted_bands(season) == OTHERS


def test_new_ground_of_a_whole_cube_is_known_to_lack_bands(services, farm):
    services.scenes = [Scene(MAY)]
    download(add_seasons(farm)[0])
    [season] = add_seasons(farm, plot(metres=260))
    for_forecast(season)
    assert omitted_bands(season) == OTHERS
    download(season)
    assert_whole(load_season(season.folder), services.scenes)


def test_the_halves_of_a_split_field_inherit_what_is_omitted(services, farm, tmp_path):
    """In June the eastern half lies outside the swath."""

    def draw(**fields):
        layer = gpd.GeoDataFrame({"field": list(fields)}, geometry=[*fields.values()], crs=4326)
        layer.to_file(tmp_path / "fields.gpkg")
        dates = {"seeding_date": "2023-04-01", "harvest_date": "2023-07-20"}
        yieldsat.add_fields(input=tmp_path / "fields.gpkg", farm=farm, crop="wheat", **dates)
        return [season for season in Farm.open(farm).seasons() if season.field in fields]

    swath = shapely.clip_by_rect(TILE.box, 0, 0, TILE.left + 440, TILE.top)
    services.scenes = [Scene(MAY), Scene(JUNE, swath=swath)]
    for_forecast(*draw(whole=plot(metres=400)))
    halves = draw(west=plot(), east=plot(500))
    assert list(map(omitted_bands, halves)) == [OTHERS, OTHERS]
    assert download(halves[0])["complete"]
    assert not any(map(omitted_bands, halves))


def test_a_season_fetched_in_steps_ends_with_a_search_for_backfilled_scenes(services, farm):
    services.scenes = [Scene(JUNE)]
    [season] = add_seasons(farm)
    download(season, until="2023-07-18")
    services.scenes.append(Scene(MAY))
    assert download(season)["scenes"] == 1
    assert days(season) == ["2023-05-10", "2023-06-09"]
    services.counted()
    download(season)
    assert not services.counted()


def test_a_weekly_repeat_searches_the_last_weeks_and_opens_no_cube(services, farm, monkeypatch):
    seeding = date.today() - timedelta(days=100)
    services.scenes = season_of_scenes(seeding + timedelta(days=1), 9)
    services.scenes[-1] = replace(services.scenes[-1], cloud=TILE.box)
    [season] = add_seasons(farm, seeding=seeding, harvest=None)
    for_forecast(season)
    written = (season.folder / "sentinel2.json").stat().st_mtime_ns
    searched, search = [], fetching.search
    monkeypatch.setattr(
        fetching, "search", lambda *given: searched.append(given[3]) or search(*given)
    )
    monkeypatch.setattr(needs, "read_scenes", lambda *_, **__: pytest.fail("It read the cube."))
    services.counted()
    assert not for_forecast(season).scenes
    assert services.counted() == {"earth": 1, "planetary": 1}
    assert {period.first for period in searched} == {date.today() - needs.SETTLED}
    assert (season.folder / "sentinel2.json").stat().st_mtime_ns == written

    # A catalogue may add a scene weeks late.
    late = Scene(f"{date.today() - timedelta(days=25)}T10:17:00")
    services.scenes.append(late)
    assert for_forecast(season).scenes == 1
    assert late.time[:10] in days(season)
