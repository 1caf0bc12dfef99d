"""A model as one safetensors file: tensors, and all else as JSON in its header. Never a pickle."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..common.errors import InputError
from ..common.files import atomic, to_json
from .config import Recipe
from .data.crop_calendar import Calendar, Timing
from .data.training_set import Scale
from .devices import find_device
from .evaluation.validation import Validation
from .models.metadata import Experience
from .trained_model import Model
from .training import estimator_class
from .uncertainty.novelty import Novelty

FORMAT = 1
_TENSOR = "$tensor"


def save_model(path: Path, model: Model) -> None:
    tensors: dict[str, Tensor] = {}

    def stored(value: Any) -> Any:
        if isinstance(value, Tensor):
            name = str(len(tensors))
            tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {_TENSOR: name}
        if isinstance(value, dict):
            return {key: stored(each) for key, each in value.items()}
        return list(map(stored, value)) if isinstance(value, list | tuple) else value

    parts = {
        "recipe": asdict(model.recipe),
        "experience": asdict(model.experience),
        "calendar": asdict(model.calendar)["timings"],
        "scale": asdict(model.scale),
        "estimator": model.estimator.state(),
        "novelty": asdict(model.novelty)["clouds"],
        "validations": list(map(asdict, model.validations)),
        "leads": model.leads,
    }
    description = to_json(stored(parts))
    header = {"format": FORMAT, "digest": _digest(description, tensors), "model": description}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, {"yieldsat": json.dumps(header)}))


def load_model(path: Path, device: str = "auto") -> Model:
    target = find_device(device)
    description, tensors = _read(path)
    parts = json.loads(
        description,
        object_hook=lambda value: tensors[value[_TENSOR]].to(target) if _TENSOR in value else value,
    )
    recipe = Recipe(**parts["recipe"] | {"inputs": tuple(parts["recipe"]["inputs"])})
    return Model(
        recipe,
        Experience(**parts["experience"]),
        Calendar([Timing(**each) for each in parts["calendar"]]),
        Scale(**parts["scale"]),
        estimator_class(recipe).restore(parts["estimator"], recipe, target),
        Novelty.restore(parts["novelty"]),
        list(map(Validation.restore, parts["validations"])),
        parts["leads"],
        target,
    )


def _read(path: Path) -> tuple[str, dict[str, Tensor]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["yieldsat"])
            found = header["format"]
            # Copies, so that Windows lets the file be replaced while the model is in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole YieldSAT model file.") from error
    if found != FORMAT:
        raise InputError(
            f"The model {path} has format {found}, and this release reads format {FORMAT}. "
            "Update YieldSAT."
        )
    description = str(header.get("model"))
    if header.get("digest") != _digest(description, tensors):
        raise InputError(f"The model {path} is damaged: its contents have changed since training.")
    return description, tensors


def _digest(description: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()
