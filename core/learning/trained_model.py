"""A trained model, and what it says about one field."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import torch
from torch import Tensor

from .config import Recipe
from .data.crop_calendar import Calendar
from .data.field_data import Observations
from .data.horizon import LEADS, Novel, Outlook
from .data.sampling import described_tiles
from .data.training_set import Estimator, Scale
from .evaluation.validation import Validation
from .features.edges import on_rim
from .features.spectral import Curve
from .features.temporal import Timeline
from .models.metadata import Experience, gaps_before
from .uncertainty.novelty import Novelty

# A prediction counts as made no later than so many days after its last clear scene.
STALE_DAYS = 30


@dataclass(frozen=True)
class Estimate:
    """Values for the field's pixels that were seen clear."""

    places: np.ndarray  # in the field's flattened rectangle
    bands: dict[str, np.ndarray]  # yield, lower, upper, novelty, then any modality weights
    margin: float  # of the field's mean, t/ha; NaN like the bounds where there is no interval
    outlook: Outlook
    scenes: np.ndarray  # the dates that it rests on
    validation: Validation | None
    no_interval: str  # why there is none


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    experience: Experience
    calendar: Calendar
    scale: Scale
    estimator: Estimator
    novelty: Novelty
    validations: list[Validation]
    leads: list[int]
    device: torch.device

    def end(self, field: Observations) -> date:
        return self.calendar.end(field.crop, field.seeding, field.southern)

    def validation(self, novel: Novel, lead: int) -> Validation | None:
        return next((v for v in self.validations if (v.novel, v.lead) == (novel, lead)), None)

    @torch.inference_mode()
    def estimate(
        self, field: Observations, days: Sequence[date | None], level: float
    ) -> list[Estimate | None]:
        """One estimate as of each day; None where the clear scenes start later, or far too late.

        A day of None stands for a harvested field, whose scenes all count.
        """
        curve = Curve.of(field, self.device)
        outlooks = [self._outlook(field, curve, day) for day in days]
        parts: dict[Outlook, list[tuple[Tensor, ...]]] = {each: [] for each in outlooks if each}
        for tile, pixels in described_tiles(field, curve) if parts else ():
            places = torch.from_numpy(tile.places).to(self.device)
            for outlook, collected in parts.items():
                timeline = Timeline.of(pixels.signals, outlook)
                responses = self.estimator.respond(tile, pixels, timeline, outlook)
                novelty = self.novelty(field.crop, pixels, timeline)
                found = (places, on_rim(pixels.layout), novelty, responses)
                collected.append(tuple(each[..., timeline.seen] for each in found))
        estimates = {
            outlook: self._conclude(field, outlook, curve, level, collected)
            for outlook, collected in parts.items()
        }
        return [estimates[outlook] if outlook else None for outlook in outlooks]

    def _outlook(self, field: Observations, curve: Curve, day: date | None) -> Outlook | None:
        end = self.end(field)
        dates = curve.dates[: Outlook(end, day, 0).known(curve.dates)]
        # Across a long gap the series would be invented, so only the scenes before it count.
        unbridged = gaps_before(dates, field.seeding, end) > self.experience.longest_gap
        if not len(dates) or unbridged[0]:
            return None
        if unbridged.any():
            dates = dates[: unbridged.argmax()]
            day = dates[-1].item() + timedelta(STALE_DAYS)
        latest = dates[-1].item() + timedelta(STALE_DAYS)
        days_left = (end - min(day or end, latest)).days
        # Of two leads that are equally near, the earlier claims less.
        lead = min(self.leads, key=lambda each: (abs(each - days_left), -each))
        premature = lead < max(LEADS) and days_left > lead + STALE_DAYS
        return Outlook(end, day, lead, self.experience.novel(field.crop, field.year), premature)

    def _conclude(
        self,
        field: Observations,
        outlook: Outlook,
        curve: Curve,
        level: float,
        parts: list[tuple[Tensor, ...]],
    ) -> Estimate:
        *joined, responses = (torch.cat(each, -1) for each in zip(*parts, strict=True))
        places, rim, novelty = (each.cpu().numpy() for each in joined)
        concluded = self.estimator.conclude(responses, field, outlook)
        extras = {name: values.cpu().numpy() for name, values in concluded.items()}
        score, crop = extras.pop("score"), field.crop
        validation = self.validation(outlook.novel, outlook.lead)
        errors, margin = np.full((2, len(score)), np.nan), np.nan
        no_interval = self._why_no_interval(outlook, crop)
        if not no_interval and validation and (calibration := validation.calibration):
            errors = calibration.pixel_errors(crop, rim, level)
            margin = calibration.field_margin(crop, level) * self.scale.unit(crop)
        scores = {"yield": score, "lower": score + errors[0], "upper": score + errors[1]}
        bands = {
            name: np.maximum(self.scale.tonnes(values, crop), 0, dtype=np.float32)
            for name, values in scores.items()
        }
        bands |= {"novelty": novelty, **extras}
        scenes = curve.dates[: outlook.known(curve.dates)]
        return Estimate(places, bands, margin, outlook, scenes, validation, no_interval)

    def _why_no_interval(self, outlook: Outlook, crop: str) -> str:
        if shortfall := self.experience.shortfall(crop, outlook.novel):
            return shortfall
        validation = self.validation(outlook.novel, outlook.lead)
        if outlook.premature or validation is None or validation.calibration is None:
            return "too few training fields could be held out at this point of the season"
        return ""
