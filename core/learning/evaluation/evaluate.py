"""Cross-validating several models on several splits, and writing the evaluation folder."""

import re
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.errors import InputError
from ...common.files import atomic_folder, write_json
from ...common.text import some
from ...farm.selection import split_names
from ..config import ModelConfig
from ..data.labelled_season import LabelledSeason
from ..data.splits import Fold, group_by, make_folds
from ..training import input_modalities
from .cross_validation import CrossValidation, cross_validate
from .fold_job import FoldJob
from .held_out_pixels import write_held_out_layer, write_pixels
from .report import verdict, write_report
from .summary import compare_models, country_and_crop, summarise

FINISHED_FOLDS = ".folds"
LAYER_FILE = "held_out.gpkg"


def evaluate_models(
    dataset: Sequence[LabelledSeason],
    configs: Sequence[ModelConfig],
    *,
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
) -> dict[str, Any]:
    # Everything that can be refused is checked before hours of training.
    month_day, seed, level = _month_day(as_of), configs[0].seed, level / 100
    panel_ids = _seasons_named(dataset, panels)
    splitter = _folds_by_country_and_crop if separately else make_folds
    folds_of = partial(splitter, dataset, count=folds, seed=seed)
    names = (_default_split(folds_of, as_of) if name == "auto" else name for name in split)
    splits = {name: folds_of(name) for name in names}
    for config in configs:
        input_modalities(dataset, config)

    plan, cvs = list(product(configs, splits)), []
    for index, (config, name) in enumerate(plan):
        settings = (month_day, level, through_season, device)
        jobs = [FoldJob(config, name, fold, *settings) for fold in splits[name]]
        with progress.stage(0.95 * index / len(plan), 0.95 * (index + 1) / len(plan)):
            cvs.append(cross_validate(jobs, output / FINISHED_FOLDS, scheduler))
        _check_scored(cvs[-1], [season for fold in splits[name] for season in fold.test])

    progress.advance(0.95, "Writing the report")
    by_id = {season.id: season for season in dataset}
    results = [summarise(cv, by_id, level) for cv in cvs]
    metrics = {
        "as_of": month_day and "{:02d}-{:02d}".format(*month_day),
        "level": level,
        "seed": seed,
        "separately": separately,
        "simulated": any(season.simulated for season in dataset),
        "results": results,
        "differences": compare_models(cvs, seed),
    }
    with atomic_folder(output, obsolete=[LAYER_FILE]) as folder:
        write_json(folder / "metrics.json", metrics)
        write_pixels(folder / "predictions.parquet", cvs)
        layer = output / LAYER_FILE if write_held_out_layer(folder / LAYER_FILE, cvs[0]) else None
        write_report(folder / "report.html", metrics, cvs[0], by_id, panel_ids)
    shutil.rmtree(output / FINISHED_FOLDS, ignore_errors=True)
    for result in results:
        progress.info(verdict(result, as_of))
    return results[0]["pooled"] | {"report": output / "report.html", "held_out": layer}


def _default_split(folds_of: Callable[[str], list[Fold]], as_of: str | None) -> str:
    """Field folds know the year's other harvests, which no forecast does."""
    with suppress(InputError):  # With too few years, the verdict says what field folds measure.
        if as_of and folds_of("forward"):
            return "forward"
    return "field"


def _folds_by_country_and_crop(
    dataset: Sequence[LabelledSeason], split: str, count: int, seed: int
) -> list[Fold]:
    folds = []
    for pair, seasons in sorted(group_by(dataset, country_and_crop).items()):
        try:
            of_pair = make_folds(seasons, split, count, seed)
        except InputError as error:
            raise InputError(f"{pair}: {error}") from error
        folds += [replace(fold, name=f"{pair} {fold.name}") for fold in of_pair]
    return folds


def _seasons_named(dataset: Collection[LabelledSeason], names: Collection[str]) -> set[str]:
    """The ids of the seasons with these ids or of these fields; "all" matches every season."""
    keys = {season.id: ("all", season.id.casefold(), season.field.casefold()) for season in dataset}
    ids = set()
    for name in split_names(names, (season.field for season in dataset)):
        if not (matches := {key for key in keys if name.casefold() in keys[key]}):
            raise InputError(f"`panels`: no evaluated season or field is called '{name}'.")
        ids |= matches
    return ids


def _check_scored(cv: CrossValidation, dataset: Sequence[LabelledSeason]) -> None:
    scored = {errors.season for errors in cv.errors}
    cause = "it had no usable scenes by then, or no season of its crop was left to train on"
    if not scored:
        raise InputError(f"No held-out season could be predicted: {cause}.")
    if missed := [season.id for season in dataset if season.id not in scored]:
        progress.warn(f"Not scored: {some(missed)}. For each, {cause}.")


def _month_day(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        day = date.fromisoformat("2000-" + re.sub(r"^\d{4}-", "", text))
    except ValueError:
        raise InputError(f"`as_of` must be a month and day such as 05-15, not '{text}'.") from None
    return day.month, day.day
