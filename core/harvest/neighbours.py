"""Spatial searches along a track, above all for fixes that lie side by side on two passes."""

import numpy as np
from scipy.spatial import KDTree

from .columns import as_xy
from .track import Track, positive_median


def kd_tree(position: np.ndarray) -> KDTree:
    """An index for finding the nearest positions, which is quick to build."""
    return KDTree(as_xy(position), 32, compact_nodes=False, balanced_tree=False)


def adjacent_pairs(track: Track, usable: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of `usable` fixes, parallel and a swath apart, from at most `limit` starting fixes."""
    fixes = np.flatnonzero(usable & np.isfinite(track.direction))
    if len(fixes) < 2:
        return fixes[:0], fixes[:0]
    tree = kd_tree(track.position[fixes])
    start = fixes[:: 1 + len(fixes) // limit]
    start, side = np.repeat(start, 2), np.tile([1j, -1j], len(start))
    beside = track.position[start] + side * track.direction[start] * track.width
    reach = max(track.width, positive_median(track.step, 0))
    _, nearest = tree.query(as_xy(beside), distance_upper_bound=reach)
    found = nearest < len(fixes)
    start, second = start[found], fixes[nearest[found]]
    offset = (track.position[second] - track.position[start]) / track.direction[start]
    paired = (
        (np.abs(np.abs(offset.imag) / track.width - 1) <= 0.5)
        & (np.abs(offset.real) <= max(2.0, positive_median(track.step, 0) / 2))
        & (np.abs(alignment(track, start, second)) > 0.85)
    )
    return start[paired], second[paired]


def alignment(track: Track, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1 where two fixes were driven the same way, -1 where opposite ways."""
    return (track.direction[first] * track.direction[second].conj()).real


def pass_numbers(track: Track) -> np.ndarray:
    """A number for each stretch that was driven one way without a break."""
    doubled = np.nansum(track.direction**2)
    # Quarters of the compass, centred on the main direction of work.
    bearing = np.angle(np.nan_to_num(track.direction)) - np.angle(doubled) / 2
    quarter = np.round(bearing / (np.pi / 2)) % 4
    return np.cumsum(np.r_[False, (np.diff(quarter) != 0) | (np.diff(track.run) != 0)])


def spatial_hash(position: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort positions into squares, of which only the occupied ones take memory.

    Returns the sorting order, the squares' edges within that order, and for each square three
    (start, end) ranges: the three rows of the 3 × 3 squares around it.
    """
    column, row = (((axis - axis.min()) / size).astype(np.int64) for axis in as_xy(position).T)
    stride = column.max() + 3
    key = row * stride + column
    order = np.argsort(key, kind="stable")
    key = key[order]
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    edges = np.add.outer(stride * np.arange(-1, 2), [-1, 2])
    ranges = np.searchsorted(key, np.add.outer(edges, key[starts]))
    return order, np.append(starts, len(key)), np.ascontiguousarray(np.moveaxis(ranges, -1, 0))
