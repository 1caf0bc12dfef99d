"""The statistics that reveal local outliers: quartiles of the yields around each fix."""

from functools import partial
from itertools import pairwise

import numpy as np

from ...common.kernels import kernel
from ...common.parallel import in_threads
from ..columns import as_xy
from ..neighbours import kd_tree, spatial_hash
from ..track import Track, positive_median
from .flow_delay_correction import CutLocations

_REACH = 1.8  # swaths
_FEWEST = 4
_NEAREST, _BATCH = 15, 10_000
_MOST_CANDIDATES = 96  # in a row of cells; denser logs are sampled


def nearest_quartiles(
    track: Track, position: np.ndarray, wet: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """For each fix that is `asked`, the lower and upper quartile of the nearest yields."""
    # Thinned to one fix a second, so that the neighbours cover the same ground at any logging rate.
    known = np.flatnonzero(np.isfinite(wet))[:: max(round(1 / track.interval), 1)]
    if not len(known):
        return np.full((2, asked.sum()), np.nan)
    ranks = list(range(1, min(_NEAREST, len(known)) + 1))
    tree, yields = kd_tree(position[known]), wet[known]
    batches = np.array_split(as_xy(position[asked]), 1 + asked.sum() // _BATCH)

    def quartiles(batch: np.ndarray) -> np.ndarray:
        near = np.sort(yields[tree.query(batch, ranks)[1]])
        # Seven times as fast as np.quantile along short rows.
        share, below = np.modf(np.array([0.25, 0.75]) * (len(ranks) - 1))
        low, high = (near.take(below.astype(int) + step, 1, mode="clip") for step in (0, 1))
        return (low + (high - low) * share).T

    return np.hstack(in_threads([partial(quartiles, batch) for batch in batches]))


def adjacent_pass_quartiles(track: Track, cuts: CutLocations, wet: np.ndarray) -> np.ndarray:
    """The three quartiles of the yields on the passes next to each fix; NaN if there are few.

    A fourth row is 1 where those passes lie all to one side.
    """
    fixes, quartiles = np.flatnonzero(np.isfinite(wet)), np.full((4, len(track)), np.nan)
    position, odometer = cuts.position, track.odometer[cuts.fix]
    if len(fixes):
        reach = _REACH * max(track.width, positive_median(track.step, 0.0))
        order, starts, ranges = spatial_hash(position[fixes], reach)
        fixes = fixes[order]
        found = np.full((len(fixes), 4), np.nan)
        fill = partial(_fill_quartiles, found, position[fixes], odometer[fixes], wet[fixes], reach)
        edges = np.linspace(0, len(ranges), 2 + len(fixes) // _BATCH, dtype=int)
        in_threads([partial(fill, starts[a : b + 1], ranges[a:b]) for a, b in pairwise(edges)])
        quartiles[:, fixes] = found.T
    return quartiles


@kernel
def _fill_quartiles(
    quartiles: np.ndarray,
    position: np.ndarray,
    odometer: np.ndarray,
    wet: np.ndarray,
    reach: float,
    starts: np.ndarray,
    ranges: np.ndarray,
) -> None:
    candidates, near = np.empty(3 * _MOST_CANDIDATES, np.int64), np.empty(3 * _MOST_CANDIDATES + 1)
    for cell in range(len(ranges)):
        # Sorted by yield once, for all the fixes of the cell.
        count = 0
        for first, last in ranges[cell]:
            for j in range(first, last, 1 + (last - first) // _MOST_CANDIDATES):
                place = count
                while place and wet[candidates[place - 1]] > wet[j]:
                    candidates[place] = candidates[place - 1]
                    place -= 1
                candidates[place] = j
                count += 1
        for i in range(starts[cell], starts[cell + 1]):
            found, lean = 0, 0j
            for j in candidates[:count]:
                offset = position[j] - position[i]
                close = offset.real**2 + offset.imag**2 <= reach**2
                near[found] = wet[j]
                beside = close & (abs(odometer[j] - odometer[i]) > 1.5 * reach)
                found += beside
                lean += beside * offset
            if found >= _FEWEST:
                quarter = (found - 1) // 4
                quartiles[i, 0], quartiles[i, 2] = near[quarter], near[found - 1 - quarter]
                quartiles[i, 1] = (near[(found - 1) // 2] + near[found // 2]) / 2
                quartiles[i, 3] = abs(lean) / found > 0.4 * reach
