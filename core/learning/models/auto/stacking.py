"""From the learners' answers to one score: a field's level plus the pattern within it.

Both are blends that are fitted on held-out answers. Weather, soil and terrain then correct what
is left, each only if it clearly helps on groups that its correction has not seen either.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .ridge import Ridge, fit_ridge

LEVEL_LEARNERS = 2  # the first answers are of yield itself; the rest are of its pattern alone
WEIGHT_SPREAD = 0.25  # the prior's, around equal weights
PATCHES_PER_FIELD = 10  # about so many parts of a field err independently
MIN_EVIDENCE = 2.0  # standard errors
CORRECTION_PENALTIES = (0.1, 1.0, 10.0)


@dataclass(frozen=True)
class Groups:
    """Which season, or other group, each pixel belongs to."""

    index: Tensor
    count: int

    def means(self, rows: Tensor) -> Tensor:
        """(row, pixel) to (row, group), passing over missing values."""
        # On the processor, because a GPU adds in another order each time.
        values, index = rows.cpu(), self.index.cpu()
        empty = values.new_zeros(len(rows), self.count)
        totals = empty.index_add(1, index, values.nan_to_num())
        return (totals / empty.index_add(1, index, values.isfinite().float())).to(rows.device)

    def centred(self, rows: Tensor) -> Tensor:
        return rows - self.means(rows)[:, self.index]


@dataclass(frozen=True)
class Evidence:
    """What a finish reads, for the pixels of some seasons."""

    seasons: Groups
    answers: Tensor  # (learner, pixel)
    static: dict[str, Tensor]  # (feature, pixel)
    weather: Tensor | None  # (feature, season)

    def levels(self) -> tuple[Tensor, dict[str, Tensor]]:
        inputs = {name: self.seasons.means(rows) for name, rows in self.static.items()}
        weather = {} if self.weather is None else {"weather": self.weather}
        return self.seasons.means(self.answers[:LEVEL_LEARNERS]), inputs | weather

    def patterns(self) -> tuple[Tensor, dict[str, Tensor]]:
        inputs = {name: self.seasons.centred(rows) for name, rows in self.static.items()}
        return self.seasons.centred(self.answers), inputs


@dataclass(frozen=True)
class Blend:
    weights: Tensor
    corrections: dict[str, Ridge]

    def __call__(self, answers: Tensor, inputs: dict[str, Tensor]) -> Tensor:
        result = self.weights @ answers
        for name in sorted(self.corrections.keys() & inputs.keys()):
            result = result + self.corrections[name](inputs[name])
        return result

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Blend":
        corrections = {name: Ridge(**each) for name, each in state["corrections"].items()}
        return cls(state["weights"], corrections)


@dataclass(frozen=True)
class Finish:
    level: Blend
    pattern: Blend

    @property
    def modalities(self) -> set[str]:
        return {*self.level.corrections, *self.pattern.corrections}

    def __call__(self, evidence: Evidence) -> Tensor:
        levels = self.level(*evidence.levels())
        return levels[evidence.seasons.index] + self.pattern(*evidence.patterns())

    @classmethod
    def fit(
        cls, evidence: Evidence, target: Tensor, folds: Tensor, units: Tensor
    ) -> tuple["Finish", Tensor, dict[str, float]]:
        """Also the held-out scores, and the squared error that each modality removed.

        `folds` and `units` number each season's fold, and its field or year.
        """
        seasons, index = evidence.seasons, evidence.seasons.index
        means = seasons.means(target[None])[0]
        independent = min(seasons.count, 5 * len(units.unique()))
        level, levels, level_gains = _fit_blend(
            *evidence.levels(), means, folds, units, independent
        )
        pattern, patterns, gains = _fit_blend(
            *evidence.patterns(),
            target - means[index],
            folds[index],
            units[index],
            independent * PATCHES_PER_FIELD,
        )
        for name, gain in level_gains.items():
            gains[name] = gains.get(name, 0) + gain
        return cls(level, pattern), levels[index] + patterns, gains


def _fit_blend(
    answers: Tensor,
    inputs: dict[str, Tensor],
    target: Tensor,
    folds: Tensor,
    units: Tensor,
    independent: int,
) -> tuple[Blend, Tensor, dict[str, float]]:
    equal = answers.new_full((len(answers),), 1 / len(answers))
    error = target - equal @ answers
    prior = error.square().mean() / (independent * WEIGHT_SPREAD**2) + 1e-9
    gram = answers @ answers.T / len(target) + prior * torch.diag(torch.ones_like(equal))
    weights = (equal + torch.linalg.solve(gram, answers @ error / len(target))).clamp(min=0)
    held_out = weights @ answers
    corrections, gains = {}, {}
    for name, table in inputs.items():
        error = target - held_out
        ridge, predictions = fit_ridge(table, error, taught_by(folds), CORRECTION_PENALTIES)
        correction = own_fold(predictions[1:], folds)
        gain = error.square() - (error - correction).square()
        if _is_evident(gain, units):
            corrections[name], gains[name] = ridge, float(gain.mean())
            held_out = held_out + correction
    return Blend(weights, corrections), held_out, gains


def _is_evident(gain: Tensor, units: Tensor) -> bool:
    names, index = units.unique(return_inverse=True)
    gains = Groups(index, len(names)).means(gain[None])[0]
    return len(gains) > 2 and bool(gains.mean() > MIN_EVIDENCE * gains.std() / len(gains) ** 0.5)


def taught_by(folds: Tensor) -> Tensor:
    """What each model learns from: first everything, then all but each fold."""
    return folds != torch.arange(-1, int(folds.max()) + 1, device=folds.device)[:, None]


def own_fold(predictions: Tensor, folds: Tensor) -> Tensor:
    """From (fold, column), each column's prediction by the model that left it out."""
    return predictions.gather(0, folds[None])[0]
