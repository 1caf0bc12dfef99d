"""Which seasons of a 24-step file lie on the same field.

The dataset numbers a field anew each year, so folds by name would test on land that they were
trained on. Its coordinate bands were computed with degrees in place of radians. That makes them
useless on a map, but the same place still has the same values.
"""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from ..farm.overlap import SAME_GROUND

SAME_PIXEL = 1.5e-4  # about 17 m
COMPARED_PIXELS = 200


def probe_rows(cells: np.ndarray) -> np.ndarray:
    """A season's outermost pixels, whose coordinates fix those of the others."""
    reach = np.array([(1, 0), (0, 1), (1, 1), (1, -1)]) @ cells
    return np.unique([reach.argmin(axis=1), reach.argmax(axis=1)])


def first_on_same_field(cells: Sequence[np.ndarray], probes: Sequence[np.ndarray]) -> list[int]:
    """For each season, the index of the first one on its land."""
    planes = {
        index: _plane(cells[index], probe)
        for index, probe in enumerate(probes)
        if np.isfinite(probe).all()
    }

    def coordinates(index: int, step: int = 1) -> np.ndarray:
        centre, slopes, middle = planes[index]
        return centre + (cells[index].T[::step] - middle) @ slopes

    located = list(planes)
    centres = np.reshape([planes[index][0] for index in located], (-1, 3))
    radii = np.array([np.linalg.norm(coordinates(i) - planes[i][0], axis=1).max() for i in located])
    groups = DisjointSet(range(len(cells)))
    for position, index in enumerate(located):
        gaps = np.linalg.norm(centres - centres[position], axis=1) - radii - radii[position]
        smaller = [
            other
            for other in (located[near] for near in np.flatnonzero(gaps < SAME_PIXEL))
            if cells[other].size <= cells[index].size and not groups.connected(index, other)
        ]
        if not smaller:
            continue
        pixels = KDTree(coordinates(index))
        for other in smaller:
            sample = coordinates(other, max(1, cells[other].shape[1] // COMPARED_PIXELS))
            distances, _ = pixels.query(sample, distance_upper_bound=SAME_PIXEL)
            if np.isfinite(distances).mean() >= SAME_GROUND:
                groups.merge(index, other)
    return [min(groups.subset(index)) for index in range(len(cells))]


def _plane(cells: np.ndarray, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coordinates as a linear function of row and column, which they nearly are over a field."""
    known = cells.T[probe_rows(cells)]
    middle, centre = known.mean(axis=0), probe.mean(axis=0, dtype=float)
    return centre, np.linalg.lstsq(known - middle, probe - centre)[0], middle
