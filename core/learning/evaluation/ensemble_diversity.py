"""How an ensemble's members move apart in weight space: the paper's Figures 8 to 10."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from torch.nn.utils import parameters_to_vector

from ...common import progress
from ...reporting.blocks import Picture
from ...reporting.figures import MUTED, new_figure
from ..data.training_set import Lesson
from ..models.networks.base import Regressor
from ..models.networks.encoding import Encoder
from ..models.networks.estimator import feeds_of, seed_of
from ..models.networks.training import train_network

LAST_EPOCHS = 4  # of each member, in the t-SNE


@dataclass(frozen=True)
class Trajectory:
    fold: str
    weights: np.ndarray  # (epoch, weight)
    losses: np.ndarray  # (epoch,): on the validation fields

    def ending(self) -> "Trajectory":
        return Trajectory(self.fold, self.weights[-LAST_EPOCHS:].copy(), self.losses[-LAST_EPOCHS:])


def trace_members(lesson: Lesson, fold: str, first_member: int) -> list[Trajectory]:
    """Members are numbered through all folds, so that no two share their first weights."""
    recipe = lesson.recipe
    taught, checked = feeds_of(lesson, Encoder.fit(lesson))
    epochs: list[tuple[np.ndarray, float]] = []

    def watch(network: Regressor, validation_loss: float) -> None:
        with torch.no_grad():
            weights = parameters_to_vector(network.parameters()).cpu().numpy()
        epochs.append((weights, validation_loss))

    trajectories = []
    for member in range(recipe.members):
        with progress.stage(member / recipe.members, (member + 1) / recipe.members):
            train_network(
                taught, checked, recipe.epochs, seed_of(recipe, first_member + member), watch
            )
        trajectories.append(Trajectory(fold, *map(np.array, zip(*epochs, strict=True))))
        epochs.clear()
    return trajectories


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (first, second))
    return first @ second.T


def mean_similarities(members: Sequence[Trajectory]) -> dict[str, float]:
    """Of final weights: between members of one fold, and of different folds."""
    final = np.array([each.weights[-1] for each in members])
    folds = np.array([each.fold for each in members])
    similarity, same = cosines(final, final), folds[:, None] == folds
    within = similarity[same & ~np.eye(len(folds), dtype=bool)]
    return {"within_folds": float(within.mean()), "between_folds": float(similarity[~same].mean())}


def similarity_over_epochs(members: Sequence[Trajectory]) -> Picture:
    with new_figure(8.5, 3.5) as figure:
        matrix, pairs = figure.subplots(1, 2)
        both = np.vstack([each.weights for each in members[:2]])
        image = matrix.imshow(cosines(both, both), cmap="viridis", vmax=1, interpolation="none")
        lengths = [len(each.weights) for each in members[:2]]
        middles = [(lengths[0] - 1) / 2, lengths[0] + (lengths[1] - 1) / 2]
        matrix.set_xticks(middles, ["Member 1's epochs", "Member 2's"])
        matrix.set_yticks(middles, ["1", "2"])
        matrix.set_title("Every checkpoint of two members")
        figure.colorbar(image, ax=matrix, label="Cosine similarity")
        for first, second in combinations(members, 2):
            shared = cosines(first.weights, second.weights).diagonal()
            pairs.plot(np.arange(len(shared)) + 1, shared, color=MUTED, linewidth=0.9, marker=".")
        pairs.set(title="Each pair of members", xlabel="Epoch", ylabel="Cosine similarity")
        pairs.locator_params(axis="x", integer=True)
        return Picture(figure, f"Fold {members[0].fold}. At 1, two sets of weights point alike.")


def paths_in_plane(members: Sequence[Trajectory]) -> Picture:
    """Moves from each member's first epoch: their random starts would hide them."""
    moves = [each.weights - each.weights[0] for each in members]
    plane = PCA(2, random_state=0).fit(np.vstack(moves))
    losses = np.concatenate([each.losses for each in members])
    with new_figure(8.5, 3.5) as figure:
        paths, curves = figure.subplots(1, 2)
        for number, (member, move) in enumerate(zip(members, moves, strict=True), 1):
            points = plane.transform(move).T
            paths.plot(*points, linewidth=0.9)
            dots = paths.scatter(*points, 18, member.losses, vmin=losses.min(), vmax=losses.max())
            curves.plot(np.arange(len(move)) + 1, member.losses, label=f"Member {number}")
        figure.colorbar(dots, ax=paths, label="Validation loss")
        shares = plane.explained_variance_ratio_
        paths.set(xlabel=f"Component 1 ({shares[0]:.0%})", ylabel=f"Component 2 ({shares[1]:.0%})")
        paths.set_title("Paths through weight space")
        curves.set(title="Validation loss", xlabel="Epoch")
        curves.locator_params(axis="x", integer=True)
        curves.legend()
        return Picture(figure, "Principal components of each member's move since its first epoch.")


def weights_by_fold(members: Sequence[Trajectory], seed: int) -> Picture:
    weights = np.vstack([each.weights for each in members])
    folds = np.repeat([each.fold for each in members], [len(each.weights) for each in members])
    products = weights @ weights.T
    lengths = products.diagonal()
    distances = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 0))
    embedding = TSNE(
        perplexity=min(30, len(weights) / 3), metric="precomputed", init="random", random_state=seed
    )
    points = embedding.fit_transform(distances)
    with new_figure(5.6, 4.0) as figure:
        axes = figure.subplots()
        for number, fold in enumerate(dict.fromkeys(folds)):
            x, y = points[folds == fold].T
            axes.scatter(x, y, 16, marker="os^Dv"[number // 8 % 5], label=fold)
        axes.set(title="Weights by held-out fold", xticks=[], yticks=[])
        figure.legend(loc="outside right upper")
        return Picture(figure, f"t-SNE of each member's last {LAST_EPOCHS} epochs.")
