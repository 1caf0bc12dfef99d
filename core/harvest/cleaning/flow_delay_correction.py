"""Flow delay correction: moving each record back to where its grain was cut."""

from dataclasses import dataclass

import numpy as np

from ..point_table import PointTable
from ..track import Track, seconds_to_ends, stretches


@dataclass(frozen=True)
class CutLocations:
    """Where the grain that was measured at each fix of a track was cut."""

    fix: np.ndarray  # the fix nearest to the cut
    position: np.ndarray
    too_early: np.ndarray  # cut before the recording began; such a fix stays where it is
    too_late: np.ndarray


def locate_cuts(track: Track, delay: np.ndarray) -> CutLocations:
    since, until = seconds_to_ends(track.clock, track.run)
    too_early, too_late = delay > since + track.interval / 2, -delay > until + track.interval / 2
    back = np.where(too_early | too_late, 0, np.clip(delay, -until, since))
    index = np.interp(track.clock - back, track.clock, np.arange(len(track)))
    position = np.interp(track.clock - back, track.clock, track.position)
    return CutLocations(np.rint(index).astype(int), position, too_early, too_late)


def correct_delay(points: PointTable, track: Track, cuts: CutLocations) -> PointTable:
    """Move the points to their cuts, and give them the heading, header state and pass of there."""
    shifted = (cuts.position != track.position)[track.fix]
    rows, fixes = track.rows[shifted], track.fix[shifted]
    # Header sections keep their place beside the middle of the machine.
    turned = np.nan_to_num(track.direction[cuts.fix] * track.direction.conj(), nan=1)
    position, source = points.position.copy(), np.arange(len(points.table))
    position[rows] = cuts.position[fixes] + (position[rows] - track.position[fixes]) * turned[fixes]
    first_row = track.rows[stretches(track.fix)[0]]
    source[rows] = first_row[cuts.fix[fixes]]
    names = ("heading", "header_on", "pass_id")
    table = points.table.assign(**{name: points.table[name].array.take(source) for name in names})
    return PointTable(table, position, points.crs, points.name)
