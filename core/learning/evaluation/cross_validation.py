"""Running trials, and keeping each outcome on disk so that a stopped evaluation can resume."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from ...common import progress
from ...common.files import atomic, read_json, write_json
from ..config import AUTO
from ..devices import find_device, map_on_cores
from ..training import sample_size
from .fold_job import Check, Trial
from .metrics import Tally

# Sampled pixels, over all folds in the making, for each GB of `Recipe.memory`.
PIXELS_PER_GB = 200_000


@dataclass(frozen=True)
class Run:
    """One model over all folds of one split."""

    model: str
    split: str
    checks: list[Check]
    importances: list[Mapping[str, Mapping[str, float]]]
    pixel_files: list[Path]

    @property
    def tallies(self) -> list[Tally]:
        return [each.own for each in self.at()]

    def at(self, days_before: int | None = None) -> list[Check]:
        return [each for each in self.checks if each.days_before == days_before]


def run_trials(trials: Sequence[Trial], folder: Path, scheduler: str | None) -> Run:
    """`trials` share their model and split."""
    files = [folder / f"{trial.key}.json" for trial in trials]
    missing = [pair for pair in zip(trials, files, strict=True) if not pair[1].exists()]
    model, split = trials[0].recipe.model, trials[0].split
    if done := len(trials) - len(missing):
        progress.info(f"Resuming: {done} of {len(trials)} {split} folds of {model} are done.")
    # Each worker of a cluster finds its own device. Here it is found once for all folds.
    device = find_device("cpu" if scheduler else trials[0].device)
    outcomes = map_on_cores(
        Trial.run,
        [trial if scheduler else replace(trial, device=device.type) for trial, _ in missing],
        f"Evaluating {model} by {split}",
        device,
        scheduler=scheduler,
        workers=min(map(_at_once, trials)),
    )
    for outcome, (_, file) in zip(outcomes, missing, strict=True):
        with atomic(file.with_suffix(".parquet")) as temporary:
            pq.write_table(outcome.pixels, temporary)
        checks = list(map(asdict, outcome.checks))
        write_json(file, {"checks": checks, "importance": outcome.importance})
    records = list(map(read_json, files))
    return Run(
        model,
        split,
        [Check.restore(each) for record in records for each in record["checks"]],
        [record["importance"] for record in records],
        [file.with_suffix(".parquet") for file in files],
    )


def _at_once(trial: Trial) -> int:
    """A network uses every core by itself; `auto` is limited by memory."""
    recipe, seasons = trial.recipe, max(len(trial.fold.train), 1)
    if recipe.model != AUTO:
        return 1
    return max(int(recipe.memory * PIXELS_PER_GB / (seasons * sample_size(seasons, recipe))), 1)
