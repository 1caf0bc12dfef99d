"""Noticing that a log covers its ground more than once."""

import numpy as np

from .columns import as_xy
from .neighbours import kd_tree
from .track import Track, positive_median

SAME_PLACE = 0.15  # m; what rounding coordinates to six decimals can do

_SAME_LANE = 0.45  # header widths between two passes over the same ground
_SAME_LANE_WITHOUT_SWATH = 1.0  # m, less than any header
_MUCH_LATER = 0.1  # share of the log, so that a swath set too wide is no second harvest
_MOST_GROUND = 0.6
_SAMPLE = 400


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
