"""The pattern within a field, as each pixel's share above or below the field's mean."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ...common.smoothing import fill_gaps, gaussian_smooth
from ...common.yield_pattern import normalised

BLUR_PIXELS = 1.0
# The prior for the share of a map's variance that lasts, and the pairs of maps that it is worth.
PERSISTENCE, PRIOR_PAIRS = 0.5, 1
FEWEST_PIXELS = 10
# Two sources are never taken as more alike than this, which would amplify their differences.
MAX_CORRELATION = 0.7


def lasting_pattern(maps: Sequence[np.ndarray], inside: np.ndarray) -> np.ndarray | None:
    """What to expect again of these maps, which may be of any crops and cover parts of the field.

    The fewer they are and the less they agree, the flatter it is.
    """
    shares = [gaussian_smooth(normalised(values), BLUR_PIXELS) - 1 for values in maps]
    if not (shares := [values for values in shares if np.nanstd(values) > 1e-4]):
        return None
    spreads = [np.nanstd(values) for values in shares]
    scores = np.ma.masked_invalid(shares) / np.reshape(spreads, (-1, 1, 1))
    products = [first * second for first, second in combinations(scores, 2)]
    agreements = [pair.mean() for pair in products if pair.count() >= FEWEST_PIXELS]
    lasting = (sum(agreements) + PRIOR_PAIRS * PERSISTENCE) / (len(agreements) + PRIOR_PAIRS)
    lasting, count = np.clip(lasting, 0.05, 0.95), scores.count(axis=0)
    reliability = count * lasting / (1 + np.maximum(count - 1, 0) * lasting)
    pattern = (scores.mean(axis=0) * reliability * np.mean(spreads)).filled(np.nan)
    return fill_gaps(pattern, inside)


def combine(patterns: Sequence[np.ndarray]) -> np.ndarray:
    """The best linear blend of patterns that are each unbiased alone, and have a mean of 0.

    What they share counts once, and what only one of them shows counts in full.
    """
    stack = np.array(patterns, float)
    stack -= stack.mean(1, keepdims=True)
    spreads = stack.std(1) + 1e-9
    correlation = stack @ stack.T / stack.shape[1] / np.outer(spreads, spreads)
    correlation = correlation.clip(0, MAX_CORRELATION)
    np.fill_diagonal(correlation, 1)
    weights = np.linalg.solve(correlation, spreads) / spreads
    return weights.clip(0, 1) @ stack
