"""Spectral features resampled to regular time steps that end at the expected harvest."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...common.development import UsualCurve
from ..data.horizon import Horizon
from .pixels import PixelFeatures
from .spectral import CHANNELS, RED_EDGE

# Days from the expected harvest: two long steps for a winter crop's autumn, then 10-day steps.
STEP_EDGES = np.array([-300, -225, *range(-155, 6, 10)])
# From about flowering to the end of grain filling, in steps: 65 to 15 days before the end.
FILLING_STEPS, RIPE_STEPS = 5, 2
# Anomalies stay on the calendar up to this delay in days. They change slowly, and neighbouring
# fields then have the same scenes in each step.
PATTERN_LEEWAY = 15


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
        clear, steps = pixels.clear[:known], step_count(horizon.lead)
        means = _step_means(pixels.curve.means[:known], days, steps, horizon.development.usual)
        leeway = np.clip(horizon.development.delay, -PATTERN_LEEWAY, PATTERN_LEEWAY)
        weights = _weights(days + leeway, steps).to(clear.device)
        totals = torch.tensordot(weights, pixels.anomalies[:known], 1)
        anomalies = totals.div_((weights @ clear).clamp_(min=1e-12)[:, None])
        return cls(pixels, means, anomalies, clear.any(0))

    @property
    def chlorophyll(self) -> Tensor:
        """Each pixel's red-edge position while the grain fills, or else in the latest steps."""
        last = min(len(self.means), step_count(0) - RIPE_STEPS)
        chosen = slice(max(last - FILLING_STEPS, 0), last), list(CHANNELS).index(RED_EDGE)
        return self.means[chosen].mean() + self.anomalies[chosen].mean(0)

    def values(self, channels: int = len(CHANNELS)) -> Tensor:
        """Mean plus anomaly, as (step and channel, pixel)."""
        return (self.anomalies[:, :channels] + self.means[:, :channels, None]).flatten(0, 1)


def step_count(lead: int) -> int:
    return int((STEP_EDGES[:-1] < -lead).sum())


def _step_means(means: Tensor, days: np.ndarray, steps: int, usual: UsualCurve | None) -> Tensor:
    """Between scenes the field follows the usual curve, since a straight line cuts off its peak."""
    weights = _weights(days, steps)
    result = weights.to(means.device) @ means
    if usual:
        middles = (STEP_EDGES[:steps] + STEP_EDGES[1 : steps + 1]) / 2
        missed = usual.channels_on(middles) - weights.numpy() @ usual.channels_on(days)
        result += torch.from_numpy(missed).to(result)
    return result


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
