"""A model as one safetensors file: tensors, and all else as JSON in its header. Never a pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..common.errors import InputError
from ..common.files import to_json, write_bytes
from .config import AUTO, ModelConfig
from .data.crop_calendar import CropCalendar, SeasonType
from .data.training_set import TargetScaler
from .devices import find_device
from .evaluation.validation import Validation
from .forecast.track_record import TrackRecord
from .models.auto.estimator import AutoEstimator
from .models.metadata import TrainingMetadata
from .models.networks.estimator import NetworkEnsemble
from .serialisation import from_state, to_state
from .trained_model import Model, track_record_of
from .uncertainty.novelty import NoveltyDetector

FORMAT = 2
_TENSOR = "$tensor"


def save_model(path: Path, model: Model | TrackRecord) -> None:
    tensors: dict[str, Tensor] = {}

    def extract_tensor(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        name = str(len(tensors))
        tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {_TENSOR: name}

    parts: dict[str, Any] = {"track_record": track_record_of(model)}
    if isinstance(model, Model):
        parts |= {
            "recipe": model.config,
            "experience": model.metadata,
            "calendar": model.calendar.season_types,
            "scale": model.scaler,
            "estimator": model.estimator.state(),
            "novelty": model.novelty.references,
            "validations": model.validations,
            "leads": model.leads,
        }
    description = to_json(to_state(parts, extract_tensor))
    header = {"format": FORMAT, "digest": _digest(description, tensors), "model": description}
    write_bytes(path, safetensors.torch.save(tensors, {"yieldsat": json.dumps(header)}))


def load_model(path: Path, device: str = "auto") -> Model | TrackRecord:
    """A model that was trained on totals is only a track record."""
    target = find_device(device)
    description, tensors = _read(path)
    parts = json.loads(
        description,
        object_hook=lambda value: tensors[value[_TENSOR]].to(target) if _TENSOR in value else value,
    )
    track_record = from_state(TrackRecord | None, parts.get("track_record"))
    if "estimator" not in parts:
        return track_record
    config = from_state(ModelConfig, parts["recipe"])
    return Model(
        config,
        from_state(TrainingMetadata, parts["experience"]),
        CropCalendar(from_state(list[SeasonType], parts["calendar"])),
        from_state(TargetScaler, parts["scale"]),
        from_state(AutoEstimator, parts["estimator"])
        if config.model == AUTO
        else NetworkEnsemble.restore(parts["estimator"], config, target),
        from_state(NoveltyDetector, {"references": parts["novelty"]}),
        from_state(list[Validation], parts["validations"]),
        parts["leads"],
        target,
        track_record,
    )


def _read(path: Path) -> tuple[str, dict[str, Tensor]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["yieldsat"])
            version = header["format"]
            # Copies, so that Windows lets the file be replaced while the model is in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole YieldSAT model file.") from error
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"The model {path} has format {version}, and this release reads up to {FORMAT}. "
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
