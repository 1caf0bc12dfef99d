"""SoilGrids 2.0 through ISRIC's coverage service: one request per layer for a group of fields."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import rasterio

from ..common import progress
from ..common.covariates import SOIL, SOIL_UNCERTAINTY
from ..common.grid import Bounds
from ..common.services import SOILGRIDS
from ..farm.season import Season
from .clusters import clusters_of
from .outcome import Gap, Outcome
from .surfaces import SPLINE_REACH, Spline, Surface, box_around, is_current, store
from .web import Client, ServiceError, Settings, together

SOURCE = "soilgrids-2"
ATTRIBUTION = "Soil data from SoilGrids 2.0 by ISRIC – World Soil Information (CC BY 4.0)."
LAYERS = SOIL | SOIL_UNCERTAINTY
CELL_METRES = 250
# SoilGrids masks villages and water generously, and with them the edges of fields.
FILL_CELLS = 3
CONNECTIONS = 4
# All layers of a field are in memory at once.
MOST_PIXELS = 2_000_000
_LON_LAT = "http://www.opengis.net/def/crs/EPSG/0/4326"


async def fetch_soil(seasons: Sequence[Season], settings: Settings) -> Outcome:
    outcome = Outcome()
    waiting = []
    for season in seasons:
        if is_current(season, "soil"):
            continue
        if season.grid.width * season.grid.height <= MOST_PIXELS:
            waiting.append(season)
        else:
            reason = f"Soil is limited to {MOST_PIXELS // 100:,} ha around a field. Split it."
            outcome.gaps.append(Gap(season.id, "soil", reason))
    async with Client(SOILGRIDS.label, settings, CONNECTIONS) as client:
        for group in clusters_of(waiting, degrees=1):
            boxes = np.array([box_around(s.grid, SPLINE_REACH * CELL_METRES) for s in group])
            box = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
            try:
                surfaces = await together(read_layer(client, name, box) for name in LAYERS)
            except ServiceError as error:
                outcome.gaps += [Gap(season.id, "soil", str(error)) for season in group]
                continue
            layers = without_masked_land(dict(zip(LAYERS, surfaces, strict=True)))
            await together(asyncio.to_thread(_store, season, layers) for season in group)
            outcome.updated.update(season.id for season in group)
    return outcome


async def read_layer(client: Client, name: str, box: Bounds) -> Surface:
    """One of `LAYERS`, in its conventional unit."""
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
    divisor = 100 if quantity == "nitrogen" and not statistic else 10
    address = client.settings.address(SOILGRIDS)
    return await client.fetch(address, partial(parse_coverage, divisor=divisor), query=query)


def parse_coverage(content: bytes, divisor: int) -> Surface:
    if not content.startswith((b"II", b"MM")):
        # The service reports faults in XML, with status 200.
        raise ValueError(re.sub(r"<[^>]*>", " ", content.decode(errors="replace")))
    with rasterio.MemoryFile(content) as file, file.open() as dataset:
        values = dataset.read(1, masked=True, out_dtype="float32").filled(np.nan)
        # Nodata is not always declared: -32768 in signed layers, 32767 or 65535 in others.
        values[(values < 0) | (values >= 32_767)] = np.nan
        return Surface(values / divisor, dataset.transform)


def without_masked_land(layers: Mapping[str, Surface]) -> dict[str, Surface]:
    """The service can send masked land as plain zeros, but only stones are ever truly absent."""
    acidity = layers["phh2o_0-5"]
    result = {}
    for name, surface in layers.items():
        masked = surface.values == 0
        if name.startswith("cfvo") and surface.values.shape == acidity.values.shape:
            masked &= ~(acidity.values > 0)
        result[name] = Surface(np.where(masked, np.nan, surface.values), surface.transform)
    return result


def _store(season: Season, layers: Mapping[str, Surface]) -> None:
    spline = Spline(season.grid, FILL_CELLS)
    bands = {name: spline(surface).astype(np.float32) for name, surface in layers.items()}
    if np.isnan(bands["clay_0-5"]).all():
        progress.warn(f"{season.id}: SoilGrids has no soil here, so it is stored as nodata.")
    store(season, "soil", bands, LAYERS, source=SOURCE, attribution=ATTRIBUTION)
