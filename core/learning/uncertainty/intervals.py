"""Prediction intervals, calibrated on the errors for held-out fields or years.

The errors of a field's pixels are correlated, and so are those of a year's fields. That shared part
is estimated from only as many cases as there are fields or years, so Student's t widens it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

from ..data.labelled_season import count_fields
from ..data.splits import MIN_FIELDS
from ..data.training_set import TargetScaler
from ..features.edges import on_border
from ..models.estimator import HeldOutPrediction

# Levels of 50% to 99% have both their tails on this grid.
QUANTILES = np.linspace(0.005, 0.995, 199)
# A crop's error counts as much as the error of all crops once it has so many seasons.
PRIOR_SEASONS = 8


@dataclass(frozen=True)
class IntervalCalibration:
    """Errors in the normalised target, for one lead time and one hold-out kind."""

    quantiles: list[float]  # of the pixels' errors, each divided by its factors
    crop_factors: dict[str, float]
    border_factors: list[float] = field(metadata={"key": "rim_factors"})  # inside, then border
    pixel_mse: float = field(metadata={"key": "pixel"})
    field_mse: float = field(metadata={"key": "field"})  # of field means, less their year's error
    year_mse: float = field(metadata={"key": "year"})
    fields: int
    years: int

    @classmethod
    def fit(
        cls, held_out: Sequence[HeldOutPrediction], scaler: TargetScaler
    ) -> "IntervalCalibration | None":
        """None if too few fields were held out."""
        dataset = [prediction.sample.season for prediction in held_out]
        if (fields := count_fields(dataset)) < MIN_FIELDS:
            return None
        errors, borders = [], []
        for held, season in zip(held_out, dataset, strict=True):
            errors.append(scaler.transform(held.observed, season.crop) - held.normalised)
            borders.append(on_border(held.sample.pixels.edges)[: len(errors[-1])].cpu().numpy())
        sizes = np.array(list(map(len, errors)))
        weights = np.repeat([held.sample.map_pixels for held in held_out] / sizes, sizes)
        crops = np.array([season.crop for season in dataset])
        pooled, crop_of = np.concatenate(errors), np.repeat(crops, sizes)

        def mean_square(values: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> float:
            return float(np.average(values[chosen] ** 2, weights=weights[chosen])) + 1e-12

        crop_factors = {}
        for crop, count in zip(*np.unique(crops, return_counts=True), strict=True):
            ratio = mean_square(pooled, crop_of == crop) / mean_square(pooled)
            shrunk = (count * ratio + PRIOR_SEASONS) / (count + PRIOR_SEASONS)
            crop_factors[str(crop)] = float(np.sqrt(shrunk))
        factors = np.array([crop_factors[crop] for crop in crops])
        pooled = pooled / np.repeat(factors, sizes)
        pixel_mse, border = mean_square(pooled), np.concatenate(borders)
        border_factors = [
            float(np.sqrt(mean_square(pooled, part) / pixel_mse)) if part.any() else 1.0
            for part in (~border, border)
        ]
        pooled = pooled / np.take(border_factors, border)
        quantiles = np.quantile(pooled, QUANTILES, weights=weights, method="inverted_cdf")

        means = np.array([error.mean() for error in errors]) / factors
        years, index = np.unique([season.year for season in dataset], return_inverse=True)
        shared = np.bincount(index, means) / np.bincount(index) * (held_out[0].holdout == "year")
        mse = pixel_mse, float(np.mean((means - shared[index]) ** 2)), float(np.mean(shared**2))
        return cls(quantiles.tolist(), crop_factors, border_factors, *mse, fields, len(years))

    def pixel_offsets(self, crop: str, border: np.ndarray, level: float) -> np.ndarray:
        """What to add to each pixel's prediction for its lower and its upper bound."""
        tails = np.interp([(1 - level) / 2, (1 + level) / 2], QUANTILES, self.quantiles)
        widened = (self._field_margin(level) / ndtri((1 + level) / 2)) ** 2
        inflation = np.sqrt(1 + (widened - self.field_mse - self.year_mse) / self.pixel_mse)
        # Even for a biased model, the prediction must lie inside its interval.
        tails = np.array([min(tails[0], 0), max(tails[1], 0)]) * inflation * self._factor(crop)
        return np.outer(tails, np.take(self.border_factors, border))

    def field_margin(self, crop: str, level: float) -> float:
        return self._field_margin(level) * self._factor(crop)

    def _field_margin(self, level: float) -> float:
        cases = np.array([self.fields, self.years])
        widths = stdtrit(np.maximum(cases - 1, 1), (1 + level) / 2)
        return float(np.sqrt(widths**2 @ [self.field_mse, self.year_mse]))

    def _factor(self, crop: str) -> float:
        return self.crop_factors.get(crop, max(self.crop_factors.values()))
