"""Training a model of any kind on a dataset."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from ..common import progress
from ..common.errors import InputError
from ..common.text import some
from .config import AUTO, MODALITIES, ModelConfig
from .data.crop_calendar import CropCalendar
from .data.horizon import LEADS
from .data.labelled_season import LabelledSeason, count_fields
from .data.sampling import sample_pixels
from .data.splits import MIN_FIELDS
from .data.training_set import TargetScaler, TrainingSet
from .devices import map_on_cores, sparing_a_core
from .evaluation.validation import validate
from .forecast.track_record import TrackRecord
from .models.auto.estimator import AutoEstimator
from .models.metadata import TrainingMetadata
from .models.networks.estimator import NetworkEnsemble
from .trained_model import Model
from .uncertainty.novelty import NoveltyDetector

# `auto` trains on its sample. A network trains on every pixel, and is only validated on the sample.
SAMPLE_PIXELS_PER_GB = {"auto": 150_000, "network": 30_000}
MIN_SAMPLE, MAX_SAMPLE = 32, 2048


def fit_forecaster(
    dataset: Sequence[LabelledSeason],
    config: ModelConfig,
    device: torch.device,
    *,
    leads: Sequence[int] = LEADS,
    hold_out_years: bool = True,
) -> Model | TrackRecord:
    """A model of maps or, where `auto` has too few maps for one, the track record alone."""
    if config.model != AUTO or count_fields(_with_pixels(dataset)) >= MIN_FIELDS:
        return fit_model(dataset, config, device, leads=leads, hold_out_years=hold_out_years)
    track_record = TrackRecord.fit(dataset, leads)
    if (fields := len({row.field_id for row in track_record.records if row.days})) < MIN_FIELDS:
        raise InputError(
            f"Training needs at least {MIN_FIELDS} different fields with clear scenes and a yield "
            f"map or weighed total, and there are {fields}. predict also works without a model."
        )
    return track_record


def _with_pixels(dataset: Sequence[LabelledSeason]) -> list[LabelledSeason]:
    return [season for season in dataset if season.has_map and season.has_imagery]


@sparing_a_core()
def fit_model(
    dataset: Sequence[LabelledSeason],
    config: ModelConfig,
    device: torch.device,
    *,
    leads: Sequence[int] = LEADS,
    hold_out_years: bool = True,
) -> Model:
    with progress.stage(0, 0.15):
        train_set = build_training_set(_with_pixels(dataset), config, device, leads, hold_out_years)
    with progress.stage(0.15, 0.95):
        fit = AutoEstimator.fit if config.model == AUTO else NetworkEnsemble.fit
        estimator, held_out = fit(train_set)
    in_new_years: dict[int, dict[str, float]] = {lead: {} for lead in train_set.leads}
    for held in held_out:
        if held.holdout == "year":
            season, normalised = held.sample.season, float(held.normalised.mean())
            mean = train_set.scaler.inverse_transform(normalised, season.crop)
            in_new_years[held.lead][season.id] = mean
    with progress.stage(0.95, 1):
        tested, weight = (
            train_set.leads if hold_out_years else (),
            None if config.model == AUTO else 1,
        )
        track_record = TrackRecord.fit(dataset, tested, in_new_years, weight)
    return Model(
        config,
        TrainingMetadata.of(train_set, estimator.modalities),
        train_set.calendar,
        train_set.scaler,
        estimator,
        NoveltyDetector.fit(train_set, estimator.modalities),
        validate(train_set, held_out),
        list(train_set.leads),
        device,
        track_record,
    )


def build_training_set(
    dataset: Sequence[LabelledSeason],
    config: ModelConfig,
    device: torch.device,
    leads: Sequence[int] = LEADS,
    hold_out_years: bool = True,
) -> TrainingSet:
    modalities, size = input_modalities(dataset, config), sample_size(len(dataset), config)
    draw = partial(sample_pixels, size=size, modalities=modalities, device=device)
    drawn = list(map_on_cores(draw, dataset, "Reading seasons", device))
    if unseen := [season.id for season, sample in zip(dataset, drawn, strict=True) if not sample]:
        progress.warn(
            f"Left out, as no pixel with a yield above 0 was ever seen clear: {some(unseen)}."
        )
    samples = list(filter(None, drawn))
    seasons = [sample.season for sample in samples]
    if (fields := count_fields(seasons)) < MIN_FIELDS:
        raise InputError(
            f"Training needs at least {MIN_FIELDS} different fields with a yield map and clear "
            f"scenes, and there are {fields}."
        )
    calendar = CropCalendar.fit(seasons)
    if config.model == AUTO:  # the networks keep the paper's calendar time
        curves = [(sample.season, sample.pixels.curve.green) for sample in samples]
        calendar = calendar.with_curves(curves)
    fitted = calendar, TargetScaler.fit(samples)
    train_set = TrainingSet(config, samples, modalities, *fitted, (0,), hold_out_years, device)
    supported = tuple(
        lead
        for lead in leads
        if count_fields(sample.season for sample, _ in train_set.at_lead(lead)) >= MIN_FIELDS
    )
    return replace(train_set, leads=supported or (0,))


def sample_size(seasons: int, config: ModelConfig) -> int:
    """Pixels per season. As a power of two, it lets the folds of an evaluation share samples."""
    budget = config.memory * SAMPLE_PIXELS_PER_GB["auto" if config.model == AUTO else "network"]
    return min(max(2 ** math.floor(math.log2(budget / max(seasons, 1))), MIN_SAMPLE), MAX_SAMPLE)


def input_modalities(dataset: Sequence[LabelledSeason], config: ModelConfig) -> tuple[str, ...]:
    """What the model may use besides Sentinel-2."""
    if config.fusion == "none":
        return ()
    present = {"sentinel2", *(name for season in dataset for name in season.sources)}
    if absent := [name for name in config.inputs if name not in present]:
        raise InputError(f"No training season has {absent[0]}. Fetch it, or change `inputs`.")
    allowed = [name for name in MODALITIES if name in (config.inputs or present)]
    if config.model == AUTO:
        return tuple(name for name in allowed if name != "coordinates")
    if not config.inputs and set(allowed) <= {"coordinates"}:
        raise InputError(
            f"{config.model} fuses weather, soil and terrain, and no training season has any. "
            "Fetch them with download_eo, or choose another `model`."
        )
    return tuple(allowed)
