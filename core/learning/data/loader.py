"""Loading model inputs from a farm's season, or from one of the paper's 24-step files."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta

import numpy as np
import pandas as pd
import shapely

from ...common.covariates import SOIL, TERRAIN, WEATHER
from ...common.grid import Window
from ...common.scenes import Scenes
from ...dataset.layout import FIELD_SOURCES
from ...dataset.steps_reader import StepsSeason
from ...farm.cube import growing_scenes
from ...farm.geometry import field_mask
from ...farm.season import Product, Season
from ...farm.weather import read_weather
from ...gis.rasters import read_raster
from .field_data import DailyWeather, FieldData, RasterStack

STATIC_BANDS: dict[Product, Collection[str]] = {"soil": SOIL, "terrain": TERRAIN}
LONGEST_SEASON = timedelta(730)


def modality_sources(season: Season | StepsSeason) -> dict[str, str]:
    """The data source of each modality that a season has besides imagery."""
    if isinstance(season, StepsSeason):
        return dict(season.sources)
    products: tuple[Product, ...] = ("weather", "soil", "terrain")
    present = filter(season.has, products)
    sources = {str(name): season.record(name).get("source", "unknown") for name in present}
    return sources | {"coordinates": "boundary"}


def source_convention(modality: str, source: str) -> str:
    """Two sources of a modality are interchangeable if this is the same for both."""
    if modality == "weather" or (modality, source) == ("terrain", FIELD_SOURCES["terrain"]):
        return source
    return "the usual units"


def load_field(season: Season, modalities: Collection[str], as_of: date | None = None) -> FieldData:
    """A season's data up to the day before harvest. Scenes after `as_of` are not read."""
    names = [name for name in STATIC_BANDS if name in modalities and season.has(name)]

    def read(window: Window) -> RasterStack:
        rows, columns = window
        height, width = rows.stop - rows.start, columns.stop - columns.start
        grid = season.grid.part(row=rows.start, column=columns.start, height=height, width=width)
        bands = {name: read_raster(season.path(name), grid).bands for name in names}
        static = {str(name): _stack(name, bands[name], grid.shape) for name in names}
        return RasterStack(growing_scenes(season, as_of, grid), static)

    has_weather = "weather" in modalities and season.has("weather")
    weather = _daily(read_weather(season.path("weather")), season) if has_weather else None
    centre = shapely.geometry.shape(season.boundary).centroid
    facts = (season.crop, season.year, season.seeding_date, season.southern)
    return FieldData(*facts, (centre.x, centre.y), field_mask(season), weather, read)


def load_steps(season: StepsSeason, modalities: Collection[str]) -> tuple[FieldData, np.ndarray]:
    """The inputs and the yield map of a season in a 24-step file."""
    data, mask = season.load(), np.zeros(season.shape, bool)
    mask[*season.cells] = True
    bands: dict[Product, dict[str, np.ndarray]] = {"soil": data.soil, "terrain": data.terrain}
    names = [name for name in bands if name in modalities and bands[name]]
    static = {str(name): _stack(name, bands[name], mask.shape) for name in names}

    def read(window: Window) -> RasterStack:
        cut = (..., *window)
        scenes = Scenes(data.scenes.dates, data.scenes.reflectance[cut], data.scenes.scl[cut])
        return RasterStack(scenes, {name: values[cut] for name, values in static.items()})

    weather = _daily(data.weather, season, data.scenes.dates) if "weather" in modalities else None
    facts = (season.crop, season.year, season.seeding_date, season.southern)
    return FieldData(*facts, None, mask, weather, read), data.yields


def _stack(name: Product, bands: Mapping[str, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    absent = np.full(shape, np.nan)
    return np.stack([bands.get(band, absent) for band in STATIC_BANDS[name]], dtype=np.float32)


def _daily(
    table: pd.DataFrame, season: Season | StepsSeason, summed_on: np.ndarray | None = None
) -> DailyWeather:
    seeding = season.seeding_date
    days = pd.date_range(seeding, (season.harvest_date or seeding + LONGEST_SEASON) - timedelta(1))
    values = table[list(WEATHER)].reindex(days).to_numpy(np.float32, copy=True)
    return DailyWeather(seeding, values, summed_on)
