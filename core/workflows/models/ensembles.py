"""The tool `analyse_ensemble`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...common import progress
from ...learning.data.splits import folds_of
from ...learning.devices import find_device
from ...learning.evaluation import ensemble_diversity as diversity
from ...learning.evaluation.tables import SPLITS
from ...learning.training import prepare_lesson
from ...reporting.blocks import Block, Notice, Paragraph, Section
from ...reporting.page import write_page
from .selecting import take_recipe, training_examples


def analyse_ensemble(
    *, farm: Path, split: Sequence[str], folds: int, output: Path, device: str, **parameters: Any
) -> dict[str, Any]:
    recipe, target = take_recipe(parameters), find_device(device)
    examples = training_examples(farm, **parameters)
    divided = {name: folds_of(examples, name, folds, recipe.seed) for name in split}
    total, done = sum(map(len, divided.values())), 0
    sections, similarities = [], {}
    for name, own in divided.items():
        blocks: list[Block] = []
        endings = []
        for fold in own:
            with progress.stage(done / total, done / total):
                lesson = prepare_lesson(fold.train, recipe, target)
            with progress.stage(done / total, (done + 1) / total):
                members = diversity.trace_members(lesson, fold.name, done * recipe.members)
            if not blocks:
                blocks += [diversity.similarity_over_epochs(members)]
                blocks += [diversity.paths_in_plane(members)]
            endings += [each.ending() for each in members]
            done += 1
        found = similarities[name] = diversity.mean_similarities(endings)
        summary = Paragraph(
            f"Final weights have a mean cosine similarity of {found['within_folds']:.3f} "
            f"within a fold, and of {found['between_folds']:.3f} between folds."
        )
        by_fold = diversity.weights_by_fold(endings, recipe.seed)
        sections.append(Section(SPLITS[name], [summary, by_fold, *blocks]))
    if any(each.simulated for each in examples):
        sections.insert(0, Section("Data", [Notice("These seasons are simulated.")]))
    subtitle = f"{recipe.members} members of {recipe.model}, {len(examples):,} seasons"
    write_page(output, "Ensemble diversity", sections, subtitle)
    return {**similarities[split[0]], "splits": similarities}
