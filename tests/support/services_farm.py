"""Small farms to download for."""

from datetime import date

import numpy as np
import shapely
from support.services_imagery import Tile

import yieldsat
from yieldsat.core.common.scenes import BANDS
from yieldsat.core.farm.cube import read_scenes
from yieldsat.core.farm.new_seasons import add_ready_made
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.crs import LON_LAT, reproject, transformer

TILE = Tile()


def plot(east=300, south=300, metres=150, tile=TILE):
    """A square lon/lat boundary at this distance from a tile's north-west corner."""
    left, top = tile.left + east + 3, tile.top - south - 3
    return reproject(shapely.box(left, top - metres, left + metres, top), tile.crs, LON_LAT)


def add_seasons(folder, *boundaries, seeding=date(2023, 4, 1), harvest=date(2023, 7, 20)):
    common = {"crop": "wheat", "seeding_date": seeding, "harvest_date": harvest}
    descriptions = (
        common | {"field": f"field {number}", "boundary": boundary}
        for number, boundary in enumerate(boundaries or [plot()])
    )
    return add_ready_made(Farm.open_or_create(folder), descriptions)


def download(season, products="sentinel2", **options):
    return yieldsat.download_eo(season.folder.parent, products=products, **options)


def cube(season):
    return read_scenes(season.path("sentinel2"), season.grid)


def days(season):
    return [str(day) for day in cube(season).dates]


def expected(scene, season):
    """What the scene shows on the season's grid, (band, y, x)."""
    centres = np.meshgrid(season.grid.x, season.grid.y)
    x, y = transformer(season.grid.crs, scene.tile.crs).transform(*centres)
    return np.stack([scene.truth(band, x, y) for band in BANDS])
