"""The tool `evaluate`."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import product
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.errors import InputError
from ...common.files import atomic_folder, write_json
from ...common.text import some
from ...learning.data.labelled_season import Example
from ...learning.data.splits import Fold, folds_of
from ...learning.evaluation.cross_validation import Run, run_trials
from ...learning.evaluation.fold_job import Trial
from ...learning.evaluation.held_out_pixels import write_held_out_layer, write_pixels
from ...learning.evaluation.report import verdict, write_report
from ...learning.evaluation.summary import differences_of, metrics_of, pair_of
from ...learning.training import offered_modalities
from .selecting import seasons_named, take_recipe, training_examples

FINISHED_FOLDS = ".folds"
LAYER_FILE = "held_out.gpkg"


def evaluate(
    *,
    farm: Path,
    model: Sequence[str],
    split: Sequence[str],
    folds: int,
    as_of: str | None,
    level: float,
    separately: bool,
    through_season: bool,
    panels: Sequence[str],
    output: Path,
    device: str,
    scheduler: str | None,
    **parameters: Any,
) -> dict[str, Any]:
    common, month_day = take_recipe(parameters), _month_day(as_of)
    recipes = [replace(common, model=name) for name in dict.fromkeys(model)]
    examples = training_examples(farm, **parameters)
    drawn = seasons_named(examples, panels)
    divided = {name: _folds(examples, name, folds, common.seed, separately) for name in split}
    # What can be refused is refused before hours of training.
    for recipe in recipes:
        offered_modalities(examples, recipe)

    plan, runs = list(product(recipes, divided)), []
    for index, (recipe, name) in enumerate(plan):
        settings = (month_day, level / 100, through_season, device)
        trials = [Trial(recipe, name, fold, *settings) for fold in divided[name]]
        with progress.stage(0.95 * index / len(plan), 0.95 * (index + 1) / len(plan)):
            runs.append(run_trials(trials, output / FINISHED_FOLDS, scheduler))
        _check_scored(runs[-1], examples)

    progress.advance(0.95, "Writing the report")
    by_id = {each.id: each for each in examples}
    results = [metrics_of(run, by_id, level / 100) for run in runs]
    metrics = {
        "as_of": month_day and "{:02d}-{:02d}".format(*month_day),
        "level": level / 100,
        "seed": common.seed,
        "separately": separately,
        "simulated": any(each.simulated for each in examples),
        "results": results,
        "differences": differences_of(runs, common.seed),
    }
    with atomic_folder(output, obsolete=[LAYER_FILE]) as folder:
        write_json(folder / "metrics.json", metrics)
        write_pixels(folder / "predictions.parquet", runs)
        has_layer = write_held_out_layer(folder / LAYER_FILE, runs[0])
        write_report(folder / "report.html", metrics, runs, by_id, drawn)
    shutil.rmtree(output / FINISHED_FOLDS, ignore_errors=True)
    for result in results:
        progress.info(verdict(result, as_of))
    files = {
        "report": output / "report.html",
        "held_out": output / LAYER_FILE if has_layer else None,
    }
    return results[0]["pooled"] | files


def _folds(
    examples: Sequence[Example], split: str, count: int, seed: int, separately: bool
) -> list[Fold]:
    if not separately:
        return folds_of(examples, split, count, seed)
    pairs = defaultdict(list)
    for each in examples:
        pairs[pair_of(each)].append(each)
    folds = []
    for pair, own in sorted(pairs.items()):
        try:
            found = folds_of(own, split, count, seed)
        except InputError as error:
            raise InputError(f"{pair}: {error}") from error
        folds += [replace(fold, name=f"{pair} {fold.name}") for fold in found]
    return folds


def _check_scored(run: Run, examples: Sequence[Example]) -> None:
    scored = {each.own.season for each in run.at()}
    cause = "it had no usable scenes by then, or no season of its crop was left to train on"
    if not scored:
        raise InputError(f"No held-out season could be predicted: {cause}.")
    if missed := [each.id for each in examples if each.id not in scored]:
        progress.warn(f"Not scored: {some(missed)}. For each, {cause}.")


def _month_day(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        day = date.fromisoformat("2000-" + re.sub(r"^\d{4}-", "", text))
    except ValueError:
        raise InputError(f"`as_of` must be a month and day such as 05-15, not '{text}'.") from None
    return day.month, day.day
