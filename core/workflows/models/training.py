"""The tool `train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common import progress
from ...learning.devices import find_device
from ...learning.model_file import save_model
from ...learning.trained_model import Model
from ...learning.training import fit_model
from .selecting import take_recipe, training_examples

FORECAST_LEAD = 40


def train(*, farm: Path, output: Path, device: str, **parameters: Any) -> dict[str, Any]:
    recipe, target = take_recipe(parameters), find_device(device)
    model = fit_model(training_examples(farm, **parameters), recipe, target)
    save_model(output, model)
    lines = list(_account(model))
    for line in lines:
        progress.info(line)
    at_harvest = [each for each in model.validations if each.lead == 0]
    if not all(each.beats_average for each in at_harvest):
        progress.warn("On held-out data, this model does not beat the crop average.")
    return {
        **at_harvest[0].scores,
        "seasons": len(model.experience.seasons),
        "summary": " ".join(lines),
        "inputs": ["sentinel2", *model.estimator.modalities],
        "held_out": [
            {"new": each.novel, "days_before_harvest": each.lead, **each.scores}
            for each in model.validations
        ],
    }


def _account(model: Model) -> Iterator[str]:
    experience = model.experience
    kind = "simulated seasons" if experience.simulated else "seasons"
    inputs = ", ".join(["Sentinel-2", *model.estimator.modalities])
    yield (
        f"Trained {model.recipe.model} on {len(experience.seasons)} {kind} of "
        f"{', '.join(experience.years)}, using {inputs}."
    )
    for found in (
        model.validation("field", 0),
        model.validation("year", 0),
        model.validation("year", FORECAST_LEAD),
    ):
        if found:
            yield found.summary
    for crop in experience.years:
        if shortfall := experience.shortfall(crop, "year"):
            yield f"Forecasts of {crop} get no interval, and their skill is unknown: {shortfall}."
