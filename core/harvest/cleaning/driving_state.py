"""How the machine was driven at each fix, whatever its flow sensor said."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..columns import is_nil
from ..track import Track, positive_median, stretches
from .settings import CleaningSettings

_SLOWEST, _FASTEST, _NARROWEST = 0.3, 2.0, 0.5  # of the machine's usual
_TURN = np.radians(50)  # within one swath's length of driving
_LONGEST_JUMP = 5  # fixes


@dataclass(frozen=True)
class DrivingState:
    lowered: np.ndarray
    moving: np.ndarray
    turning: np.ndarray
    at_pace: np.ndarray  # within the limits of speed
    narrow: np.ndarray
    thresholds: dict[str, float]

    @property
    def cutting(self) -> np.ndarray:
        return self.lowered & self.moving


def driving_state(
    points: pd.DataFrame, track: Track, wet: np.ndarray, settings: CleaningSettings
) -> DrivingState:
    lowered = (track.column(points, "header_on") != 0) & ~is_nil(track.swath)
    speed, working = 3.6 * track.speed, lowered & (wet > 0)
    usual_speed, usual_swath = (
        track.machine_median(speed, working),
        track.machine_median(track.swath, working),
    )
    limits = {
        "min_speed": _chosen(settings.min_speed, _SLOWEST * usual_speed),
        "max_speed": _chosen(settings.max_speed, _FASTEST * usual_speed),
        "min_swath": _chosen(settings.min_swath, _NARROWEST * usual_swath),
    }
    return DrivingState(
        lowered=lowered,
        moving=~(is_nil(speed) | is_nil(track.step)),
        turning=_is_turning(track),
        at_pace=~((speed < limits["min_speed"]) | (speed > limits["max_speed"])),
        narrow=track.swath < limits["min_swath"],
        thresholds={name: positive_median(limit, 0.0) for name, limit in limits.items()},
    )


def is_jump(track: Track) -> np.ndarray:
    """GNSS jumps: a few fixes off the path, after which the path resumes as expected."""
    first, last = stretches(track.run)
    count, jumps = last - first + 1, np.zeros(len(first), bool)
    if track.ordered and len(first) > 2:
        before, after = track.position[last[:-2]], track.position[first[2:]]
        left = np.abs(track.position[first[1:-1]] - before)
        possible = 1.5 * positive_median(track.step, 1.0) * (count[1:-1] + 1)
        resumed = np.abs(after - before) < np.minimum(possible, left / 2)
        jumps[1:-1] = resumed & (count[1:-1] <= _LONGEST_JUMP)
    return jumps[track.run]


def _chosen(setting: float | None, adapted: np.ndarray) -> np.ndarray:
    return adapted if setting is None else np.full_like(adapted, setting)


def _is_turning(track: Track) -> np.ndarray:
    """Reversing, or turning so tightly that one end of the header hardly moves."""
    reach = max(round(track.width / positive_median(track.step, 1.0) / 2), 1)
    index, (first, last) = np.arange(len(track)), stretches(track.run)
    before = track.direction[np.maximum(index - reach, first[track.run])]
    after = track.direction[np.minimum(index + reach, last[track.run])]
    return (before * after.conj()).real < np.cos(_TURN)
