"""A farm's season as what models read."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta

import numpy as np
import pandas as pd
import shapely

from ...common.covariates import SOIL, TERRAIN, WEATHER
from ...common.grid import Window
from ...dataset.layout import FIELD_SOURCES
from ...farm.cube import growing_scenes
from ...farm.geometry import field_mask
from ...farm.season import Product, Season
from ...farm.weather import read_weather
from ...gis.rasters import read_raster
from .field_data import Layers, Observations, Weather

STATIC_BANDS: dict[Product, Collection[str]] = {"soil": SOIL, "terrain": TERRAIN}
LONGEST_SEASON = timedelta(730)


def sources_of(season: Season) -> dict[str, str]:
    """Each modality that a season has besides imagery, and where that came from."""
    products: tuple[Product, ...] = ("weather", "soil", "terrain")
    found = {n: season.record(n).get("source", "unknown") for n in products if season.has(n)}
    return {**found, "coordinates": "boundary"}  # type: ignore[dict-item]


def observe(season: Season, modalities: Collection[str], as_of: date | None = None) -> Observations:
    """A season up to the eve of its harvest. Scenes after `as_of` are not even read."""
    static = [name for name in STATIC_BANDS if name in modalities and season.has(name)]

    def read(window: Window) -> Layers:
        rows, columns = window
        grid = season.grid.part(
            row=rows.start,
            column=columns.start,
            height=rows.stop - rows.start,
            width=columns.stop - columns.start,
        )
        bands = {name: read_raster(season.path(name), grid).bands for name in static}
        layers = {str(name): stacked(name, bands[name], grid.shape) for name in static}
        return Layers(growing_scenes(season, as_of, grid), layers)

    weather = None
    if "weather" in modalities and season.has("weather"):
        days = daily(read_weather(season.path("weather")), season.seeding_date, season.harvest_date)
        weather = Weather(season.seeding_date, days)
    centre = shapely.geometry.shape(season.boundary).centroid
    return Observations(
        crop=season.crop,
        year=season.year,
        seeding=season.seeding_date,
        southern=season.southern,
        position=(centre.x, centre.y),
        mask=field_mask(season),
        weather=weather,
        read=read,
    )


def meaning(modality: str, source: str) -> str:
    """Sources with the same meaning can stand in for each other."""
    if modality == "weather" or (modality, source) == ("terrain", FIELD_SOURCES["terrain"]):
        return source
    return "the usual units"


def stacked(name: Product, bands: Mapping[str, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    absent = np.full(shape, np.nan)
    return np.stack([bands.get(band, absent) for band in STATIC_BANDS[name]], dtype=np.float32)


def daily(table: pd.DataFrame, seeding: date, harvest: date | None) -> np.ndarray:
    days = pd.date_range(seeding, (harvest or seeding + LONGEST_SEASON) - timedelta(1))
    return table[list(WEATHER)].reindex(days).to_numpy(np.float32, copy=True)
