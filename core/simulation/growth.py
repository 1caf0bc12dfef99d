"""How a crop grows and what it yields. The canopy reveals only part of the yield."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..common.crops import find_crop
from ..common.grid import Grid
from ..gis.crs import LON_LAT, reproject
from ..gis.rasters import pixels_inside
from . import site, weather
from .scenario import SeasonPlan

# t/ha at standard moisture
USUAL_YIELDS = {"wheat": 7.8, "barley": 7.0, "rapeseed": 3.9, "soybean": 3.2, "corn": 10.5}
HEADLAND_METRES, HEADLAND_LOSS = 14, 0.1


@dataclass(frozen=True)
class CropGrowth:
    """Maps on one grid, defined beyond the field too. Effects are logarithms of a factor."""

    grid: Grid
    inside: np.ndarray
    vigour: np.ndarray  # shows as leaf area from spring on
    grain_fill: np.ndarray  # shows only in how long the canopy stays green
    yields: np.ndarray  # t/ha


def grow(plan: SeasonPlan, grid: Grid) -> CropGrowth:
    field, season, region = plan.field.stream, plan.stream, plan.field.region.stream
    year = plan.scenario.stream.child(plan.harvest.year)
    outline = reproject(plan.field.boundary, LON_LAT, grid.crs)
    headland = ~pixels_inside(shapely.buffer(outline, -min(HEADLAND_METRES, _reach(outline))), grid)
    persistence = 1 + 0.3 * year.normal("persistence")
    vigour = (
        0.05 * region.normal("vigour")
        + 0.05 * year.normal("vigour")
        + plan.scenario.year_vigour.get(plan.harvest.year, 0)
        + plan.scenario.rotation_gain * (plan.crop != plan.previous_crop)
        + 0.08 * field.normal("vigour")
        + 0.05 * season.normal("vigour")
        + 0.09 * persistence * field.pattern("vigour", grid, (70, 500))
        + 0.05 * season.pattern("vigour", grid, (50, 400))
        - np.float32(HEADLAND_LOSS) * headland
    )
    grain_fill = (
        0.03 * region.child(plan.harvest.year).normal("finish")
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
    lasting = field.normal("lasting") + field.pattern("lasting", grid, (60, 300))
    unseen += plan.scenario.lasting_effect * lasting
    usual = USUAL_YIELDS.get(plan.crop, find_crop(plan.crop).max_yield / 3.5)
    yields = usual * np.exp(vigour + grain_fill + unseen - _stress(plan, grid))
    return CropGrowth(grid, pixels_inside(outline, grid), vigour, grain_fill, yields)


def _reach(outline: shapely.Geometry) -> float:
    """A distance by which even the smallest field can shrink without vanishing."""
    return outline.area / outline.length


def _stress(plan: SeasonPlan, grid: Grid) -> np.ndarray:
    drought = weather.late_drought(plan)
    exposure = 0.75 * site.sandiness(plan.field, grid) + 0.3 * site.relative_height(
        plan.field, grid
    )
    return plan.scenario.hidden_stress * (0.55 * drought + exposure * (1 + 0.3 * drought))
