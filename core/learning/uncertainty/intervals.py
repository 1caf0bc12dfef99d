"""How far off a prediction may be, judged from errors on held-out fields or years.

The pixels of a field, and the fields of a year, err together. So that part of the error is known
from only as many cases as there are fields or years, and is widened by Student's t.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ..data.training_set import MIN_FIELDS, HeldOut, Scale
from ..features.edges import on_rim

# Levels of 50% to 99% have both their tails on this grid.
QUANTILES = np.linspace(0.005, 0.995, 199)
# A crop's own error counts as much as that of all crops once it has so many seasons.
PRIOR_SEASONS = 8


@dataclass(frozen=True)
class Calibration:
    """Errors in scores, for one lead and one kind of novelty."""

    quantiles: list[float]  # of the pixels' errors, each divided by its factors
    crop_factors: dict[str, float]
    rim_factors: list[float]  # inside, and on the rim
    # Mean squared errors: of pixels, and of field means apart from and shared with their year.
    pixel: float
    field: float
    year: float
    fields: int
    years: int

    @classmethod
    def fit(cls, held_out: Sequence[HeldOut], scale: Scale) -> "Calibration | None":
        """None where too few fields were held out."""
        examples = [each.sample.example for each in held_out]
        fields = len({each.field_id for each in examples})
        if fields < MIN_FIELDS:
            return None
        errors = [each.errors(scale) for each in held_out]
        sizes = np.array([len(each) for each in errors])
        weights = np.repeat([each.sample.labelled for each in held_out] / sizes, sizes)
        crops = np.array([each.crop for each in examples])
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
        pixel = mean_square(pooled)

        rims = (on_rim(each.sample.pixels.layout[:, : len(each.scores)]) for each in held_out)
        rim = np.concatenate([each.cpu().numpy() for each in rims])
        rim_factors = [
            float(np.sqrt(mean_square(pooled, part) / pixel)) if part.any() else 1.0
            for part in (~rim, rim)
        ]
        pooled = pooled / np.take(rim_factors, rim)
        quantiles = np.quantile(pooled, QUANTILES, weights=weights, method="inverted_cdf")

        means = np.array([each.mean() for each in errors]) / factors
        years, index = np.unique([each.year for each in examples], return_inverse=True)
        shared = np.bincount(index, means) / np.bincount(index) * (held_out[0].novel == "year")
        field, year = float(np.mean((means - shared[index]) ** 2)), float(np.mean(shared**2))
        return cls(
            quantiles.tolist(), crop_factors, rim_factors, pixel, field, year, fields, len(years)
        )

    def pixel_errors(self, crop: str, rim: np.ndarray, level: float) -> np.ndarray:
        """What to add to each pixel's score for its lower and its upper bound."""
        tails = np.interp([(1 - level) / 2, (1 + level) / 2], QUANTILES, self.quantiles)
        widened = (self._field_margin(level) / ndtri((1 + level) / 2)) ** 2
        inflation = np.sqrt(1 + (widened - self.field - self.year) / self.pixel)
        # A biased model must not put its own prediction outside its interval.
        tails = np.array([min(tails[0], 0), max(tails[1], 0)]) * inflation * self._factor(crop)
        return np.outer(tails, np.take(self.rim_factors, rim))

    def field_margin(self, crop: str, level: float) -> float:
        return self._field_margin(level) * self._factor(crop)

    def _field_margin(self, level: float) -> float:
        cases = np.array([self.fields, self.years])
        widths = stdtrit(np.maximum(cases - 1, 1), (1 + level) / 2)
        return float(np.sqrt(widths**2 @ [self.field, self.year]))

    def _factor(self, crop: str) -> float:
        return self.crop_factors.get(crop, max(self.crop_factors.values()))
