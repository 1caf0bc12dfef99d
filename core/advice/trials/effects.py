"""Differences between treatments, and the response to a rate, from spatially correlated points.

Points are averaged into cells: stretches of a pass within one plot. The cells' errors are modelled
as the sum of the ground's smooth variation, and of what a pass, a plot or a machine's day shares.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

from ...common.errors import InputError
from .mixed_model import Estimate, MixedModel

# The time of a fit grows with the cube of the cells. Many small plots get more of them.
_CELLS, _CELLS_PER_PLOT, _MOST_CELLS = 240, 2, 2000
_SHORTEST_CELL = 20.0  # m; grain mixes in the combine over about this distance
# Metres along and across the passes: patches, slopes, stripes that machines left, and headlands.
_GROUND_RANGES = ((15, 15), (60, 60), (80, 12), (15, 100))
_PASS_RANGE = 80.0  # m
_SPARE_CELLS = 6
_RATE_STEPS = 401


def to_cells(points: pd.DataFrame, swath: float) -> pd.DataFrame:
    """Average the points: `along` and `across` the passes in metres, `heading` (1 or -1 along
    them), `yield`, `treatment`, `plot`, `shift` (a machine's day), and optionally `past`.
    """
    keys = ["treatment", "plot", "shift"]
    groups = points.groupby(keys).ngroup().to_numpy()
    if (count := groups.max() + 1) > _MOST_CELLS:
        raise InputError(f"The treatments fall into {count:,} patches, too many to compare.")
    limit = min(max(_CELLS, _CELLS_PER_PLOT * count), _MOST_CELLS)
    along, across = (
        (points[name] - points[name].groupby(groups).transform("min")).to_numpy()
        for name in ("along", "across")
    )
    length, width = _SHORTEST_CELL, swath
    while True:
        lane, stretch = (across / width + 0.5).astype(int), (along / length).astype(int)
        cell = pd.factorize((groups * (lane.max() + 1) + lane) * (stretch.max() + 1) + stretch)[0]
        if cell.max() < limit:
            break
        # Neighbouring passes tell the most, so cells grow long before they grow wide.
        if length < max(along.max() / 2, 10 * width):
            length *= 1.2
        else:
            width += swath
    grouped = points.groupby(cell)
    return grouped.mean().assign(**grouped[keys].first(), points=grouped.size())


def fit(cells: pd.DataFrame, design: np.ndarray, swath: float, column: str = "yield") -> MixedModel:
    """Fit a column. Earlier yields, where the cells have them, follow the design's columns."""
    if "past" in cells and column != "past":
        design = np.column_stack([design, cells["past"] - cells["past"].mean()])
    if len(cells) < design.shape[1] + _SPARE_CELLS:
        raise InputError("The treatments cover too little harvested ground to be compared.")
    along, across = (
        np.abs(np.subtract.outer(*[cells[name].to_numpy()] * 2)) for name in ("along", "across")
    )
    same_pass = np.exp(-((2 * across / swath) ** 2))
    distances = (np.hypot(along / length, across / width) for length, width in _GROUND_RANGES)
    kernels = [
        np.diag(cells["points"].mean() / cells["points"].to_numpy()),
        same_pass,
        same_pass * np.exp(-along / _PASS_RANGE),
        np.outer(cells["heading"], cells["heading"]),  # A sensor reads differently up and down.
        *((1 + distance) * np.exp(-distance) for distance in distances),  # Matérn, 3/2
        _same(cells["shift"]),
    ]
    values = cells[column].to_numpy()
    plain = MixedModel(values, design, kernels)
    # A few plots say little about their own variance, and fitting it always made intervals on
    # real fields far too wide. So it has to earn its place, by Akaike's criterion.
    by_plot = MixedModel(values, design, [*kernels, _same(cells["plot"])])
    return by_plot if by_plot.likelihood > plain.likelihood + 1 else plain


def _same(labels: pd.Series) -> np.ndarray:
    return np.equal.outer(labels.to_numpy(), labels.to_numpy()).astype(float)


def differences(
    cells: pd.DataFrame, control: int, swath: float, column: str = "yield"
) -> tuple[float, dict[int, Estimate]]:
    """The control's yield, and each other treatment's difference from it."""
    treatment = cells["treatment"].to_numpy()
    others = [int(code) for code in np.unique(treatment) if code != control]
    indicators = np.equal.outer(treatment, others)
    model = fit(cells, np.column_stack([np.ones(len(cells)), indicators]), swath, column)
    contrasts = np.eye(len(model.coefficients))[1:]
    found = {code: model.estimate(contrasts[index]) for index, code in enumerate(others)}
    # What all the compared ground would have yielded under the control.
    untreated = cells[column] - indicators @ [estimate.value for estimate in found.values()]
    return float(np.average(untreated, weights=cells["points"])), found


@dataclass(frozen=True)
class Response:
    """yield = intercept + linear × rate + quadratic × rate², in t/ha."""

    intercept: float
    linear: float
    quadratic: float
    # The most profitable of the tested range of rates, and its interval. None without prices.
    optimum: float | None = None
    lower: float | None = None
    upper: float | None = None


def response(
    cells: pd.DataFrame, rates: Sequence[float], swath: float, costs: np.ndarray | None
) -> Response:
    """`rates` and `costs` are by treatment. A cost is the t/ha that pay for it."""
    rate = np.asarray(rates)[cells["treatment"].to_numpy()]
    top = float(np.abs(rate).max())
    powers = np.vander(rate / top, 3, increasing=True)
    model = fit(cells, powers, swath)
    curve = model.coefficients[:3].copy()
    curve[0] += np.average(cells["yield"] - powers @ curve, weights=cells["points"])
    intercept, linear, quadratic = (curve / top ** np.arange(3)).tolist()
    if costs is None:
        return Response(intercept, linear, quadratic)

    tried = np.linspace(rate.min(), rate.max(), _RATE_STEPS)
    codes = np.unique(cells["treatment"])
    tested = np.asarray(rates)[codes]
    tried[np.abs(tried - tested[:, None]).argmin(axis=1)] = tested
    cost = _costs_between(tried, tested, costs[codes])
    best = int(np.argmax(linear * tried + quadratic * tried**2 - cost))
    # Fieller's interval: the rates at which the slope may equal the cost of one more unit. An end
    # of the range may also be best because profit still rises towards it.
    padding = np.zeros(len(model.coefficients) - 3)
    slopes = [model.estimate(np.r_[0, 1 / top, 2 * x / top**2, padding]) for x in tried]
    marginal = np.diff(cost) / np.diff(tried)
    may_rise = np.array([slope.upper for slope in slopes]) >= np.r_[-np.inf, marginal]
    may_fall = np.array([slope.lower for slope in slopes]) <= np.r_[marginal, np.inf]
    # A fixed cost gives profit a second peak at zero, so a peak must also rival the highest.
    steps = np.vander(tried / top, 3, increasing=True)
    possible = [
        tried[index]
        for index in {best, *np.flatnonzero(may_rise & may_fall)}
        if index == best
        or model.estimate(np.r_[steps[index] - steps[best], padding]).upper
        >= cost[index] - cost[best]
    ]
    ends = float(min(possible)), float(max(possible))
    return Response(intercept, linear, quadratic, float(tried[best]), *ends)


def _costs_between(rates: np.ndarray, tested: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Straight between the tested rates. The cost of applying anything falls due just above 0."""
    applied = np.flatnonzero(tested)[np.argsort(tested[tested != 0])]
    line = make_interp_spline(tested[applied], costs[applied], k=1)
    idle = costs[tested == 0].sum()
    return np.where(rates == 0, idle, np.maximum(line(rates), min(idle, costs.min())))
