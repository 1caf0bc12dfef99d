"""Joining the logs of one field and harvest, counting no stretch of driving twice."""

from collections.abc import Iterator, Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from .columns import epoch_seconds
from .points import positions, without_copies
from .repeats import SAME_PLACE
from .track import any_overlap

# Exports per header section and per second share no position, but they share their moments.
SAME_MOMENT, SAME_HEADER = 1.5, 7.0  # s, m
SHORTEST_REPEAT = 8  # points in a row; fewer are tracks that cross


def merge_logs(logs: Sequence[tuple[str, gpd.GeoDataFrame]]) -> tuple[gpd.GeoDataFrame, int]:
    """The points of named logs in one CRS, in driving order, and how many were repeats.

    Of two logs that hold the same stretch, the later in `logs` is believed.
    """
    frames = [without_copies(points) for _, points in logs]
    merged = pd.concat(frames, ignore_index=True)
    if len(logs) > 1:
        names = np.array([name for name, _ in logs])
        log = np.repeat(np.arange(len(logs)), list(map(len, frames)))
        unique = ~_repeats(merged, log)
        merged, log = merged[unique], log[unique]
        if any_overlap(*_clock_spans(merged, log)):
            merged = merged.fillna({"machine": pd.Series(names[log], merged.index, "string")})
        began = merged["time"].groupby(log).transform("min").to_numpy()
        order = np.lexsort((log, np.unique(names, return_inverse=True)[1][log], began))
        merged = merged.iloc[order].reset_index(drop=True)
    return merged, sum(len(points) for _, points in logs) - len(merged)


def _repeats(points: gpd.GeoDataFrame, log: np.ndarray) -> np.ndarray:
    """Which points lie in a stretch that a later log holds too."""
    xy = np.column_stack(positions(points))
    same_place, same_moment = np.zeros((2, len(points)), bool)
    for rows, _ in _later_matches(xy / SAME_PLACE, log):
        same_place[rows] = True
    start, end = _clock_spans(points, log)
    if any_overlap(start, end):
        machine = pd.factorize(points["machine"])[0]
        moments = np.column_stack([xy / SAME_HEADER, epoch_seconds(points) / SAME_MOMENT])
        for rows, later in _later_matches(moments, log):
            at_once = (start[log[rows]] < end[log[later]]) & (start[log[later]] < end[log[rows]])
            unnamed = (machine[rows] < 0) | (machine[later] < 0)
            same_moment[rows[at_once & (unnamed | (machine[rows] == machine[later]))]] = True

    def stretches(matched: np.ndarray) -> np.ndarray:
        # A gap after each log, so that no stretch runs on into the next.
        spaced, places = np.zeros(len(log) + log[-1], bool), np.arange(len(log)) + log
        spaced[places] = matched | np.isnan(xy[:, 0])
        opened = ndimage.binary_opening(spaced, np.ones(SHORTEST_REPEAT))[places]
        return opened & (np.bincount(log, matched) > 0)[log]

    same_place = stretches(same_place)
    return same_place | stretches(same_moment & ~same_place)


def _later_matches(values: np.ndarray, log: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows, and rows of later logs that lie within 1 of them in every column.

    Each round compares the earlier half of every block of logs with its later half, and blocks
    double in size. So n logs take log₂ n searches, and not one for each pair.
    """
    known = np.isfinite(values).all(axis=1)
    for bit in range(int(log[-1]).bit_length()):
        in_blocks = np.column_stack([values, 1e6 * (log >> (bit + 1))])
        is_later = (log >> bit) % 2 == 1
        rows, later = np.flatnonzero(known & ~is_later), np.flatnonzero(known & is_later)
        tree = KDTree(in_blocks[later], balanced_tree=False)
        gap, nearest = tree.query(in_blocks[rows], p=np.inf, distance_upper_bound=1)
        yield rows[np.isfinite(gap)], later[nearest[np.isfinite(gap)]]


def _clock_spans(points: gpd.GeoDataFrame, log: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """When each log's clock started and stopped; NaN for a log without one."""
    times = pd.Series(epoch_seconds(points))
    # A clock that only knows the date stands at midnight.
    spans = times.where(times % 86_400 > 0).groupby(log).agg(["min", "max"])
    spans = spans.reindex(range(log[-1] + 1))
    return spans["min"].to_numpy(), spans["max"].to_numpy()
