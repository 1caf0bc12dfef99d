"""The part of `auto` that serves one lead."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...data.training_set import HeldOut, Lesson
from .boosting import Growth, Trees, boost
from .design_matrix import Rows
from .feature_table import Feature, features_at, odds_of
from .ridge import Ridge, fit_ridge
from .stacking import LEVEL_LEARNERS, Blend, Evidence, Finish, own_fold, taught_by

# How often trees ask about each kind of feature, and the kinds that the regressions read: first
# for yield, then for its pattern. Given a field's own curve or shape, trees for yield would learn
# to recognise fields.
TREE_SHARES = (
    {"value": 12, "relative": 3, "near": 3, "far": 2, "place": 1.5, "crop": 0.2},
    {"relative": 6, "near": 6, "far": 4, "context": 1.5, "place": 2, "shape": 0.5, "crop": 0.2},
)
RIDGE_KINDS = (("value", "place", "shape", "crop"), ("near", "far", "place", "shape"))
LEARNERS = len(TREE_SHARES) + len(RIDGE_KINDS)


@dataclass(frozen=True)
class Head:
    trees: list[Trees]
    ridges: list[Ridge]
    columns: list[Tensor]  # the features of each regression
    finishes: dict[str, Finish]  # by `Novel`

    def answers(self, table: Tensor) -> Tensor:
        parts = zip(self.trees, self.ridges, self.columns, strict=True)
        return torch.stack(
            [each for trees, ridge, used in parts for each in (trees(table), ridge(table[used]))]
        )

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Head":
        finishes = {
            novel: Finish(Blend.restore(each["level"]), Blend.restore(each["pattern"]))
            for novel, each in state["finishes"].items()
        }
        trees = [Trees(**each) for each in state["trees"]]
        return cls(trees, [Ridge(**each) for each in state["ridges"]], state["columns"], finishes)


def fit_head(lesson: Lesson, lead: int) -> tuple[Head, list[HeldOut], Counter[Feature]]:
    """Also its held-out scores, and how much squared error each feature removed."""
    rows = Rows(lesson, lead)
    features = features_at(lead, len(lesson.scale.averages))
    index = rows.seasons.index
    # One model learns from everything; after it, one leaves out each fold of each kind.
    blocks = [taught_by(folds[index])[1:] for folds, _ in rows.splits.values()]
    taught = torch.cat([torch.ones_like(blocks[0][:1]), *blocks])
    targets = (rows.target, rows.seasons.centred(rows.target[None])[0])
    head, answers, gains = Head([], [], [], {}), [], torch.zeros(len(features))
    averages, sizes = rows.averages(taught), list(map(len, blocks))
    guesses = (averages, averages.new_zeros(()))
    for target, guess, shares, kinds in zip(
        targets, guesses, TREE_SHARES, RIDGE_KINDS, strict=True
    ):
        odds, growth = odds_of(features, shares), _growth(len(target), lead)
        trees, by_trees, gain = boost(
            rows.table, target, taught, guess, odds, growth, lesson.recipe.seed
        )
        used = torch.tensor([n for n, each in enumerate(features) if each.kind in kinds])
        used = used.to(lesson.device)
        ridge, by_ridge = fit_ridge(rows.table[used], target, taught)
        head.trees.append(trees)
        head.ridges.append(ridge)
        head.columns.append(used)
        answers += [each[1:].split(sizes) for each in (by_trees, by_ridge)]
        gains += gain

    held_out: list[HeldOut] = []
    influence: Counter[Feature] = Counter()
    for block, (novel, (folds, units)) in enumerate(rows.splits.items()):
        unseen = torch.stack([own_fold(each[block], folds[index]) for each in answers])
        average = own_fold(averages[1:].split(sizes)[block], folds[index])
        unseen[:LEVEL_LEARNERS] -= average
        evidence = Evidence(rows.seasons, unseen, rows.static, rows.weather)
        head.finishes[novel], scores, helped = Finish.fit(
            evidence, rows.target - average, folds, units
        )
        scores += average
        held_out += rows.held_out(scores, novel)
        influence |= Counter({Feature(name, name): gain for name, gain in helped.items()})
        if novel == "field":
            explained = float(rows.target.var() - (rows.target - scores).var())
            gains *= max(explained - sum(helped.values()), 1e-6) / gains.sum().clamp(min=1e-12)
    for feature, gain in zip(features, gains.tolist(), strict=True):
        influence[feature] += gain
    return head, held_out, influence


def _growth(rows: int, lead: int) -> Growth:
    """More data support more and deeper trees. Early scenes tell less, and need fewer."""
    trees = int(np.clip(15 * rows ** (1 / 3), 100, 900))
    depth = 5 if rows < 50_000 else 6
    return Growth(trees // 2, depth, 0.1) if lead else Growth(trees, depth, 0.05)
