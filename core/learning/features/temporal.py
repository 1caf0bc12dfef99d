"""Spectral features resampled to regular time steps that end at the expected harvest."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.horizon import Horizon
from .pixels import PixelFeatures
from .spectral import CHANNELS

# Days from the expected harvest: two long steps for a winter crop's autumn, then 10-day steps.
STEP_EDGES = np.array([-300, -225, *range(-155, 6, 10)])


@dataclass(frozen=True)
class TemporalFeatures:
    pixels: PixelFeatures  # what was resampled
    means: Tensor  # (step, channel)
    anomalies: Tensor  # (step, channel then neighbourhood channel, pixel)
    seen: Tensor  # (pixel,): clear at least once

    @classmethod
    def of(cls, pixels: PixelFeatures, horizon: Horizon) -> "TemporalFeatures":
        """There must be a scene by `horizon.until`."""
        known = horizon.count_known(pixels.curve.dates)
        days = (pixels.curve.dates[:known] - np.datetime64(horizon.end)).astype(int)
        weights = _weights(days, step_count(horizon.lead)).to(pixels.clear.device)
        clear = pixels.clear[:known]
        totals = torch.tensordot(weights, pixels.anomalies[:known], 1)
        anomalies = totals.div_((weights @ clear).clamp_(min=1e-12)[:, None])
        return cls(pixels, weights @ pixels.curve.means[:known], anomalies, clear.any(0))

    def values(self, channels: int = len(CHANNELS)) -> Tensor:
        """Mean plus anomaly, as (step and channel, pixel)."""
        return (self.anomalies[:, :channels] + self.means[:, :channels, None]).flatten(0, 1)


def step_count(lead: int) -> int:
    return int((STEP_EDGES[:-1] < -lead).sum())


def _weights(days: np.ndarray, steps: int) -> Tensor:
    """Each scene's share in each step's mean of the linearly interpolated series."""
    edges = STEP_EDGES[: steps + 1]
    position = np.interp(np.arange(edges[0], edges[-1]), days, np.arange(len(days)))
    daily = np.maximum(1 - np.abs(position[:, None] - np.arange(len(days))), 0)
    shares = np.add.reduceat(daily, edges[:-1] - edges[0]) / np.diff(edges)[:, None]
    # A pixel that is under cloud in all scenes of a step falls back on the nearest other scenes.
    distance = (edges[:-1] + edges[1:])[:, None] / 2 - days
    shares += 1e-3 / (1 + (distance / 10) ** 2) ** 2
    return torch.from_numpy(shares / shares.sum(1, keepdims=True)).float()
