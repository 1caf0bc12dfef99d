"""Application rates: applying their limits, and scaling them to a fixed amount of product."""

import math
from dataclasses import dataclass

import numpy as np

from ...common.errors import InputError


@dataclass(frozen=True)
class RateLimits:
    minimum: float | None = None
    maximum: float | None = None
    step: float | None = None

    def __post_init__(self) -> None:
        if self.lowest > self.highest:
            raise InputError(
                "No multiple of `step` lies between `minimum` and `maximum`."
                if self.step and (self.minimum or 0) <= (self.maximum or 0)
                else "`minimum` is above `maximum`."
            )

    @property
    def lowest(self) -> float:
        rate = self.minimum or 0.0
        return math.ceil(round(rate / self.step, 9)) * self.step if self.step else rate

    @property
    def highest(self) -> float:
        if self.maximum is None:
            return math.inf
        if self.step:
            return math.floor(round(self.maximum / self.step, 9)) * self.step
        return self.maximum


def solve_rates(
    demand: np.ndarray, areas: np.ndarray, limits: RateLimits, total: float | None, digits: int
) -> np.ndarray:
    """The rate for each patch. `areas` are in the rate's unit of area, such as acres.

    With `total`, all rates are scaled by the largest factor that does not exceed it. Without a
    step, rates are rounded so that their mean keeps about `digits` digits.
    """
    if not demand.any() and total is not None:
        raise InputError("Every rate is zero, so `total` cannot be spread.")
    mean = (demand @ areas if total is None else total) / areas.sum()
    step = limits.step or 10.0 ** (math.floor(math.log10(mean / 2 or 1)) + 1 - digits)

    def scaled(factor: float) -> np.ndarray:
        stepped = np.floor(demand * factor / step + 0.5) * step
        return np.clip(stepped, limits.lowest, limits.highest).round(9)

    if total is None:
        return scaled(1.0)
    allowed = total * (1 + 1e-9)
    # At `high`, even the patch that asks least would take everything.
    low, high = 0.0, (total / areas[demand > 0].sum() + step) / demand[demand > 0].min()
    if (least := scaled(low) @ areas) > allowed:
        raise InputError(f"`total` is too small: `minimum` alone needs {least:,.1f}.")
    if (most := scaled(high) @ areas) < total * (1 - 1e-9):
        raise InputError(f"`total` is too large: `maximum` allows only {most:,.1f}.")
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if scaled(middle) @ areas <= allowed else (low, middle)
    return scaled(low)
