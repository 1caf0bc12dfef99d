"""What a network relies on: how much its answers change when one date or input is blanked."""

from dataclasses import replace

import torch

from ....common.scenes import BANDS
from .base import Inputs, Regressor
from .training import scores_of

PERIOD = 30  # days


@torch.no_grad()
def importance_of(network: Regressor, inputs: Inputs) -> dict[str, dict[str, float]]:
    answers = scores_of(network, inputs)

    def change(**blanked: object) -> float:
        changed = scores_of(network, replace(inputs, **blanked))  # type: ignore[arg-type]
        return float((changed - answers).square().mean())

    periods = -inputs.days // PERIOD
    dates = {
        str(period * PERIOD + PERIOD // 2): change(
            series=inputs.series * (periods != period)[..., None, None, None]
        )
        for period in periods[inputs.dated].unique().tolist()
    }
    channels = torch.arange(inputs.series.shape[-1], device=answers.device)
    named = {band: change(series=inputs.series * (channels != n)) for n, band in enumerate(BANDS)}
    for name, values in inputs.static.items():
        named[name] = change(static=inputs.static | {name: _averaged(values)})
    if inputs.weather is not None:
        named["weather"] = change(weather=_averaged(inputs.weather))
    return {"dates": _shares(dates), "inputs": _shares(named)}


def _averaged(values: torch.Tensor) -> torch.Tensor:
    """Every z-score at 0, with the flag as it was."""
    return torch.cat([torch.zeros_like(values[..., :-1]), values[..., -1:]], -1)


def _shares(changes: dict[str, float]) -> dict[str, float]:
    total = sum(changes.values()) or 1
    return {name: each / total for name, each in changes.items()}
