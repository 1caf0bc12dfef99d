"""The layout of a comparison: its plots, and whether they make an experiment."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

_WIDEST_GAP = 100.0  # m
_BORDER_PIECE = 80.0  # m
_ALIGNED = 0.7  # 1 for a perfect grid, and 0 for borders that run every way
_SCRAP = 0.1  # of the points in the treatment's usual plot


def work_direction(direction: np.ndarray) -> complex:
    """The main direction of the passes. Quadrupling the angles lets the headlands agree with it."""
    known = direction[np.isfinite(direction)]
    square = np.exp(1j * np.angle(np.sum(known**4)) / 4)
    return complex(square if np.sum((known / square) ** 2).real >= 0 else 1j * square)


class Layout:
    """A plot is a connected piece of ground under one treatment, however it was drawn."""

    def __init__(self, position: np.ndarray, treatment: np.ndarray, swath: float) -> None:
        """`position` is along + i across the passes, in metres."""
        self._treatment = treatment
        # Dense logs are thinned, since neighbours within half a header add nothing.
        squares = np.round(position / (swath / 2))
        keys = np.column_stack([squares.real, squares.imag, treatment])
        _, first, node = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        places, labels = position[first], treatment[first]
        mesh = Delaunay(np.column_stack([places.real, places.imag]), qhull_options="QJ").simplices
        start, end = mesh.ravel(), np.roll(mesh, 1, axis=1).ravel()
        step = places[end] - places[start]
        # Longer edges run along the field's rim, and would join strips around their ends.
        reach = max(swath, float(np.median(np.abs(step))))
        short = (np.abs(step.imag) < 1.8 * swath) & (np.abs(step.real) < 3 * reach)
        # A strip that a track or a waterway interrupts is still one plot, and no replicate.
        ahead = _next_on_pass(places, swath, reach)
        pairs = np.hstack([[start[short], end[short]], [np.arange(len(first)), ahead]])
        pairs = pairs[:, labels[pairs[0]] == labels[pairs[1]]]
        links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(first),) * 2)
        plot = connected_components(links, directed=False)[1]
        self.plot: np.ndarray = plot[node.ravel()]
        crossing = short & (labels[start] > labels[end])
        self._borders = pd.DataFrame(
            {
                "place": (places[start] + step / 2)[crossing],
                "plot": plot[start][crossing],
                "other": plot[end][crossing],
                "side": step.imag[crossing] > 0,
            }
        )

    def plot_sizes(self, treatment: int, used: np.ndarray) -> np.ndarray:
        """The number of used points in each of a treatment's plots, without the scraps."""
        sizes = np.bincount(self.plot[used & (self._treatment == treatment)])
        return sizes[sizes > _SCRAP * np.median(sizes[sizes > _SCRAP**2 * sizes.max()])]

    def is_replicated(self, treatment: int, control: int, used: np.ndarray) -> bool:
        few, many = sorted((self.plot_sizes(code, used) for code in (treatment, control)), key=len)
        surrounds = len(many) > 2 and few.sum() > many.sum()  # strips within the rest of a field
        return bool(len(few) > 1 or surrounds)

    def is_regular(self) -> bool:
        """Whether the borders run straight, and square to each other, as those of soils do not."""
        place = self._borders["place"].to_numpy()
        pieces = self._borders.assign(tile=np.round(place / _BORDER_PIECE))
        piece = pieces.groupby(["plot", "other", "side", "tile"], sort=False).ngroup().to_numpy()

        def sums(values: np.ndarray) -> np.ndarray:
            return np.bincount(piece, values.real) + 1j * np.bincount(piece, values.imag)

        count = np.bincount(piece)
        # Its angle is twice that of the piece's main axis, and its size grows with the length.
        axis = sums((place - (sums(place) / count)[piece]) ** 2)
        alignment = np.sum(np.abs(axis) * np.exp(2j * np.angle(axis)))
        return bool(abs(alignment) >= _ALIGNED * np.abs(axis).sum())


def _next_on_pass(places: np.ndarray, swath: float, step: float) -> np.ndarray:
    """For each place, the first that lies straight ahead, across any gap; or else itself."""
    scaled = np.column_stack([places.real / step, 2 * places.imag / swath])
    tree, ahead = KDTree(scaled), np.arange(len(places))
    looking = ahead.copy()
    for steps in np.arange(1.5, _WIDEST_GAP / step):
        found = tree.query(scaled[looking] + [steps, 0], distance_upper_bound=1)[1]
        hit = found < len(places)
        ahead[looking[hit]] = found[hit]
        looking = looking[~hit]
    return ahead
