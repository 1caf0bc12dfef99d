"""Many fields in one Cloud-Optimised GeoTIFF, without holding them or the ground between them.

The fields are spooled to disk, since their extent is known only at the end. Then only the tiles
that they touch are made, depth first, so that each tile of an overview follows its four parts.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import rasterio.shutil
import shapely
from rasterio.transform import Affine
from rasterio.windows import Window

from ..common.errors import InputError
from ..common.files import atomic, checked_write, unfinished
from ..common.grid import Grid
from .crs import LON_LAT, transformer
from .rasters import NODATA, UNCROPPED_TAG, Raster, describe, profile_of
from .warping import in_crs

TILE = 128
# Further out, one UTM zone stretches areas by more than a few per cent.
MAX_REACH_KM = 1000
CACHE_BYTES = 32 << 20
_COG_OPTIONS = {"compress": "deflate", "level": 1, "blocksize": TILE, "sparse_ok": True}
_JOINED_TAGS = ("attribution", UNCROPPED_TAG)
_EARTH = pyproj.Geod(ellps="WGS84")


def write_mosaic(
    path: Path, rasters: Iterable[Raster], tags: Mapping[str, str] | None = None
) -> None:
    """Write rasters with the same bands as one, on the Sentinel-2 grid of the first.

    Where they overlap, the earlier one wins. The file gets `tags` and the tags that all share.
    """
    with atomic(path) as temporary, unfinished(path) as scratch:
        first, pieces = _spool(rasters, scratch / "pieces")
        like = replace(first, tags={**first.tags, **(tags or {})})
        tiles = scratch / "tiles.tif"
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
            pyramid = _Pyramid(pieces)
            with checked_write(rasterio.RasterioIOError):
                pyramid.write(tiles, like)
            with checked_write(Exception):  # `copy` raises GDAL's errors, which are not public.
                rasterio.shutil.copy(tiles, temporary, "COG", **_COG_OPTIONS)
                # GDAL does not report a failure of its last write.
                with rasterio.open(temporary) as written:
                    written.read(window=written.block_window(1, *pyramid.last))


def check_reach(grids: Sequence[Grid]) -> None:
    """Refuse fields that cannot share a raster with the first, before any work goes into them."""
    corners = (transformer(grid.crs, LON_LAT).transform(grid.left, grid.top) for grid in grids)
    first, *others = corners
    for other in others:
        if (kilometres := _EARTH.inv(*first, *other)[2] / 1000) > MAX_REACH_KM:
            raise InputError(
                f"Two of the fields lie {kilometres:,.0f} km apart, and one raster reaches "
                f"{MAX_REACH_KM:,} km. Run each group of fields on its own."
            )


@dataclass(frozen=True)
class _Piece:
    grid: Grid
    file: Path
    offset: int
    count: int

    def paint(self, values: np.ndarray, tile: Grid) -> None:
        """Fill what is still empty of a tile."""
        shape = self.count, *self.grid.shape
        stored = np.memmap(self.file, np.float32, "r", self.offset, shape)[
            :, *self.grid.window(tile)
        ]
        target = values[:, *tile.window(self.grid)]
        np.copyto(target, stored, where=np.isnan(target[0]) & np.isfinite(stored[0]))


def _spool(rasters: Iterable[Raster], file: Path) -> tuple[Raster, list[_Piece]]:
    """The first raster with the shared and the joined tags, and where each lies in `file`."""
    first, pieces, parts = None, [], defaultdict[str, set[str]](set)
    with file.open("wb") as stream:
        for raster in rasters:
            first = first or raster
            first = replace(first, tags=dict(first.tags.items() & raster.tags.items()))
            for name in filter(raster.tags.get, _JOINED_TAGS):
                parts[name].add(raster.tags[name])
            check_reach([first.grid, raster.grid])
            moved = in_crs(raster, first.grid.crs)
            pieces.append(_Piece(moved.grid, file, stream.tell(), len(first.bands)))
            for name in first.bands:
                stream.write(np.ascontiguousarray(moved.bands[name], np.float32).data)
    if first is None:
        raise InputError("There is no field to map.")
    joined = {name: " ".join(sorted(texts)) for name, texts in parts.items()}
    return replace(first, tags={**first.tags, **joined}), pieces


class _Pyramid:
    """The tiles of a sparse GeoTIFF, and of its overviews in GDAL's chain of .ovr files."""

    def __init__(self, pieces: Sequence[_Piece]) -> None:
        first = pieces[0].grid
        west, south, east, north = shapely.total_bounds(
            [shapely.box(*piece.grid.bounds) for piece in pieces]
        )
        self.corner = replace(first, left=west, top=north, width=TILE, height=TILE)
        self.shape = round((north - south) / first.size), round((east - west) / first.size)
        self.depth = max(math.ceil(math.log2(max(self.shape) / TILE)), 0)
        self.pieces = defaultdict(list)
        for piece in pieces:
            row = round((north - piece.grid.top) / first.size)
            column = round((piece.grid.left - west) / first.size)
            rows = range(row // TILE, (row + piece.grid.height - 1) // TILE + 1)
            columns = range(column // TILE, (column + piece.grid.width - 1) // TILE + 1)
            for place in product(rows, columns):
                self.pieces[place].append(piece)
        self.last = 0, 0  # the tile at the file's end
        self.used = [
            {(row >> level, column >> level) for row, column in self.pieces}
            for level in range(self.depth + 1)
        ]

    def write(self, path: Path, like: Raster) -> None:
        profile = profile_of(self.corner, len(like.bands))
        profile |= {"driver": "GTiff", "tiled": True, "blockxsize": TILE, "blockysize": TILE}
        profile |= {"sparse_ok": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
        with ExitStack() as stack:
            levels = []
            for level in range(self.depth + 1):
                height, width = (math.ceil(side / 2**level) for side in self.shape)
                size = self.corner.size * 2**level
                transform = Affine(size, 0, self.corner.left, 0, -size, self.corner.top)
                profile |= {"width": width, "height": height, "transform": transform}
                dataset = rasterio.open(f"{path}{'.ovr' * level}", "w", **profile)
                levels.append(stack.enter_context(dataset))
            describe(levels[0], like)
            self._write_tile(levels, 0, 0)

    def _write_tile(
        self, levels: Sequence[rasterio.io.DatasetWriter], row: int, column: int
    ) -> np.ndarray:
        """Write a tile of the last of `levels` after all tiles below it, and return it."""
        *finer, dataset = levels
        values = np.full((dataset.count, TILE, TILE), np.nan, np.float32)
        if finer:
            quarters = values.reshape(-1, 2, TILE // 2, 2, TILE // 2)
            for down, right in product((0, 1), repeat=2):
                if (part := (2 * row + down, 2 * column + right)) in self.used[len(finer) - 1]:
                    quarters[:, down, :, right] = _halved(self._write_tile(finer, *part))
        else:
            tile = self.corner.part(row=row * TILE, column=column * TILE, height=TILE, width=TILE)
            for piece in self.pieces[row, column]:
                piece.paint(values, tile)
            if np.isfinite(values[0]).any():
                self.last = max(self.last, (row, column))
        within = values[:, : dataset.height - row * TILE, : dataset.width - column * TILE]
        window = Window(column * TILE, row * TILE, within.shape[2], within.shape[1])
        dataset.write(np.where(np.isnan(within), NODATA, within), window=window)
        return values


def _halved(values: np.ndarray) -> np.ndarray:
    """Downsample by taking one valid pixel of each four. Unlike a mean, that suits classes."""
    halved = values[:, ::2, ::2].copy()
    for down, right in ((0, 1), (1, 0), (1, 1)):
        np.copyto(halved, values[:, down::2, right::2], where=np.isnan(halved[0]))
    return halved
