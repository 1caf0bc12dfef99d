"""Cross-validating a model. Each fold's result is saved, so that a stopped run can resume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from ...common import progress
from ...common.files import atomic, read_json, write_json
from ..config import AUTO
from ..devices import find_device, map_on_cores
from ..serialisation import from_state, to_state
from ..training import sample_size
from .fold_job import FoldJob, FoldResult, SeasonResult
from .metrics import ErrorStatistics

# Sampled pixels, over all folds that run at once, for each GB of `ModelConfig.memory`.
PIXELS_PER_GB = 200_000


@dataclass(frozen=True)
class CrossValidation:
    """The results of one model on all folds of one split."""

    model: str
    split: str
    folds: list[FoldResult]
    pixel_files: list[Path]

    @property
    def errors(self) -> list[ErrorStatistics]:
        return [result.errors for result in self.results()]

    def results(self, days_before: int | None = None) -> list[SeasonResult]:
        results = (result for fold in self.folds for result in fold.seasons)
        return [result for result in results if result.days_before == days_before]


def cross_validate(jobs: Sequence[FoldJob], folder: Path, scheduler: str | None) -> CrossValidation:
    """Run the jobs whose results are not yet in `folder`. All have the same model and split."""
    files = [folder / f"{job.key}.json" for job in jobs]
    missing = [(job, file) for job, file in zip(jobs, files, strict=True) if not file.exists()]
    model, split = jobs[0].config.model, jobs[0].split
    if done := len(jobs) - len(missing):
        progress.info(f"Resuming: {done} of {len(jobs)} {split} folds of {model} are done.")
    # Each worker of a cluster finds its own device. Here it is found once for all folds.
    device = find_device("cpu" if scheduler else jobs[0].device)
    pending = [job if scheduler else replace(job, device=device.type) for job, _ in missing]
    text, workers = f"Evaluating {model} by {split}", min(map(_parallel_folds, jobs))
    outputs = map_on_cores(FoldJob.run, pending, text, device, scheduler=scheduler, workers=workers)
    for (result, pixels), (_, file) in zip(outputs, missing, strict=True):
        with atomic(file.with_suffix(".parquet")) as temporary:
            pq.write_table(pixels, temporary)
        write_json(file, to_state(result))
    folds = [from_state(FoldResult, read_json(file)) for file in files]
    return CrossValidation(model, split, folds, [file.with_suffix(".parquet") for file in files])


def _parallel_folds(job: FoldJob) -> int:
    """A network uses every core by itself; `auto` is limited by memory."""
    config, seasons = job.config, max(len(job.fold.train), 1)
    if config.model != AUTO:
        return 1
    return max(int(config.memory * PIXELS_PER_GB / (seasons * sample_size(seasons, config))), 1)
