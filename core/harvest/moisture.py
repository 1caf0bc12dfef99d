"""Yield at a crop's standard moisture."""

from dataclasses import dataclass
from typing import TypeVar

import geopandas as gpd
import numpy as np

from ..common.crops import Crop
from ..common.errors import InputError
from .columns import as_xy, numbers, places
from .neighbours import kd_tree

_NEIGHBOURS = 9

Amount = TypeVar("Amount", float, np.ndarray)


@dataclass(frozen=True)
class Scaled:
    points: gpd.GeoDataFrame
    filled: int  # points that took their neighbours' moisture
    basis: float  # %


def at_moisture(amount: Amount, *, measured: Amount | float, standard: float) -> Amount:
    """What grain of the `measured` moisture weighs at the `standard` one, both in percent."""
    return amount * (100 - measured) / (100 - standard)


def wettest(crop: Crop) -> float:
    """The highest moisture, in percent, at which the crop can have been harvested."""
    return min(max(60.0, crop.standard_moisture + 25), 99.0)


def scale_to_standard(
    points: gpd.GeoDataFrame,
    crop: Crop,
    moisture: float | None = None,
    already_standard: bool = False,
    standard_moisture: float | None = None,
) -> Scaled:
    """Add `dry_yield`. `moisture` and `already_standard` speak only for a log without readings."""
    if moisture is not None and already_standard:
        raise InputError("Set `moisture` or `already_standard`, not both.")
    basis = crop.standard_moisture if standard_moisture is None else standard_moisture
    measured = numbers(points, "moisture").copy()
    known = (measured > 0) & (measured <= wettest(crop))
    if known.any():
        if not known.all():
            measured[~known] = _of_neighbours(places(points), measured, known)
    elif moisture is not None:
        measured[:] = moisture
    elif already_standard:
        measured[:] = basis
    else:
        raise InputError(
            "The points have no usable moisture readings. Give the grain's moisture at harvest as "
            f"`moisture`, or set `already_standard` if the yield is already at {basis:g}%."
        )
    dry = at_moisture(numbers(points, "wet_yield"), measured=measured, standard=basis)
    filled = int((~known).sum()) if known.any() else 0
    return Scaled(points.assign(moisture=measured, dry_yield=dry), filled, basis)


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


def basis_of(points: gpd.GeoDataFrame) -> float | None:
    """The moisture that the points' dry yield refers to, where their columns show it."""
    wet, dry, measured = (numbers(points, name) for name in ("wet_yield", "dry_yield", "moisture"))
    known = (wet > 0) & (dry > 0) & (measured >= 0)
    if not known.any():
        return None
    return round(float(np.median(100 - (100 - measured[known]) * wet[known] / dry[known])), 2)
