"""Stacking the base learners' predictions into a field's level plus the pattern within it.

Level and pattern are each a linear blend, fitted on out-of-fold predictions. Part of the level is
left to a straight line on the canopy's chlorophyll, which holds up in new places. Weather, soil and
terrain then correct the residuals, each only if cross-validation shows that it clearly helps.
"""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from .ridge import Ridge, fit_ridge

LEVEL_LEARNERS = 2  # the first learners predict yield itself, the others only its pattern
WEIGHT_SPREAD = 0.25  # the prior's standard deviation around equal weights
PATCHES_PER_FIELD = 10  # about so many parts of a field have independent errors
# With so many seasons, the learners get half their weight in the level. From a few fields they also
# learn to recognise neighbours, which holding out fields does not reveal.
HALF_TRUST_SEASONS = 100
# A pattern's contrast is partly noise and haze. It is drawn to the usual one by one of these powers
# of their ratio, and never raised by more than this factor.
DAMPINGS, MAX_BOOST = (0.0, 0.5), 1.5
MIN_SPREAD = 0.01  # of chlorophyll; less is the sensor's noise
MIN_T_STATISTIC = 2.0
CORRECTION_PENALTIES = (0.1, 1.0, 10.0)


@dataclass(frozen=True)
class PixelGroups:
    """Which season, or other group, each pixel belongs to."""

    index: Tensor
    count: int

    def means(self, rows: Tensor) -> Tensor:
        """(row, pixel) to (row, group), ignoring missing values."""
        # On the processor, because a GPU adds in another order each time.
        values, index = rows.cpu(), self.index.cpu()
        empty = values.new_zeros(len(rows), self.count)
        totals = empty.index_add(1, index, values.nan_to_num())
        return (totals / empty.index_add(1, index, values.isfinite().float())).to(rows.device)

    def centred(self, rows: Tensor) -> Tensor:
        return rows - self.means(rows)[:, self.index]


@dataclass(frozen=True)
class StackerInputs:
    seasons: PixelGroups
    predictions: Tensor  # (learner, pixel)
    chlorophyll: Tensor  # (pixel,), less the crop's usual
    static: dict[str, Tensor]  # (feature, pixel)
    weather: Tensor | None  # (feature, season)

    @property
    def field_chlorophyll(self) -> Tensor:
        return self.seasons.means(self.chlorophyll[None])[0]

    def levels(self) -> tuple[Tensor, dict[str, Tensor]]:
        static = {name: self.seasons.means(rows) for name, rows in self.static.items()}
        weather = {} if self.weather is None else {"weather": self.weather}
        return self.seasons.means(self.predictions[:LEVEL_LEARNERS]), static | weather

    def patterns(
        self, contrasts: Tensor | None, damping: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        static = {name: self.seasons.centred(rows) for name, rows in self.static.items()}
        patterns = self.seasons.centred(self.predictions)
        if contrasts is not None:
            actual = self.seasons.means(patterns.square()).sqrt().clamp(min=1e-6)
            factors = (contrasts[:, None] / actual).pow(damping).clamp(max=MAX_BOOST)
            patterns *= factors[:, self.seasons.index]
        return patterns, static


@dataclass(frozen=True)
class Blend:
    weights: Tensor
    corrections: dict[str, Ridge]

    def __call__(self, predictions: Tensor, covariates: dict[str, Tensor]) -> Tensor:
        result = self.weights @ predictions
        for name in sorted(self.corrections.keys() & covariates.keys()):
            result = result + self.corrections[name](covariates[name])
        return result


@dataclass(frozen=True)
class Stacker:
    level: Blend
    pattern: Blend
    response: float = 0  # of the level to chlorophyll
    contrasts: Tensor | None = None  # the usual standard deviation of each learner's pattern
    damping: float = 0

    @property
    def modalities(self) -> set[str]:
        return {*self.level.corrections, *self.pattern.corrections}

    def __call__(self, inputs: StackerInputs) -> Tensor:
        levels = self.level(*inputs.levels()) + self.response * inputs.field_chlorophyll
        pattern = self.pattern(*inputs.patterns(self.contrasts, self.damping))
        return levels[inputs.seasons.index] + pattern

    @classmethod
    def fit(
        cls, inputs: StackerInputs, target: Tensor, folds: Tensor, groups: Tensor
    ) -> tuple["Stacker", Tensor, Counter[str]]:
        """The stacker, its out-of-fold predictions, and the squared error each modality removed.

        `folds` numbers each season's fold, and `groups` its field or year.
        """
        index, means = inputs.seasons.index, inputs.seasons.means(target[None])[0]
        cases = min(inputs.seasons.count, 5 * len(groups.unique()))
        learners, covariates = inputs.levels()
        weights = _blend_weights(learners, means, cases) * cases / (cases + HALF_TRUST_SEASONS)
        levels = weights @ learners
        response, by_chlorophyll = _fit_response(inputs.field_chlorophyll, means - levels, folds)
        level, levels, level_gains = _corrected(
            weights, levels + by_chlorophyll, covariates, means, folds, groups
        )

        centred, patches = target - means[index], cases * PATCHES_PER_FIELD
        contrasts = inputs.seasons.centred(inputs.predictions).square().mean(1).sqrt()
        fits = []
        for damping in DAMPINGS:
            learners, covariates = inputs.patterns(contrasts, damping)
            weights = _blend_weights(learners, centred, patches)
            fits.append((damping, weights, weights @ learners))
        damping, weights, patterns = min(fits, key=lambda fit: float((fit[2] - centred).norm()))
        pattern, patterns, pattern_gains = _corrected(
            weights, patterns, covariates, centred, folds[index], groups[index]
        )
        gains = Counter(pattern_gains)
        gains.update(level_gains)
        return cls(level, pattern, response, contrasts, damping), levels[index] + patterns, gains


def _blend_weights(predictions: Tensor, target: Tensor, independent_cases: int) -> Tensor:
    equal = predictions.new_full((len(predictions),), 1 / len(predictions))
    error = target - equal @ predictions
    prior = error.square().mean() / (independent_cases * WEIGHT_SPREAD**2) + 1e-9
    gram = predictions @ predictions.T / len(target) + prior * torch.diag(torch.ones_like(equal))
    return (equal + torch.linalg.solve(gram, predictions @ error / len(target))).clamp(min=0)


def _fit_response(chlorophyll: Tensor, target: Tensor, folds: Tensor) -> tuple[float, Tensor]:
    """A slope that is never negative, and its out-of-fold predictions."""
    masks, squares = training_masks(folds).float(), chlorophyll.square()
    # Shrunk as if by one more season, which showed no response.
    slopes = masks @ (chlorophyll * target) / (masks @ squares + squares.mean() + MIN_SPREAD**2)
    slopes = slopes.clamp(min=0)
    return float(slopes[0]), slopes[1:][folds] * chlorophyll


def _corrected(
    weights: Tensor,
    held_out: Tensor,
    covariates: dict[str, Tensor],
    target: Tensor,
    folds: Tensor,
    groups: Tensor,
) -> tuple[Blend, Tensor, dict[str, float]]:
    """The blend with the corrections that help, its predictions, and each correction's gain."""
    corrections, gains = {}, {}
    for name, table in covariates.items():
        error = target - held_out
        ridge, by_model = fit_ridge(table, error, training_masks(folds), CORRECTION_PENALTIES)
        correction = out_of_fold(by_model[1:], folds)
        gain = error.square() - (error - correction).square()
        if _is_significant(gain, groups):
            corrections[name], gains[name] = ridge, float(gain.mean())
            held_out = held_out + correction
    return Blend(weights, corrections), held_out, gains


def _is_significant(gain: Tensor, groups: Tensor) -> bool:
    names, index = groups.unique(return_inverse=True)
    gains, count = PixelGroups(index, len(names)).means(gain[None])[0], len(names)
    return count > 2 and bool(gains.mean() > MIN_T_STATISTIC * gains.std() / count**0.5)


def training_masks(folds: Tensor) -> Tensor:
    """(model, column): the first model trains on everything, each later one on all but one fold."""
    return folds != torch.arange(-1, int(folds.max()) + 1, device=folds.device)[:, None]


def out_of_fold(predictions: Tensor, folds: Tensor) -> Tensor:
    """From (fold, column), each column's prediction by the model that left it out."""
    return predictions.gather(0, folds[None])[0]
