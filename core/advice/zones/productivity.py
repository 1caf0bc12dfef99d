"""A field's productivity and yield stability over several seasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...common.smoothing import gaussian_smooth

STABILITY = {1: "low", 2: "unstable", 3: "high"}
LOW, UNSTABLE, HIGH = STABILITY
# An even season shows mostly noise, which must not be blown up into a pattern.
MAX_STRETCH = 2.0


@dataclass(frozen=True)
class ProductivityHistory:
    productivity: np.ndarray  # mean over the seasons of yield / that season's field mean
    variation: np.ndarray  # its standard deviation between seasons; NaN with fewer than two
    seasons: int

    def stability(self, unstable_above: float) -> np.ndarray:
        """The keys of `STABILITY`; NaN where fewer than two seasons have data."""
        level = np.where(self.productivity >= 1, HIGH, LOW)
        classes = np.where(self.variation > unstable_above, UNSTABLE, level)
        return np.where(np.isfinite(self.variation), classes, np.nan)


def combine_seasons(seasons: Sequence[np.ndarray], blur: float) -> ProductivityHistory:
    """Combine normalised seasons.

    Each is blurred first, or the monitor's noise would pass for variation between years.
    """
    stack = np.ma.masked_invalid(
        _equalise_spread([gaussian_smooth(season, blur) for season in seasons])
    )
    variation = stack.std(axis=0, ddof=min(1, len(seasons) - 1)).filled(np.nan)
    variation[stack.count(axis=0) < 2] = np.nan
    # Maps that lie side by side, as after two fields became one, are one season together.
    count = int(stack.count(axis=0).max())
    return ProductivityHistory(stack.mean(axis=0).filled(np.nan), variation, count)


def _equalise_spread(seasons: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Stretch every season to the seasons' average standard deviation.

    Corn varies far more within a field than soybeans. Unstretched, it would dominate the mean, and
    ground that is best every year would seem unstable.
    """
    spreads = np.array([np.nanstd(season) for season in seasons]) + 1e-9
    stretches = np.minimum(spreads.mean() / spreads, MAX_STRETCH)
    return [
        np.maximum(1 + (season - 1) * stretch, 0)
        for season, stretch in zip(seasons, stretches, strict=True)
    ]
