"""Estimating the flow delay: how long grain takes from the header to the flow sensor.

An uncorrected delay shifts the field's pattern forwards along each pass, so in opposite directions
on passes driven opposite ways. The delay is the shift that brings them together again. Where
passes cannot tell, it is the time that the flow takes to follow the header and the speed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from ..neighbours import adjacent_pairs, alignment, pass_numbers
from ..track import Track, positive_median, seconds_to_ends, stretches
from .driving_state import DrivingState

_CANDIDATES = np.arange(-20, 36)  # s
_TREND = 60.0  # s; slower changes of yield say nothing about a shift of seconds
_STRONGEST = 0.12  # share of the usual yield, so that no single feature decides
_RAMP = 8.0  # s at the ends of a recording
_SMOOTHING, _STEEPEST = 2.0, 0.05  # s; share of the usual flow in a second
_MOST_FIXES = 20_000
_SAMPLE = 30.0  # s of driving that count as one piece of evidence
_FEWEST_SAMPLES = 12
_RESAMPLINGS, _CLOSE = 400, 2  # a resampling agrees if it peaks within so many seconds


@dataclass(frozen=True)
class ScoreCurve:
    """How well each candidate delay fits, in standard errors of the best one's score."""

    method: str
    delays: tuple[int, ...]  # s
    scores: tuple[float, ...]


@dataclass(frozen=True)
class FlowDelay:
    seconds: float
    evidence: str
    curve: ScoreCurve | None = None
    is_proven: bool = False


@dataclass(frozen=True)
class _Criterion:
    """What a peak must show to be believed."""

    standard_errors: float
    agreeing: float  # share of the resamplings
    longest: float = np.inf  # s, either way


# The harm of a wrong delay grows with its size, and so does the burden of proof.
_BY_PASSES = (_Criterion(3.0, 0.85), _Criterion(2.5, 0.7, longest=6))
_BY_RESPONSE = (_Criterion(5.0, 0.95),)
_UNPROVEN = FlowDelay(
    0.0,
    "No flow delay was applied: the parts of the field do not agree on one. "
    "Set `delay` if you know it.",
)


def estimate_delays(track: Track, driving: DrivingState, wet: np.ndarray) -> list[FlowDelay]:
    """Each machine's delay, from its records alone if possible, and else from all passes."""
    steady = driving.cutting & driving.at_pace & ~driving.turning
    first, second = adjacent_pairs(track, steady, _MOST_FIXES)
    opposite = alignment(track, first, second) < 0
    first, second = np.sort([first[opposite], second[opposite]], axis=0)
    detail = _detrended_yield(track, driving, wet)
    products = _lagged(track, detail, first) * _lagged(track, detail, second)
    sample = pass_numbers(track)[first] + 1j * (track.clock[first] // _SAMPLE)

    def by_passes(pairs: np.ndarray) -> FlowDelay:
        method = "opposite passes match best"
        return _significant_peak(products[pairs], sample[pairs], _BY_PASSES, method)

    by_response = cache(partial(_response_test, track, driving, wet))
    by_all_passes = cache(lambda: by_passes(np.arange(len(first))))
    machines = np.arange(track.machine[-1] + 1)
    within = np.flatnonzero(track.machine[first] == track.machine[second])
    within = within[np.argsort(track.machine[first[within]], kind="stable")]
    pairs_of = np.split(within, np.searchsorted(track.machine[first[within]], machines[1:]))
    fixes_of = np.split(np.arange(len(track)), np.searchsorted(track.machine, machines[1:]))

    def tests(pairs: np.ndarray, fixes: np.ndarray) -> Iterator[FlowDelay]:
        yield by_passes(pairs)
        yield by_response()(fixes)
        yield by_all_passes()

    return list(map(_first_proven, map(tests, pairs_of, fixes_of)))


def is_filling(
    track: Track, lowered: np.ndarray, bare: np.ndarray, delays: list[FlowDelay]
) -> np.ndarray:
    """The `bare` fixes at which a machine was cutting already, although no delay is proven.

    Stubble under a lowered header lies at both ends of passes. A delay shows only at their start.
    """
    unproven = np.array([not (delay.is_proven or delay.seconds) for delay in delays])
    grain = np.flatnonzero(lowered & ~bare)
    if not (unproven.any() and len(grain)):
        return np.zeros(len(track), bool)
    since, until = seconds_to_ends(track.clock, 2 * track.run + lowered)
    starts, ends = (grain[index] for index in stretches(np.cumsum(since == 0)[grain]))
    usual = min(np.median(since[starts]) - np.median(until[ends]), _CANDIDATES[-1])
    following = starts.take(np.searchsorted(starts, np.arange(len(track))), mode="clip")
    wait = track.clock[following] - track.clock
    return unproven[track.machine] & (wait > 0) & (wait <= np.minimum(usual, since[following]))


def _first_proven(results: Iterator[FlowDelay]) -> FlowDelay:
    """If none is proven, no delay, with the first curve that there was to judge."""
    curve = None
    for result in results:
        if result.is_proven:
            return result
        curve = curve or result.curve
    return replace(_UNPROVEN, curve=curve)


def _detrended_yield(track: Track, driving: DrivingState, wet: np.ndarray) -> np.ndarray:
    """Relative yield less its trend along the track; zero where the reading is unsound."""
    settled = np.minimum(*seconds_to_ends(track.clock, track.run)) > _RAMP
    relative = wet / positive_median(wet, 1.0)
    sound = driving.at_pace & settled & (relative < 2.5)
    window = track.records_in(_TREND)
    total = uniform_filter1d(np.where(sound, relative, 0.0), window)
    count = uniform_filter1d(sound.astype(float), window)
    detail = relative - total / np.maximum(count, 1e-9)
    return np.where(sound, detail.clip(-_STRONGEST, _STRONGEST), 0)


def _response_test(
    track: Track, driving: DrivingState, wet: np.ndarray
) -> Callable[[np.ndarray], FlowDelay]:
    """A function that finds, from one machine's fixes, how long its flow takes to respond."""
    area = np.nan_to_num(track.speed * np.nan_to_num(track.swath, nan=track.width))
    settled = np.minimum(*seconds_to_ends(track.clock, track.run)) > 6 * _SMOOTHING

    def changes(values: np.ndarray) -> np.ndarray:
        relative = np.nan_to_num(values / positive_median(values, 1.0)).clip(0, 2)
        slope = gaussian_filter1d(relative, max(_SMOOTHING / track.interval, 0.7), order=1)
        return np.where(settled, (slope / track.interval).clip(-_STEEPEST, _STEEPEST), 0)

    intake, flow = changes(area * driving.lowered), changes(area * wet)
    method = "the flow follows the header and the speed best"

    def test(fixes: np.ndarray) -> FlowDelay:
        fixes = fixes[settled[fixes]]
        fixes = fixes[:: 1 + len(fixes) // (2 * _MOST_FIXES)]
        products = intake[fixes, None] * _lagged(track, flow, fixes)
        return _significant_peak(products, track.clock[fixes] // _SAMPLE, _BY_RESPONSE, method)

    return test


def _lagged(track: Track, values: np.ndarray, fixes: np.ndarray) -> np.ndarray:
    """For each of the fixes, the value that was logged each candidate delay later."""
    return np.interp(track.clock[fixes, None] + _CANDIDATES, track.clock, values)


def _significant_peak(
    products: np.ndarray, sample: np.ndarray, criteria: tuple[_Criterion, ...], method: str
) -> FlowDelay:
    """The lag with the largest cross-correlation, if a bootstrap of the samples supports it."""
    _, sample = np.unique(sample, return_inverse=True)
    sums = np.column_stack([np.bincount(sample, at_lag) for at_lag in products.T.copy()])
    sums = sums[np.abs(sums).max(axis=1) > 1e-9]
    if len(sums) < _FEWEST_SAMPLES:
        return _UNPROVEN
    peak = int(sums.sum(axis=0).argmax())
    seconds, at_peak = float(_CANDIDATES[peak]), sums[:, peak]
    error = at_peak.std(ddof=1) / np.sqrt(len(sums))
    scores = sums.mean(axis=0) / max(error, 1e-12)
    curve = ScoreCurve(method, tuple(_CANDIDATES.tolist()), tuple(scores.round(2).tolist()))
    if peak in (0, len(_CANDIDATES) - 1):
        return replace(_UNPROVEN, curve=curve)
    weights = np.random.default_rng(0).exponential(size=(_RESAMPLINGS, len(sums)))
    agreeing = np.mean(np.abs((weights @ sums).argmax(axis=1) - peak) <= _CLOSE)
    for criterion in criteria:
        clear = at_peak.mean() > criterion.standard_errors * error
        if clear and agreeing >= criterion.agreeing and abs(seconds) <= criterion.longest:
            return FlowDelay(
                seconds,
                f"Flow delay {seconds:g} s, at which {method}; {agreeing:.0%} of resamplings of "
                f"{len(sums)} stretches agree within {_CLOSE} s.",
                curve,
                is_proven=True,
            )
    return replace(_UNPROVEN, curve=curve)
