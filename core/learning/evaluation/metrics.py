"""Scores of predictions, from a few sums per season so that millions of pixels need no memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

BOOTSTRAP_DRAWS = 2000
MIN_GAIN = 0.02  # a smaller drop in error is luck


@dataclass(frozen=True)
class Tally:
    """One season's predictions against its yield map, in t/ha."""

    season: str
    field_id: str
    pixels: float
    observed: float  # means
    predicted: float
    variance: float  # of the observed pixels
    pattern_error: float  # mean squared error once both are centred on their means

    @classmethod
    def of(
        cls,
        season: str,
        ground: str,
        observed: np.ndarray,
        predicted: np.ndarray,
        stands_for: int | None = None,
    ) -> "Tally":
        observed, predicted = observed.astype(float), predicted.astype(float)
        sums = observed.mean(), predicted.mean(), observed.var(), (observed - predicted).var()
        return cls(season, ground, stands_for or len(observed), *map(float, sums))


def scores_of(tallies: Sequence[Tally]) -> dict[str, float]:
    """R² and RMSE, pooled. An R² of values that do not vary is NaN."""
    scores = _weighted_scores(tallies, np.ones(len(tallies)))
    return {name: float(value) for name, value in scores.items()}


def beats(own: Mapping[str, float], other: Mapping[str, float], level: str = "pixel") -> bool:
    return own[f"{level}_rmse"] < (1 - MIN_GAIN) * other[f"{level}_rmse"]


def paired_difference(
    first: Sequence[Tally], second: Sequence[Tally], seed: int = 0
) -> dict[str, list[float]]:
    """Each score of `first` less that of `second`, with a 95% bootstrap interval by field."""
    others = {each.season: each for each in second}
    first = [each for each in first if each.season in others]
    second = [others[each.season] for each in first]
    grounds, index = np.unique([each.field_id for each in first], return_inverse=True)
    chances = np.full(len(grounds), 1 / len(grounds))
    draws = np.random.default_rng(seed).multinomial(len(grounds), chances, BOOTSTRAP_DRAWS)
    counts = np.vstack([np.ones(len(first)), draws[:, index]])
    ours, theirs = _weighted_scores(first, counts), _weighted_scores(second, counts)
    result = {}
    for name in ours:
        whole, *drawn = ours[name] - theirs[name]
        finite = [each for each in drawn if np.isfinite(each)] or [np.nan]
        result[name] = [float(whole), *np.percentile(finite, [2.5, 97.5]).tolist()]
    return result


def _weighted_scores(tallies: Sequence[Tally], counts: np.ndarray) -> dict[str, np.ndarray]:
    """`counts` says how often each season is taken, in one row for each set of scores."""
    pixels, observed, predicted, variance, pattern_error = np.array(
        [(t.pixels, t.observed, t.predicted, t.variance, t.pattern_error) for t in tallies]
    ).T
    by_field = counts / counts.sum(-1, keepdims=True)
    by_pixel = counts * pixels / (counts * pixels).sum(-1, keepdims=True)

    def between(weights: np.ndarray) -> np.ndarray:
        return (weights * (observed - (weights @ observed)[..., None]) ** 2).sum(-1)

    def r2(error: np.ndarray, total: np.ndarray) -> np.ndarray:
        return 1 - error / np.where(total > 1e-12, total, np.nan)

    level_error = (observed - predicted) ** 2
    pixel_error, field_error = by_pixel @ (level_error + pattern_error), by_field @ level_error
    return {
        "pixel_r2": r2(pixel_error, between(by_pixel) + by_pixel @ variance),
        "pixel_rmse": np.sqrt(pixel_error),
        "field_r2": r2(field_error, between(by_field)),
        "field_rmse": np.sqrt(field_error),
        "within_r2": r2(by_pixel @ pattern_error, by_pixel @ variance),
    }
