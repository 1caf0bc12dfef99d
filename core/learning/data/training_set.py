"""The training set that every estimator is fitted on, and the scaler of its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import torch

from ...common.development import Development
from ..config import ModelConfig
from .crop_calendar import CropCalendar
from .horizon import Horizon
from .labelled_season import LabelledSeason
from .sampling import PixelSample


@dataclass(frozen=True)
class TargetScaler:
    """Normalises yield: relative to its crop's average, and with a standard deviation of 1."""

    averages: dict[str, float]  # t/ha
    spread: float

    @classmethod
    def fit(cls, samples: Sequence[PixelSample]) -> "TargetScaler":
        crops = np.array([sample.season.crop for sample in samples])
        means, pixels = np.array([(sample.map_mean, sample.map_pixels) for sample in samples]).T
        averages = {
            crop: max(float(np.average(means[crops == crop], weights=pixels[crops == crop])), 0.01)
            for crop in np.unique(crops).tolist()
        }
        relative = torch.cat([sample.yields / averages[sample.season.crop] for sample in samples])
        return cls(averages, max(float(relative.cpu().numpy().std(dtype=float)), 0.01))

    def transform(self, yields: Any, crop: str) -> Any:
        return (yields / self.averages[crop] - 1) / self.spread

    def inverse_transform(self, normalised: Any, crop: str) -> Any:
        return (normalised * self.spread + 1) * self.averages[crop]

    def unit(self, crop: str) -> float:
        """One unit of the normalised target, in t/ha."""
        return self.spread * self.averages[crop]


@dataclass(frozen=True)
class TrainingSet:
    config: ModelConfig
    samples: Sequence[PixelSample]
    modalities: tuple[str, ...]
    calendar: CropCalendar
    scaler: TargetScaler
    leads: tuple[int, ...]
    hold_out_years: bool  # whether to validate on held-out years as well as on held-out fields
    device: torch.device

    @property
    def seasons(self) -> list[LabelledSeason]:
        return [sample.season for sample in self.samples]

    @property
    def pixels(self) -> int:
        return sum(sample.map_pixels for sample in self.samples)

    def horizon(self, sample: PixelSample, lead: int = 0) -> Horizon:
        sown = (sample.season.crop, sample.season.seeding, sample.season.southern)
        usual_end, curve = self.calendar.end(*sown), sample.pixels.curve.green

        def development(until: date | None) -> Development:
            return self.calendar.development(*sown, curve.until(until))

        until = None
        if lead:
            # The day on which the field seems to be `lead` days from its end.
            until = usual_end - timedelta(lead)
            until += timedelta(development(until).delay)
        observed = development(until)
        return Horizon(usual_end + timedelta(observed.delay), until, lead, development=observed)

    def at_lead(self, lead: int) -> list[tuple[PixelSample, Horizon]]:
        """The samples that already have a clear scene at this lead time."""
        pairs = ((sample, self.horizon(sample, lead)) for sample in self.samples)
        return [pair for pair in pairs if pair[1].count_known(pair[0].pixels.curve.dates)]
