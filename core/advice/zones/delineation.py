"""Management zones of one field, with their statistics."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from ...common.pixel_statistics import finite_mean
from ...common.smoothing import fill_gaps
from ..fields import GriddedField
from .natural_breaks import natural_breaks, suggest_classes
from .polygonise import polygonise
from .productivity import STABILITY, ProductivityHistory


@dataclass(frozen=True)
class Zone:
    shape: shapely.MultiPolygon  # in the CRS of the field's grid
    relative: float  # 1 = the field's mean
    spread: float  # standard deviation of productivity within the zone
    variation: float  # mean standard deviation between seasons
    stability: str | None  # the class of most of its pixels


@dataclass(frozen=True)
class Zoning:
    field: GriddedField
    zones: list[Zone]  # the one that yields least first
    suggested: int
    seasons: int
    explained: float  # the share of productivity's variance that lies between the zones


def delineate_zones(
    field: GriddedField,
    history: ProductivityHistory,
    stability: np.ndarray,
    count: int | None,
    min_area_ha: float,
) -> Zoning:
    """Divide a field into at most `count` zones, by default the suggested number."""
    known = np.isfinite(history.productivity)
    values = history.productivity[known]
    suggestion = suggest_classes(values)
    classification = natural_breaks(values, count)[-1] if count else suggestion
    surface = fill_gaps(history.productivity, field.inside)
    shapes = polygonise(
        np.digitize(surface, classification.breaks), field.grid, field.outline, min_area_ha * 10_000
    )
    covered = [(shape, field.pixels_of(shape)) for shape in shapes.values()]
    covered.sort(key=lambda zone: surface[zone[1]].mean())
    zones = [
        Zone(
            shape=shape,
            relative=float(surface[pixels].mean()),
            spread=float(surface[pixels].std()),
            variation=finite_mean(history.variation[pixels]),
            stability=_commonest(stability[pixels]),
        )
        for shape, pixels in covered
    ]
    sizes = [pixels.sum() for _, pixels in covered]
    within = np.average([zone.spread**2 for zone in zones], weights=sizes)
    explained = 1 - within / surface[field.inside].var() if len(zones) > 1 else 0.0
    return Zoning(field, zones, len(suggestion.means), history.seasons, float(explained))


def zone_numbers(count: int, among: int) -> list[int]:
    """Numbers from 1 to `among` for a field's `count` zones, spread evenly about the middle.

    Rates go by number, so an even field must not get the rate of its neighbour's worst ground.
    """
    centres = ((index + 0.5) * among / count for index in range(count))
    return [int(centre) + 1 if centre < among / 2 else math.ceil(centre) for centre in centres]


def _commonest(stability: np.ndarray) -> str | None:
    classes = stability[np.isfinite(stability)].astype(int)
    return STABILITY[int(np.bincount(classes).argmax())] if classes.size else None
