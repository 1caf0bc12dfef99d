"""How a crop grows and what it yields. The canopy tells only part of that."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..common.crops import find_crop
from ..common.grid import Grid
from ..gis.layers import LON_LAT, reproject
from ..gis.rasters import pixels_inside
from . import site as ground
from . import weather as climate
from .scenario import Plan

# t/ha at standard moisture
USUAL_YIELDS = {"wheat": 7.8, "barley": 7.0, "rapeseed": 3.9, "soybean": 3.2, "corn": 10.5}
HEADLAND_METRES, HEADLAND_LOSS = 14, 0.1


@dataclass(frozen=True)
class Growth:
    """Maps on one grid, defined beyond the field too. Effects are logarithms of a factor."""

    grid: Grid
    inside: np.ndarray
    vigour: np.ndarray  # shows as leaf area from spring on
    finish: np.ndarray  # shows only in how long the canopy stays green
    yields: np.ndarray  # t/ha


def grow(plan: Plan, grid: Grid) -> Growth:
    field, season, region = plan.field.chance, plan.chance, plan.field.region.chance
    year = plan.scenario.chance.of(plan.harvest.year)
    outline = reproject(plan.field.boundary, LON_LAT, grid.crs)
    headland = ~pixels_inside(shapely.buffer(outline, -min(HEADLAND_METRES, _reach(outline))), grid)
    persistence = 1 + 0.3 * year.normal("persistence")
    vigour = (
        0.05 * region.normal("vigour")
        + 0.05 * year.normal("vigour")
        + 0.08 * field.normal("vigour")
        + 0.05 * season.normal("vigour")
        + 0.09 * persistence * field.pattern("vigour", grid, (70, 500))
        + 0.05 * season.pattern("vigour", grid, (50, 400))
        - np.float32(HEADLAND_LOSS) * headland
    )
    finish = (
        0.03 * region.of(plan.harvest.year).normal("finish")
        + 0.05 * season.normal("finish")
        + 0.04 * field.pattern("finish", grid, (70, 500))
        + 0.04 * season.pattern("finish", grid, (60, 400))
    )
    # Variety, disease and losses at harvest, which no input records.
    unseen = (
        0.025 * region.normal("unseen")
        + 0.03 * year.normal("unseen")
        + 0.045 * season.normal("unseen")
        + 0.06 * season.pattern("unseen", grid, (40, 250))
    )
    usual = USUAL_YIELDS.get(plan.crop, find_crop(plan.crop).max_yield / 3.5)
    yields = usual * np.exp(vigour + finish + unseen - _stress(plan, grid))
    return Growth(grid, pixels_inside(outline, grid), vigour, finish, yields)


def _reach(outline: shapely.Geometry) -> float:
    """A distance by which even the smallest field can shrink without vanishing."""
    return outline.area / outline.length


def _stress(plan: Plan, grid: Grid) -> np.ndarray:
    drought = climate.late_drought(plan)
    exposure = 0.75 * ground.sandiness(plan.field, grid) + 0.3 * ground.relief(plan.field, grid)
    return plan.scenario.hidden_stress * (0.55 * drought + exposure * (1 + 0.3 * drought))
