"""A trained model: an estimator with its scaler, crop calendar, intervals and novelty detector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import torch
from torch import Tensor

from .config import AUTO, ModelConfig
from .data.crop_calendar import CropCalendar
from .data.field_data import FieldData
from .data.horizon import LEADS, HoldoutKind, Horizon
from .data.training_set import TargetScaler
from .evaluation.validation import Validation
from .features.edges import on_border
from .features.pixels import tile_features
from .features.spectral import MeanCurve
from .features.temporal import TemporalFeatures
from .forecast.track_record import SUMMARY_LEAD, TrackRecord
from .models.estimator import Estimator
from .models.metadata import TrainingMetadata, scene_gaps
from .uncertainty.novelty import NoveltyDetector

# A prediction counts as made no later than so many days after its last clear scene.
STALE_DAYS = 30
TOO_EARLY = "too few training fields could be held out at this point of the season"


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

    @torch.inference_mode()
    def estimate(
        self, field: FieldData, days: Sequence[date | None], level: float
    ) -> list[FieldEstimate | None]:
        """One estimate as of each day, or None if there is no early enough clear scene by then.

        A day of None stands for a harvested field, all of whose scenes are used.
        """
        curve = MeanCurve.of(field, self.device, self.metadata.feature_version)
        horizons = [self._horizon(field, curve, day) for day in days]
        parts: dict[Horizon, list[list[Tensor]]] = {horizon: [] for horizon in horizons if horizon}
        for tile, pixels in tile_features(field, curve) if parts else ():
            indices = torch.from_numpy(tile.indices).to(self.device)
            for horizon, by_tile in parts.items():
                temporal = TemporalFeatures.of(pixels, horizon)
                outputs = self.estimator.forward(tile, temporal, horizon)
                novelty = self.novelty(field.crop, temporal)
                tensors = (indices, on_border(pixels.edges), novelty, outputs)
                by_tile.append([tensor[..., temporal.seen] for tensor in tensors])
        estimates = {
            horizon: self._aggregate(field, horizon, curve, level, by_tile)
            for horizon, by_tile in parts.items()
        }
        return [estimates[horizon] if horizon else None for horizon in horizons]

    def _horizon(self, field: FieldData, curve: MeanCurve, day: date | None) -> Horizon | None:
        sown = (field.crop, field.seeding, field.southern)
        development = self.calendar.development(*sown, curve.green.until(day))
        end = self.end(field) + timedelta(development.delay)
        dates = curve.dates[: Horizon(end, day, 0).count_known(curve.dates)]
        # Interpolation across a long gap would invent data, so only the scenes before it are used.
        after_gap = scene_gaps(dates, field.seeding, end) > self.metadata.longest_gap
        if not len(dates) or after_gap[0]:
            return None
        if after_gap.any():
            dates = dates[: after_gap.argmax()]
            day = dates[-1].item() + timedelta(STALE_DAYS)
        latest = dates[-1].item() + timedelta(STALE_DAYS)
        days_left = (end - min(day or end, latest)).days
        # Of two leads that are equally near, the longer is the more cautious.
        lead = min(self.leads, key=lambda days: (abs(days - days_left), -days))
        premature = lead < max(LEADS) and days_left > lead + STALE_DAYS
        holdout = self.metadata.holdout_kind(field.crop, field.year)
        return Horizon(end, day, lead, holdout, premature, development)

    def _aggregate(
        self, field: FieldData, horizon: Horizon, curve: MeanCurve, level: float, tiles: list
    ) -> FieldEstimate:
        *joined, outputs = (torch.cat(parts, -1) for parts in zip(*tiles, strict=True))
        indices, border, novelty = (tensor.cpu().numpy() for tensor in joined)
        aggregated = self.estimator.aggregate(outputs, field, horizon)
        extras = {name: values.cpu().numpy() for name, values in aggregated.items()}
        predicted, crop = extras.pop("yield"), field.crop
        validation = self.validation(horizon.holdout, horizon.lead)
        offsets, margin = np.full((2, len(predicted)), np.nan), np.nan
        no_interval = self.metadata.why_no_interval(crop, horizon.holdout)
        if no_interval or horizon.premature or not (validation and validation.calibration):
            no_interval = no_interval or TOO_EARLY
        else:
            offsets = validation.calibration.pixel_offsets(crop, border, level)
            margin = validation.calibration.field_margin(crop, level) * self.scaler.unit(crop)
        lower, upper = predicted + offsets
        bands = {
            name: np.maximum(self.scaler.inverse_transform(values, crop), 0, dtype=np.float32)
            for name, values in {"yield": predicted, "lower": lower, "upper": upper}.items()
        }
        bands |= {"novelty": novelty, **extras}
        scenes = curve.dates[: horizon.count_known(curve.dates)]
        return FieldEstimate(indices, bands, margin, horizon, scenes, validation, no_interval)


def track_record_of(model: Model | TrackRecord | None) -> TrackRecord | None:
    return model.track_record if isinstance(model, Model) else model
