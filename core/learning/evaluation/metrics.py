"""R² and RMSE, computed from a few statistics per season so that pixels need not stay in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

BOOTSTRAP_DRAWS = 2000
MIN_GAIN = 0.02  # a smaller relative drop in error is taken for chance


@dataclass(frozen=True)
class ErrorStatistics:
    """One season's predictions against its yield map, in t/ha."""

    season: str
    field_id: str = field(metadata={"key": "ground"})
    pixels: float
    observed: float  # means
    predicted: float
    variance: float  # of the observed pixels
    pattern_error: float  # mean squared error once both are centred on their means

    @classmethod
    def of(
        cls, season: str, field_id: str, observed: np.ndarray, predicted: np.ndarray, size: int = 0
    ) -> "ErrorStatistics":
        """If the values are only a sample, `size` is the number of pixels in the whole map."""
        observed, predicted = observed.astype(float), predicted.astype(float)
        moments = observed.mean(), predicted.mean(), observed.var(), (observed - predicted).var()
        return cls(season, field_id, size or len(observed), *map(float, moments))


def compute_metrics(errors: Sequence[ErrorStatistics]) -> dict[str, float]:
    """R² and RMSE, pooled. An R² of values that do not vary is NaN."""
    metrics = _weighted_metrics(errors, np.ones(len(errors)))
    return {name: float(value) for name, value in metrics.items()}


def beats(model: Mapping[str, float], baseline: Mapping[str, float], level: str = "pixel") -> bool:
    return model[f"{level}_rmse"] < (1 - MIN_GAIN) * baseline[f"{level}_rmse"]


def paired_difference(
    first: Sequence[ErrorStatistics], second: Sequence[ErrorStatistics], seed: int = 0
) -> dict[str, list[float]]:
    """Each metric of `first` less that of `second`, with a 95% bootstrap interval by field."""
    by_season = {errors.season: errors for errors in second}
    first = [errors for errors in first if errors.season in by_season]
    second = [by_season[errors.season] for errors in first]
    fields, index = np.unique([errors.field_id for errors in first], return_inverse=True)
    chances = np.full(len(fields), 1 / len(fields))
    draws = np.random.default_rng(seed).multinomial(len(fields), chances, BOOTSTRAP_DRAWS)
    counts = np.vstack([np.ones(len(first)), draws[:, index]])
    of_first, of_second = _weighted_metrics(first, counts), _weighted_metrics(second, counts)
    result = {}
    for name in of_first:
        whole, *resampled = of_first[name] - of_second[name]
        finite = list(filter(np.isfinite, resampled)) or [np.nan]
        result[name] = [float(whole), *np.percentile(finite, [2.5, 97.5]).tolist()]
    return result


def _weighted_metrics(errors: Sequence[ErrorStatistics], counts: np.ndarray) -> dict:
    """`counts` says how often each season is taken, in one row for each set of metrics."""
    columns = attrgetter("pixels", "observed", "predicted", "variance", "pattern_error")
    pixels, observed, predicted, variance, pattern_error = np.array(list(map(columns, errors))).T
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
