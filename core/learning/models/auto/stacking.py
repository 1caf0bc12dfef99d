"""Stacking the base learners' predictions into a field's level plus the pattern within it.

Level and pattern are each a linear blend, fitted on out-of-fold predictions. Weather, soil and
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
    static: dict[str, Tensor]  # (feature, pixel)
    weather: Tensor | None  # (feature, season)

    def levels(self) -> tuple[Tensor, dict[str, Tensor]]:
        static = {name: self.seasons.means(rows) for name, rows in self.static.items()}
        weather = {} if self.weather is None else {"weather": self.weather}
        return self.seasons.means(self.predictions[:LEVEL_LEARNERS]), static | weather

    def patterns(self) -> tuple[Tensor, dict[str, Tensor]]:
        static = {name: self.seasons.centred(rows) for name, rows in self.static.items()}
        return self.seasons.centred(self.predictions), static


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

    @property
    def modalities(self) -> set[str]:
        return {*self.level.corrections, *self.pattern.corrections}

    def __call__(self, inputs: StackerInputs) -> Tensor:
        return self.level(*inputs.levels())[inputs.seasons.index] + self.pattern(*inputs.patterns())

    @classmethod
    def fit(
        cls, inputs: StackerInputs, target: Tensor, folds: Tensor, groups: Tensor
    ) -> tuple["Stacker", Tensor, Counter[str]]:
        """The stacker, its out-of-fold predictions, and the squared error each modality removed.

        `folds` numbers each season's fold, and `groups` its field or year.
        """
        index, means = inputs.seasons.index, inputs.seasons.means(target[None])[0]
        cases = min(inputs.seasons.count, 5 * len(groups.unique()))
        level, levels, level_gains = _fit_blend(*inputs.levels(), means, folds, groups, cases)
        centred, patches = target - means[index], cases * PATCHES_PER_FIELD
        pattern, patterns, pattern_gains = _fit_blend(
            *inputs.patterns(), centred, folds[index], groups[index], patches
        )
        gains = Counter(pattern_gains)
        gains.update(level_gains)
        return cls(level, pattern), levels[index] + patterns, gains


def _fit_blend(
    predictions: Tensor,
    covariates: dict[str, Tensor],
    target: Tensor,
    folds: Tensor,
    groups: Tensor,
    independent_cases: int,
) -> tuple[Blend, Tensor, dict[str, float]]:
    equal = predictions.new_full((len(predictions),), 1 / len(predictions))
    error = target - equal @ predictions
    prior = error.square().mean() / (independent_cases * WEIGHT_SPREAD**2) + 1e-9
    gram = predictions @ predictions.T / len(target) + prior * torch.diag(torch.ones_like(equal))
    weights = (equal + torch.linalg.solve(gram, predictions @ error / len(target))).clamp(min=0)
    held_out = weights @ predictions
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
