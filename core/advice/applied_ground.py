"""The ground that each point of an as-applied or as-planted log stands for."""

import numpy as np
import shapely
from scipy.spatial import KDTree

WIDEST_BOOM = 40.0  # m
_LEAST_REACH = 3.0  # m; bridges the steps of a log that has a point for each row or section
_HALF_SWATH = 0.55  # a little over half, so that GPS drift leaves no slivers between passes
_SAMPLE = 500


def applied_ground(
    position: np.ndarray, swath: np.ndarray, day: np.ndarray
) -> tuple[np.ndarray, float]:
    """A rectangle for each position (east + i north), and the swath of those that state none."""
    direction, step = np.ones(len(position), complex), np.zeros(len(position))
    placed, spacings = np.isfinite(position), []
    for label in np.unique(day[placed]):
        rows = placed & (day == label)
        places, index = np.unique(position[rows], return_inverse=True)
        if len(places) > 2:
            tree = KDTree(np.column_stack([places.real, places.imag]))
            # A point's two nearest neighbours are mostly on its own pass.
            distance, near = tree.query(tree.data, [2, 3])
            heading = (places[near[:, 0]] - places) / distance[:, 0]
            direction[rows], step[rows] = heading[index], distance[index, 1]
            spacings += _pass_spacings(tree, places, heading)
    is_stated = swath > 0
    known = swath[is_stated] if is_stated.any() else spacings or [WIDEST_BOOM]
    usual = float(np.median(known))
    along = np.clip(0.55 * step, _LEAST_REACH, WIDEST_BOOM / 2)
    across = np.maximum(_HALF_SWATH * np.where(is_stated, swath, usual), _LEAST_REACH)
    offsets = np.outer(along, [1, 1, -1, -1]) + 1j * np.outer(across, [1, -1, -1, 1])
    corners = (position[:, None] + direction[:, None] * offsets)[placed]
    shapes = np.full(len(position), None)
    shapes[placed] = shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))
    return shapes, usual


def _pass_spacings(tree: KDTree, places: np.ndarray, heading: np.ndarray) -> list[float]:
    """For a sample of the points, how far it is to the nearest pass beside theirs."""
    found = []
    for row in range(0, len(places), 1 + len(places) // _SAMPLE):
        near = tree.query_ball_point(tree.data[row], 1.2 * WIDEST_BOOM)
        offset = (places[near] - places[row]) / heading[row]
        if len(beside := np.abs(offset.imag[np.abs(offset.imag) > 2 * np.abs(offset.real)])):
            found.append(min(float(beside.min()), WIDEST_BOOM))
    return found
