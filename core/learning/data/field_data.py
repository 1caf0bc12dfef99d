"""The model inputs of one field in one season, read tile by tile so that memory stays bounded."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...common.grid import Grid, Window
from ...common.scenes import Scenes
from ...common.screening import screened_clear

TILE, HALO = 112, 12
OVERVIEW_PIXELS = 1024

T = TypeVar("T")


class _unlocked_property(cached_property[T]):  # noqa: N801
    """Python 3.11 gives all instances one lock, so threads would read their fields in turn."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


@dataclass(frozen=True)
class RasterStack:
    scenes: Scenes
    static: dict[str, np.ndarray]  # "soil" and "terrain" where present, (band, y, x)

    @_unlocked_property
    def screened(self) -> np.ndarray:
        """(time, y, x): clear, and free of shadow and haze."""
        return screened_clear(self.scenes)


@dataclass(frozen=True)
class DailyWeather:
    seeding: date
    daily: np.ndarray  # (day from seeding, variable), NaN where missing
    # If the days were derived from sums over periods: the date on which each sum became known.
    summed_on: np.ndarray | None = None

    def until(self, day: date | None) -> np.ndarray:
        if day is None:
            return self.daily
        last, first = np.datetime64(day), np.datetime64(self.seeding)
        if self.summed_on is not None:
            last = max(self.summed_on[self.summed_on <= last], default=first - 1)
        return self.daily[: max(int((last - first).astype(int)) + 1, 0)]


@dataclass(frozen=True)
class Tile:
    field: "FieldData"
    rasters: RasterStack
    mask: np.ndarray  # the field's pixels
    core: np.ndarray  # the field's pixels without the halo, which only provides context
    indices: np.ndarray  # of the core's pixels, in the field's flattened grid


@dataclass(frozen=True)
class FieldData:
    crop: str
    year: int
    seeding: date
    southern: bool
    position: tuple[float, float] | None  # lon, lat
    mask: np.ndarray
    weather: DailyWeather | None
    read: Callable[[Window], RasterStack]

    @property
    def fits_one_tile(self) -> bool:
        return max(self.mask.shape) <= TILE + 2 * HALO

    def read_scenes(self) -> None:
        """Do now the reading that would otherwise wait for the first use of the scenes."""
        _ = self.overview

    def tiles(self) -> Iterator[Tile]:
        if self.fits_one_tile:
            yield Tile(self, self.whole, self.mask, self.mask, np.flatnonzero(self.mask))
            return
        height, width = self.mask.shape
        grid = Grid("", 0, 0, width, height)
        for tile in grid.tiles(TILE):
            rows, columns = grid.window(tile)
            if self.mask[rows, columns].any():
                padded = grid.window(tile.padded(HALO))
                row, column = np.mgrid[padded]
                mask = self.mask[padded]
                core = mask & np.isin(row, np.r_[rows]) & np.isin(column, np.r_[columns])
                yield Tile(self, self.read(padded), mask, core, (row * width + column)[core])

    @_unlocked_property
    def overview(self) -> Scenes:
        """An even sample of the field's pixels, as one row, for statistics of whole scenes."""
        parts = []
        for tile in self.tiles():
            scenes, chosen = tile.rasters.scenes, self._in_overview(tile)
            parts.append((_as_row(scenes.reflectance, chosen), _as_row(scenes.scl, chosen)))
        reflectance, scl = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
        return Scenes(scenes.dates, reflectance, scl)

    @_unlocked_property
    def screened_overview(self) -> np.ndarray:
        if not self.fits_one_tile:
            return screened_clear(self.overview)
        # Each pixel is screened on its own, and the whole tile is needed anyway.
        (tile,) = self.tiles()
        return _as_row(tile.rasters.screened, self._in_overview(tile))

    def _in_overview(self, tile: Tile) -> np.ndarray:
        """The sampled pixels, in the tile's flattened grid."""
        inside = np.flatnonzero(self.mask)
        step = -(-len(inside) // OVERVIEW_PIXELS)
        return np.flatnonzero(tile.core)[np.searchsorted(inside, tile.indices) % step == 0]

    @_unlocked_property
    def whole(self) -> RasterStack:
        return self.read((slice(0, self.mask.shape[0]), slice(0, self.mask.shape[1])))


def _as_row(planes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    *leading, height, width = planes.shape
    return planes.reshape(*leading, 1, height * width).take(pixels, -1)
