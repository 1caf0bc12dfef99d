from dataclasses import replace
from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pytest
import shapely
from support.services import season_of_scenes
from support.services_farm import TILE, add_seasons, cube, days, download, expected, plot
from support.services_imagery import C1, OLDER, PLANETARY, Scene, Tile

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.eo.sentinel2 import scene_buffer
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import Review, load_season, save_review
from yieldsat.core.farm.store import Farm

MAY, JUNE = "2023-05-10T10:17:00", "2023-06-09T10:17:00"


def strip(west, east):
    return shapely.box(TILE.left + west, TILE.top - TILE.metres, TILE.left + east, TILE.top)


def assert_shows(season, scene):
    np.testing.assert_array_equal(cube(season).reflectance, [expected(scene, season)])


@pytest.mark.parametrize(
    ("collection", "baseline", "flag", "stored"),
    [
        (OLDER, "03.01", False, 0),
        (PLANETARY, "02.12", None, 0),
        (C1, "05.00", None, 1000),
        (PLANETARY, "04.00", None, 1000),
        (OLDER, "05.09", True, 0),
        (OLDER, "04.00", False, 0),  # only its dark pixels tell
    ],
)
def test_reflectance_is_on_one_scale(services, farm, collection, baseline, flag, stored):
    # In 2020, which was first processed without the offset and later with it.
    scene = Scene("2020-05-10T10:17:00", TILE, collection, baseline, stored, flag)
    services.scenes = [scene]
    [season] = add_seasons(farm, seeding=date(2020, 4, 1), harvest=date(2020, 7, 20))
    download(season, catalogue="planetary-computer" if collection == PLANETARY else "auto")
    assert_shows(season, scene)
    assert season.record("sentinel2")["scenes"]["2020-05-10"]["offsets"] == {scene.id: stored}


def test_an_unknown_offset_is_missing_until_a_copy_settles_it(services, farm):
    doubtful = Scene(MAY, TILE, OLDER, "04.00", 1000, offset_applied=False)
    services.scenes = [doubtful, Scene(JUNE)]
    [season] = add_seasons(farm)
    [gap] = download(season)["missing"]
    assert "offset" in gap["reason"]
    assert days(season) == ["2023-06-09"]

    services.scenes.append(replace(doubtful, collection=PLANETARY, offset_applied=None))
    assert download(season)["complete"]
    np.testing.assert_array_equal(cube(season).reflectance[0], expected(doubtful, season))


def test_the_newest_processing_wins_and_copies_are_not_read(services, farm):
    newest = Scene(MAY, brighter=20)
    services.scenes = [
        Scene(MAY, TILE, OLDER, "03.01", 0),
        newest,
        Scene(MAY, TILE, OLDER, newest.baseline, 0, True, brighter=40),
    ]
    [season] = add_seasons(farm)
    download(season)
    assert_shows(season, newest)
    assert {r.path.split("/")[1] for r in services.requests if r.service == "cogs"} == {newest.id}


def test_the_parts_of_a_split_scene_are_joined(services, farm):
    services.scenes = [Scene(MAY, swath=strip(0, 387)), Scene(MAY, part=1, swath=strip(387, 2400))]
    [season] = add_seasons(farm)
    download(season)
    assert_shows(season, Scene(MAY))


def test_of_overlapping_tiles_the_one_that_holds_the_whole_field_is_taken(services, farm):
    east = Scene(MAY, replace(TILE, name="32UQU", left=TILE.left + 360), brighter=60)
    services.scenes = [Scene(MAY), east]
    [season] = add_seasons(farm)
    download(season)
    assert_shows(season, Scene(MAY))


def test_two_satellites_of_one_day_are_not_mixed(services, farm):
    clear = Scene("2023-05-10T10:27:00", brighter=50)
    services.scenes = [Scene(MAY, platform="B", cloud=strip(0, 380)), clear]
    [season] = add_seasons(farm)
    download(season)
    assert_shows(season, clear)


def test_a_scene_of_the_next_zone_is_warped_only_where_the_own_zone_has_none(services, farm):
    west, east = (
        Tile("32UQU", "EPSG:32632", 720_600, 5_366_400),
        Tile("33UUP", "EPSG:32633", 276_660, 5_366_400),
    )
    services.scenes = [Scene(MAY, west), Scene(MAY, east, brighter=70), Scene(JUNE, east)]
    [season] = add_seasons(farm, plot(1300, 1000, 150, west))
    assert season.grid.crs == west.crs
    download(season)
    np.testing.assert_array_equal(
        cube(season).reflectance, [expected(services.scenes[i], season) for i in (0, 2)]
    )


def test_a_southern_scene_has_its_own_60_m_grid_and_its_local_date(services, farm):
    tile = Tile("59GPM", "EPSG:32759", 600_000, 5_200_000)
    assert tile.top % 60 == 40
    services.scenes = [Scene("2022-12-31T22:37:00", tile)]
    [season] = add_seasons(
        farm, plot(tile=tile), seeding=date(2022, 6, 1), harvest=date(2023, 2, 1)
    )
    download(season)
    assert days(season) == ["2023-01-01"]
    assert_shows(season, services.scenes[0])


def test_fields_share_one_search_and_each_block(services, farm):
    services.scenes = [Scene(MAY), Scene(JUNE)]
    seasons = add_seasons(farm, plot(), plot(600, 300), plot(1200, 1200), plot(2000, 900, 4))
    assert download(seasons[0])["scenes"] == 8
    reads = [(r.path, r.span) for r in services.requests if r.is_block]
    assert len(reads) == len(set(reads))
    assert services.counted()["earth"] == 1
    for season in seasons:
        np.testing.assert_array_equal(cube(season).reflectance[1], expected(Scene(JUNE), season))


def test_bands_are_read_only_for_clear_fields_unless_cloudy_ones_are_wanted(services, farm):
    services.scenes = [Scene(MAY, cloud=strip(0, 2400)), Scene(JUNE, cloud=strip(0, 900))]
    west, east = add_seasons(farm, plot(), plot(1500))
    download(west)
    assert {r.path[-7:] for r in services.requests if r.is_block and "0510" in r.path} == {
        "SCL.tif"
    }
    assert (days(west), days(east)) == ([], ["2023-06-09"])

    download(west, keep_cloudy=True)
    assert days(west) == days(east) == ["2023-05-10", "2023-06-09"]
    assert not cube(west).clear.any()


@pytest.mark.parametrize("catalogue", ["earth-search", "planetary-computer"])
def test_every_page_is_followed(services, farm, catalogue):
    collection = C1 if catalogue == "earth-search" else PLANETARY
    services.scenes = season_of_scenes(date(2023, 4, 1), 5, collection=collection, cloud=TILE.box)
    services.page_size = 2
    [season] = add_seasons(farm)
    download(season, catalogue=catalogue)
    assert len(season.record("sentinel2")["download"]["passed"]) == 5


def test_a_repeat_for_a_past_season_asks_nothing(services, farm):
    services.scenes = [Scene(MAY)]
    [season] = add_seasons(farm)
    download(season)
    services.counted()
    assert download(season)["scenes"] == 0
    assert not services.counted()

    season.path("sentinel2").unlink()
    assert download(season)["scenes"] == 1


def test_a_growing_season_gets_only_the_new_scene(services, farm):
    today = date.today()
    cloudy, old, new = (f"{today - timedelta(days=ago)}T10:17:00" for ago in (20, 10, 1))
    services.scenes = [Scene(cloudy, cloud=TILE.box), Scene(old)]
    [season] = add_seasons(farm, seeding=today - timedelta(days=40), harvest=None)
    download(season)
    services.scenes.append(Scene(new))
    services.counted()
    download(season)
    assert {r.path.split("/")[1] for r in services.requests if r.span} == {Scene(new).id}
    assert days(season) == [old[:10], new[:10]]


def test_an_earlier_seeding_date_and_a_later_end_fetch_what_is_missing(services, farm):
    services.scenes = [Scene("2023-03-01T10:17:00"), Scene(MAY), Scene(JUNE)]
    [season] = add_seasons(farm)
    download(season, until="2023-05-10")
    assert days(season) == ["2023-05-10"]
    save_review(season.folder, Review(corrections={"seeding_date": "2023-02-20"}))
    assert download(season)["scenes"] == 2
    assert days(season) == ["2023-03-01", "2023-05-10", "2023-06-09"]


def test_a_grown_boundary_is_filled(services, farm):
    services.scenes = [Scene(MAY)]
    download(add_seasons(farm)[0])
    [season] = add_seasons(farm, plot(metres=260))
    download(season)
    assert_shows(load_season(season.folder), Scene(MAY))


def test_a_field_at_the_edge_of_the_swath_is_not_asked_for_again(services, farm):
    day = date.today() - timedelta(days=3)
    services.scenes = [Scene(f"{day}T10:17:00", swath=strip(0, 380))]
    [season] = add_seasons(farm, seeding=day - timedelta(days=30), harvest=None)
    download(season)
    assert 0.3 < cube(season).clear[0][field_mask(season)].mean() < 0.7
    services.counted()
    download(season)
    assert services.counted() == {"earth": 1, "planetary": 1}


def test_polygons_and_dates_give_all_72_features(services, farm, tmp_path):
    services.scenes = [Scene(MAY)]
    gpd.GeoDataFrame({"field": ["Au"]}, geometry=[plot()], crs=4326).to_file(tmp_path / "au.gpkg")
    dates = {"seeding_date": "2023-04-01", "harvest_date": "2023-07-20"}
    assert yieldsat.download_eo(farm, input=tmp_path / "au.gpkg", crop="wheat", **dates)["complete"]
    [season] = Farm.open(farm).seasons()
    for product in ("sentinel2", "weather", "soil", "terrain"):
        assert season.has(product)
        assert season.record(product)["attribution"]


def test_field_details_without_polygons_are_refused(farm):
    [season] = add_seasons(farm)
    with pytest.raises(InputError, match="`crop` describes the polygons"):
        download(season, crop="barley")


def test_cubes_that_other_processes_store_are_the_same(services, tmp_path, monkeypatch):
    services.scenes = season_of_scenes(date(2023, 5, 10), 3)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    stored = []
    for name, fewest in (("threads", 3), ("processes", 2)):
        monkeypatch.setattr(scene_buffer, "CUBES_FOR_PROCESSES", fewest)
        seasons = add_seasons(tmp_path / name, plot(), plot(400))
        assert yieldsat.download_eo(tmp_path / name, products="sentinel2")["seasons"] == 2
        stored.append(
            [(row.path("sentinel2").read_bytes(), row.record("sentinel2")) for row in seasons]
        )
    assert stored[0] == stored[1]
