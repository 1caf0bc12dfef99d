"""Where the grain that each record measured was cut."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..track import Track, seconds_to_ends, stretches


@dataclass(frozen=True)
class CutLocations:
    """One value for each fix of a track."""

    fix: np.ndarray  # the fix nearest to the cut
    position: np.ndarray
    too_early: np.ndarray  # cut before the recording began; such a fix is its own origin
    too_late: np.ndarray


def locate_cuts(track: Track, delay: np.ndarray) -> CutLocations:
    since, until = seconds_to_ends(track.clock, track.run)
    too_early, too_late = delay > since + track.interval / 2, -delay > until + track.interval / 2
    back = np.where(too_early | too_late, 0, np.clip(delay, -until, since))
    index = np.interp(track.clock - back, track.clock, np.arange(len(track)))
    position = np.interp(track.clock - back, track.clock, track.position)
    return CutLocations(np.rint(index).astype(int), position, too_early, too_late)


def shift_positions(position: np.ndarray, track: Track, cuts: CutLocations) -> np.ndarray:
    """Each point's origin. Header sections keep their place beside the middle of the machine."""
    turned = np.nan_to_num(track.direction[cuts.fix] * track.direction.conj(), nan=1)
    beside = (position[track.rows] - track.position[track.fix]) * turned[track.fix]
    shifted = (cuts.position != track.position)[track.fix]
    places = position.copy()
    places[track.rows[shifted]] = (cuts.position[track.fix] + beside)[shifted]
    return places


def shift_attributes(points: pd.DataFrame, track: Track, cuts: CutLocations) -> pd.DataFrame:
    """The points with the heading, header state and pass that held at their origins."""
    shifted = (cuts.position != track.position)[track.fix]
    first_row = track.rows[stretches(track.fix)[0]]
    source = np.arange(len(points))
    source[track.rows[shifted]] = first_row[cuts.fix[track.fix[shifted]]]
    of_place = points.columns.intersection(["heading", "header_on", "pass_id"])
    return points.assign(**{name: points[name].array.take(source) for name in of_place})
