"""A trained model: an estimator with its scaler, crop calendar, intervals and novelty detector."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from .config import AUTO, ModelConfig
from .data.crop_calendar import CropCalendar
from .data.field_data import FieldData
from .data.horizon import HoldoutKind, Horizon
from .forecast.track_record import SUMMARY_LEAD, TrackRecord

if TYPE_CHECKING:  # torch takes over a second to load, and a forecast without a model needs none.
    import torch

    from .data.training_set import TargetScaler
    from .evaluation.validation import Validation
    from .models.estimator import Estimator
    from .models.metadata import TrainingMetadata
    from .uncertainty.novelty import NoveltyDetector

# A prediction counts as made no later than so many days after its last clear scene.
STALE_DAYS = 30


@dataclass(frozen=True)
class FieldEstimate:
    """Values for the field's pixels that were seen clear."""

    indices: np.ndarray  # in the field's flattened grid
    bands: dict[str, np.ndarray]  # yield, lower, upper, novelty, then any modality weights
    margin: float  # of the field's mean, t/ha; NaN like the bounds if there is no interval
    horizon: Horizon
    scenes: np.ndarray  # the dates that were used
    validation: Validation | None
    no_interval: str  # why there is none


@dataclass(frozen=True)
class Model:
    config: ModelConfig
    metadata: TrainingMetadata
    calendar: CropCalendar
    scaler: TargetScaler
    estimator: Estimator
    novelty: NoveltyDetector
    validations: list[Validation]
    leads: list[int]
    device: torch.device
    track_record: TrackRecord | None = None  # a model of format 1 has none

    @property
    def crops(self) -> list[str]:
        return list(self.metadata.years)

    @property
    def simulated(self) -> bool:
        return self.metadata.simulated

    def end(self, field: FieldData) -> date:
        return self.calendar.end(field.crop, field.seeding, field.southern)

    def validation(self, holdout: HoldoutKind, lead: int) -> Validation | None:
        by_key = {(result.holdout, result.lead): result for result in self.validations}
        return by_key.get((holdout, lead))

    def describe(self) -> Iterator[str]:
        """Sentences on what it was trained on, and on its held-out skill."""
        kind = "simulated seasons" if self.metadata.simulated else "seasons"
        inputs = ", ".join(["Sentinel-2", *self.estimator.modalities])
        yield (
            f"Trained {self.config.model} on {len(self.metadata.seasons)} {kind} of "
            f"{', '.join(self.metadata.years)}, using {inputs}."
        )
        results = [self.validation("field", 0)]
        if self.config.model != AUTO or not self.track_record:
            results += [self.validation("year", lead) for lead in (0, SUMMARY_LEAD)]
        yield from (validation.summary for validation in filter(None, results))
        if self.track_record:
            yield from self.track_record.describe_skill()
            return
        for crop in self.metadata.years:
            if reason := self.metadata.why_no_interval(crop, "year"):
                yield f"In a new year, forecasts of {crop} get no interval: {reason}."

    def estimate(
        self, field: FieldData, days: Sequence[date | None], level: float
    ) -> list[FieldEstimate | None]:
        """One estimate as of each day, or None if there is no early enough clear scene by then.

        A day of None stands for a harvested field, all of whose scenes are used.
        """
        from .estimation import estimate_field

        return estimate_field(self, field, days, level)


def track_record_of(model: Model | TrackRecord | None) -> TrackRecord | None:
    return model.track_record if isinstance(model, Model) else model
