"""Levelling: removing the steps in yield between combines and days.

Where two passes touch, at a seam, they cut nearly the same crop. So the ratio of their yields
compares the two shifts that cut them. A shift is one machine's working day.
"""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ..common.moisture import at_moisture
from .columns import as_xy, epoch_seconds
from .neighbours import adjacent_pairs, kd_tree, pass_numbers
from .point_table import PointTable
from .track import machine_name, machine_numbers

_NIGHT = 4 * 3600  # s of rest that begin another day, so that work past midnight stays one
_FEWEST_PAIRS = 15  # along one seam between two passes
_WHOLE_SEAM = 100  # pairs; a shorter seam counts for less than one
_FEWEST_SEAMS = 10  # within shifts, to learn from
_WILDEST = 0.3  # how far one pair's log ratio may stray from its seam's
_SEAM_ERROR = 0.03  # between passes of one machine, where the log has too few to measure it
_SIGNIFICANT = 2.5  # standard errors


def level(points: PointTable) -> tuple[PointTable, dict[str, float]]:
    """Scale each shift to match its neighbours, keeping the tonnes. Also gives the factors."""
    placed = np.isfinite(points.position)
    machine = machine_numbers(points.table, points.position, placed)
    shift, names = _shifts(points.table, machine)
    factors, values = np.ones(len(names)), _comparable_yield(points)
    usable = points.is_kept & (values > 0) & placed
    if len(names) > 1 and usable.any():
        seams = _seams(points, np.where(usable, values, np.nan), shift)
        area = np.nan_to_num(points.column("swath") * points.column("distance"), nan=1)
        mass = np.bincount(shift[usable], (values * area)[usable], len(names))
        machine_of = np.empty(len(names), int)
        machine_of[shift] = machine
        factors = _machines_then_days(_detrended(seams), mass, machine_of)
    return points.scaled(factors[shift]), dict(zip(names, factors.tolist(), strict=True))


def _shifts(points: pd.DataFrame, machine: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Number each point by its machine and working day, and name those."""
    time = np.nan_to_num(epoch_seconds(points), nan=-1e12)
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


def _comparable_yield(points: PointTable) -> np.ndarray:
    """Yield at equal moisture, so that wetter grain is not taken for a higher reading."""
    dry, wet, moisture = map(points.column, ("dry_yield", "wet_yield", "moisture"))
    if np.isfinite(dry).any():
        return dry
    measured = (moisture > 0) & (moisture < 100)
    if not measured.any():
        return wet
    moisture = np.where(measured, moisture, np.median(moisture[measured]))
    return at_moisture(wet, measured=moisture, target=0)


def _seams(points: PointTable, values: np.ndarray, shift: np.ndarray) -> pd.DataFrame:
    """For each two passes that touch: their shifts, their yields' log ratio, and its slope."""
    track = points.track()
    logarithm = np.log(track.mean(values[track.rows]))
    shift_at = np.empty(len(track), int)
    shift_at[track.fix] = shift[track.rows]
    first, second = np.sort(adjacent_pairs(track, np.isfinite(logarithm), 300_000), axis=0)
    known = np.flatnonzero(np.isfinite(logarithm))
    tree = kd_tree(track.position[known])

    def rise_beyond(fixes: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """From each fix to the next pass of its shift, on the side away from its partner."""
        gap, nearest = tree.query(as_xy(2 * track.position[fixes] - track.position[partners]))
        beyond = known[nearest]
        found = (gap < track.width / 2) & (shift_at[beyond] == shift_at[fixes])
        return np.where(found, logarithm[beyond] - logarithm[fixes], np.nan)

    pass_at = pass_numbers(track) if track.ordered else shift_at
    pairs = pd.DataFrame(
        {
            "ratio": logarithm[first] - logarithm[second],
            "slope": (rise_beyond(first, second) - rise_beyond(second, first)) / 2,
        }
    )
    keys = [shift_at[first], shift_at[second], pass_at[first] * len(track) + pass_at[second]]
    middle = pairs.groupby(keys).transform("median")
    grouped = pairs.clip(middle - _WILDEST, middle + _WILDEST).groupby(keys)
    seams = grouped.mean().where(grouped.count() >= _FEWEST_PAIRS).assign(pairs=grouped.size())
    return seams.dropna(subset="ratio").rename_axis(["first", "second", "seam"]).reset_index()


def _detrended(seams: pd.DataFrame) -> pd.DataFrame:
    """Take out of each ratio the part that the yield's trend across its seam explains.

    The share to take out is fitted on seams within a shift: all on smooth ground, less in noise.
    """
    known = seams[seams["first"] == seams["second"]].dropna()
    if len(known) < _FEWEST_SEAMS or not known["slope"].any():
        return seams
    share = np.clip(known["ratio"] @ known["slope"] / (known["slope"] @ known["slope"]), -1, 1)
    return seams.assign(ratio=seams["ratio"] - share * seams["slope"].fillna(0))


def _machines_then_days(seams: pd.DataFrame, mass: np.ndarray, machine: np.ndarray) -> np.ndarray:
    """Each shift's factor. A step between machines may show only over all their days."""
    first, second = seams["first"].to_numpy(), seams["second"].to_numpy()
    pooled = seams.assign(first=machine[first], second=machine[second])
    factors = _factors(pooled, np.bincount(machine, mass))[machine]
    rest = seams.assign(ratio=seams["ratio"] + np.log(factors[first] / factors[second]))
    return factors * _factors(rest, mass * factors)


def _factors(seams: pd.DataFrame, mass: np.ndarray) -> np.ndarray:
    """The least-squares factors that remove every significant step between the seams' groups."""
    alike = seams["first"] == seams["second"]
    laplacian, pull = np.zeros((len(mass), len(mass))), np.zeros(len(mass))
    for ends, between in seams[~alike].groupby(["first", "second"]):
        step, weight = _step(between, seams[alike])
        laplacian[np.ix_(ends, ends)] += weight * np.array([[1, -1], [-1, 1]])
        pull[list(ends)] += weight * np.array([-step, step])
    factors = np.exp(np.linalg.lstsq(laplacian, pull)[0])
    # Passes tell only how shifts compare, so each connected set keeps its tonnes.
    _, connected = connected_components(laplacian != 0, directed=False)
    before, after = np.bincount(connected, mass), np.bincount(connected, mass * factors)
    return factors * np.divide(before, after, out=np.ones_like(before), where=after > 0)[connected]


def _step(between: pd.DataFrame, within: pd.DataFrame) -> tuple[float, float]:
    """The log ratio across some seams, or 0 if it is not significant, and their effective count.

    A pass of half a swath makes a seam an outlier. Among many seams it is left out; with few, the
    step must exceed such outliers.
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
