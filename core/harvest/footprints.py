"""The ground that each record stands for, and its exact share of each pixel."""

from dataclasses import dataclass

import numpy as np

from ..common.grid import Grid
from ..common.kernels import kernel
from ..gis.crs import transformer
from .point_table import PointTable
from .track import Track, positive_median

_SHORTEST = 0.01  # m, so that a record made while standing still has a place


@dataclass(frozen=True)
class Footprints:
    """Parallelograms, given as complex numbers: centre ± along ± across."""

    centre: np.ndarray
    along: np.ndarray
    across: np.ndarray
    area: np.ndarray  # m²

    def __getitem__(self, chosen: np.ndarray) -> "Footprints":
        return Footprints(*(values[chosen] for values in vars(self).values()))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        half_x = np.abs(self.along.real) + np.abs(self.across.real)
        half_y = np.abs(self.along.imag) + np.abs(self.across.imag)
        x, y = self.centre.real, self.centre.imag
        return (x - half_x).min(), (y - half_y).min(), (x + half_x).max(), (y + half_y).max()

    def lengthened(self, metres: np.ndarray) -> "Footprints":
        """Each one drawn out forwards, or backwards by a negative length."""
        half = np.abs(self.along)
        factor = 1 + np.abs(metres) / 2 / half
        centre = self.centre + self.along * (metres / 2 / half)
        return Footprints(centre, self.along * factor, self.across, self.area * factor)

    def reprojected(self, source: str, target: str) -> "Footprints":
        def moved(position: np.ndarray) -> np.ndarray:
            x, y = transformer(source, target).transform(position.real, position.imag)
            return np.where(np.isfinite(x), x, np.nan) + 1j * np.where(np.isfinite(y), y, np.nan)

        centre = moved(self.centre)
        along, across = (moved(self.centre + side) - centre for side in (self.along, self.across))
        return Footprints(centre, along, across, self.area)

    def sums(self, grid: Grid, values: np.ndarray) -> np.ndarray:
        """Four grids: footprints that touch a pixel; their m² in it; m² × value; m² × value²."""
        sums = np.zeros((*grid.shape, 4))
        centre = (self.centre - complex(grid.left, grid.top)).conj() / grid.size
        along, across = self.along.conj() / grid.size, self.across.conj() / grid.size
        _accumulate(centre, along, across, self.area, np.array(values, float), sums)
        return np.moveaxis(sums, -1, 0)


def footprints_of(points: PointTable, track: Track) -> Footprints:
    """Swath × distance around each of the track's rows; a square where the heading is unknown."""
    swath, distance = (points.column(name)[track.rows] for name in ("swath", "distance"))
    usual = positive_median(swath, track.width)
    swath = np.where((swath > 0) & (swath < 5 * usual), swath, usual)
    step = track.step[track.fix]
    length = np.where(np.isnan(step), np.where(distance > 0, distance, swath), step)
    length = np.maximum(length, _SHORTEST)
    area, direction = swath * length, track.direction[track.fix]
    lost = np.isnan(direction)
    swath[lost] = length[lost] = np.sqrt(area[lost])
    direction[lost] = 1
    centre = points.position[track.rows]
    return Footprints(centre, direction * length / 2, direction * 0.5j * swath, area)


@kernel
def _accumulate(
    centre: np.ndarray,
    along: np.ndarray,
    across: np.ndarray,
    area: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add footprints, in pixel coordinates, to `sums`."""
    height, width, _ = sums.shape
    for i in range(len(centre)):
        c, u, v = centre[i], along[i], across[i]
        whole = 4 * abs(u.real * v.imag - u.imag * v.real)
        if not whole > 0:
            continue
        half_x, half_y = abs(u.real) + abs(v.real), abs(u.imag) + abs(v.imag)
        left, right = max(c.real - half_x, 0.0), min(c.real + half_x, width)
        top, bottom = max(c.imag - half_y, 0.0), min(c.imag + half_y, height)
        if left >= right or top >= bottom:
            continue
        for row in range(int(top), int(np.ceil(bottom))):
            for column in range(int(left), int(np.ceil(right))):
                o = c - complex(column, row)
                p, q, r, s = o - u - v, o + u - v, o + u + v, o - u + v
                share = abs(_under(p, q) + _under(q, r) + _under(r, s) + _under(s, p)) / whole
                if share > 1e-7:
                    weight = share * area[i]
                    sums[row, column, 0] += 1
                    sums[row, column, 1] += weight
                    sums[row, column, 2] += weight * values[i]
                    sums[row, column, 3] += weight * values[i] ** 2


@kernel
def _under(start: complex, end: complex) -> float:
    """The signed area of the unit square below an edge. Over a ring, these sum to its share."""
    x0, x1 = min(max(start.real, 0.0), 1.0), min(max(end.real, 0.0), 1.0)
    if x0 == x1:
        return 0.0
    slope = (end.imag - start.imag) / (end.real - start.real)
    y0, y1 = start.imag + slope * (x0 - start.real), start.imag + slope * (x1 - start.real)
    low, high = min(max(y0, 0.0), 1.0), min(max(y1, 0.0), 1.0)
    if abs(y1 - y0) < 1e-9:
        return (x1 - x0) * low
    # The integral of y clamped to 0..1: its sloping part, then the part above the square.
    return (x1 - x0) * ((high**2 - low**2) / 2 + max(y1, 1.0) - max(y0, 1.0)) / (y1 - y0)
