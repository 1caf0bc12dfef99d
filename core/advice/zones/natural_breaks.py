"""Jenks natural breaks of a productivity map, and the number of classes to suggest."""

from dataclasses import dataclass

import numpy as np

BINS = 256
MAX_SUGGESTED = 6
# One more zone must explain this much more of the variance ...
MIN_GAIN = 0.05
# ... and all zones must differ by this share of the field's mean yield.
MIN_CONTRAST = 0.05


@dataclass(frozen=True)
class Classification:
    breaks: np.ndarray
    means: np.ndarray
    explained: float  # share of the variance


def natural_breaks(values: np.ndarray, most: int) -> list[Classification]:
    """The classifications into 1 to `most` classes with the least variance within them.

    This is k-means in one dimension, solved exactly over a histogram, so it needs no seed.
    The list is shorter if there are fewer than `most` distinct values.
    """
    # A few extreme pixels would otherwise get a class that is too small to farm.
    values = np.clip(values, *np.percentile(values, [2, 98])).astype(float).round(6)
    counts, edges = np.histogram(values, BINS)
    sums, used = np.histogram(values, edges, weights=values)[0], counts > 0
    lower, upper = edges[:-1][used], edges[1:][used]
    count, total = (np.concatenate([[0], np.cumsum(bins[used])]) for bins in (counts, sums))
    # score[i, j]: what a class of the bins i to j - 1 adds to the sum of squares between classes.
    sizes = count[None, :] - count[:, None]
    squares = (total[None, :] - total[:, None]) ** 2 / np.maximum(sizes, 1)
    score = np.where(sizes > 0, squares, -np.inf)
    spread = max(values.var() * len(values), 1e-12)
    best, found = score[0], []
    starts: list[np.ndarray] = []
    for _ in range(min(most, len(lower))):
        cuts = [len(lower)]
        for start in reversed(starts):
            cuts.insert(0, start[cuts[0]])
        inner, ends = np.array(cuts[:-1], int), [0, *cuts]
        means = np.diff(total[ends]) / np.diff(count[ends])
        explained = (best[-1] - score[0, -1]) / spread
        found.append(Classification((upper[inner - 1] + lower[inner]) / 2, means, float(explained)))
        candidates = best[:, None] + score
        best = candidates.max(axis=0)
        starts.append(candidates.argmax(axis=0))
    return found


def suggest_classes(values: np.ndarray) -> Classification:
    """The classification after which one more zone is not worth managing."""
    chosen, *finer = natural_breaks(values, MAX_SUGGESTED)
    for classification in finer:
        gain = classification.explained - chosen.explained
        if gain < MIN_GAIN or np.diff(classification.means).min() < MIN_CONTRAST:
            break
        chosen = classification
    return chosen
