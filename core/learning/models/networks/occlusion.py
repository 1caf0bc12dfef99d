"""Feature importance by occlusion: how predictions change when a date or an input is blanked."""

from dataclasses import replace

import torch

from ....common.scenes import BANDS
from ..estimator import Importance
from .base import Batch, Regressor
from .training import predict_batch

PERIOD = 30  # days


@torch.no_grad()
def occlusion_importance(network: Regressor, batch: Batch) -> Importance:
    predictions = predict_batch(network, batch)

    def change(**blanked: object) -> float:
        changed = predict_batch(network, replace(batch, **blanked))  # type: ignore[arg-type]
        return float((changed - predictions).square().mean())

    periods = -batch.days // PERIOD
    dates = {
        str(period * PERIOD + PERIOD // 2): change(
            series=batch.series * (periods != period)[..., None, None, None]
        )
        for period in periods[batch.dated].unique().tolist()
    }
    channels = torch.arange(batch.series.shape[-1], device=predictions.device)
    masks = zip(BANDS, channels != channels[:, None], strict=False)
    by_input = {band: change(series=batch.series * mask) for band, mask in masks}
    for name, values in batch.static.items():
        by_input[name] = change(static=batch.static | {name: _averaged(values)})
    if batch.weather is not None:
        by_input["weather"] = change(weather=_averaged(batch.weather))
    return {"dates": _shares(dates), "inputs": _shares(by_input)}


def _averaged(values: torch.Tensor) -> torch.Tensor:
    """Every z-score at 0, with the flag as it was."""
    return torch.cat([torch.zeros_like(values[..., :-1]), values[..., -1:]], -1)


def _shares(changes: dict[str, float]) -> dict[str, float]:
    total = sum(changes.values()) or 1
    return {name: change / total for name, change in changes.items()}
