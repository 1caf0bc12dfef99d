"""The path that the machines drove, rebuilt from whichever columns a log has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .columns import as_xy, epoch_seconds, numbers

WIDEST_HEADER = 25.0  # m
_LONGEST_STEP = 40.0  # m between records of a working machine
_USUAL_SPEED = 1.8  # m/s, for a log that has neither a clock nor a speed
_PAUSE = 5.0  # s without a record that end a run


@dataclass(frozen=True)
class Track:
    """Fixes in driving order. A fix is one record, or one record for each header section.

    Positions and directions are complex numbers, east + i north, so that dividing by a direction
    gives the distance along it and the distance to its left.
    """

    rows: np.ndarray  # the log's rows, in driving order
    fix: np.ndarray  # for each of `rows`; the remaining arrays have one value per fix
    position: np.ndarray
    direction: np.ndarray  # of length 1; NaN where unknown
    machine: np.ndarray  # counts up from 0
    run: np.ndarray  # counts up wherever the recording was interrupted
    clock: np.ndarray  # s; differences hold within a run
    time: np.ndarray | None  # s, comparable between machines; None without a time of day
    step: np.ndarray  # m driven for this fix
    speed: np.ndarray  # m/s
    swath: np.ndarray  # m, all sections together; NaN where not logged
    ordered: bool  # False for scattered points, whose order says nothing about driving

    def __len__(self) -> int:
        return len(self.position)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean at each fix of values given for `rows`, leaving out NaN."""
        return _means(values, self.fix)

    def column(self, points: pd.DataFrame, name: str) -> np.ndarray:
        """The mean at each fix of one of the log's columns."""
        return self.mean(numbers(points, name)[self.rows])

    def per_row(self, values: np.ndarray, count: int, default: float) -> np.ndarray:
        """Each fix's value for its rows in a log of `count` rows."""
        spread = np.full(count, default, values.dtype)
        spread[self.rows] = values[self.fix]
        return spread

    def machine_median(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """For each fix, its machine's median of the values above zero `among` some fixes."""
        parts = np.split(np.where(among, values, 0), np.flatnonzero(np.diff(self.machine)) + 1)
        return np.concatenate([np.full(len(part), positive_median(part, np.nan)) for part in parts])

    def records_in(self, duration: float) -> int:
        """The odd number of fixes, three or more, that is nearest to so many seconds."""
        return max(2 * int(duration / self.interval / 2) + 1, 3)

    @cached_property
    def interval(self) -> float:
        return positive_median(np.diff(self.clock)[np.diff(self.run) == 0], 1.0)

    @cached_property
    def width(self) -> float:
        """The usual width of a pass: as logged, or else estimated from the density of records."""
        if (self.swath > 0).any():
            return min(positive_median(self.swath, 0), WIDEST_HEADER)
        if len(self) < 3:
            return 1.0
        from scipy.spatial import KDTree  # slow to import, and reading a log needs none

        xy = as_xy(self.position)
        count = min(100, len(self) - 1)
        reach, _ = KDTree(xy).query(xy[:: 1 + len(self) // 500], [count + 1])
        ground = np.pi * positive_median(reach, 1.0) ** 2 / count
        if not self.ordered:
            return float(np.sqrt(ground))
        return float(np.clip(ground / positive_median(self.step, 1.0), 1.0, WIDEST_HEADER))

    @cached_property
    def odometer(self) -> np.ndarray:
        """Metres driven, plus 10 km a run. Fixes far apart on it are on different passes."""
        return np.cumsum(np.abs(np.diff(self.position, prepend=self.position[0]))) + 1e4 * self.run


def build_track(points: pd.DataFrame, position: np.ndarray, usable: np.ndarray) -> Track:
    """The track through the `usable` points, of which there must be at least one."""
    time = epoch_seconds(points)
    machine, rows = machine_numbers(points, position, usable), np.flatnonzero(usable)
    rows = rows[np.argsort(time[rows], kind="stable")]
    if _is_one_path(position[rows], machine[rows]):
        machine[:] = 0
    rows = rows[np.argsort(machine[rows], kind="stable")]
    fix = _fixes(position[rows], machine[rows], time[rows])
    first = rows[np.flatnonzero(np.diff(fix, prepend=-1))]

    def logged(name: str) -> np.ndarray:
        return _means(numbers(points, name)[rows], fix)

    place, distance, speed = _means(position[rows], fix), logged("distance"), logged("speed") / 3.6
    spacing = np.abs(np.diff(place, prepend=place[0]))
    usual = positive_median(spacing, 1.0)
    interval, timed = _intervals(time[first], distance, speed, usual)
    begins = (spacing > 3 * usual + 2) | _changes(machine[first])
    if timed:
        begins |= ~(interval <= max(_PAUSE, 3 * positive_median(interval, 1.0)))
    else:
        begins |= _changes(_codes(points, "pass_id")[first]) | (
            np.diff(time[first], prepend=0) > 60
        )
    ordered = usual < _LONGEST_STEP and _goes_straight(place)
    begins |= not ordered
    begins[0] = True

    interval = np.where(begins, positive_median(interval, 1.0), interval)
    spacing = np.where(begins, usual if ordered else np.nan, spacing)
    step = np.where(distance >= 0, distance, spacing) if (distance > 0).any() else spacing
    step = np.minimum(step, 3 * positive_median(step, usual) + 2)
    run = np.cumsum(begins) - 1
    return Track(
        rows=rows,
        fix=fix,
        position=place,
        direction=_directions(place, run, logged("heading"), usual),
        machine=np.cumsum(_changes(machine[first])) - 1,
        run=run,
        clock=np.cumsum(interval + 1e3 * begins),
        time=time[first] if timed else None,
        step=step,
        speed=np.where(speed >= 0, speed, step / interval)
        if (speed > 0).any()
        else step / interval,
        swath=logged("swath") * np.bincount(fix),
        ordered=ordered,
    )


def machine_numbers(points: pd.DataFrame, position: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Number each point's machine: by its name, or else by where the log's clock starts again."""
    machine, time, rows = _codes(points, "machine"), epoch_seconds(points), np.flatnonzero(usable)
    restarts = np.diff(time[rows], prepend=np.nan) < -60
    if not machine.any() and 0 < restarts.sum() < len(rows) / 200:
        # In the order of time, appended logs of combines that worked at once leap to and fro.
        timely = position[rows[np.argsort(time[rows], kind="stable")]]
        if np.mean(np.abs(np.diff(timely)) > _LONGEST_STEP) > 0.1:
            machine[rows] = np.cumsum(restarts)
    return machine


def machine_name(points: pd.DataFrame, row: int, number: int) -> str:
    name = points["machine"].iloc[row]
    return f"Machine {number + 1}" if pd.isna(name) else name


def any_overlap(start: np.ndarray, end: np.ndarray) -> bool:
    """Whether any two spans of time overlap. A span of NaN overlaps none."""
    order = np.argsort(start)
    return bool((start[order][1:] < np.fmax.accumulate(end[order])[:-1]).any())


def seconds_to_ends(clock: np.ndarray, stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each fix, the seconds since its stretch began, and until it ends."""
    first, last = stretches(stretch)
    lengths = last - first + 1
    return clock - np.repeat(clock[first], lengths), np.repeat(clock[last], lengths) - clock


def stretches(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last index of each stretch of equal labels."""
    first = np.flatnonzero(_changes(labels))
    return first, np.r_[first[1:], len(labels)] - 1


def positive_median(values: np.ndarray, default: float) -> float:
    """The median of the values above zero."""
    positive = values[values > 0]
    if not len(positive):
        return default
    # np.median partitions at several places, which takes NumPy's slow path.
    half = len(positive) // 2
    positive.partition(half)
    return float((positive[: len(positive) - half].max() + positive[half]) / 2)


def _is_one_path(position: np.ndarray, machine: np.ndarray) -> bool:
    """Whether the name keeps changing along an unbroken path, so that it names loads instead."""
    handovers = np.flatnonzero(np.diff(machine))
    if len(handovers) < 10 or np.median(np.diff(handovers)) <= 3:
        return False
    leaps = np.abs(position[handovers + 1] - position[handovers]) > _LONGEST_STEP
    return bool(leaps.mean() < 0.1)


def _codes(points: pd.DataFrame, name: str) -> np.ndarray:
    return pd.factorize(points[name], sort=True, use_na_sentinel=False)[0]


def _changes(values: np.ndarray) -> np.ndarray:
    return np.r_[True, values[1:] != values[:-1]]


def _means(values: np.ndarray, fix: np.ndarray) -> np.ndarray:
    if fix[-1] + 1 == len(fix):
        return values
    known, starts = np.isfinite(values), np.flatnonzero(_changes(fix))
    counts = np.add.reduceat(known, starts)
    return np.add.reduceat(np.where(known, values, 0), starts) / np.where(counts, counts, np.nan)


def _fixes(position: np.ndarray, machine: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Number the fixes. Simultaneous records share a fix if they lie across the path."""
    instant = np.cumsum(_changes(machine) | _changes(time)) - 1
    if 3 <= instant[-1] < 0.75 * len(instant) and np.median(np.bincount(instant)) <= 64:
        centre = _means(position, instant)
        offset = (position - centre[instant]) * np.gradient(centre).conj()[instant]
        across, along = np.median(np.abs(offset.imag)), np.median(np.abs(offset.real))
        if across >= along and np.median(np.abs(position - centre[instant])) < WIDEST_HEADER / 2:
            return instant
    return np.arange(len(instant))


def _intervals(
    time: np.ndarray, distance: np.ndarray, speed: np.ndarray, spacing: float
) -> tuple[np.ndarray, bool]:
    """Seconds since the fix before, and whether a clock gave them."""
    ticks = np.diff(time, prepend=np.nan)
    if np.mean(ticks > 0) > 0.75 and positive_median(ticks, np.inf) <= 60:
        return np.maximum(ticks, 1e-3), True
    driven = distance / np.where(speed > 0, speed, np.nan)
    usual = positive_median(driven, max(round(spacing / _USUAL_SPEED), 1))
    return np.where((driven > 0) & (driven < 5 * usual), driven, usual), False


def _goes_straight(position: np.ndarray) -> bool:
    steps = np.diff(position)
    steps = steps[steps != 0]
    return len(steps) > 1 and bool(np.median(np.abs(np.angle(steps[1:] / steps[:-1]))) < 0.7)


def _directions(
    position: np.ndarray, run: np.ndarray, heading: np.ndarray, spacing: float
) -> np.ndarray:
    """The logged heading, unless the positions contradict it; otherwise that of the path."""
    index, reach = np.arange(len(run)), int(np.clip(round(2 / spacing), 1, 10))
    starts, ends = stretches(run)
    chord = position[np.minimum(index + reach, ends[run])]
    chord -= position[np.maximum(index - reach, starts[run])]
    driven = chord * (1 / np.where(chord == 0, np.nan, np.abs(chord)))
    if np.isnan(heading).all():
        return driven
    logged = 1j * np.exp(-1j * np.radians(heading))
    agreement = (logged * driven.conj()).real
    if np.sum(agreement < 0.9) > 0.5 * np.sum(agreement >= 0.9):
        return driven
    return np.where(np.isnan(logged), driven, logged)
