"""What is known of one season, read tile by tile so that memory stays bounded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from ...common.grid import Window
from ...common.scenes import Scenes

TILE, HALO = 112, 12
OVERVIEW_PIXELS = 1024


@dataclass(frozen=True)
class Layers:
    """The rasters of a rectangle."""

    scenes: Scenes
    static: dict[str, np.ndarray]  # "soil" and "terrain" where present, (band, y, x)


@dataclass(frozen=True)
class Weather:
    seeding: date
    daily: np.ndarray  # (day from seeding, variable), NaN where missing
    # Where the days come from sums: the dates on which each sum became known.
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
    field: "Observations"
    layers: Layers
    mask: np.ndarray  # the field's pixels
    core: np.ndarray  # those that this tile answers for; the rest is their neighbourhood
    places: np.ndarray  # where the core's pixels lie in the field's flattened rectangle


@dataclass(frozen=True)
class Observations:
    crop: str
    year: int
    seeding: date
    southern: bool
    position: tuple[float, float] | None  # lon, lat
    mask: np.ndarray
    weather: Weather | None
    read: Callable[[Window], Layers]

    @property
    def fits_one_tile(self) -> bool:
        return max(self.mask.shape) <= TILE + 2 * HALO

    def tiles(self) -> Iterator[Tile]:
        if self.fits_one_tile:
            yield Tile(self, self._whole, self.mask, self.mask, np.flatnonzero(self.mask))
            return
        height, width = self.mask.shape
        for top in range(0, height, TILE):
            for left in range(0, width, TILE):
                if self.mask[top : top + TILE, left : left + TILE].any():
                    yield self._tile(top, left)

    @cached_property
    def overview(self) -> Scenes:
        """An even sample of the field's pixels, as one row, for statistics of whole scenes."""
        inside = np.flatnonzero(self.mask)
        chosen = inside[:: -(-len(inside) // OVERVIEW_PIXELS)]
        parts = []
        for tile in self.tiles():
            rows, columns = (axis[np.isin(tile.places, chosen)] for axis in tile.core.nonzero())
            scenes = tile.layers.scenes
            parts.append((scenes.reflectance[..., rows, columns], scenes.scl[:, rows, columns]))
        reflectance, scl = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        return Scenes(scenes.dates, reflectance[..., None, :], scl[:, None, :])

    @cached_property
    def _whole(self) -> Layers:
        return self.read((slice(0, self.mask.shape[0]), slice(0, self.mask.shape[1])))

    def _tile(self, top: int, left: int) -> Tile:
        rows, columns = (
            slice(max(start - HALO, 0), min(start + TILE + HALO, limit))
            for start, limit in zip((top, left), self.mask.shape, strict=True)
        )
        mask = self.mask[rows, columns]
        row, column = np.mgrid[rows, columns]
        core = mask & (row // TILE == top // TILE)
        core &= column // TILE == left // TILE
        places = (row * self.mask.shape[1] + column)[core]
        return Tile(self, self.read((rows, columns)), mask, core, places)
