"""Yield at a crop's standard moisture."""

import numpy as np

from ..common.crops import Crop
from ..common.errors import InputError
from ..common.moisture import at_moisture
from .columns import as_xy
from .neighbours import kd_tree
from .point_table import PointTable

_NEIGHBOURS = 9
_FALLBACKS = ("moisture", "already_standard")


def max_moisture(crop: Crop) -> float:
    """The highest moisture, in percent, at which the crop can have been harvested."""
    return min(max(60.0, crop.standard_moisture + 25), 99.0)


def has_reading(points: PointTable, crop: Crop) -> np.ndarray:
    moisture = points.column("moisture")
    return (moisture > 0) & (moisture <= max_moisture(crop))


def scale_to_standard(
    points: PointTable,
    crop: Crop,
    moisture: float | None = None,
    already_standard: bool = False,
    standard_moisture: float | None = None,
) -> PointTable:
    """Add `dry_yield`. `moisture` and `already_standard` apply only to a log without readings."""
    if moisture is not None and already_standard:
        raise InputError("Set `moisture` or `already_standard`, not both.", needs=_FALLBACKS)
    basis = crop.standard_moisture if standard_moisture is None else standard_moisture
    measured, known = points.column("moisture").copy(), has_reading(points, crop)
    if crop.sold_fresh:
        # What a monitor logs as the moisture of beet or cotton is a leftover setting.
        measured[:] = crop.standard_moisture
    elif known.any():
        if not known.all():
            measured[~known] = _of_neighbours(points.position, measured, known)
    elif moisture is not None:
        measured[:] = moisture
    elif already_standard:
        measured[:] = basis
    else:
        raise InputError(
            "The points have no usable moisture readings. Give the grain's moisture at harvest as "
            f"`moisture`, or set `already_standard` if the yield is already at {basis:g}%.",
            needs=_FALLBACKS,
        )
    dry = at_moisture(points.column("wet_yield"), measured=measured, target=basis)
    return points.assign(moisture=measured, dry_yield=dry)


def _of_neighbours(position: np.ndarray, measured: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each point without a reading, the median of the nearest readings."""
    placed = np.isfinite(position)
    estimate = np.full(len(position), np.median(measured[known]))
    donors, takers = known & placed, ~known & placed
    if donors.any() and takers.any():
        ranks = list(range(1, min(_NEIGHBOURS, donors.sum()) + 1))
        _, nearest = kd_tree(position[donors]).query(as_xy(position[takers]), ranks)
        estimate[takers] = np.median(measured[donors][nearest], axis=1)
    return estimate[~known]


def basis_of(points: PointTable) -> float | None:
    """The moisture that the points' dry yield refers to, where their columns show it."""
    wet, dry, measured = map(points.column, ("wet_yield", "dry_yield", "moisture"))
    known = (wet > 0) & (dry > 0) & (measured >= 0)
    if not known.any():
        return None
    return round(float(np.median(100 - (100 - measured[known]) * wet[known] / dry[known])), 2)
