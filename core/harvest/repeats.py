"""What one log holds twice: rows that are copies, and ground that was harvested again."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from .columns import as_xy
from .neighbours import kd_tree
from .track import Track, positive_median

SAME_PLACE = 0.15  # m; what rounding coordinates to six decimals can do

_CHANCE = 0.005  # share of a log's rows that may be equal because the receiver stalled
_SAME_LANE = 0.45  # header widths between two passes over the same ground
_SAME_LANE_WITHOUT_SWATH = 1.0  # m, less than any header
_MUCH_LATER = 0.1  # share of the log, so that a swath set too wide is no second harvest
_MOST_GROUND = 0.6
_SAMPLE = 400


def copied_rows(
    table: pd.DataFrame,
    position: np.ndarray,
    distance: np.ndarray | None,
    metres: Collection[float] = (1.0,),
) -> np.ndarray:
    """Which rows repeat an earlier one in place and in every column.

    `distance` is the logged one, in a unit that has one of the sizes `metres`.
    """
    copied = np.zeros(len(table), bool)
    shared = pd.Series(position.real + np.pi * position.imag).duplicated(keep=False)
    rows = np.flatnonzero(shared.to_numpy() & np.isfinite(position))
    if not len(rows):
        return copied
    cells = table.iloc[rows].assign(_east=position[rows].real, _north=position[rows].imag)
    content = pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
    copied[rows] = pd.Series(content).duplicated()
    if copied.mean() < _CHANCE:
        return np.zeros(len(table), bool)
    if distance is None:
        return copied
    # Equal rows in succession are records of their own if the machine stood, or if the monitor
    # logs faster than its receiver: then only all their distances together reach the next fix.
    run = np.cumsum(np.r_[True, (np.diff(content) != 0) | (np.diff(rows) != 1)]) - 1
    first, length = rows[np.flatnonzero(np.diff(run, prepend=-1))], np.bincount(run)
    moving = distance[first] > 0
    judged = moving & (length > 1) & (first + length < len(position))
    gap = np.abs(position[(first + length)[judged]] - position[first[judged]])

    def misfit(records: np.ndarray | int) -> float:
        ratio = positive_median(gap / (records * distance[first[judged]]), 1.0)
        return min(abs(np.log(ratio / size)) for size in metres)

    genuine = ~copied[first] & (~moving | (misfit(length[judged]) < misfit(1)))
    copied[rows[genuine[run]]] = False
    return copied


def copies_left_out(count: int) -> str:
    return f"{count:,} row(s) repeat an earlier row exactly, and are left out."


def is_harvested_again(track: Track, harvesting: np.ndarray) -> bool:
    """Whether most of a log's ground gave grain twice, far apart in the order of driving."""
    fixes = np.flatnonzero(track.mean(harvesting[track.rows].astype(float)) > 0)
    if len(fixes) < 100:
        return False
    across = _SAME_LANE * track.width if (track.swath > 0).any() else _SAME_LANE_WITHOUT_SWATH
    along = 0.6 * positive_median(track.step, 1.0)
    if not track.ordered:
        across = along = SAME_PLACE
    position, asked = track.position[fixes], np.arange(0, len(fixes), 1 + len(fixes) // _SAMPLE)
    near = kd_tree(position).query_ball_point(as_xy(position[asked]), np.hypot(along, across))
    first, second = np.repeat(asked, list(map(len, near))), np.concatenate(near)
    offset = (position[second] - position[first]) / np.nan_to_num(
        track.direction[fixes[first]], nan=1
    )
    again = (np.abs(offset.real) <= along) & (np.abs(offset.imag) <= across)
    again &= np.abs(second - first) > _MUCH_LATER * len(fixes)
    return len(np.unique(first[again])) > _MOST_GROUND * len(asked)
