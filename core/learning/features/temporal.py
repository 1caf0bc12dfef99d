"""Signals on a regular time axis that ends at the expected harvest."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.horizon import Outlook
from .spectral import CHANNELS, Signals

# Days from the expected harvest: two long steps for a winter crop's autumn, then 10-day steps.
STEP_EDGES = np.array([-300, -225, *range(-155, 6, 10)])


@dataclass(frozen=True)
class Timeline:
    means: Tensor  # (step, channel)
    departures: Tensor  # (step, channel then neighbourhood channel, pixel)
    seen: Tensor  # (pixel,): clear at least once

    @classmethod
    def of(cls, signals: Signals, outlook: Outlook) -> "Timeline":
        """There must be a scene by `outlook.until`."""
        known = outlook.known(signals.curve.dates)
        days = (signals.curve.dates[:known] - np.datetime64(outlook.end)).astype(int)
        weights = _weights(days, step_count(outlook.lead)).to(signals.clear.device)
        clear = signals.clear[:known]
        totals = torch.tensordot(weights, signals.departures[:known], 1)
        departures = totals.div_((weights @ clear).clamp_(min=1e-12)[:, None])
        return cls(weights @ signals.curve.means[:known], departures, clear.any(0))

    def values(self, channels: int = len(CHANNELS)) -> Tensor:
        """(step, channel, pixel)"""
        return self.departures[:, :channels] + self.means[:, :channels, None]


def step_count(lead: int) -> int:
    return int((STEP_EDGES[:-1] < -lead).sum())


def _weights(days: np.ndarray, steps: int) -> Tensor:
    """Each scene's share in each step's mean of the linearly interpolated series."""
    edges = STEP_EDGES[: steps + 1]
    position = np.interp(np.arange(edges[0], edges[-1]), days, np.arange(len(days)))
    daily = np.maximum(1 - np.abs(position[:, None] - np.arange(len(days))), 0)
    shares = np.add.reduceat(daily, edges[:-1] - edges[0]) / np.diff(edges)[:, None]
    # A pixel that is hidden in all of a step's own scenes falls back on the nearest ones.
    distance = (edges[:-1] + edges[1:])[:, None] / 2 - days
    shares += 1e-3 / (1 + (distance / 10) ** 2) ** 2
    return torch.from_numpy(shares / shares.sum(1, keepdims=True)).float()
