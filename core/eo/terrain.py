"""Heights from SRTM, or from Copernicus GLO-30 beyond its range, and what follows from them."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from rasterio.transform import Affine

from ..common.covariates import TERRAIN
from ..common.grid import Bounds, Grid
from ..common.services import COPERNICUS_DEM, SRTM, Setting
from ..farm.season import Season
from ..gis.rasters import transform_of
from .cog import Cog, Layout, Placement
from .outcome import Gap, Outcome
from .sampling import within
from .surfaces import Spline, Surface, box_around, is_current, store
from .web import Client, ServiceError, Settings, together

CELL_METRES = 30.0
# Water reaches a field from this far around it.
BUFFER_METRES = 1500.0
CONNECTIONS = 16
VOID = -32_768

Tile = tuple[int, int]  # lon and lat of the south-west corner


def _corner(tile: Tile) -> tuple[str, str]:
    lon, lat = tile
    return f"{'S' if lat < 0 else 'N'}{abs(lat):02}", f"{'W' if lon < 0 else 'E'}{abs(lon):03}"


def _copernicus_path(tile: Tile) -> str:
    name = "Copernicus_DSM_COG_10_{}_00_{}_00_DEM".format(*_corner(tile))
    return f"/{name}/{name}.tif"


@dataclass(frozen=True)
class Source:
    id: str
    root: Setting
    path: Callable[[Tile], str]
    latitudes: tuple[float, float]
    attribution: str


SOURCES = (
    Source(
        "srtm",
        SRTM,
        lambda tile: "/{}{}.tif".format(*_corner(tile)),
        (-56, 60),
        "Heights from NASA's Shuttle Radar Topography Mission, distributed by OpenTopography.",
    ),
    Source(
        "copernicus-glo-30",
        COPERNICUS_DEM,
        _copernicus_path,
        (-90, 90),
        "Produced using Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and "
        "Space GmbH 2014-2018, provided under COPERNICUS by the European Union and ESA.",
    ),
)


async def fetch_terrain(seasons: Sequence[Season], settings: Settings) -> Outcome:
    outcome = Outcome()
    waiting = [season for season in seasons if not is_current(season, "terrain")]
    reason = "Neither SRTM nor the Copernicus DEM has heights here."
    for source in SOURCES:
        boxes = [box_around(season.grid, BUFFER_METRES + 10 * CELL_METRES) for season in waiting]
        try:
            async with Client(source.root.label, settings, CONNECTIONS) as client:
                surfaces = await read_heights(client, source, boxes)
        except ServiceError as error:
            # The other source's heights differ, so it does not stand in during an outage.
            reason = str(error)
            break
        found = [(season, each) for season, each in zip(waiting, surfaces, strict=True) if each]
        await together(asyncio.to_thread(_store, *pair, source) for pair in found)
        outcome.updated.update(season.id for season, _ in found)
        waiting = [season for season in waiting if season.id not in outcome.updated]
    outcome.gaps = [Gap(season.id, "terrain", reason) for season in waiting]
    return outcome


async def read_heights(
    client: Client, source: Source, boxes: Sequence[Bounds]
) -> list[Surface | None]:
    """The source's own cells in each lon/lat box, or None where it does not reach."""
    lowest, highest = source.latitudes
    touched = [_tiles(box) if lowest <= box[1] and box[3] <= highest else [] for box in boxes]
    tiles = sorted({tile for own in touched for tile in own})
    opened = await together(_open(client, source, tile) for tile in tiles)
    cogs = {tile: cog for tile, cog in zip(tiles, opened, strict=True) if cog}
    surfaces = [
        next((_blank(box, cogs[tile].layout.transform) for tile in own if tile in cogs), None)
        for box, own in zip(boxes, touched, strict=True)
    ]

    async def fill(tile: Tile, cog: Cog) -> None:
        own = [
            each for each, needs in zip(surfaces, touched, strict=True) if each and tile in needs
        ]
        parts = [np.full_like(each.values, np.nan) for each in own]
        await cog.read([_placement(each, cog.layout) for each in own], parts)
        for surface, part in zip(own, parts, strict=True):
            np.copyto(surface.values, part, where=part > VOID + 1)

    await together(fill(tile, cog) for tile, cog in cogs.items())
    return [each if each and np.isfinite(each.values).any() else None for each in surfaces]


def derive(heights: Surface, grid: Grid) -> dict[str, np.ndarray]:
    """The bands of `TERRAIN`, worked out at the source's resolution and then interpolated."""
    from . import relief  # numba takes longer to import than most downloads take

    bounds = grid.padded(round(BUFFER_METRES / grid.size)).bounds
    buffered = Grid.covering(bounds, grid.crs, CELL_METRES)
    metric, spline = Spline(buffered)(heights), Spline(grid)

    def fine(values: np.ndarray) -> np.ndarray:
        return spline(Surface(values, transform_of(buffered), grid.crs))

    # As a vector, or 359° and 1° would average to south.
    angle = np.radians(relief.aspect(metric, CELL_METRES))
    return {
        "dem": spline(heights),
        "slope": fine(relief.slope(metric, CELL_METRES)),
        "aspect": np.degrees(np.arctan2(fine(np.sin(angle)), fine(np.cos(angle)))) % 360,
        "curvature": fine(relief.curvature(metric, CELL_METRES)),
        "twi": fine(relief.wetness(metric, CELL_METRES)),
    }


def _store(season: Season, heights: Surface, source: Source) -> None:
    bands = derive(heights, season.grid)
    store(season, "terrain", bands, TERRAIN, source=source.id, attribution=source.attribution)


def _tiles(box: Bounds) -> list[Tile]:
    west, south, east, north = map(math.floor, box)
    return list(product(range(west, min(east, 179) + 1), range(south, north + 1)))


async def _open(client: Client, source: Source, tile: Tile) -> Cog | None:
    try:
        return await Cog.open(client, client.settings.address(source.root, source.path(tile)))
    except ServiceError as error:
        if error.status == 404:  # open sea
            return None
        raise


def _blank(box: Bounds, lattice: Affine) -> Surface:
    west, south, east, north = box
    left, right = (math.floor((x - lattice.c) / lattice.a) for x in (west, east))
    top, bottom = (math.floor((y - lattice.f) / lattice.e) for y in (north, south))
    origin = lattice.c + left * lattice.a, lattice.f + top * lattice.e
    values = np.full((bottom + 1 - top, right + 1 - left), np.nan, np.float32)
    return Surface(values, Affine(lattice.a, 0, origin[0], 0, lattice.e, origin[1]))


def _placement(surface: Surface, layout: Layout) -> Placement:
    own, tile = surface.transform, layout.transform
    rows, columns = np.indices(surface.values.shape).reshape(2, -1) + 0.5
    rows = np.floor((own.f + rows * own.e - tile.f) / tile.e)
    columns = np.floor((own.c + columns * own.a - tile.c) / tile.a)
    return layout.place(*within(layout.shape, rows, columns))
