"""Simulated weather, soil and heights, in the formats of their services."""

import re
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
from aiohttp import web
from rasterio.transform import Affine
from support.services_imagery import geotiff

from yieldsat.core.gis.crs import LON_LAT, transformer

HOMOLOSINE, SOIL_CELL = "+proj=igh +datum=WGS84", 250
STORED_SOIL = {
    "soc": 250,
    "nitrogen": 180,
    "cec": 210,
    "clay": 260,
    "silt": 480,
    "sand": 260,
    "phh2o": 64,
    "cfvo": 0,
}


def weather_on(day):
    """Mean, maximum and minimum temperature, and rain."""
    mean = round(9 - 10 * np.cos((day.timetuple().tm_yday - 15) / 58.1), 1)
    return mean, mean + 5, mean - 4, float(day.day % 4)


def _days(first, last):
    first, last = date.fromisoformat(first), date.fromisoformat(last)
    return [first + timedelta(days=step) for step in range((last - first).days + 1)]


def open_meteo(query, unpublished):
    days = _days(query["start_date"], query["end_date"])
    if days[-1] > date.today():
        reason = "Parameter 'end_date' is out of allowed range"
        return web.json_response({"error": True, "reason": reason}, status=400)
    rows = [(None,) * 4 if unpublished(day) else weather_on(day) for day in days]
    names = [f"temperature_2m_{statistic}" for statistic in ("mean", "max", "min")] + [
        "precipitation_sum"
    ]
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    daily = {"time": list(map(str, days))} | {n: columns[n] for n in query["daily"].split(",")}
    return web.json_response({"utc_offset_seconds": 0, "timezone": "GMT", "daily": daily})


def nasa_power(query, unpublished, is_provisional):
    """One degree warmer than ERA5, to tell them apart, and two on provisional days."""
    lines = ["-BEGIN HEADER-", "NASA/POWER Source Native Resolution Daily Data ", "-END HEADER-"]
    lines.append("YEAR,DOY,T2M,T2M_MAX,T2M_MIN,PRECTOTCORR")
    for day in _days(query["start"], query["end"]):
        warmer = [1 + is_provisional(day)] * 3 + [0]
        values = [-999.0] * 4 if unpublished(day) else np.add(weather_on(day), warmer)
        lines.append(
            ",".join([f"{day:%Y},{day.timetuple().tm_yday}", *map("{:.2f}".format, values)])
        )
    return web.Response(text="\r\n".join(lines), content_type="text/csv")


def soilgrids(query, masked, pattern):
    """Each layer is ten stored units higher per depth. Masked land is a plain zero.

    As MapServer does, it resamples for any box but one of whole cells in Homolosine metres.
    """
    quantity, depth, statistic = query["COVERAGEID"].split("_")
    if query["map"] != f"/map/{quantity}.map":
        return web.Response(text="<ExceptionReport>No such coverage</ExceptionReport>")
    (left, right), (bottom, top) = (
        map(float, re.findall(r"-?[\d.]+", subset)) for subset in query.getall("SUBSET")
    )
    crs, cell = (LON_LAT, 0.00225) if "OUTPUTCRS" in query else (HOMOLOSINE, SOIL_CELL)
    centres = np.meshgrid(
        np.arange(left, right, cell) + cell / 2, np.arange(top, bottom, -cell) - cell / 2
    )
    native = np.array(transformer(crs, HOMOLOSINE).transform(*centres))
    x, y = (native // SOIL_CELL + 0.5) * SOIL_CELL
    lon, lat = transformer(HOMOLOSINE, LON_LAT).transform(x, y)
    deeper = ("0-5", "5-15", "15-30", "30-60", "60-100", "100-200").index(depth.removesuffix("cm"))
    level = STORED_SOIL[quantity] + 10 * deeper if statistic == "mean" else 23
    values = np.where(masked(lon, lat), 0, level + pattern(x, y)).astype(np.int16)
    return web.Response(
        body=geotiff(values, crs, Affine(cell, 0, left, 0, -cell, top), nodata=None)
    )


def height_at(lon, lat):
    """A plane that rises by 3,000 m per degree to the north, from 450 m near Freising."""
    return 450 + 3000 * ((lat + 0.1) % 3 - 0.5) + 0 * lon


@lru_cache
def height_tile(name, cells=300):
    """Samples lie on the edges of whole degrees, as in both real sources."""
    north, lat, east, lon = re.search(r"([NS])(\d\d)(?:_00_)?([EW])(\d{3})", name).groups()
    lat, lon = int(lat) * (1 if north == "N" else -1), int(lon) * (1 if east == "E" else -1)
    columns = cells if "Copernicus" not in name else cells // 2
    x, y = np.meshgrid(
        lon + np.arange(columns + 1) / columns, lat + 1 - np.arange(cells + 1) / cells
    )
    transform = Affine(1 / columns, 0, lon - 0.5 / columns, 0, -1 / cells, lat + 1 + 0.5 / cells)
    kind = {"predictor": 3} if "Copernicus" in name else {}
    values = height_at(x, y).round().astype(np.float32 if kind else np.int16)
    tags = {"AREA_OR_POINT": "Point"}
    return geotiff(values, "EPSG:4326", transform, 128, tags=tags, nodata=-32768, **kind)
