"""The tools that train and evaluate models, and the seasons that they learn from."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common import progress
from ..common.text import some
from ..dataset.steps_reader import every_season
from ..farm.history import History
from ..farm.omitted_bands import require_bands
from ..farm.season import Season
from ..farm.selection import pop_filters, select_seasons
from ..harvest.ingest.map_refresh import refresh_yield_maps
from ..learning.bands import bands_read_by
from ..learning.config import AUTO, SINGLE_NETWORKS, ModelConfig
from ..learning.data.dataset import build_dataset, usable_seasons
from ..learning.data.labelled_season import LabelledSeason
from ..learning.devices import find_device
from ..learning.model_file import save_model
from ..learning.trained_model import Model, track_record_of
from ..learning.training import fit_forecaster
from .omitted_bands import fetch_omitted

CONFIG = [field.name for field in dataclasses.fields(ModelConfig)]


def train(*, farm: Path, output: Path, device: str, **parameters: Any) -> dict[str, Any]:
    config, target = _pop_config(parameters), find_device(device)
    model = fit_forecaster(load_dataset(farm, models=[config.model], **parameters), config, target)
    save_model(output, model)
    sentences, track_record = list(model.describe()), track_record_of(model)
    for sentence in sentences:
        progress.info(sentence)
    validations = model.validations if isinstance(model, Model) else []
    at_harvest = [validation for validation in validations if validation.lead == 0]
    if not all(validation.beats_average for validation in at_harvest[:1]):
        progress.warn("On held-out data, this model does not beat the crop average.")
    assert track_record
    if beaten := [skill for skill in track_record.headline_skills if not skill.beats_average]:
        progress.warn(f"On held-out data, this model does not beat {beaten[0].rival}.")
    level_scores = [
        {"days_before_harvest": skill.lead, "field_rmse": skill.field_rmse}
        | {"past_average_rmse": skill.past_average_rmse}
        for skill in track_record.skills
    ]
    scores = dict.fromkeys(("pixel_r2", "pixel_rmse", "field_r2", "within_r2"))
    scores["field_rmse"] = level_scores[0]["field_rmse"] if level_scores else None
    return {
        **(at_harvest[0].metrics if at_harvest else scores),
        "seasons": len(track_record.records),
        "summary": " ".join(sentences),
        "inputs": ["sentinel2", *(model.estimator.modalities if isinstance(model, Model) else ())],
        "held_out": [
            {"new": validation.holdout, "days_before_harvest": validation.lead} | validation.metrics
            for validation in validations
        ],
        "against_past_average": level_scores,
    }


def evaluate(*, farm: Path, model: Sequence[str], **parameters: Any) -> dict[str, Any]:
    from ..learning.evaluation.evaluate import evaluate_models  # imports matplotlib

    config = _pop_config(parameters)
    configs = [dataclasses.replace(config, model=name) for name in dict.fromkeys(model)]
    dataset = load_dataset(farm, models=model, **pop_filters(parameters))
    return evaluate_models(dataset, configs, **parameters)


def analyse_ensemble(*, farm: Path, device: str, **parameters: Any) -> dict[str, Any]:
    from ..learning.evaluation.ensemble_diversity import analyse_diversity  # imports matplotlib

    config, target = _pop_config(parameters), find_device(device)
    dataset = load_dataset(farm, **pop_filters(parameters))
    return analyse_diversity(dataset, config, target, **parameters)


def load_dataset(
    farm: Path, *, labels: Sequence[str], models: Sequence[str] = SINGLE_NETWORKS, **filters: Any
) -> list[LabelledSeason]:
    """The selected seasons that `models` can be trained on, with their yield maps up to date."""
    known = every_season(farm)
    seasons = select_seasons(known, labels=labels, **filters)
    history = History([season for season in known if isinstance(season, Season)])
    stored = (season for season in seasons if isinstance(season, Season))
    if replaced := {
        season.id: season.title for season in stored if not history.holding(season).share
    }:
        titles = sorted(replaced.values())
        progress.warn(f"Left out, as newer seasons lie on their ground: {some(titles)}.")
        seasons = [season for season in seasons if season.id not in replaced]
    if not labels and (bad := [season.title for season in seasons if season.review.label == "bad"]):
        progress.info(f"Left out, as a person labelled their map bad: {some(bad)}.")
        seasons = [season for season in seasons if season.review.label != "bad"]
    with progress.stage(0, 0):
        refresh_yield_maps([season for season in seasons if isinstance(season, Season)])
    usable = usable_seasons(seasons, farm, with_history=AUTO in models)
    in_farm = [season for season in usable if isinstance(season, Season)]
    if any(season.has("yield") for season in in_farm):  # totals need only a forecast's bands
        fetch_omitted(in_farm, bands_read_by(models))
        require_bands(in_farm, bands_read_by(models))
    return build_dataset(usable)


def _pop(parameters: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: parameters.pop(name) for name in names if name in parameters}


def _pop_config(parameters: dict[str, Any]) -> ModelConfig:
    settings = _pop(parameters, CONFIG)
    return ModelConfig(inputs=tuple(settings.pop("inputs")), **settings)
