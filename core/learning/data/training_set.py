"""What every kind of model is taught from, and what it must be able to do afterwards."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ..config import Recipe
from ..features.temporal import Timeline
from .crop_calendar import Calendar
from .field_data import Observations, Tile
from .horizon import Novel, Outlook
from .sampling import Pixels, Sample

MIN_FIELDS = MIN_YEARS = 3


@dataclass(frozen=True)
class Scale:
    """Models learn a score: yield relative to its crop's average, with unit spread."""

    averages: dict[str, float]  # t/ha
    spread: float

    @classmethod
    def fit(cls, samples: Sequence[Sample]) -> "Scale":
        averages = {}
        for crop in sorted({each.example.crop for each in samples}):
            means, pixels = np.array(
                [(each.mean, each.labelled) for each in samples if each.example.crop == crop]
            ).T
            averages[crop] = max(float(np.average(means, weights=pixels)), 0.01)
        relative = torch.cat([each.yields / averages[each.example.crop] for each in samples])
        return cls(averages, max(float(relative.cpu().numpy().std(dtype=float)), 0.01))

    def score(self, yields: Any, crop: str) -> Any:
        return (yields / self.averages[crop] - 1) / self.spread

    def unit(self, crop: str) -> float:
        """The t/ha in one point of score."""
        return self.spread * self.averages[crop]

    def tonnes(self, scores: Any, crop: str) -> Any:
        return (scores * self.spread + 1) * self.averages[crop]


@dataclass(frozen=True)
class Lesson:
    recipe: Recipe
    samples: Sequence[Sample]
    modalities: tuple[str, ...]
    calendar: Calendar
    scale: Scale
    leads: tuple[int, ...]
    for_new_years: bool  # whether to hold out years as well as fields
    device: torch.device

    @property
    def pixels(self) -> int:
        return sum(each.labelled for each in self.samples)

    def end(self, sample: Sample) -> date:
        example = sample.example
        return self.calendar.end(example.crop, example.seeding, example.southern)

    def visible(self, lead: int) -> list[tuple[Sample, Outlook]]:
        """The samples that have a scene at this lead."""
        pairs = ((each, Outlook.at_lead(self.end(each), lead)) for each in self.samples)
        return [pair for pair in pairs if pair[1].known(pair[0].pixels.signals.curve.dates)]


@dataclass(frozen=True)
class HeldOut:
    """Scores for a sample's first pixels, from a model that never saw its field or its year."""

    sample: Sample
    lead: int
    novel: Novel
    scores: np.ndarray

    @property
    def observed(self) -> np.ndarray:
        """t/ha"""
        return self.sample.yields[: len(self.scores)].cpu().numpy()

    def errors(self, scale: Scale) -> np.ndarray:
        return scale.score(self.observed, self.sample.example.crop) - self.scores


class Estimator(Protocol):
    @property
    def modalities(self) -> tuple[str, ...]:
        """Those that it uses besides Sentinel-2."""

    @property
    def importance(self) -> Mapping[str, Mapping[str, float]]:
        """Shares of influence: of "dates", as days before harvest, and of "inputs"."""

    def needs(self, outlook: Outlook) -> Collection[str]:
        """Those of its modalities that it reads for this outlook."""

    def respond(self, tile: Tile, pixels: Pixels, timeline: Timeline, outlook: Outlook) -> Tensor:
        """(any outputs, pixel) for the tile's core."""

    def conclude(
        self, responses: Tensor, field: Observations, outlook: Outlook
    ) -> dict[str, Tensor]:
        """From the responses of the whole field: its `score`, and any further bands."""

    def state(self) -> dict[str, Any]:
        """Plain values and tensors."""
