"""Joining the logs of one field and harvest, counting no stretch of driving twice."""

from collections.abc import Sequence
from itertools import combinations

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from .columns import epoch_seconds
from .points import positions

SAME_PLACE = 0.15  # m; what rounding coordinates to six decimals can do
# Exports per header section and per second share no position, but they share their moments.
SAME_MOMENT, SAME_HEADER = 1.5, 7.0  # s, m
SHORTEST_REPEAT = 8  # points in a row; fewer are tracks that cross


def merge_logs(logs: Sequence[tuple[str, gpd.GeoDataFrame]]) -> tuple[gpd.GeoDataFrame, int]:
    """The points of named logs in one CRS, in driving order, and how many were repeats.

    Of two logs that hold the same stretch, the later in `logs` is believed.
    """
    if len(logs) == 1:
        return logs[0][1], 0
    unique: list[tuple[str, gpd.GeoDataFrame]] = []
    for name, points in reversed(logs):
        for _, other in unique:
            points = points[~_repeats(points, other)]
        if len(points):
            unique.append((name, points))
    unique.sort(key=lambda log: (str(log[1]["time"].min()), log[0]))
    frames = [points for _, points in unique]
    if any(_simultaneous(*pair) for pair in combinations(frames, 2)):
        frames = [points.fillna({"machine": name}) for name, points in unique]
    merged = pd.concat(frames, ignore_index=True)
    return merged, sum(len(points) for _, points in logs) - len(merged)


def _repeats(points: gpd.GeoDataFrame, other: gpd.GeoDataFrame) -> np.ndarray:
    xy, other_xy = (np.column_stack(positions(log)) for log in (points, other))
    unplaced = np.isnan(xy[:, 0])

    def stretches(matched: np.ndarray) -> np.ndarray:
        return ndimage.binary_opening(matched | unplaced, np.ones(SHORTEST_REPEAT)) & matched.any()

    same_place = stretches(_matched(xy / SAME_PLACE, other_xy / SAME_PLACE))
    machines = [set(log["machine"].dropna()) for log in (points, other)]
    if (all(machines) and not machines[0] & machines[1]) or not _simultaneous(points, other):
        return same_place
    same_moment = _matched(
        np.column_stack([xy / SAME_HEADER, epoch_seconds(points) / SAME_MOMENT]),
        np.column_stack([other_xy / SAME_HEADER, epoch_seconds(other) / SAME_MOMENT]),
    )
    return same_place | stretches(same_moment & ~same_place)


def _matched(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which rows lie within 1 of a row of `others`, in every column."""
    known, matched = np.isfinite(values).all(axis=1), np.zeros(len(values), bool)
    tree = KDTree(others[np.isfinite(others).all(axis=1)], balanced_tree=False)
    matched[known] = np.isfinite(tree.query(values[known], p=np.inf, distance_upper_bound=1)[0])
    return matched


def _simultaneous(first: gpd.GeoDataFrame, second: gpd.GeoDataFrame) -> bool:
    """Whether both logs have clocks, and these ran at the same time."""
    # A clock that only knows the date stands at midnight.
    moments = [times[times % 86_400 > 0] for times in map(epoch_seconds, (first, second))]
    if not all(map(len, moments)):
        return False
    return bool(max(times.min() for times in moments) < min(times.max() for times in moments))
