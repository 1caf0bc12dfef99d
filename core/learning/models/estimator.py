"""The interface that `auto` and the networks share, and the held-out predictions they return."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from ..data.field_data import FieldData, Tile
from ..data.horizon import HoldoutKind, Horizon
from ..data.sampling import PixelSample
from ..features.temporal import TemporalFeatures

# Shares of feature importance: under "dates" by days before harvest, under "inputs" by name.
Importance = dict[str, dict[str, float]]


class Estimator(Protocol):
    @property
    def modalities(self) -> tuple[str, ...]:
        """Those that it uses besides Sentinel-2."""

    @property
    def importance(self) -> Importance: ...

    def required_modalities(self, horizon: Horizon) -> Collection[str]:
        """Those of its modalities that it reads at this horizon."""

    def forward(self, tile: Tile, temporal: TemporalFeatures, horizon: Horizon) -> Tensor:
        """Intermediate outputs for the tile's core, as (output, pixel)."""

    def aggregate(self, outputs: Tensor, field: FieldData, horizon: Horizon) -> dict[str, Tensor]:
        """From the outputs of all tiles: the normalised "yield", and any further bands."""

    def state(self) -> Any:
        """What the model file stores: dataclasses, plain values and tensors."""


@dataclass(frozen=True)
class HeldOutPrediction:
    """For a sample's first pixels, from a model that never saw its field or its year."""

    sample: PixelSample
    lead: int
    holdout: HoldoutKind
    normalised: np.ndarray

    @property
    def observed(self) -> np.ndarray:
        """t/ha"""
        return self.sample.yields[: len(self.normalised)].cpu().numpy()
