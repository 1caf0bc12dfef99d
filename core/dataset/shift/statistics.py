"""Whether groups of seasons differ in yield and in reflectance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import kruskal, norm, rankdata
from sklearn.manifold import TSNE

from ...common.scenes import BANDS, Scenes

MIN_GROUP = 3
MIN_EMBEDDED = 10
MIN_CLEAR_SHARE = 0.5
DAYS_BEFORE_HARVEST = np.arange(150, 0, -15)
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Comparison:
    """Field means of the groups that have enough seasons, and the tests between them."""

    factor: str
    groups: dict[str, np.ndarray]
    too_small: list[str]
    statistic: float
    p: float
    pairs: pd.DataFrame  # Dunn's p after Holm's correction

    @property
    def seasons(self) -> int:
        return sum(map(len, self.groups.values()))

    @property
    def effect(self) -> float:
        """η²: the share of the variance in rank that the groups explain, beyond chance."""
        groups = len(self.groups)
        return max(0.0, (self.statistic - groups + 1) / (self.seasons - groups))


def compare(seasons: pd.DataFrame, factor: str) -> Comparison | None:
    """Test the column `yield` by `factor`; None where there is nothing to compare."""
    all_groups = {str(name): part.to_numpy() for name, part in seasons.groupby(factor)["yield"]}
    groups = {name: values for name, values in all_groups.items() if len(values) >= MIN_GROUP}
    if len(groups) < 2 or np.ptp(np.concatenate(list(groups.values()))) == 0:
        return None
    statistic, p = kruskal(*groups.values())
    too_small = [name for name in all_groups if name not in groups]
    return Comparison(factor, groups, too_small, float(statistic), float(p), dunn_test(groups))


def dunn_test(groups: dict[str, np.ndarray]) -> pd.DataFrame:
    """The two-sided p of each pair of groups by Dunn's test, after Holm's correction."""
    sizes = np.array([len(values) for values in groups.values()])
    ranks = rankdata(np.concatenate(list(groups.values())))
    mean_ranks = np.add.reduceat(ranks, sizes.cumsum() - sizes) / sizes
    first, second = np.triu_indices(len(groups), 1)
    # The variance of the ranks themselves includes the correction for ties.
    standard_error = np.sqrt(ranks.var(ddof=1) * (1 / sizes[first] + 1 / sizes[second]))
    p = 2 * norm.sf(abs(mean_ranks[first] - mean_ranks[second]) / standard_error)
    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    pairs = np.ones((len(groups), len(groups)))
    pairs[first, second] = pairs[second, first] = p
    return pd.DataFrame(pairs, list(groups), list(groups))


def shifted(tests: Sequence[tuple[str, Comparison]]) -> list[str]:
    """The names of the tests that stay significant after Bonferroni's correction."""
    return [name for name, test in tests if test.p * len(tests) < SIGNIFICANT]


def reflectance_profile(scenes: Scenes, inside: np.ndarray, harvest: np.datetime64) -> np.ndarray:
    """The field's mean of each band on fixed days before harvest; NaN with too few scenes.

    Counting back from harvest keeps the calendar, and the days that had clouds, from telling
    years and hemispheres apart by themselves.
    """
    clear = scenes.clear[:, inside]
    usable = np.flatnonzero(clear.sum(axis=1) >= max(1, MIN_CLEAR_SHARE * inside.sum()))
    if len(usable) < 2:
        return np.full(len(BANDS) * len(DAYS_BEFORE_HARVEST), np.nan)
    means = np.array([scenes.reflectance[i][:, inside][:, clear[i]].mean(axis=1) for i in usable])
    days = (scenes.dates[usable] - harvest).astype(int)
    return np.concatenate([np.interp(-DAYS_BEFORE_HARVEST, days, band) for band in means.T])


def embed(profiles: np.ndarray, seed: int) -> np.ndarray | None:
    """t-SNE of standardised profiles, NaN for missing ones; None if there are too few."""
    known = np.isfinite(profiles).all(axis=1)
    values = profiles[known]
    if len(values) < MIN_EMBEDDED or (varying := values.std(axis=0) > 0).sum() < 2:
        return None
    values = values[:, varying]
    tsne = TSNE(perplexity=min(30, (len(values) - 1) / 3), max_iter=500, random_state=seed % 2**32)
    embedding = np.full((len(profiles), 2), np.nan)
    embedding[known] = tsne.fit_transform((values - values.mean(axis=0)) / values.std(axis=0))
    return embedding
