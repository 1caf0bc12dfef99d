"""A field's soil and terrain, which are the same every year."""

import numpy as np

from ..common.covariates import SOIL_DEPTHS, SOIL_LAYERS, TERRAIN
from ..common.grid import Grid
from ..gis.rasters import Raster
from .scenario import SimulatedField

RELIEF_METRES = 2.5


def sandiness(field: SimulatedField, grid: Grid) -> np.ndarray:
    """In standard deviations, and as smooth as a 250 m soil map."""
    level = 0.85 * field.stream.normal("sand") + 0.3 * field.region.stream.normal("sand")
    return level + 0.45 * field.stream.pattern("sand", grid, (500, 1500))


def relative_height(field: SimulatedField, grid: Grid) -> np.ndarray:
    """Height above the surroundings, in standard deviations."""
    return field.stream.pattern("relief", grid, (250, 1200))


def soil(field: SimulatedField, grid: Grid) -> Raster:
    sand = np.clip(38 + 13 * sandiness(field, grid), 4, 88)
    humus = np.exp(0.2 * field.stream.pattern("humus", grid, (500, 3000)))
    bands = {}
    for layer, depth in enumerate(SOIL_DEPTHS):
        clay = (100 - sand) * (0.32 + 0.015 * layer)
        carbon = 28 * 0.62**layer * humus
        properties = {
            "soc": carbon,
            "nitrogen": carbon / 10,
            "cec": 4 + 0.45 * clay + 0.2 * carbon,
            "clay": clay,
            "silt": 100 - sand - clay,
            "sand": sand,
            "phh2o": 7.2 - 0.018 * sand + 0.06 * layer,
            "cfvo": 4 + 0.08 * sand + layer,
        }
        for name, values in properties.items():
            bands[f"{name}_{depth}"] = values.round(2)
            bands[f"{name}_{depth}_uncertainty"] = np.full(grid.shape, 1.2 + 0.2 * layer)
    return Raster(grid, {name: bands[name] for name in SOIL_LAYERS}, SOIL_LAYERS)


def terrain(field: SimulatedField, grid: Grid) -> Raster:
    rise = relative_height(field, grid)
    southward, eastward = np.gradient(RELIEF_METRES * rise, grid.size)
    steepness = np.hypot(southward, eastward)
    bend = np.gradient(southward, grid.size, axis=0) + np.gradient(eastward, grid.size, axis=1)
    catchment = 60 * np.exp(-rise)  # a stand-in for flow routing: hollows collect
    bands = {
        "dem": 220 + 50 * field.region.stream.normal("altitude") + RELIEF_METRES * rise,
        "slope": np.degrees(np.arctan(steepness)),
        "aspect": np.degrees(np.arctan2(-eastward, southward)) % 360,
        "curvature": -100 * bend,
        "twi": np.log(catchment / (steepness + 0.001)),
    }
    return Raster(grid, bands, TERRAIN)
