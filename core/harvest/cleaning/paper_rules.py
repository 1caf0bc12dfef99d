"""The rules of the YieldSAT paper."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from ...common.crops import Crop
from ..columns import is_nil, numbers, seconds
from ..moisture import wettest
from ..points import EARLIEST_HARVEST
from ..strays import clusters
from .removal_flags import Reason, RemovalFlags

_DAY = 86_400
SEASON_GAP = 120 * _DAY  # s; records further apart are not of one harvest


def remove_impossible(
    points: pd.DataFrame, position: np.ndarray, crop: Crop, flags: RemovalFlags
) -> None:
    """Remove impossible positions, times and moistures."""
    flags.remove(Reason.POSITION, clusters(position) < 0)
    flags.remove(Reason.TIME, is_mistimed(seconds(points)))
    moisture = numbers(points, "moisture")
    flags.remove(Reason.MOISTURE, (moisture < 0) | (moisture > wettest(crop)))


def apply_paper_rules(
    points: pd.DataFrame, max_yield: float, flags: RemovalFlags
) -> dict[str, float]:
    """Remove what remains after the impossible, and return the thresholds."""
    flags.remove(Reason.HEADER_UP, numbers(points, "header_on") == 0)
    for name in ("speed", "distance", "swath"):
        flags.remove(Reason.STANDING, is_nil(numbers(points, name)))
    wet = numbers(points, "wet_yield")
    flags.remove(Reason.NO_YIELD, ~(wet >= 0))
    flags.remove(Reason.ZERO_YIELD, wet == 0)
    flags.remove(Reason.CROP_MAXIMUM, wet > max_yield)
    kept = wet[flags.kept]
    if len(kept) < 2 or np.ptp(kept) == 0:
        return {"max_yield": max_yield}
    low, high = kept.mean() + np.array([-3, 3]) * kept.std()
    flags.remove(Reason.THREE_SIGMA, (wet < low) | (wet > high))
    return {"max_yield": max_yield, "sigma_low": low, "sigma_high": high}


def is_mistimed(time: np.ndarray) -> np.ndarray:
    """Times far from the rest. A whole log on a wrong date still has a good order."""
    known = time[np.isfinite(time)]
    if not len(known):
        return np.zeros(len(time), bool)
    far = np.abs(time - np.quantile(known, 0.5, method="lower")) > SEASON_GAP
    if far.sum() < 0.05 * len(known):
        return far
    epoch, tomorrow = date(1970, 1, 1), date.today() + timedelta(days=2)
    first, last = ((day - epoch).total_seconds() for day in (EARLIEST_HARVEST, tomorrow))
    return far & ((time < first) | (time > last))
