"""SoilGrids 2.0 through ISRIC's coverage service: one request per layer for a group of fields."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import rasterio

from ..common import progress
from ..common.covariates import SOIL_LAYERS, SOILGRIDS_SCALES
from ..common.grid import Bounds
from ..common.services import SOILGRIDS
from ..farm.season import Season
from ..gis.rasters import Raster
from .clusters import clusters_of
from .interpolation import SPLINE_REACH, CoarseRaster, SplineInterpolator
from .results import DataGap, DownloadResult
from .sampling import box_around
from .static_products import is_current, store
from .web import Client, ServiceError, Settings, gather

ORIGIN = {
    "source": "soilgrids-2",
    "attribution": "Soil data from SoilGrids 2.0 by ISRIC – World Soil Information (CC BY 4.0).",
}
MARGIN_METRES = SPLINE_REACH * 250  # SoilGrids has cells of 250 m
# SoilGrids masks villages and water generously, and with them the edges of fields.
FILL_CELLS = 3
CONNECTIONS = 4
# All layers of a field are in memory at once.
MOST_PIXELS = 2_000_000
_LON_LAT = "http://www.opengis.net/def/crs/EPSG/0/4326"


async def fetch_soil(seasons: Sequence[Season], settings: Settings) -> DownloadResult:
    result = DownloadResult()
    waiting = []
    for season in seasons:
        if is_current(season, "soil"):
            continue
        if season.grid.width * season.grid.height <= MOST_PIXELS:
            waiting.append(season)
        else:
            reason = f"Soil is limited to {MOST_PIXELS // 100:,} ha around a field. Split it."
            result.gaps.append(DataGap(season.id, "soil", reason))
    async with Client(SOILGRIDS.label, settings, CONNECTIONS) as client:
        for group in clusters_of(waiting, degrees=1):
            boxes = np.array([box_around(season.grid, MARGIN_METRES) for season in group])
            box = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
            try:
                rasters = await gather(read_layer(client, name, box) for name in SOIL_LAYERS)
            except ServiceError as error:
                result.gaps += [DataGap(season.id, "soil", str(error)) for season in group]
                continue
            layers = without_masked_land(dict(zip(SOIL_LAYERS, rasters, strict=True)))
            await gather(asyncio.to_thread(_store, season, layers) for season in group)
            result.updated.update(season.id for season in group)
    return result


async def read_layer(client: Client, name: str, box: Bounds) -> CoarseRaster:
    """One of `SOIL_LAYERS`, in its conventional unit."""
    quantity, depth, *statistic = name.split("_")
    west, south, east, north = box
    query = [
        ("map", f"/map/{quantity}.map"),
        ("SERVICE", "WCS"),
        ("VERSION", "2.0.1"),
        ("REQUEST", "GetCoverage"),
        ("COVERAGEID", f"{quantity}_{depth}cm_{statistic[0] if statistic else 'mean'}"),
        ("FORMAT", "image/tiff"),
        ("SUBSET", f"long({west:.5f},{east:.5f})"),
        ("SUBSET", f"lat({south:.5f},{north:.5f})"),
        ("SUBSETTINGCRS", _LON_LAT),
        ("OUTPUTCRS", _LON_LAT),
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
        return CoarseRaster(values / divisor, dataset.transform)


def without_masked_land(layers: Mapping[str, CoarseRaster]) -> dict[str, CoarseRaster]:
    """Turn zeros into nodata: they mark masked land. Only coarse fragments can really be 0."""
    acidity = layers["phh2o_0-5"]
    result = {}
    for name, raster in layers.items():
        masked = raster.values == 0
        if name.startswith("cfvo") and raster.values.shape == acidity.values.shape:
            masked &= ~(acidity.values > 0)
        result[name] = CoarseRaster(np.where(masked, np.nan, raster.values), raster.transform)
    return result


def _store(season: Season, layers: Mapping[str, CoarseRaster]) -> None:
    spline = SplineInterpolator(season.grid, FILL_CELLS)
    bands = {name: spline(raster).astype(np.float32) for name, raster in layers.items()}
    if np.isnan(bands["clay_0-5"]).all():
        progress.warn(f"{season.id}: SoilGrids has no soil here, so it is stored as nodata.")
    store(season, "soil", Raster(season.grid, bands, SOIL_LAYERS, ORIGIN))
