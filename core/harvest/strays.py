"""Finding stray GNSS fixes, by clustering the positions of a log."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .columns import as_xy

_CELL = 150.0  # m; positions in touching cells are one cluster
_FARTHEST = 100_000.0  # m from the middle of a log
_STUCK = 3.0  # m of spread, below which a cluster is a receiver repeating one false fix
_FEWEST = 50  # positions in a cluster that is believed, however large the others are


def position_clusters(position: np.ndarray) -> np.ndarray:
    """A number for each position's cluster; -1 where it is missing or a stray fix."""
    labels = np.full(len(position), -1)
    placed = position[np.isfinite(position)]
    if not len(placed):
        return labels
    # An actual position, since the median of two distant groups can lie between them.
    middle = placed[np.argpartition(placed.real, len(placed) // 2)[len(placed) // 2]]
    near = np.abs(position - middle) < _FARTHEST
    x, y = position.real[near], position.imag[near]
    cell_of, cells = pd.factorize(np.floor(x / _CELL) + 1j * np.floor(y / _CELL))
    tree = KDTree(as_xy(cells))
    touching = tree.sparse_distance_matrix(tree, 1.5, output_type="coo_matrix")
    found = connected_components(touching, directed=False)[1][cell_of]
    sizes = np.bincount(found)
    believed = sizes >= min(_FEWEST, sizes.max() / 4)
    if believed.sum() > 1:
        offset = position[near] - middle
        mean = (np.bincount(found, offset.real) + 1j * np.bincount(found, offset.imag)) / sizes
        spread = np.bincount(found, np.abs(offset - mean[found])) / sizes
        believed &= spread >= min(_STUCK, spread[believed].max())
    labels[near] = np.where(believed[found], found, -1)
    return labels
