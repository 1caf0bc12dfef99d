"""Applying a model of maps to one field: its horizon, its pixels' yields and their intervals."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import torch
from torch import Tensor

from .data.field_data import FieldData
from .data.horizon import LEADS, Horizon
from .features.edges import on_border
from .features.pixels import tile_features
from .features.spectral import MeanCurve
from .features.temporal import TemporalFeatures
from .models.metadata import scene_gaps
from .trained_model import STALE_DAYS, FieldEstimate, Model

TOO_EARLY = "too few training fields could be held out at this point of the season"


@torch.inference_mode()
def estimate_field(
    model: Model, field: FieldData, days: Sequence[date | None], level: float
) -> list[FieldEstimate | None]:
    curve = MeanCurve.of(field, model.device, model.metadata.feature_version)
    horizons = [_horizon(model, field, curve, day) for day in days]
    parts: dict[Horizon, list[list[Tensor]]] = {horizon: [] for horizon in horizons if horizon}
    for tile, pixels in tile_features(field, curve) if parts else ():
        indices = torch.from_numpy(tile.indices).to(model.device)
        for horizon, by_tile in parts.items():
            temporal = TemporalFeatures.of(pixels, horizon)
            outputs = model.estimator.forward(tile, temporal, horizon)
            novelty = model.novelty(field.crop, temporal)
            tensors = (indices, on_border(pixels.edges), novelty, outputs)
            by_tile.append([tensor[..., temporal.seen] for tensor in tensors])
    estimates = {
        horizon: _aggregate(model, field, horizon, curve, level, by_tile)
        for horizon, by_tile in parts.items()
    }
    return [estimates[horizon] if horizon else None for horizon in horizons]


def _horizon(model: Model, field: FieldData, curve: MeanCurve, day: date | None) -> Horizon | None:
    sown = (field.crop, field.seeding, field.southern)
    development = model.calendar.development(*sown, curve.green.until(day))
    end = model.end(field) + timedelta(development.delay)
    dates = curve.dates[: Horizon(end, day, 0).count_known(curve.dates)]
    # Interpolation across a long gap would invent data, so only the scenes before it are used.
    after_gap = scene_gaps(dates, field.seeding, end) > model.metadata.longest_gap
    if not len(dates) or after_gap[0]:
        return None
    if after_gap.any():
        dates = dates[: after_gap.argmax()]
        day = dates[-1].item() + timedelta(STALE_DAYS)
    latest = dates[-1].item() + timedelta(STALE_DAYS)
    days_left = (end - min(day or end, latest)).days
    # Of two leads that are equally near, the longer is the more cautious.
    lead = min(model.leads, key=lambda days: (abs(days - days_left), -days))
    premature = lead < max(LEADS) and days_left > lead + STALE_DAYS
    holdout = model.metadata.holdout_kind(field.crop, field.year)
    return Horizon(end, day, lead, holdout, premature, development)


def _aggregate(
    model: Model, field: FieldData, horizon: Horizon, curve: MeanCurve, level: float, tiles: list
) -> FieldEstimate:
    *joined, outputs = (torch.cat(parts, -1) for parts in zip(*tiles, strict=True))
    indices, border, novelty = (tensor.cpu().numpy() for tensor in joined)
    aggregated = model.estimator.aggregate(outputs, field, horizon)
    extras = {name: values.cpu().numpy() for name, values in aggregated.items()}
    predicted, crop = extras.pop("yield"), field.crop
    validation = model.validation(horizon.holdout, horizon.lead)
    offsets, margin = np.full((2, len(predicted)), np.nan), np.nan
    no_interval = model.metadata.why_no_interval(crop, horizon.holdout)
    if no_interval or horizon.premature or not (validation and validation.calibration):
        no_interval = no_interval or TOO_EARLY
    else:
        offsets = validation.calibration.pixel_offsets(crop, border, level)
        margin = validation.calibration.field_margin(crop, level) * model.scaler.unit(crop)
    lower, upper = predicted + offsets
    bands = {
        name: np.maximum(model.scaler.inverse_transform(values, crop), 0, dtype=np.float32)
        for name, values in {"yield": predicted, "lower": lower, "upper": upper}.items()
    }
    bands |= {"novelty": novelty, **extras}
    scenes = curve.dates[: horizon.count_known(curve.dates)]
    return FieldEstimate(indices, bands, margin, horizon, scenes, validation, no_interval)
