"""`check_services`: request a little real data from each service, as a download would."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import shapely

from ..common import progress
from ..common.scenes import BANDS, REFLECTANCE_SCALE, SCL_VEGETATION
from ..common.services import ATTEMPTS, CATALOGUE, OPEN_METEO_KEY, PLANETARY_TOKENS, SOILGRIDS
from ..gis.boundaries import grid_around
from . import soil, terrain, weather
from .periods import Period
from .sentinel2.catalogues import Catalogue, Tokens, catalogues_of, search
from .sentinel2.mosaic import DayReader, TargetField
from .web import Client, ServiceError, Settings, gather, run

# Farmland near Freising, Bavaria, in a fortnight of fine weather.
PLACE = (11.69, 48.40, 11.695, 48.404)
DAYS = Period(date(2023, 6, 1), date(2023, 6, 14))

Check = Callable[[Settings], Awaitable[str]]


def check_services(*, catalogue: str | None, strict: bool) -> dict[str, Any]:
    current = Settings.current()
    catalogues = catalogues_of(catalogue or current[CATALOGUE])
    settings = replace(current, values={**current.values, ATTEMPTS: "1"})
    checks: dict[str, Check] = {
        **{stac.root.label: partial(_imagery, stac, current) for stac in catalogues},
        **{source.service: partial(_weather, source) for source in weather.SOURCES.values()},
        SOILGRIDS.label: _soil,
        **{dem.root.label: partial(_heights, dem) for dem in terrain.SOURCES},
    }
    progress.advance(0, "Asking the services")
    results = run(gather(_timed(name, check, settings) for name, check in checks.items()))
    for result in results:
        if result["working"]:
            progress.info(f"{result['service']} works ({result['seconds']} s): {result['detail']}")
        else:
            progress.warn(f"{result['service']} does not work. {result['detail']}")
    failed = [result["service"] for result in results if not result["working"]]
    if strict and failed:
        raise ServiceError(f"Not working: {', '.join(failed)}.")
    return {"working": not failed, "services": results}


async def _timed(name: str, check: Check, settings: Settings) -> dict[str, Any]:
    start = time.monotonic()
    try:
        working, detail = True, await check(settings)
    except ServiceError as error:
        working, detail = False, str(error)
    seconds = round(time.monotonic() - start, 1)
    return {"service": name, "working": working, "seconds": seconds, "detail": detail}


def _plausible(name: str, values: np.ndarray, low: float, high: float, unit: str = "") -> str:
    """Catch a changed unit or offset, which no status code would show."""
    known = values[np.isfinite(values)]
    median = np.median(known) if known.size else np.nan
    if not low <= median <= high:
        raise ServiceError(f"The {name} is {median:.3g}{unit}, not {low:g} to {high:g}{unit}.")
    return f"{name} {median:.3g}{unit}."


async def _imagery(catalogue: Catalogue, patient: Settings, settings: Settings) -> str:
    """Tokens get all the attempts of `patient`: a working token service often answers 429."""
    outline = shapely.box(*PLACE)
    grid = grid_around(outline)
    field = TargetField(grid, np.ones(grid.shape, bool), outline)
    items = [item for item in await search(settings, catalogue, PLACE, DAYS) if item.is_readable]
    async with (
        Client("Its archive", settings, connections=16) as client,
        Client(PLANETARY_TOKENS.label, patient, connections=1) as token_client,
    ):
        tokens = Tokens(token_client)
        for day in sorted({item.day for item in items}):
            reader = DayReader(client, tokens, keep_cloudy=False)
            scene = (await reader.read({field: [item for item in items if item.day == day]}))[field]
            if isinstance(scene, ServiceError):
                raise scene
            if scene and (green := scene.scl == SCL_VEGETATION).mean() > 0.2:
                red = scene.reflectance[BANDS.index("B04")][green] / REFLECTANCE_SCALE
                return _plausible("red reflectance of crops", red, 0.005, 0.1)
    raise ServiceError(f"It lists {len(items)} items for the test field, but no clear one.")


async def _weather(source: weather.WeatherSource, settings: Settings) -> str:
    async with Client(source.service, settings, connections=1) as client:
        table = await source.ask(client, PLACE[:2], DAYS)
    detail = _plausible("June temperature", table["temp_mean"].to_numpy(), 10, 25, " °C")
    is_free = source == weather.ERA5 and not settings[OPEN_METEO_KEY]
    return detail + (" No key is set, so it is for non-commercial use only." if is_free else "")


async def _soil(settings: Settings) -> str:
    box = soil.cells_around(grid_around(shapely.box(*PLACE)))
    async with Client(SOILGRIDS.label, settings, connections=2) as client:
        names = ("phh2o_0-5", "phh2o_0-5_uncertainty")
        acidity, _ = await gather(soil.read_layer(client, name, box) for name in names)
    return _plausible("pH", acidity.values[acidity.values > 0], 4, 9)


async def _heights(source: terrain.DemSource, settings: Settings) -> str:
    async with Client(source.root.label, settings, connections=4) as client:
        [dem] = await terrain.read_heights(client, source, [PLACE])
    if dem is None:
        raise ServiceError("It has no tile for the test field. Check its address.")
    return _plausible("height", dem.values, 400, 600, " m")
