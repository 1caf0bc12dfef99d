"""Simulated farms for the docks' tests and benchmark. Run in the backend's Python."""

import json
import os
from dataclasses import replace

import geopandas as gpd
import numpy as np

import yieldsat
from yieldsat.core.common.files import to_json
from yieldsat.core.common.screening import screened_clear
from yieldsat.core.farm.cube import read_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import save_season
from yieldsat.core.farm.weather import read_weather
from yieldsat.core.gis.layer_writer import write_layer
from yieldsat.core.gis.rasters import Raster, read_raster, write_raster
from yieldsat.core.simulation import simulate_farm

REMOVED = {"overlap": 0.1, "pass_start": 0.05}


def small_farm(folder):
    """Three fields in 2022 and 2023, standing in 2024. The first season has every file."""
    farm = simulate_farm(
        folder, fields=3, years=(2022, 2023), standing_year=2024, field_ha=4, revisit_days=10
    )
    seasons = farm.seasons()
    add_points(seasons[0], 1000)
    add_prediction(seasons[0])
    yieldsat.assess_quality(folder)
    (folder / "expected.json").write_text(to_json(as_the_backend_reads(seasons[0])))


def add_points(season, count):
    random = np.random.default_rng(0)
    rows, columns = np.nonzero(field_mask(season))
    pixels = random.integers(len(rows), size=count)
    x, y = season.grid.x[columns[pixels]], season.grid.y[rows[pixels]]
    reasons = [reason for reason, share in REMOVED.items() for _ in range(round(share * count))]
    table = {
        "dry_yield": random.normal(8, 1, count),
        "reason": reasons + [None] * (count - len(reasons)),
    }
    places = gpd.points_from_xy(*(np.array([x, y]) + random.uniform(-5, 5, (2, count))))
    places[0] = None
    write_layer(
        season.path("points"), gpd.GeoDataFrame(table, geometry=places, crs=season.grid.crs)
    )


def add_prediction(season):
    values = read_raster(season.path("yield")).first + 1
    bands = {"yield": values, "lower": values - 2, "upper": values + 2, "novelty": values * 0}
    write_raster(season.path("prediction"), Raster(season.grid, bands))
    record = {"mean": 9.0, "mean_lower": 8.5, "mean_upper": 9.5, "level": 0.9}
    season.write_record("prediction", record | {"flags": ["A <b>new</b> year."]})


def as_the_backend_reads(season):
    scenes, inside = read_scenes(season.path("sentinel2"), season.grid), field_mask(season)
    pixel = season.grid.height // 2, season.grid.width // 2
    ndvi, clear = scenes.values("NDVI"), screened_clear(scenes)
    medians = [
        np.median(values[seen & inside]) if seen[inside].mean() >= 0.3 else None
        for values, seen in zip(ndvi, clear, strict=True)
    ]
    yields = read_raster(season.path("yield")).first
    return {
        "pixel": pixel,
        "dates": [str(day) for day in scenes.dates],
        "NDVI": ndvi[:, *pixel],
        "B11": scenes.values("B11")[:, *pixel],
        "clear": clear[:, *pixel],
        "medians": medians,
        "yield": yields[pixel],
        "pixels": np.isfinite(yields).sum(),
        "clay": read_raster(season.path("soil")).bands["clay_0-5"][pixel],
        "rain": read_weather(season.path("weather")).precipitation.sum(),
    }


def multiply(seasons, folder, count):
    """A farm of `count` seasons, whose files are links to those of `seasons`."""
    folder.mkdir()
    (folder / "farm.json").write_text(json.dumps({"format": 1}))
    for number in range(count):
        source, name = seasons[number % len(seasons)], f"Field {number:04}"
        season = replace(source, folder=folder / name, field=name, region=f"Region {number % 40}")
        save_season(season)
        for path in source.folder.iterdir():
            if path.is_file() and not (season.folder / path.name).exists():
                os.link(path, season.folder / path.name)
