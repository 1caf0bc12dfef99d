"""Pixel grids, and the Sentinel-2 grid around a field."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from .errors import InputError

LON_LAT = "EPSG:4326"
PIXEL_SIZE = 10.0
MAX_PIXELS = 100_000_000

Bounds = tuple[float, float, float, float]
Window = tuple[slice, slice]


def utm_crs(*, lon: float, lat: float) -> str:
    zone = int((lon + 180) // 6) % 60 + 1
    return f"EPSG:{(32600 if lat >= 0 else 32700) + zone}"


@dataclass(frozen=True)
class Grid:
    """A north-up grid of square pixels."""

    crs: str
    left: float
    top: float
    width: int
    height: int
    size: float = PIXEL_SIZE

    def __post_init__(self) -> None:
        if self.width * self.height > MAX_PIXELS:
            raise InputError(
                f"The area spans {self.width:,} × {self.height:,} pixels, above the limit of "
                f"{MAX_PIXELS:,}. Check for stray positions, or split it."
            )

    @classmethod
    def covering(cls, bounds: Bounds, crs: str, size: float = PIXEL_SIZE) -> "Grid":
        """The smallest grid around `bounds` whose edges are multiples of `size`.

        In a UTM zone of either hemisphere, those are the edges of Sentinel-2's 10 m pixels.
        """
        west, south, east, north = (value / size for value in bounds)
        left, top = math.floor(west), math.ceil(north)
        width, height = math.floor(east) + 1 - left, top + 1 - math.ceil(south)
        return cls(crs, left * size, top * size, width, height, size)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def southern(self) -> bool:
        """Whether its CRS is a UTM zone south of the equator."""
        return self.crs.startswith("EPSG:327")

    @property
    def bounds(self) -> Bounds:
        right, bottom = self.left + self.width * self.size, self.top - self.height * self.size
        return self.left, bottom, right, self.top

    @property
    def x(self) -> np.ndarray:
        """The centre of each column."""
        return self.left + (np.arange(self.width) + 0.5) * self.size

    @property
    def y(self) -> np.ndarray:
        """The centre of each row."""
        return self.top - (np.arange(self.height) + 0.5) * self.size

    def locate(self, *, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each position, which may lie beyond the grid."""
        rows, columns = np.floor((self.top - y) / self.size), np.floor((x - self.left) / self.size)
        return rows.astype(np.int64), columns.astype(np.int64)

    def part(self, *, row: int, column: int, height: int, width: int) -> "Grid":
        left, top = self.left + column * self.size, self.top - row * self.size
        return replace(self, left=left, top=top, width=width, height=height)

    def padded(self, pixels: int) -> "Grid":
        height, width = self.height + 2 * pixels, self.width + 2 * pixels
        return self.part(row=-pixels, column=-pixels, height=height, width=width)

    def tiles(self, height: int, width: int | None = None) -> Iterator["Grid"]:
        """Cover the grid row by row with tiles, which are square unless `width` is given."""
        width = width or height
        for row, column in product(range(0, self.height, height), range(0, self.width, width)):
            rows, columns = min(height, self.height - row), min(width, self.width - column)
            yield self.part(row=row, column=column, height=rows, width=columns)

    def window(self, other: "Grid") -> Window:
        """The rows and columns of this grid that an aligned grid covers; perhaps none."""
        row = round((self.top - other.top) / self.size)
        column = round((other.left - self.left) / self.size)

        def clipped(start: int, length: int, limit: int) -> slice:
            return slice(min(max(start, 0), limit), min(max(start + length, 0), limit))

        return clipped(row, other.height, self.height), clipped(column, other.width, self.width)
