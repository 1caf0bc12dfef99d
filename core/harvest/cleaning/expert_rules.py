"""The expert rules: correct the flow delay, then apply motion filters and remove local outliers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ...common import progress
from ...common.errors import InputError
from ...common.parallel import in_threads
from ..columns import as_xy
from ..point_table import PointTable
from ..track import Track, machine_name, positive_median, stretches
from .driving_state import DrivingState, driving_state, is_jump
from .flow_delay_correction import CutLocations, correct_delay, locate_cuts
from .flow_delay_estimation import FlowDelay, estimate_delays, is_filling
from .local_outliers import adjacent_pass_quartiles, nearest_quartiles
from .motion_filters import MotionFilter, motion_filters
from .overlap import overlap_share
from .removal_flags import Reason, RemovalFlags
from .settings import CleaningSettings
from .unmeasured import unmeasured_metres

_SIGMA = 1.4826  # a normal distribution's standard deviation, in median deviations
# Standard deviations of the field's noise; then the least and the most, as shares of the yield.
_SUSPECT_TOLERANCE = 5.0, 0.1, 0.35
_OUTLIER_TOLERANCE = 4.0, 0.15, 0.5
_GPS_ERROR = 1.5  # m by which a sound point may lie outside the boundary
_BARE = 0.1  # share of the usual yield


@dataclass(frozen=True)
class _FixView:
    """A log's yields and removal flags, which are stored by point, for rules that work by fix."""

    track: Track
    cuts: CutLocations
    readings: np.ndarray  # for each point
    flags: RemovalFlags

    def per_point(self, of_fixes: np.ndarray, default: float = np.nan) -> np.ndarray:
        return self.track.per_row(of_fixes, len(self.readings), default)

    def remove(self, reason: Reason, fixes: np.ndarray) -> None:
        self.flags.remove(reason, self.per_point(fixes, False))

    def kept_yield(self) -> np.ndarray:
        """Each fix's yield; NaN once it has been removed."""
        return self.track.mean(np.where(self.flags.kept, self.readings, np.nan)[self.track.rows])


def apply_expert_rules(
    points: PointTable,
    max_yield: float,
    settings: CleaningSettings,
    boundary: shapely.Geometry | None,
    flags: RemovalFlags,
) -> tuple[PointTable, dict[str, Any]]:
    """Set `flags`. Returns the points, moved to where their grain was cut, and the findings."""
    track = _track_without_jumps(points, flags)
    settings = _applicable(settings, points, track)
    wet = track.column(points.table, "wet_yield")
    driving = driving_state(points.table, track, wet, settings)
    with ThreadPoolExecutor(1) as beside:
        searching = beside.submit(_delays, track, driving, wet, settings)
        overlap = overlap_share(track, driving.cutting & track.ordered)
    delays = searching.result()
    delay = np.array([found.seconds for found in delays])[track.machine]
    cuts = locate_cuts(track, delay)
    moved = correct_delay(points, track, cuts)

    log = _FixView(track, cuts, points.column("wet_yield"), flags)
    thresholds = {"max_yield": max_yield} | driving.thresholds
    _remove_unmeasured(log, driving, max_yield)
    if boundary is not None:
        inside = shapely.intersects_xy(boundary.buffer(_GPS_ERROR), as_xy(moved.position))
        flags.remove(Reason.OUTSIDE_BOUNDARY, ~inside)
    bare = wet < _BARE * positive_median(wet, 1.0)
    if track.ordered:
        filters, limits = motion_filters(track, driving, cuts, bare, overlap, settings)
        thresholds |= limits | {"doubt_tolerance": 100 * _apply_motion_filters(log, filters)}
    thresholds["outlier_tolerance"] = _remove_local_outliers(log, settings.outlier_tolerance)
    if track.ordered:
        uncropped = bare & ~is_filling(track, driving.lowered, bare, delays)
        moved = moved.assign(unmeasured=_unmeasured(log, driving, uncropped, points))
    findings = {"delay": float(np.quantile(delay, 0.5, method="lower")), "thresholds": thresholds}
    return moved, findings | _evidence(points.table, track, delays)


def _track_without_jumps(points: PointTable, flags: RemovalFlags) -> Track:
    placed = ~(flags.has(Reason.POSITION) | flags.has(Reason.TIME))
    track = points.track(placed)
    jumped = track.per_row(is_jump(track), len(placed), False)
    flags.remove(Reason.POSITION, jumped)
    return points.track(placed & ~jumped)


def _applicable(settings: CleaningSettings, points: PointTable, track: Track) -> CleaningSettings:
    """Unset, with a warning, each setting that needs a column that this log lacks."""
    if settings.delay and not track.ordered:
        raise InputError("`delay` needs points that have a time, or are in the order of driving.")
    paced = track.time is not None or (points.column("speed") > 0).any()
    needs = {
        "speed": (paced, ("min_speed", "max_speed")),
        "swath": ((track.swath > 0).any(), ("min_swath",)),
        "order": (track.ordered, ("start_trim", "end_trim", "max_speed_change", "max_overlap")),
    }
    unset: dict[str, Any] = {}
    for need, (met, names) in needs.items():
        for name in names:
            if not met and getattr(settings, name) is not None:
                progress.warn(f"`{name}` was not applied: the points have no {need}.")
                unset[name] = None
    return replace(settings, **unset)


def _delays(
    track: Track, driving: DrivingState, wet: np.ndarray, settings: CleaningSettings
) -> list[FlowDelay]:
    """Each machine's delay. One that was set still comes with the log's own curve."""
    if track.ordered:
        delays = estimate_delays(track, driving, wet)
    else:
        text = "No flow delay was applied: the points are in no order of driving."
        delays = [FlowDelay(0.0, text)] * (track.machine[-1] + 1)
    if settings.delay is None:
        return delays
    text = f"Flow delay {settings.delay:g} s, as set."
    return [FlowDelay(settings.delay, text, found.curve) for found in delays]


def _evidence(points: pd.DataFrame, track: Track, delays: list[FlowDelay]) -> dict[str, Any]:
    rows = track.rows[np.searchsorted(track.fix, stretches(track.machine)[0])]
    names = [machine_name(points, row, number) for number, row in enumerate(rows)]
    machines = list(zip(names, delays, strict=True))
    text = " ".join(f"{name}: {delay.evidence}" for name, delay in machines)
    return {
        "delay_evidence": text if len({d.evidence for d in delays}) > 1 else delays[0].evidence,
        "delay_curves": [
            {"machine": name, "delay": delay.seconds} | asdict(delay.curve)
            for name, delay in machines
            if delay.curve
        ],
    }


def _remove_unmeasured(log: _FixView, driving: DrivingState, max_yield: float) -> None:
    """Remove the readings that are not of a full cut at a working speed."""
    at = log.cuts.fix
    log.remove(Reason.HEADER_UP, ~driving.lowered[at])
    log.remove(Reason.STANDING, ~(driving.moving & driving.moving[at]))
    log.flags.remove(Reason.NO_YIELD, ~(log.readings >= 0))
    log.flags.remove(Reason.CROP_MAXIMUM, log.readings > max_yield)
    log.remove(Reason.PASS_START, log.cuts.too_early)
    log.remove(Reason.PASS_END, log.cuts.too_late)
    log.remove(Reason.SPEED, ~(driving.at_pace & driving.at_pace[at]))
    log.remove(Reason.NARROW_SWATH, driving.narrow | driving.narrow[at])


def _apply_motion_filters(log: _FixView, filters: list[MotionFilter]) -> float:
    """Remove suspect readings that are unlike the nearest trusted ones. Returns the tolerance."""
    for motion_filter in filters:
        log.remove(motion_filter.reason, motion_filter.certain)
    wet, position = log.kept_yield(), log.cuts.position
    suspect = np.any([motion_filter.suspect for motion_filter in filters], axis=0)
    trusted, quartiles = np.where(suspect, np.nan, wet), np.full((2, len(wet)), np.nan)
    asked = suspect & np.isfinite(wet)
    adjacent, quartiles[:, asked] = in_threads(
        [
            partial(adjacent_pass_quartiles, log.track, log.cuts, trusted),
            partial(nearest_quartiles, log.track, position, trusted, asked),
        ]
    )
    residuals = (trusted - adjacent[1]) / positive_median(trusted, 1.0)
    tolerance = _tolerance(residuals, *_SUSPECT_TOLERANCE)
    low, high = wet < quartiles[0] * (1 - tolerance), wet * (1 - tolerance) > quartiles[1]
    for motion_filter in filters:
        deviant = low | (high & motion_filter.may_raise)
        log.remove(motion_filter.reason, motion_filter.suspect & deviant)
    return tolerance


def _remove_local_outliers(log: _FixView, tolerance: float | None) -> float:
    """Remove readings that the passes around them contradict. Returns the tolerance in t/ha.

    A machine's fault follows its path, while real damage crosses passes. So a reading stands if a
    quarter of those on other passes are like it, which holds even at the edge of a patch.
    """
    wet, position = log.kept_yield(), log.cuts.position
    level = positive_median(wet, 1.0)
    low, middle, high, one_sided = adjacent_pass_quartiles(log.track, log.cuts, wet)
    if tolerance is None:
        tolerance = level * _tolerance((wet - middle) / level, *_OUTLIER_TOLERANCE)
    failed = log.per_point(low) < _BARE * level
    log.flags.remove(Reason.ZERO_YIELD, (log.readings == 0) & ~failed)
    if (alone := np.isfinite(wet) & np.isnan(middle)).any():
        low[alone], high[alone] = nearest_quartiles(log.track, position, wet, alone)
    # The outermost pass has neighbours on one side only, and may really yield less beside a hedge.
    floor = log.per_point(low - tolerance * np.where(one_sided > 0, 2, 1))
    ceiling = log.per_point(high + tolerance)
    log.flags.remove(Reason.LOCAL_OUTLIER, (log.readings < floor) | (log.readings > ceiling))
    return tolerance


def _unmeasured(
    log: _FixView, driving: DrivingState, uncropped: np.ndarray, points: PointTable
) -> np.ndarray:
    """The column `unmeasured`. Ground counts as cut unless its own reading says otherwise."""
    track, cuts = log.track, log.cuts
    outside = track.mean(log.flags.has(Reason.OUTSIDE_BOUNDARY)[track.rows] * 1.0) > 0
    cut, measured = driving.lowered.copy(), np.zeros(len(track), bool)
    cut[cuts.fix[(uncropped | outside) & ~cuts.too_early & ~cuts.too_late]] = False
    measured[cuts.fix[track.fix[log.flags.kept[track.rows]]]] = True
    metres = unmeasured_metres(track, cut, measured, track.column(points.table, "unmeasured"))
    return np.where(log.flags.kept, log.per_point(metres[cuts.fix]), np.nan)


def _tolerance(residuals: np.ndarray, deviations: float, least: float, most: float) -> float:
    noise = positive_median(np.abs(residuals), 0.0)
    return float(np.clip(deviations * _SIGMA * noise, least, most))
