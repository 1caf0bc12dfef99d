"""How an ensemble's members move apart in weight space: the paper's Figures 8 to 10."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances
from torch.nn.utils import parameters_to_vector

from ...common import progress
from ...reporting.blocks import Block, Notice, Paragraph, Picture, Section
from ...reporting.figures import MUTED, new_figure
from ...reporting.page import write_page
from ..config import ModelConfig
from ..data.labelled_season import LabelledSeason
from ..data.splits import make_folds
from ..data.training_set import TrainingSet
from ..models.networks.base import Regressor
from ..models.networks.encoding import InputEncoder
from ..models.networks.loader import make_loaders
from ..models.networks.training import member_seed, train_network
from ..training import build_training_set
from .tables import SPLITS

LAST_EPOCHS = 4  # of each member, in the t-SNE


@dataclass(frozen=True)
class Trajectory:
    fold: str
    weights: np.ndarray  # (epoch, weight)
    losses: np.ndarray  # (epoch,): on the validation fields

    def ending(self) -> "Trajectory":
        return Trajectory(self.fold, self.weights[-LAST_EPOCHS:].copy(), self.losses[-LAST_EPOCHS:])


def analyse_diversity(
    dataset: Sequence[LabelledSeason],
    config: ModelConfig,
    device: torch.device,
    *,
    split: Sequence[str],
    folds: int,
    output: Path,
) -> dict[str, object]:
    splits = {name: make_folds(dataset, name, folds, config.seed) for name in split}
    total, done = sum(map(len, splits.values())), 0
    sections, similarities = [], {}
    for name in splits:
        pictures: list[Block] = []
        endings = []
        for fold in splits[name]:
            with progress.stage(done / total, done / total):
                train_set = build_training_set(fold.train, config, device)
            with progress.stage(done / total, (done + 1) / total):
                members = trace_members(train_set, fold.name, done * config.members)
            pictures = pictures or [similarity_over_epochs(members), paths_in_plane(members)]
            endings += [member.ending() for member in members]
            done += 1
        means = similarities[name] = mean_similarities(endings)
        summary = Paragraph(
            f"Final weights have a mean cosine similarity of {means['within_folds']:.3f} "
            f"within a fold, and of {means['between_folds']:.3f} between folds."
        )
        by_fold = weights_by_fold(endings, config.seed)
        sections.append(Section(SPLITS[name], [summary, by_fold, *pictures]))
    if any(season.simulated for season in dataset):
        sections.insert(0, Section("Data", [Notice("These seasons are simulated.")]))
    subtitle = f"{config.members} members of {config.model}, {len(dataset):,} seasons"
    write_page(output, "Ensemble diversity", sections, subtitle)
    return {**similarities[split[0]], "splits": similarities}


def trace_members(train_set: TrainingSet, fold: str, first: int) -> list[Trajectory]:
    """Members are numbered across all folds, so that no two share their initial weights."""
    config = train_set.config
    loaders = make_loaders(train_set, InputEncoder.fit(train_set))
    epochs: list[tuple[np.ndarray, float]] = []

    def record(network: Regressor, validation_loss: float) -> None:
        with torch.no_grad():
            weights = parameters_to_vector(network.parameters()).cpu().numpy()
        epochs.append((weights, validation_loss))

    trajectories = []
    for member in range(config.members):
        with progress.stage(member / config.members, (member + 1) / config.members):
            train_network(*loaders, config.epochs, member_seed(config, first + member), record)
        trajectories.append(Trajectory(fold, *map(np.array, zip(*epochs, strict=True))))
        epochs.clear()
    return trajectories


def mean_similarities(members: Sequence[Trajectory]) -> dict[str, float]:
    """Of final weights: between members of one fold, and of different folds."""
    final = np.array([member.weights[-1] for member in members])
    folds = np.array([member.fold for member in members])
    similarity, same = cosine_similarity(final), folds[:, None] == folds
    within = similarity[same & ~np.eye(len(folds), dtype=bool)]
    return {"within_folds": float(within.mean()), "between_folds": float(similarity[~same].mean())}


def similarity_over_epochs(members: Sequence[Trajectory]) -> Picture:
    with new_figure(8.5, 3.5) as figure:
        matrix, pairs = figure.subplots(1, 2)
        both = np.vstack([member.weights for member in members[:2]])
        image = matrix.imshow(cosine_similarity(both), cmap="viridis", vmax=1, interpolation="none")
        lengths = [len(member.weights) for member in members[:2]]
        middles = [(lengths[0] - 1) / 2, lengths[0] + (lengths[1] - 1) / 2]
        matrix.set_xticks(middles, ["Member 1's epochs", "Member 2's"])
        matrix.set_yticks(middles, ["1", "2"])
        matrix.set_title("Every checkpoint of two members")
        figure.colorbar(image, ax=matrix, label="Cosine similarity")
        for first, second in combinations(members, 2):
            shared = cosine_similarity(first.weights, second.weights).diagonal()
            pairs.plot(np.arange(len(shared)) + 1, shared, color=MUTED, linewidth=0.9, marker=".")
        pairs.set(title="Each pair of members", xlabel="Epoch", ylabel="Cosine similarity")
        pairs.locator_params(axis="x", integer=True)
        return Picture(figure, f"Fold {members[0].fold}. At 1, two sets of weights point alike.")


def paths_in_plane(members: Sequence[Trajectory]) -> Picture:
    """Each path starts at its first epoch, as the random initial weights would dominate."""
    moves = [member.weights - member.weights[0] for member in members]
    plane = PCA(2, random_state=0).fit(np.vstack(moves))
    losses = np.concatenate([member.losses for member in members])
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
    weights = np.vstack([member.weights for member in members])
    folds = np.array([member.fold for member in members for _ in member.weights])
    embedding = TSNE(
        perplexity=min(30, len(weights) / 3), metric="precomputed", init="random", random_state=seed
    )
    points = embedding.fit_transform(euclidean_distances(weights))
    with new_figure(5.6, 4.0) as figure:
        axes = figure.subplots()
        for number, fold in enumerate(dict.fromkeys(folds)):
            x, y = points[folds == fold].T
            axes.scatter(x, y, 16, marker="os^Dv"[number // 8 % 5], label=fold)
        axes.set(title="Weights by held-out fold", xticks=[], yticks=[])
        figure.legend(loc="outside right upper")
        return Picture(figure, f"t-SNE of each member's last {LAST_EPOCHS} epochs.")
