"""Bringing combines and days to one level, from where their passes lie side by side."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from .columns import as_xy, is_kept, numbers, places, seconds
from .neighbours import adjacent_pairs, kd_tree, pass_numbers
from .track import build_track, machine_name, machines

_NIGHT = 4 * 3600  # s of rest that begin another day, so that work past midnight stays one
_FEWEST_PAIRS = 15  # along one seam between two passes
_WHOLE_SEAM = 100  # pairs; a shorter seam counts for less than one
_FEWEST_SEAMS = 10  # within shifts, to learn from
_WILDEST = 0.3  # how far one pair's log ratio may stray from its seam's
_SEAM_ERROR = 0.03  # between passes of one machine, where the log has too few to measure it
_SIGNIFICANT = 2.5  # standard errors


@dataclass(frozen=True)
class Levelled:
    points: gpd.GeoDataFrame
    factors: dict[str, float]  # by machine and day


def level(points: gpd.GeoDataFrame) -> Levelled:
    """Scale each machine's day to agree with its neighbours, keeping the mean of them all."""
    position = places(points)
    machine = machines(points, position, np.isfinite(position))
    shift, names = _shifts(points, machine)
    factors = np.ones(len(names))
    if len(names) > 1:
        values = _comparable_yield(points)
        usable = is_kept(points) & (values > 0) & np.isfinite(position)
        if usable.any():
            seams = _seams(points, position, np.where(usable, values, np.nan), shift)
            area = np.nan_to_num(numbers(points, "swath") * numbers(points, "distance"), nan=1)
            mass = np.bincount(shift[usable], (values * area)[usable], len(names))
            machine_of = np.empty(len(names), int)
            machine_of[shift] = machine
            factors = _machines_then_days(_less_the_ground(seams), mass, machine_of)
    return Levelled(scaled(points, factors[shift]), dict(zip(names, factors.tolist(), strict=True)))


def scaled(points: gpd.GeoDataFrame, factor: np.ndarray | float) -> gpd.GeoDataFrame:
    yields = [name for name in ("wet_yield", "dry_yield") if name in points]
    return points.assign(**{name: numbers(points, name) * factor for name in yields})


def _shifts(points: pd.DataFrame, machine: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Number each point by its machine and working day, and name those."""
    time = np.nan_to_num(seconds(points), nan=-1e12)
    order = np.lexsort((time, machine))
    begins = (np.diff(machine[order], prepend=-1) != 0) | (np.diff(time[order], prepend=0) > _NIGHT)
    shift = np.empty(len(points), int)
    shift[order] = np.cumsum(begins) - 1
    names = []
    for first in order[begins]:
        start = np.datetime64(int(time[first]), "s").astype("datetime64[m]")
        day = str(start).removesuffix("T00:00").replace("T", " ") if time[first] > -1e12 else ""
        name = machine_name(points, first, machine[first]) if np.ptp(machine) else ""
        names.append(", ".join(filter(None, [name, day])) or "all")
    return shift, names


def _comparable_yield(points: pd.DataFrame) -> np.ndarray:
    """Yield without the water, which really does differ from day to day."""
    dry, wet, moisture = (numbers(points, name) for name in ("dry_yield", "wet_yield", "moisture"))
    if np.isfinite(dry).any():
        return dry
    measured = (moisture > 0) & (moisture < 100)
    if not measured.any():
        return wet
    return wet * (100 - np.where(measured, moisture, np.median(moisture[measured])))


def _seams(
    points: pd.DataFrame, position: np.ndarray, values: np.ndarray, shift: np.ndarray
) -> pd.DataFrame:
    """For each two passes that touch: their shifts, their yields' log ratio, and its slope."""
    track = build_track(points, position, np.isfinite(position))
    logarithm = np.log(track.mean(values[track.rows]))
    shift_at = np.empty(len(track), int)
    shift_at[track.fix] = shift[track.rows]
    one, other = np.sort(adjacent_pairs(track, np.isfinite(logarithm), 300_000), axis=0)
    known = np.flatnonzero(np.isfinite(logarithm))
    tree = kd_tree(track.position[known])

    def rise_beyond(fixes: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """From each fix to the next pass of its shift, on the side away from its partner."""
        gap, nearest = tree.query(as_xy(2 * track.position[fixes] - track.position[partners]))
        beyond = known[nearest]
        found = (gap < track.width / 2) & (shift_at[beyond] == shift_at[fixes])
        return np.where(found, logarithm[beyond] - logarithm[fixes], np.nan)

    leg = pass_numbers(track) if track.ordered else shift_at
    pairs = pd.DataFrame(
        {
            "ratio": logarithm[one] - logarithm[other],
            "slope": (rise_beyond(one, other) - rise_beyond(other, one)) / 2,
        }
    )
    keys = [shift_at[one], shift_at[other], leg[one] * len(track) + leg[other]]
    middle = pairs.groupby(keys).transform("median")
    grouped = pairs.clip(middle - _WILDEST, middle + _WILDEST).groupby(keys)
    seams = grouped.mean().where(grouped.count() >= _FEWEST_PAIRS).assign(pairs=grouped.size())
    return seams.dropna(subset="ratio").rename_axis(["one", "other", "seam"]).reset_index()


def _less_the_ground(seams: pd.DataFrame) -> pd.DataFrame:
    """Take out of each ratio what the slope of the yield on either side of its seam explains.

    How much that is, the seams within a shift show: all on smooth ground, none or less in noise.
    """
    known = seams[seams["one"] == seams["other"]].dropna()
    if len(known) < _FEWEST_SEAMS or not known["slope"].any():
        return seams
    share = np.clip(known["ratio"] @ known["slope"] / (known["slope"] @ known["slope"]), -1, 1)
    return seams.assign(ratio=seams["ratio"] - share * seams["slope"].fillna(0))


def _machines_then_days(seams: pd.DataFrame, mass: np.ndarray, machine: np.ndarray) -> np.ndarray:
    """Each shift's factor. A step between machines may show only over all their days."""
    one, other = seams["one"].to_numpy(), seams["other"].to_numpy()
    pooled = seams.assign(one=machine[one], other=machine[other])
    factors = _factors(pooled, np.bincount(machine, mass))[machine]
    rest = seams.assign(ratio=seams["ratio"] + np.log(factors[one] / factors[other]))
    return factors * _factors(rest, mass * factors)


def _factors(seams: pd.DataFrame, mass: np.ndarray) -> np.ndarray:
    """The factors that best remove every step that is larger than those between any passes."""
    alike = seams["one"] == seams["other"]
    laplacian, pull = np.zeros((len(mass), len(mass))), np.zeros(len(mass))
    for ends, between in seams[~alike].groupby(["one", "other"]):
        step, weight = _step(between, seams[alike])
        laplacian[np.ix_(ends, ends)] += weight * np.array([[1, -1], [-1, 1]])
        pull[list(ends)] += weight * np.array([-step, step])
    factors = np.exp(np.linalg.lstsq(laplacian, pull)[0])
    # Passes tell only how shifts compare, so each connected set keeps its tonnes.
    _, connected = connected_components(laplacian != 0, directed=False)
    before, after = np.bincount(connected, mass), np.bincount(connected, mass * factors)
    return factors * np.divide(before, after, out=np.ones_like(before), where=after > 0)[connected]


def _step(between: pd.DataFrame, within: pd.DataFrame) -> tuple[float, float]:
    """The log ratio across some seams, or 0 if chance explains it; and how many seams it rests on.

    A pass of half a swath makes a wild seam. Among many it is left out, but it may be one of few.
    """
    usual = wild = _SEAM_ERROR
    if len(within) >= _FEWEST_SEAMS:
        # Standard deviations, as the middle and the tail of the distribution give them.
        usual, wild = _deviation(within, 0, 0.5) / 0.674, _deviation(within, 0, 0.9) / 1.645
    middle = np.quantile(between["ratio"], 0.5, weights=between["pairs"], method="inverted_cdf")
    spread = max(usual, _deviation(between, middle, 0.5) / 0.674)
    tame = between[np.abs(between["ratio"] - middle) <= 2.5 * spread]
    step = np.average(tame["ratio"], weights=tame["pairs"])
    pairs = tame["pairs"].sum()
    count = min(pairs**2 / (tame["pairs"] ** 2).sum(), pairs / _WHOLE_SEAM)
    if count < 3:
        # Beside an odd pass the yield slopes back again, which beside another machine it does not.
        slope = np.average(tame["slope"].fillna(0), weights=tame["pairs"])
        spread = max(spread, wild, -slope * np.sign(step))
    return (step if abs(step) >= _SIGNIFICANT * spread / np.sqrt(count) else 0.0), count


def _deviation(seams: pd.DataFrame, middle: float, quantile: float) -> float:
    distance = np.abs(seams["ratio"] - middle)
    return float(np.quantile(distance, quantile, weights=seams["pairs"], method="inverted_cdf"))
