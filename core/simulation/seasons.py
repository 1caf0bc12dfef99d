"""Writing simulated seasons into a farm, and their boundaries and logs beside it."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from ..common import progress
from ..common.crops import find_crop
from ..common.files import safe_name
from ..common.parallel import map_tasks
from ..farm.cube import write_scenes
from ..farm.finished_map import store_finished_map
from ..farm.new_seasons import add_ready_made
from ..farm.season import Season
from ..farm.store import Farm
from ..farm.weather import write_weather
from ..gis.crs import LON_LAT
from ..gis.layer_writer import write_layer
from ..gis.rasters import Raster, read_raster, write_raster
from . import imagery, site, weather
from .growth import CropGrowth, grow
from .harvester import harvest_log
from .scenario import Scenario, SeasonPlan

OBSERVED = ("sentinel2", "weather", "soil", "terrain")
PRODUCTS = ("yield", "truth", *OBSERVED)
TRUTH_FILE = "true_yield.tif"
RECORD = {"source": "simulated", "attribution": "Simulated by YieldSAT; not a measurement."}


def simulate_farm(folder: Path, *, products: Collection[str] = PRODUCTS, **settings: Any) -> Farm:
    """Write a farm with yield maps but no logs. `settings` are those of `Scenario`."""
    farm = Farm.open_or_create(folder)
    write_seasons(farm, Scenario(**settings).plans(), products)
    return farm


def true_yield(season: Season) -> np.ndarray:
    """What really grew, in t/ha on the season's grid; NaN outside the field."""
    return read_raster(season.folder / TRUTH_FILE, season.grid).first


def write_seasons(farm: Farm, plans: Sequence[SeasonPlan], products: Collection[str]) -> None:
    descriptions = (
        {
            "field": plan.field.name,
            "crop": plan.crop,
            "boundary": plan.field.boundary,
            "seeding_date": plan.seeding,
            "harvest_date": None if plan.standing else plan.harvest,
            "country": plan.field.region.country,
            "region": plan.field.region.name,
            "simulated": True,
        }
        for plan in plans
    )
    seasons = add_ready_made(farm, descriptions)
    pairs = list(zip(plans, seasons, strict=True))
    list(map_tasks(lambda pair: _write_products(*pair, products), pairs, "Simulating seasons"))


def _write_products(plan: SeasonPlan, season: Season, products: Collection[str]) -> None:
    grid = season.grid
    growth = grow(plan, grid)
    if "truth" in products:
        truth = {"true_yield": np.where(growth.inside, growth.yields, np.nan)}
        write_raster(season.folder / TRUTH_FILE, Raster(grid, truth, {"true_yield": "t/ha"}))
    if "yield" in products and not plan.standing:
        _write_yield(plan, season, growth)
    if "sentinel2" in products:
        write_scenes(season.path("sentinel2"), imagery.scenes(plan, growth), grid)
    if "weather" in products:
        write_weather(season.path("weather"), weather.weather(plan))
    if "soil" in products:
        write_raster(season.path("soil"), site.soil(plan.field, grid))
    if "terrain" in products:
        write_raster(season.path("terrain"), site.terrain(plan.field, grid))
    for product in OBSERVED:
        if product in products:
            season.write_record(product, RECORD)


def _write_yield(plan: SeasonPlan, season: Season, growth: CropGrowth) -> None:
    """The map that a slightly miscalibrated, noisy monitor would give after cleaning."""
    random, shape = plan.stream.generator("monitor"), growth.grid.shape
    count = 1 + random.poisson(5, shape)
    std = growth.yields * random.uniform(0.08, 0.18, shape)
    noise = std / np.sqrt(count) * random.standard_normal(shape)
    mean = np.maximum(growth.yields * random.normal(1, 0.02) + noise, 0.05)
    maps = {"mean": mean, "count": count, "std": std * (count > 1)}
    bands = {name: np.where(growth.inside, values, np.nan) for name, values in maps.items()}
    store_finished_map(season, bands, find_crop(plan.crop).standard_moisture, RECORD)


def write_boundaries(path: Path, plans: Sequence[SeasonPlan]) -> None:
    fields = {plan.field.name: plan.field for plan in plans}.values()
    rows = [
        (field.name, field.region.name, field.region.country, field.boundary) for field in fields
    ]
    columns = ["field", "region", "country", "geometry"]
    write_layer(path, gpd.GeoDataFrame(rows, columns=columns, crs=LON_LAT))


def write_logs(folder: Path, plans: Sequence[SeasonPlan]) -> None:
    for plan in progress.track(plans, "Simulating harvests"):
        client = folder / plan.field.region.name
        client.mkdir(parents=True, exist_ok=True)
        name = f"{safe_name(plan.field.name)}_{plan.harvest.year}.csv"
        harvest_log(plan).to_csv(client / name, index=False)
