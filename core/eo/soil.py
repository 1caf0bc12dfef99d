"""SoilGrids 2.0 through ISRIC's coverage service: one request per layer for a group of fields."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import rasterio

from ..common import progress
from ..common.covariates import SOIL, SOIL_DEPTHS, SOIL_LAYERS, SOILGRIDS_SCALES
from ..common.grid import Bounds, Grid
from ..common.services import SOILGRIDS
from ..common.text import some
from ..farm.season import Season
from ..gis.crs import transformer
from ..gis.rasters import Raster, read_raster
from .clusters import clusters_of
from .interpolation import SPLINE_REACH, CoarseRaster, SplineInterpolator
from .results import DataGap, DownloadResult
from .static_products import is_current, store
from .web import Client, ServiceError, Settings, gather

ORIGIN = {
    "source": "soilgrids-2",
    "attribution": "Soil data from SoilGrids 2.0 by ISRIC – World Soil Information (CC BY 4.0).",
}
# SoilGrids' own grid, whose edges are multiples of the cell. For any other, the server resamples.
HOMOLOSINE = "+proj=igh +datum=WGS84 +units=m"
CELL_METRES = 250
# SoilGrids masks villages and water generously, and with them the edges of fields.
FILL_CELLS = 3
CONNECTIONS = 4
# All layers of a field are in memory at once.
MOST_PIXELS = 2_000_000
# Any layer but coarse fragments shows where land is masked.
MASK_LAYER = "phh2o_0-5"


async def fetch_soil(seasons: Sequence[Season], settings: Settings) -> DownloadResult:
    result = DownloadResult()
    waiting = []
    for season in seasons:
        if not _missing_layers(season):
            continue
        if season.grid.width * season.grid.height <= MOST_PIXELS:
            waiting.append(season)
        else:
            reason = f"Soil is limited to {MOST_PIXELS // 100:,} ha around a field. Split it."
            result.gaps.append(DataGap(season.id, "soil", reason))
    async with Client(SOILGRIDS.label, settings, CONNECTIONS, busy_status=503) as client:
        for group in clusters_of(waiting, degrees=1):
            result += await _fetch_group(client, group)
    return result


def _missing_layers(season: Season) -> set[str]:
    if not is_current(season, "soil"):
        return set(SOIL_LAYERS)
    record = season.record("soil")
    # A download without this list is of release 0.1.0, which had the server resample its layers.
    return set(record.get("missing", SOIL_LAYERS if "grid" in record else ()))


async def _fetch_group(client: Client, seasons: Sequence[Season]) -> DownloadResult:
    boxes = np.array([cells_around(season.grid) for season in seasons])
    box = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
    wanted = set().union(*map(_missing_layers, seasons))
    if any(name.startswith("cfvo") for name in wanted):
        wanted.add(MASK_LAYER)
    rasters: dict[str, CoarseRaster] = {}
    faults: list[ServiceError] = []

    async def read(name: str) -> None:
        try:
            rasters[name] = await read_layer(client, name, box)
        except ServiceError as error:
            faults.append(error)

    # Models read the means. Properties alternate, so that one that is down is not taken for all.
    order = sorted(
        wanted, key=lambda name: (name not in SOIL, SOIL_DEPTHS.index(name.split("_")[1]), name)
    )
    await gather(map(read, order))
    layers = without_masked_land(rasters)
    served = [season for season in seasons if layers.keys() & _missing_layers(season)]
    await gather(asyncio.to_thread(_store, season, layers) for season in served)
    gaps = [
        DataGap(season.id, "soil", f"{faults[0]} It lacks {some(sorted(missing))}.")
        for season in seasons
        if faults and (missing := _missing_layers(season))
    ]
    updated = {season.id for season in served}
    return DownloadResult(updated=updated, gaps=gaps, failures=list(map(str, faults)))


def cells_around(grid: Grid) -> Bounds:
    """A box of whole cells in Homolosine metres, with all that the spline reads for this grid."""
    left, bottom, right, top = grid.bounds
    corners = [left, left, right, right], [bottom, top, bottom, top]
    cells = np.transpose(transformer(grid.crs, HOMOLOSINE).transform(*corners)) / CELL_METRES
    # Across the antimeridian, only one side: the box would span the world.
    cells = cells[abs(cells[:, 0] - cells[0, 0]) < 1000]
    margin = SPLINE_REACH + 2
    low, high = np.floor(cells.min(axis=0)) - margin, np.ceil(cells.max(axis=0)) + margin
    return (*low * CELL_METRES, *high * CELL_METRES)


async def read_layer(client: Client, name: str, box: Bounds) -> CoarseRaster:
    """One of `SOIL_LAYERS`, in its conventional unit, for a box from `cells_around`."""
    quantity, depth, *statistic = name.split("_")
    left, bottom, right, top = box
    query = [
        ("map", f"/map/{quantity}.map"),
        ("SERVICE", "WCS"),
        ("VERSION", "2.0.1"),
        ("REQUEST", "GetCoverage"),
        ("COVERAGEID", f"{quantity}_{depth}cm_{statistic[0] if statistic else 'mean'}"),
        ("FORMAT", "image/tiff"),
        # With no CRS named, both the box and the answer are in the coverage's own.
        ("SUBSET", f"X({left:.0f},{right:.0f})"),
        ("SUBSET", f"Y({bottom:.0f},{top:.0f})"),
    ]
    parse = partial(parse_coverage, divisor=SOILGRIDS_SCALES[name])
    return await client.fetch(client.settings.address(SOILGRIDS), parse, query=query)


def parse_coverage(content: bytes, divisor: int) -> CoarseRaster:
    if not content.startswith((b"II", b"MM")):
        # The service reports faults in XML, with status 200.
        raise ValueError(re.sub(r"<[^>]*>", " ", content.decode(errors="replace")))
    with rasterio.MemoryFile(content) as file, file.open() as dataset:
        values = dataset.read(1, masked=True, out_dtype="float32").filled(np.nan)
        # Nodata is not always declared: -32768 in signed layers, 32767 or 65535 in others.
        values[(values < 0) | (values >= 32_767)] = np.nan
        return CoarseRaster(values / divisor, dataset.transform, HOMOLOSINE)


def without_masked_land(layers: Mapping[str, CoarseRaster]) -> dict[str, CoarseRaster]:
    """Turn zeros into nodata: they mark masked land. Only coarse fragments can really be 0."""
    means = [name for name in SOIL if name in layers and not name.startswith("cfvo")]
    result = {}
    for name, raster in layers.items():
        masked = raster.values == 0
        if name.startswith("cfvo"):
            if not means:
                continue
            land = layers[MASK_LAYER if MASK_LAYER in layers else means[0]].values > 0
            if land.shape == masked.shape:
                masked &= ~land
        result[name] = replace(raster, values=np.where(masked, np.nan, raster.values))
    return result


def _store(season: Season, layers: Mapping[str, CoarseRaster]) -> None:
    """Add the layers that the season lacks. Its record lists those that are still to come."""
    missing = _missing_layers(season)
    bands = dict.fromkeys(SOIL_LAYERS, np.full(season.grid.shape, np.nan, np.float32))
    if is_current(season, "soil"):
        bands |= read_raster(season.path("soil"), season.grid).bands
    spline = SplineInterpolator(season.grid, FILL_CELLS)
    bands |= {name: spline(layers[name]).astype(np.float32) for name in layers.keys() & missing}
    if "clay_0-5" in layers and np.isnan(bands["clay_0-5"]).all():
        progress.warn(f"{season.title}: SoilGrids has no soil here, so it is stored as nodata.")
    raster = Raster(season.grid, bands, SOIL_LAYERS, ORIGIN)
    store(season, "soil", raster, missing=sorted(missing - layers.keys()))
