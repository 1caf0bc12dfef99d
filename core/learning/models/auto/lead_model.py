"""`auto`'s base learners and stackers for one lead time, and how they are fitted."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ...data.training_set import TrainingSet
from ..estimator import HeldOutPrediction
from .boosting import BoostedTrees, BoostingParameters, fit_boosted_trees
from .design_matrix import DesignMatrix
from .feature_table import Feature, describe_features, sampling_weights
from .neighbours import Neighbours, fit_neighbours
from .ridge import Ridge, fit_ridge
from .stacking import LEVEL_LEARNERS, Stacker, StackerInputs, out_of_fold, training_masks

# How often the trees try to split on each kind of feature, and the kinds that the regressions read:
# first for yield, then for its pattern. Given a field's mean curve or its shape, the trees for
# yield would learn to recognise fields.
TREE_SHARES = (
    {"value": 12, "relative": 3, "near": 3, "far": 2, "place": 1.5, "crop": 0.2},
    {"relative": 6, "near": 6, "far": 4, "context": 1.5, "place": 2, "shape": 0.5, "crop": 0.2},
)
RIDGE_KINDS = (("value", "place", "shape", "crop"), ("near", "far", "place", "shape"))
LEARNERS = len(TREE_SHARES) + len(RIDGE_KINDS)


@dataclass(frozen=True)
class LeadModel:
    trees: list[BoostedTrees]
    ridges: list[Ridge]
    columns: list[Tensor]  # the features of each regression
    stackers: dict[str, Stacker] = field(metadata={"key": "finishes"})  # by `HoldoutKind`
    usual_chlorophyll: Tensor | None = None  # by crop; NaN for one without a scene at this lead
    neighbours: Neighbours | None = None  # corrects the stacker for "field"

    def extra_chlorophyll(self, chlorophyll: Tensor, crop: int) -> Tensor:
        if self.usual_chlorophyll is None:
            return torch.zeros_like(chlorophyll)
        return (chlorophyll - self.usual_chlorophyll[crop]).nan_to_num()

    def base_predictions(self, table: Tensor) -> Tensor:
        predictions = []
        for trees, ridge, columns in zip(self.trees, self.ridges, self.columns, strict=True):
            predictions += [trees(table), ridge(table[columns])]
        return torch.stack(predictions)


def fit_lead_model(
    train_set: TrainingSet, lead: int
) -> tuple[LeadModel, list[HeldOutPrediction], Counter[Feature]]:
    """The model, its out-of-fold predictions, and the squared error that each feature removed."""
    matrix = DesignMatrix(train_set, lead)
    features = describe_features(lead, len(train_set.scaler.averages))
    index, parameters = matrix.seasons.index, _boosting_parameters(len(matrix.target), lead)
    # The first mask trains on everything. Then comes one for each fold of each hold-out kind.
    blocks = [training_masks(folds[index])[1:] for folds, _ in matrix.splits.values()]
    masks = torch.cat([torch.ones_like(blocks[0][:1]), *blocks])
    targets = (matrix.target, matrix.seasons.centred(matrix.target[None])[0])
    model = LeadModel([], [], [], {}, matrix.usual_chlorophyll)
    by_learner, gains = [], torch.zeros(len(features))
    offsets, sizes = matrix.crop_offsets(masks), list(map(len, blocks))
    starts = (offsets, offsets.new_zeros(()))
    for target, start, shares, kinds in zip(targets, starts, TREE_SHARES, RIDGE_KINDS, strict=True):
        weights = sampling_weights(features, shares)
        trees, by_trees, gain = fit_boosted_trees(
            matrix.table, target, masks, start, weights, parameters, train_set.config.seed
        )
        used = [column for column, feature in enumerate(features) if feature.kind in kinds]
        model.columns.append(torch.tensor(used).to(train_set.device))
        ridge, by_ridge = fit_ridge(matrix.table[model.columns[-1]], target, masks)
        model.trees.append(trees)
        model.ridges.append(ridge)
        by_learner += [by_trees[1:].split(sizes), by_ridge[1:].split(sizes)]
        gains += gain

    held_out: list[HeldOutPrediction] = []
    importance: Counter[Feature] = Counter()
    for block, (holdout, (folds, groups)) in enumerate(matrix.splits.items()):
        base = torch.stack([out_of_fold(learner[block], folds[index]) for learner in by_learner])
        offset = out_of_fold(offsets[1:].split(sizes)[block], folds[index])
        base[:LEVEL_LEARNERS] -= offset
        chlorophyll = matrix.extra_chlorophyll(folds)
        inputs = StackerInputs(matrix.seasons, base, chlorophyll, matrix.static, matrix.weather)
        stacker, stacked, corrected = Stacker.fit(inputs, matrix.target - offset, folds, groups)
        model.stackers[holdout] = stacker
        stacked += offset
        if holdout == "field":
            neighbours, by_neighbours = _fit_neighbours(matrix, matrix.target - stacked, folds)
            model = replace(model, neighbours=neighbours)
            stacked += by_neighbours[index]
        by_sample = zip(matrix.samples, matrix.split_by_sample(stacked), strict=True)
        held_out += [HeldOutPrediction(sample, lead, holdout, part) for sample, part in by_sample]
        importance |= Counter({Feature(name, name): gain for name, gain in corrected.items()})
        if holdout == "field":
            explained = float(matrix.target.var() - (matrix.target - stacked).var())
            gains *= max(explained - corrected.total(), 1e-6) / gains.sum().clamp(min=1e-12)
    for feature, gain in zip(features, gains.tolist(), strict=True):
        importance[feature] += gain
    return model, held_out, importance


def _fit_neighbours(
    matrix: DesignMatrix, errors: Tensor, folds: Tensor
) -> tuple[Neighbours | None, Tensor]:
    by_season = matrix.seasons.means(errors[None])[0]
    positions = [sample.position for sample in matrix.samples if sample.position]
    if len(positions) < len(matrix.samples):
        return None, torch.zeros_like(by_season)
    years = np.array([sample.season.year for sample in matrix.samples])
    known = (tensor.cpu().numpy() for tensor in (by_season, folds))
    neighbours, held_out = fit_neighbours(years, positions, *known)
    return neighbours, torch.from_numpy(held_out).to(by_season)


def _boosting_parameters(pixels: int, lead: int) -> BoostingParameters:
    """More pixels support more and deeper trees. A forecast has less to learn from, and fewer."""
    trees = int(np.clip(15 * pixels ** (1 / 3), 100, 900))
    depth = 5 if pixels < 50_000 else 6
    return BoostingParameters(trees // 2 if lead else trees, depth, 0.1 if lead else 0.05)
