"""Real items, as the catalogues sent them, and the check of all services."""

import json
import re
from collections import defaultdict
from datetime import timedelta

import numpy as np
import pytest
import rasterio
from aiohttp import web as server
from support.services import season_of_scenes
from support.services_farm import add_seasons, cube, download, expected, plot
from support.services_imagery import ASSETS, Scene, Tile, whole_tile
from support.services_imagery import PLANETARY as PLANETARY_SCENES

import yieldsat
from yieldsat.core.common.scenes import is_clear
from yieldsat.core.eo.sentinel2.catalogues import EARTH, PLANETARY, parse_item
from yieldsat.core.eo.sentinel2.offsets import proves_no_offset
from yieldsat.core.gis.crs import LON_LAT, reproject


def features(shared_data, name):
    content = json.loads((shared_data / "eo/stac" / f"{name}.json").read_bytes())
    return content.get("features", [content])


@pytest.mark.parametrize(
    ("name", "offset", "crs"),
    [
        ("earth-search/search-c1-2024", 1000, "EPSG:32613"),
        ("earth-search/items/S2A_33TWN_20171005_0_L2A", 0, "EPSG:32633"),
        ("earth-search/items/S2B_33TWN_20220130_0_L2A", 0, "EPSG:32633"),
        ("earth-search/items/S2B_33TWN_20220226_0_L2A", None, "EPSG:32633"),
        ("planetary-computer/item-2019-pre-baseline-04", 0, "EPSG:32606"),
        ("planetary-computer/item-sentinel-2-l2a", 1000, "EPSG:32624"),
    ],
)
def test_recorded_items(shared_data, name, offset, crs):
    item = parse_item(features(shared_data, name)[0], EARTH if "earth" in name else PLANETARY)
    assert (item.offset, item.crs) == (offset, crs)
    for band, address in item.assets.items():
        assert address.endswith(".tif")
        assert band in address.rsplit("/", 1)[1]


def test_copies_in_both_collections_share_a_product_and_other_collections_are_dropped(shared_data):
    page = features(shared_data, "earth-search/search-mixed-2025-page1")
    items = [item for feature in page if (item := parse_item(feature, EARTH))]
    assert [item.offset for item in items[:2]] == [1000, 0]
    assert (items[0].product, items[0].overpass) == (items[1].product, ("sentinel-2b", "_R095_"))
    assert all(item.id.endswith("L2A") for item in items)


@pytest.mark.parametrize(
    ("name", "catalogue", "blocks"),
    [
        ("earth-search/search-c1-2024", "earth-search", {10: 1024, 20: 512, 60: 256}),
        ("planetary-computer/item-sentinel-2-l2a", "planetary-computer", defaultdict(lambda: 512)),
    ],
)
def test_a_recorded_item_with_files_of_real_size(
    shared_data, services, farm, name, catalogue, blocks
):
    # Every address in it now leads to the loopback server.
    text = json.dumps(features(shared_data, name)[0])
    feature = json.loads(re.sub(r"\w+://[^/\"]+", f"{services.address}/recorded", text))
    item = parse_item(feature, EARTH if "earth" in name else PLANETARY)
    red = feature["assets"].get("red") or feature["assets"]["B04"]
    tile = Tile(crs=item.crs, left=red["proj:transform"][2], top=red["proj:transform"][5])
    centre = reproject(item.footprint.centroid, LON_LAT, item.crs)
    # Where four blocks of the 10 m bands meet.
    east, south = (
        round(metres / 10_240) * 10_240 for metres in (centre.x - tile.left, tile.top - centre.y)
    )
    scene = Scene(feature["properties"]["datetime"][:19], tile)
    files = {
        address.removeprefix(f"{services.address}/recorded"): whole_tile(
            scene, band, blocks[ASSETS[band][1]], east, south
        )
        for band, address in item.assets.items()
    }

    def answer(request):
        if request.path == "/search":
            return server.json_response({"features": [feature], "links": []})
        return files.get(request.path)

    services.fault = answer
    period = {"seeding": item.day - timedelta(days=50), "harvest": item.day + timedelta(days=50)}
    [season] = add_seasons(farm, plot(east - 70, south - 70, tile=tile), **period)
    assert download(season, catalogue=catalogue)["complete"]
    np.testing.assert_array_equal(cube(season).reflectance, [expected(scene, season)])
    assert sum("B04" in request.path for request in services.requests) == 2 + 4  # headers, blocks


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_real_pixels_show_that_the_offset_is_gone(shared_data):
    folder = shared_data / "eo/s2/offset-evidence"
    with rasterio.open(folder / "B04.jp2") as red, rasterio.open(folder / "SCL.jp2") as scl:
        values, clear = red.read(1), is_clear(scl.read(1, out_shape=red.shape))
    assert proves_no_offset({"B04": values}, clear)
    assert not proves_no_offset({"B04": values + 1000}, clear)


def test_check_services_finds_the_one_with_wrong_values(services):
    right = season_of_scenes()
    services.scenes = right + season_of_scenes(collection=PLANETARY_SCENES, stored_offset=2000)
    result = yieldsat.check_services()
    assert len(result["services"]) == 7
    [faulty] = [service for service in result["services"] if not service["working"]]
    assert faulty["service"] == "Planetary Computer"
    assert "red reflectance" in faulty["detail"]
    assert not result["working"]
    assert yieldsat.check_services(catalogue="earth-search", strict=True)["working"]
    with pytest.raises(yieldsat.YieldSatError, match=r"^Not working: Planetary Computer\.$"):
        yieldsat.check_services(strict=True)


def test_check_services_names_each_that_cannot_be_reached():
    services = yieldsat.check_services()["services"]
    assert all("cannot be reached at 127.0.0.1" in service["detail"] for service in services)


def test_check_services_outlasts_a_throttled_token_service(services, monkeypatch):
    monkeypatch.setenv("YIELDSAT_ATTEMPTS", "3")
    services.scenes = season_of_scenes(collection=PLANETARY_SCENES)
    refusals = [429, 429]
    services.fault = lambda r: refusals.pop() if r.service == "token" and refusals else None
    assert yieldsat.check_services(catalogue="planetary-computer")["working"]
    assert not refusals
