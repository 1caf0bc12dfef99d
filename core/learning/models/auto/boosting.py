"""Boosted oblivious trees with random thresholds.

All nodes of a level share one question, so a tree is a few comparisons and one look-up, which
torch does for thousands of pixels at once. Random candidates regularise, and need no sorting.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

CANDIDATES = 24
BATCH = 2048
LEAF_PRIOR = 8.0  # imagined rows with no error in every leaf
HUBER = 2.0  # errors beyond this many standard deviations pull no harder
# Sums of multiples of this are exact, so every device and thread count grows the same trees.
QUANTUM = 2.0**-8
CHECK_EVERY = 20
PIXELS_AT_ONCE, TREES_AT_ONCE = 4096, 32


@dataclass(frozen=True)
class Trees:
    features: Tensor  # (tree, level)
    thresholds: Tensor  # (tree, level)
    leaves: Tensor  # (tree, leaf)

    def __call__(self, table: Tensor) -> Tensor:
        """Predict each column of a (feature, pixel) table."""
        result = table.new_zeros(table.shape[1])
        groups = [
            each.split(TREES_AT_ONCE) for each in (self.features, self.thresholds, self.leaves)
        ]
        for total, part in zip(
            result.split(PIXELS_AT_ONCE), table.split(PIXELS_AT_ONCE, 1), strict=True
        ):
            for features, thresholds, leaves in zip(*groups, strict=True):
                total += _look_up(part, features, thresholds, leaves).sum(0)
        return result


@dataclass(frozen=True)
class Growth:
    trees: int
    depth: int
    rate: float


def boost(
    table: Tensor,
    target: Tensor,
    taught: Tensor,
    first_guess: Tensor,
    odds: Tensor,
    growth: Growth,
    seed: int,
) -> tuple[Trees, Tensor, Tensor]:
    """Grow one model for each row of `taught`, which marks the columns that it learns from.

    The first learns from all and is returned, cut where the others did best on what they had not
    seen; with it come all models' predictions at that point, and each feature's gain. Columns
    must be in random order. `odds` weights the choice of features.
    """
    random = torch.Generator().manual_seed(seed)
    size, per_tree = min(BATCH, len(target)), (growth.trees, growth.depth, CANDIDATES)
    asked = torch.multinomial(odds, torch.Size(per_tree).numel(), True, generator=random)
    asked = asked.view(per_tree).to(table.device)
    limits = table[asked, torch.randint(len(target), per_tree, generator=random).to(table.device)]
    starts = torch.randint(len(target) - size + 1, (growth.trees,), generator=random).tolist()
    weights = taught.float()
    predictions = first_guess.expand_as(weights).clone()
    grown, best = [], (torch.inf, 0, predictions)
    for index, start in enumerate(starts):
        batch = slice(start, start + size)
        errors = (target[batch] - predictions[:, batch]).clamp_(-HUBER, HUBER)
        errors = errors.div_(QUANTUM).round_().mul_(QUANTUM)
        answers = table[:, batch][asked[index]] > limits[index][..., None]
        chosen, leaves, gains = _grow(answers.float(), errors, weights[:, batch])
        features, thresholds = (each[index].gather(1, chosen).T for each in (asked, limits))
        leaves *= growth.rate
        predictions += _look_up(table, features, thresholds, leaves)
        grown.append((features[0], thresholds[0], leaves[0], gains[:, 0]))
        if (index + 1) % CHECK_EVERY == 0 or index + 1 == growth.trees:
            loss = float(((predictions - target).square_() * (1 - weights)).sum(1).sum())
            if loss < best[0] * (1 - 1e-4):
                best = (loss, index + 1, predictions.clone())
            elif index + 1 >= 2 * best[1] + 2 * CHECK_EVERY:
                break
    features, thresholds, leaves, gains = map(torch.stack, zip(*grown[: best[1]], strict=True))
    # On the processor, because a GPU adds in another order each time.
    by_feature = torch.zeros(len(table)).index_add_(0, features.ravel().cpu(), gains.ravel().cpu())
    return Trees(features, thresholds, leaves), best[2], by_feature


def _grow(answers: Tensor, errors: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One tree per model from (level, candidate, row) answers: its choices, leaves and gains."""
    models, rows = errors.shape
    sums = torch.stack([errors * weights, weights], 1)[:, :, None]  # (model, 2, leaf, row)
    totals = sums.sum(-1, keepdim=True)
    chosen, gains = [], []
    for level in answers:
        yes = (sums.view(-1, rows) @ level.T).view(models, 2, -1, CANDIDATES)
        sides = torch.stack([totals - yes, yes], 3).flatten(2, 3)
        gain, choice = (_fit(sides) - _fit(totals)).max(1)
        totals = sides.gather(3, choice.view(-1, 1, 1, 1).expand(*sides.shape[:3], 1))
        chosen.append(choice)
        gains.append(gain)
        if len(chosen) < len(answers):
            answer = level[choice]
            sides = torch.stack([1 - answer, answer], 1)[:, None, None]
            sums = (sums[:, :, :, None] * sides).flatten(2, 3)
    leaves = totals[:, 0, :, 0] / (totals[:, 1, :, 0] + LEAF_PRIOR)
    return torch.stack(chosen), leaves, torch.stack(gains).clamp_(min=0)


def _fit(sums: Tensor) -> Tensor:
    return (sums[:, 0] ** 2 / (sums[:, 1] + LEAF_PRIOR)).sum(1)


def _look_up(table: Tensor, features: Tensor, thresholds: Tensor, leaves: Tensor) -> Tensor:
    """(tree, pixel)"""
    leaf = table.new_zeros(len(features), table.shape[1])
    for feature, threshold in zip(features.T, thresholds.T, strict=True):
        # Comparing in place keeps floats, for which torch has the fastest kernels.
        leaf = table.index_select(0, feature).gt_(threshold[:, None]).add_(leaf, alpha=2)
    return leaves.gather(1, leaf.long())
