"""From seasons with yield maps to a model of any kind."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from ..common import progress
from ..common.errors import InputError
from ..common.text import some
from .config import AUTO, MODALITIES, Recipe
from .data.crop_calendar import Calendar
from .data.horizon import LEADS
from .data.labelled_season import Example
from .data.sampling import sample_of
from .data.training_set import MIN_FIELDS, Lesson, Scale
from .devices import map_on_cores
from .evaluation.validation import validate
from .models.auto.estimator import Auto
from .models.metadata import Experience
from .models.networks.estimator import Ensemble
from .trained_model import Model
from .uncertainty.novelty import Novelty

# `auto` learns from its sample. A network reads every pixel, and is only validated on the sample.
SAMPLE_PIXELS_PER_GB = {"auto": 150_000, "network": 30_000}
SEASON_PIXELS = (32, 2048)


def estimator_class(recipe: Recipe) -> type[Auto] | type[Ensemble]:
    return Auto if recipe.model == AUTO else Ensemble


def fit_model(
    examples: Sequence[Example],
    recipe: Recipe,
    device: torch.device,
    *,
    leads: Sequence[int] = LEADS,
    for_new_years: bool = True,
) -> Model:
    with progress.stage(0, 0.15):
        lesson = prepare_lesson(examples, recipe, device, leads, for_new_years)
    with progress.stage(0.15, 1):
        estimator, held_out = estimator_class(recipe).fit(lesson)
    return Model(
        recipe,
        Experience.of(lesson, estimator.modalities),
        lesson.calendar,
        lesson.scale,
        estimator,
        Novelty.fit(lesson, estimator.modalities),
        validate(lesson, held_out),
        list(lesson.leads),
        device,
    )


def prepare_lesson(
    examples: Sequence[Example],
    recipe: Recipe,
    device: torch.device,
    leads: Sequence[int] = LEADS,
    for_new_years: bool = True,
) -> Lesson:
    modalities = offered_modalities(examples, recipe)
    size = sample_size(len(examples), recipe)
    draw = partial(sample_of, size=size, modalities=modalities, device=device)
    drawn = list(map_on_cores(draw, examples, "Reading seasons", device))
    if unseen := [each.id for each, sample in zip(examples, drawn, strict=True) if not sample]:
        progress.warn(
            f"Left out, as no pixel with a yield above 0 was ever seen clear: {some(unseen)}."
        )
    samples = [each for each in drawn if each]
    if (fields := len({each.example.field_id for each in samples})) < MIN_FIELDS:
        raise InputError(
            f"Training needs at least {MIN_FIELDS} different fields with a yield map and clear "
            f"scenes, and there are {fields}."
        )
    calendar = Calendar.fit([each.example for each in samples])
    lesson = Lesson(
        recipe, samples, modalities, calendar, Scale.fit(samples), (0,), for_new_years, device
    )
    supported = tuple(
        lead
        for lead in leads
        if len({each.example.field_id for each, _ in lesson.visible(lead)}) >= MIN_FIELDS
    )
    return replace(lesson, leads=supported or (0,))


def sample_size(seasons: int, recipe: Recipe) -> int:
    """Pixels per season. As a power of two, it lets the folds of an evaluation share samples."""
    budget = recipe.memory * SAMPLE_PIXELS_PER_GB["auto" if recipe.model == AUTO else "network"]
    fewest, most = SEASON_PIXELS
    return min(max(2 ** math.floor(math.log2(budget / max(seasons, 1))), fewest), most)


def offered_modalities(examples: Sequence[Example], recipe: Recipe) -> tuple[str, ...]:
    if recipe.fusion == "none":
        return ()
    present = {"sentinel2", *(name for each in examples for name in each.sources)}
    if absent := [name for name in recipe.inputs if name not in present]:
        raise InputError(f"No training season has {absent[0]}. Fetch it, or change `inputs`.")
    offered = [name for name in MODALITIES if name in (recipe.inputs or present)]
    if recipe.model == AUTO:
        return tuple(name for name in offered if name != "coordinates")
    if not recipe.inputs and set(offered) <= {"coordinates"}:
        raise InputError(
            f"{recipe.model} fuses weather, soil and terrain, and no training season has any. "
            "Fetch them with download_eo, or choose another `model`."
        )
    return tuple(offered)
