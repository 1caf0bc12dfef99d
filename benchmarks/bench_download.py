"""Downloading Sentinel-2, beside odc-stac.

A loopback server answers every request after 40 ms. It serves a STAC search and
Cloud-Optimised GeoTIFFs with Earth Search's blocks (1024, 512 and 256 pixels, DEFLATE) and
simulated, noisy pixels. Each contender runs in a fresh process and is timed after its imports,
from the search to the last pixel; ours also writes the cubes. odc-stac has 32 threads and its own
cloud settings for GDAL, and is used both ways: one load per field, and one load of the farm's
box. Its pixels must equal ours.

The compact farm has 12 fields within 4 km and 12 clear dates. The scattered one has 200 fields
over 30 km and 12 dates, half of them cloudy; odc-stac loads those too, its box takes 3 GB, and
its load per field is timed on 6 fields and scaled. The minimum is one search, and for each needed
file its header and its needed blocks.
"""

import io
import json
import multiprocessing
import os
import shutil
import tempfile
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import shapely
import tifffile
from scipy import ndimage
from support.services import Services, season_of_scenes
from support.services_farm import add_seasons, cube, plot
from support.services_imagery import ASSETS, C1, Tile, geotiff

from yieldsat.core.common.scenes import BANDS

from .harness import Figure

LATENCY = 0.04
THREADS = 32
DATES = 12
PER_FIELD_SAMPLE = 6
REAL_BLOCKS = (1024, 512, 256)


def measure():
    random = np.random.default_rng(0)
    tile = Tile(metres=10_260, blocks=REAL_BLOCKS)
    plots = [plot(3000 + 1000 * (i % 4), 3000 + 1300 * (i // 4), 450, tile) for i in range(12)]
    scenes = season_of_scenes(date(2023, 4, 1), DATES, tile=tile)
    yield from _compare("12 fields", plots, scenes, per_field_target=20, box_target=2)

    tile = Tile(left=660_000, metres=30_720, blocks=REAL_BLOCKS)
    cells = random.choice(30 * 30, 200, replace=False)
    plots = [plot(200 + 1000 * (i % 30), 200 + 1000 * (i // 30), 450, tile) for i in cells.tolist()]
    scenes = season_of_scenes(date(2023, 4, 1), DATES, tile=tile)
    scenes[1::2] = [replace(scene, cloud=tile.box) for scene in scenes[1::2]]
    yield from _compare("200 fields", plots, scenes, per_field_target=20, box_target=2)


def _compare(name, plots, scenes, per_field_target, box_target):
    with tempfile.TemporaryDirectory() as folder, Services(scenes, LATENCY) as server:
        farm = Path(folder) / "farm"
        seasons = add_seasons(Path(folder) / "empty", *plots, harvest=date(2023, 7, 31))
        server.asset = _asset
        least_requests, least_bytes = _minimum(seasons, scenes)
        os.environ.update(server.variables, no_proxy="127.0.0.1")

        def timed(work, *arguments):
            server.counted()
            before = server.sent
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds = process.submit(work, *arguments).result()
            return seconds, server.counted().total(), server.sent - before

        ours = []
        for _ in range(3):
            shutil.rmtree(farm, ignore_errors=True)
            shutil.copytree(Path(folder) / "empty", farm)
            ours.append(timed(_ours, farm))
        seconds, requests, size = min(ours)
        seasons = [replace(season, folder=farm / season.id) for season in seasons]
        sample = seasons if len(seasons) < 50 else seasons[:PER_FIELD_SAMPLE]
        by_field = np.multiply(
            timed(_odc, [[season] for season in sample]), len(seasons) / len(sample)
        )
        by_box = min(timed(_odc, [seasons]) for _ in range(3 if len(seasons) < 50 else 1))

    yield Figure(f"{name}, ours", seconds, "s")
    yield Figure(f"{name}, our requests", requests, "")
    yield Figure(f"{name}, our requests / minimum", requests / least_requests, at_most=1.05)
    yield Figure(f"{name}, our bytes", size / 1e6, "MB")
    yield Figure(f"{name}, our bytes / minimum", size / least_bytes, at_most=1.05)
    for way, (theirs, requests, size), target in (
        ("per field", by_field, per_field_target),
        ("one box", by_box, box_target),
    ):
        yield Figure(f"{name}, odc-stac {way}", theirs, "s")
        yield Figure(f"{name}, odc-stac {way}, requests", requests, "")
        yield Figure(f"{name}, odc-stac {way}, bytes", size / 1e6, "MB")
        yield Figure(f"{name}, speed against odc-stac {way}", theirs / seconds, at_least=target)


def _ours(farm):
    from yieldsat.core.tools.imagery import DOWNLOAD_EO

    DOWNLOAD_EO.implementation()
    start = time.perf_counter()
    choices = {"products": "sentinel2", "catalogue": "earth-search"}  # the rival's one catalogue
    assert DOWNLOAD_EO.run({"farm": farm} | choices)["complete"]
    return time.perf_counter() - start


def _odc(groups):
    import odc.stac
    import pystac
    from odc.geo.geobox import GeoBox

    odc.stac.configure_rio(cloud_defaults=True)
    keys = [ASSETS[band][0] for band in (*BANDS, "SCL")]
    start = time.perf_counter()
    query = {
        "collections": [C1],
        "bbox": [-180, -90, 180, 90],
        "datetime": "2023/2024",
        "limit": 100,
    }
    address = os.environ["YIELDSAT_EARTH_SEARCH_URL"] + "/search"
    with urllib.request.urlopen(address, json.dumps(query).encode()) as answer:
        items = [pystac.Item.from_dict(feature) for feature in json.load(answer)["features"]]
    loads = []
    for group in groups:
        bounds = shapely.total_bounds([shapely.box(*season.grid.bounds) for season in group])
        box = GeoBox.from_bbox(tuple(bounds), group[0].grid.crs, resolution=10)
        loads.append(odc.stac.load(items, keys, geobox=box, resampling="nearest", pool=THREADS))
    seconds = time.perf_counter() - start

    for group, load in zip(groups, loads, strict=True):
        for season in group:
            theirs, ours = load.sel(x=season.grid.x, y=season.grid.y), cube(season)
            clear = (theirs["scl"] == 4).all(["x", "y"]).values
            assert len(ours.dates) == clear.sum() > 0
            values = np.stack([theirs[key].values[clear] for key in keys], axis=1)
            np.testing.assert_array_equal(values[:, :-1] - 1000, ours.reflectance)
            np.testing.assert_array_equal(values[:, -1], ours.scl)
    return seconds


def _asset(scene, band):
    """Dates reuse the same files, but each under another band's name."""
    size = ASSETS[band][1]
    if band == "SCL":
        return _classes(scene.tile, is_cloudy=scene.cloud is not None)
    alike = [name for name in BANDS if ASSETS[name][1] == size]
    turn = alike.index(band) + date.fromisoformat(scene.time[:10]).toordinal() // 10
    return _band(scene.tile, size, turn % len(alike))


@cache
def _band(tile, size, seed):
    """Patches and noise, which compress to about the 60% of real scenes."""
    side, random = tile.metres // size, np.random.default_rng([size, seed])
    patches = ndimage.zoom(
        random.uniform(1600, 5000, (side // 8,) * 2), side / (side // 8), order=0
    )
    values = (patches + random.normal(0, 50, (side, side))).astype(np.uint16)
    return geotiff(values, tile.crs, tile.transform(size), tile.block(size), predictor=2)


@cache
def _classes(tile, is_cloudy):
    values = np.full((tile.metres // 20,) * 2, 9 if is_cloudy else 4, np.uint8)
    return geotiff(values, tile.crs, tile.transform(20), tile.block(20), predictor=2)


def _minimum(seasons, scenes):
    requests, size = 1, 0
    for scene in scenes:
        for band, (_, metres, _) in ASSETS.items():
            page = tifffile.TiffFile(io.BytesIO(_asset(scene, band))).pages.first
            if scene.cloud is None or band == "SCL":
                tile, span = scene.tile, metres * page.tilewidth
                blocks = {
                    int((tile.top - y) // span * page.chunked[1] + (x - tile.left) // span)
                    for season in seasons
                    for x in season.grid.x[[0, -1]]
                    for y in season.grid.y[[0, -1]]
                }
                requests += 1 + len(blocks)
                size += page.dataoffsets[0] + sum(page.databytecounts[block] for block in blocks)
    return requests, size
