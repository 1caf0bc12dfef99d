"""Interpolating coarse rasters onto a field's grid by cubic spline."""

from dataclasses import dataclass

import numpy as np
from rasterio.transform import Affine
from scipy import ndimage

from ..common.grid import Grid
from ..gis.crs import LON_LAT
from .sampling import positions

# The pull of a cell on a cubic spline falls below 0.04% at this distance.
SPLINE_REACH = 6


@dataclass(frozen=True)
class CoarseRaster:
    values: np.ndarray  # NaN for nodata
    transform: Affine
    crs: str = LON_LAT


class SplineInterpolator:
    """Interpolates coarse rasters at the pixels of one grid."""

    def __init__(self, grid: Grid, fill_cells: float = np.inf) -> None:
        """Voids take the nearest value, but stay nodata beyond `fill_cells` from any."""
        self.grid, self.fill_cells = grid, fill_cells
        self._positions: dict[tuple[str, Affine], np.ndarray] = {}

    def __call__(self, raster: CoarseRaster) -> np.ndarray:
        key = raster.crs, raster.transform
        if key not in self._positions:
            self._positions[key] = np.stack(positions(self.grid, *key)) - 0.5
        coordinates = self._positions[key]
        first = np.maximum(np.floor(coordinates.min(axis=(1, 2))).astype(int) - SPLINE_REACH, 0)
        last = np.maximum(np.ceil(coordinates.max(axis=(1, 2))).astype(int) + SPLINE_REACH + 1, 0)
        values = raster.values[first[0] : last[0], first[1] : last[1]]
        coordinates = coordinates - first[:, None, None]
        void = np.isnan(values)
        if void.all():
            return np.full(self.grid.shape, np.nan)
        too_far = np.zeros(self.grid.shape, bool)
        if void.any():
            distance, closest = ndimage.distance_transform_edt(void, return_indices=True)
            values = values[tuple(closest)]
            gaps = ndimage.map_coordinates(distance, coordinates, order=0, mode="nearest")
            too_far = gaps > self.fill_cells
        result = ndimage.map_coordinates(values, coordinates, np.float64, order=3, mode="nearest")
        # A spline overshoots at a step, and could turn a share or a slope negative.
        return np.where(too_far, np.nan, result.clip(values.min(), values.max()))
