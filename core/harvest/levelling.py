"""Levelling: removing the steps in yield between combines and days.

Where two passes touch, at a seam, they cut nearly the same crop. So the ratio of their yields
compares the two shifts that cut them. A shift is one machine's working day.

The crop can make such a step too: a farmer cuts one variety today and the next tomorrow. So a seam
between varieties says nothing, and a step counts only where the machine changes or the shifts'
passes alternate.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import spsolve

from ..common.moisture import at_moisture
from ..common.text import plain_words
from .columns import as_xy, epoch_seconds
from .neighbours import adjacent_pairs, kd_tree, pass_numbers
from .point_table import PointTable
from .track import Track, any_overlap, machine_name, machine_numbers

_NIGHT = 4 * 3600  # s of rest that begin another day, so that work past midnight stays one
_FEWEST_PAIRS = 15  # along one seam between two passes
_WHOLE_SEAM = 100  # pairs; a shorter seam counts for less than one
_FEWEST_SEAMS = 10  # within shifts, to learn from
_WILDEST = 0.3  # how far one pair's log ratio may stray from its seam's
_SEAM_ERROR = 0.03  # between passes of one machine, where the log has too few to measure it
_SIGNIFICANT = 2.5  # standard errors
_INTERLEAVED = 3  # seams on a line across the passes; a block has one, or two if it is surrounded
_TRANSECT = 3  # the width of such a line, in swaths


def level(points: PointTable) -> tuple[PointTable, dict[str, float]]:
    """Scale each shift to match its neighbours, keeping the tonnes. Also gives the factors."""
    placed = np.isfinite(points.position)
    machine = machine_numbers(points.table, points.position, placed)
    shift, names = _shifts(points.table, machine)
    factors, values = np.ones(len(names)), _comparable_yield(points)
    usable = points.is_kept & (values > 0) & placed
    if len(names) > 1 and usable.any():
        pairs = _pairs(points, np.where(usable, values, np.nan), shift)
        area = np.nan_to_num(points.column("swath") * points.column("distance"), nan=1)
        mass = np.bincount(shift[usable], (values * area)[usable], len(names))
        machine_of = np.empty(len(names), int)
        machine_of[shift] = machine
        spans = pd.Series(epoch_seconds(points.table)).groupby(machine).agg(["min", "max"])
        factors = _machines_then_days(pairs, mass, machine_of, spans)
    return points.scaled(factors[shift]), dict(zip(names, factors.tolist(), strict=True))


def describe(factors: dict[str, float]) -> str:
    """A sentence with every factor that changes a yield; empty if none does."""
    steps = [f"{name} × {factor:.3f}" for name, factor in factors.items() if factor != 1]
    return f"Levelled: {'; '.join(steps)}." if steps else ""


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


def _pairs(points: PointTable, values: np.ndarray, shift: np.ndarray) -> pd.DataFrame:
    """Fixes of one crop that lie side by side: their shifts, their yields' log ratio, its slope.

    `place` is in swaths, and `across` is the direction across their passes.
    """
    track = points.track()
    logarithm = np.log(track.mean(values[track.rows]))
    shift_at = np.empty(len(track), int)
    shift_at[track.fix] = shift[track.rows]
    first, second = np.sort(adjacent_pairs(track, np.isfinite(logarithm), 300_000), axis=0)
    alike = _same_crop(points, track, first, second)
    first, second = first[alike], second[alike]
    known = np.flatnonzero(np.isfinite(logarithm))
    tree = kd_tree(track.position[known])

    def rise_beyond(fixes: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """From each fix to the next pass of its shift, on the side away from its partner."""
        gap, nearest = tree.query(as_xy(2 * track.position[fixes] - track.position[partners]))
        beyond = known[nearest]
        found = (gap < track.width / 2) & (shift_at[beyond] == shift_at[fixes])
        return np.where(found, logarithm[beyond] - logarithm[fixes], np.nan)

    pass_at = pass_numbers(track) if track.ordered else shift_at
    return pd.DataFrame(
        {
            "first": shift_at[first],
            "second": shift_at[second],
            "seam": pass_at[first] * len(track) + pass_at[second],
            "ratio": logarithm[first] - logarithm[second],
            "slope": (rise_beyond(first, second) - rise_beyond(second, first)) / 2,
            "place": (track.position[first] + track.position[second]) / 2 / track.width,
            "across": 1j * track.direction[first],
        }
    )


def _same_crop(
    points: PointTable, track: Track, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Which pairs of fixes the log does not tell apart by variety or product."""
    alike, row_at = np.ones(len(first), bool), np.empty(len(track), int)
    row_at[track.fix] = track.rows
    for column in {"variety", "product"} & set(points.table):
        codes, names = pd.factorize(points.table[column])
        # Two monitors may spell one name differently.
        spelt = ["".join(plain_words(name).split()) or name for name in names]
        kind = np.r_[pd.factorize(np.array(spelt, object))[0], -1][codes[row_at]]
        alike &= (kind[first] == kind[second]) | (kind[first] < 0) | (kind[second] < 0)
    return alike


def _seams(pairs: pd.DataFrame) -> pd.DataFrame:
    """For each two passes that touch: their shifts, their yields' log ratio, and its slope."""
    keys = [pairs[name] for name in ("first", "second", "seam")]
    pairs = pairs[["ratio", "slope"]]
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


def _machines_then_days(
    pairs: pd.DataFrame, mass: np.ndarray, machine: np.ndarray, spans: pd.DataFrame
) -> np.ndarray:
    """Each shift's factor. A step between machines may show only over all their days."""
    seams = _detrended(_seams(pairs))
    if seams.empty:
        return np.ones(len(mass))
    first, second = seams["first"].to_numpy(), seams["second"].to_numpy()
    pooled = seams.assign(first=machine[first], second=machine[second])
    if any_overlap(*spans.to_numpy().T):
        # Logs without a machine's name then count as one machine each, although tomorrow's file
        # may be of today's combine. Only two that worked at once are surely two.
        start, end = spans.loc[pooled["first"]].to_numpy().T
        other_start, other_end = spans.loc[pooled["second"]].to_numpy().T
        at_once = ~((start > other_end) | (other_start > end))
        pooled = pooled[at_once | _alternate(pooled, pairs, machine)]
    factors = _factors(pooled, np.bincount(machine, mass))[machine]
    rest = seams.assign(ratio=seams["ratio"] + np.log(factors[first] / factors[second]))
    rest = rest[_alternate(rest, pairs, np.arange(len(mass)))]
    return factors * _factors(rest, mass * factors)


def _alternate(seams: pd.DataFrame, pairs: pd.DataFrame, group: np.ndarray) -> np.ndarray:
    """Which seams lie within a group of shifts, or between two groups whose passes alternate."""
    first, second = group[pairs["first"]], group[pairs["second"]]
    between = pairs[first != second]
    border, borders = pd.factorize((first * len(group) + second)[first != second])
    # The main direction across each border's passes. Squaring makes opposite directions equal.
    doubled = between["across"].to_numpy() ** 2
    main = np.arctan2(np.bincount(border, doubled.imag), np.bincount(border, doubled.real)) / 2
    place = between["place"].to_numpy() / np.exp(1j * main[border])
    lines = pd.DataFrame({"border": border, "line": place.imag // _TRANSECT, "at": place.real})
    lines = lines[(doubled / np.exp(2j * main[border])).real > 0.5].sort_values("at")
    keys = [lines["border"], lines["line"]]
    crossed = 1 + (lines["at"].groupby(keys).diff() > 0.75).groupby(keys).transform("sum")
    share = (crossed >= _INTERLEAVED).groupby(lines["border"]).mean()
    alternating = borders[share.index[share > 0.5]]
    within = (seams["first"] == seams["second"]).to_numpy()
    return within | np.isin(seams["first"] * len(group) + seams["second"], alternating)


def _factors(seams: pd.DataFrame, mass: np.ndarray) -> np.ndarray:
    """The least-squares factors that remove every significant step between the seams' groups."""
    alike = seams["first"] == seams["second"]
    usual = wild = _SEAM_ERROR
    if len(within := seams[alike]) >= _FEWEST_SEAMS:
        # Standard deviations, as the middle and the tail of the distribution give them.
        usual, wild = _deviation(within, 0, 0.5) / 0.674, _deviation(within, 0, 0.9) / 1.645
    links, pull = sparse.dok_array((len(mass), len(mass))), np.zeros(len(mass))
    for ends, between in seams[~alike].groupby(["first", "second"]):
        step, weight = _step(between, usual, wild)
        links[ends] += weight
        pull[list(ends)] += weight * np.array([-step, step])
    links = (links + links.T).tocsc()
    # The small ridge picks one of the solutions, which differ only by a common factor.
    factors = np.exp(spsolve((laplacian(links) + 1e-9 * sparse.eye_array(len(mass))).tocsc(), pull))
    # Passes tell only how shifts compare, so each connected set keeps its tonnes.
    _, connected = connected_components(links, directed=False)
    before, after = np.bincount(connected, mass), np.bincount(connected, mass * factors)
    return factors * np.divide(before, after, out=np.ones_like(before), where=after > 0)[connected]


def _step(between: pd.DataFrame, usual: float, wild: float) -> tuple[float, float]:
    """The log ratio across some seams, or 0 if it is not significant, and their effective count.

    A pass of half a swath makes a seam an outlier. Among many seams it is left out; with few, the
    step must exceed such outliers.
    """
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
