"""A season's Sentinel-2 scenes as NetCDF-4: one georeferenced variable per band.

Our own chunks pass through h5py's direct chunk calls and libdeflate. HDF5's zlib takes twice as
long and lets only one thread work, which makes a forecast of large fields a quarter slower.
The rest uses h5py's low-level API: on a small field, its objects cost more than the pixels.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numpy as np
import pyproj
from h5py import h5a, h5d, h5ds, h5f, h5p, h5s, h5t, h5z

from ..common.errors import InputError
from ..common.grid import Grid
from ..common.scenes import BANDS, REFLECTANCE_SCALE, Scenes
from .hdf5 import hdf5_stream, read_hdf5
from .season import Season

# A pixel's whole series lies in one or two small chunks.
LARGEST_CHUNK = (64, 48, 48)
# A cube is written in tiles of this many chunks a side, which bounds the memory of a merge.
TILE_CHUNKS = 6
MOST_KEPT_PIXELS = 100_000  # whose scenes of a season take about 100 MB

_kept: dict[tuple[Path, Grid, date], Callable[[], Scenes]] = {}


def write_scenes(path: Path, scenes: Scenes, grid: Grid) -> None:
    _write(path, grid, scenes.dates, lambda tile: _crop(scenes, grid, tile))


def merge_scenes(path: Path, scenes: Scenes, grid: Grid) -> np.ndarray:
    """Add scenes to a cube, which moves to `grid`, and return all its dates.

    Nodata never overwrites a stored value.
    """
    if not path.exists():
        write_scenes(path, scenes, grid)
        return scenes.dates
    dates = np.union1d(read_dates(path), scenes.dates)

    def merged(tile: Grid) -> Scenes:
        result = Scenes.blank(dates, tile.shape)
        stored, new = read_scenes(path, tile), _crop(scenes, grid, tile)
        places = np.searchsorted(dates, stored.dates)
        result.reflectance[places], result.scl[places] = stored.reflectance, stored.scl
        for source, target in enumerate(np.searchsorted(dates, new.dates)):
            values, classes = new.reflectance[source], new.scl[source]
            np.copyto(result.reflectance[target], values, where=values > 0)
            np.copyto(result.scl[target], classes, where=classes > 0)
        return result

    _write(path, grid, dates, merged)
    return dates


def read_dates(path: Path) -> np.ndarray:
    with _opened(path) as cube:
        return _dates(cube)


def read_scenes(
    path: Path, grid: Grid, *, start: date | None = None, before: date | None = None
) -> Scenes:
    """The scenes from `start` to the eve of `before`, on any grid aligned with the file's."""
    if not path.exists():
        return Scenes.blank(np.array([]), grid.shape)
    with _opened(path) as cube:
        dates = _dates(cube)
        limits = np.array([start or date.min, before or date.max], "datetime64[D]")
        period = slice(*np.searchsorted(dates, limits).tolist())
        scenes = Scenes.blank(dates[period], grid.shape)
        # From the coordinates, which stay true if another program crops the cube.
        x, y, half = _read_axis(cube, b"x"), _read_axis(cube, b"y"), grid.size / 2
        stored = Grid(grid.crs, x[0] - half, y[0] + half, len(x), len(y))
        if max(abs(x - stored.x).max(), abs(y - stored.y).max()) > 1:
            raise ValueError("the pixels have been resampled or flipped")
        source, window = (period, *stored.window(grid)), grid.window(stored)
        for name, layer in _layers(scenes).items():
            if (target := layer[(..., *window)]).size:
                _read_band(h5d.open(cube.id, name.encode()), source, target)
        return scenes


def growing_scenes(season: Season, as_of: date | None = None, grid: Grid | None = None) -> Scenes:
    """The scenes from seeding up to `as_of`, and strictly before the first day of harvest."""
    ends = [season.harvest_date, as_of and as_of + timedelta(days=1)]
    before = min(filter(None, ends), default=None)
    path, grid = season.path("sentinel2"), grid or season.grid
    if whole := _kept.get((path, grid, season.seeding_date)):
        return whole().select(whole().dates < np.datetime64(before or date.max))
    return read_scenes(path, grid, start=season.seeding_date, before=before)


@contextmanager
def keeping_scenes(seasons: Iterable[Season]) -> Iterator[None]:
    """Inside, `growing_scenes` reads each of these cubes once, for as many as fit in memory."""
    room = MOST_KEPT_PIXELS
    for season in seasons:
        path, grid, start = key = season.path("sentinel2"), season.grid, season.seeding_date
        if (pixels := grid.width * grid.height) <= room:
            _kept[key], room = cache(partial(read_scenes, path, grid, start=start)), room - pixels
    try:
        yield
    finally:
        _kept.clear()


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with read_hdf5(path) as cube:
            yield cube
    except (PermissionError, FileNotFoundError):
        raise
    except (OSError, LookupError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(f"{path} is damaged. Delete it and fetch the imagery again.") from error


def _read_axis(cube: h5py.File, name: bytes) -> np.ndarray:
    axis = h5d.open(cube.id, name)
    values = np.empty(axis.shape)
    axis.read(h5s.ALL, h5s.ALL, values)
    return values


def _read_band(variable: h5d.DatasetID, box: tuple[slice, ...], target: np.ndarray) -> None:
    """Into a `target` of zeros."""
    layout = variable.get_create_plist()
    filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
    if variable.dtype != target.dtype or filters != [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE]:
        # Another program has saved it again, perhaps as floats with NaN for nodata.
        target[:] = np.nan_to_num(h5py.Dataset(variable)[box])
        return
    size = math.prod(chunks := layout.get_chunk()) * target.itemsize
    for overlaps in product(*map(_chunk_overlaps, box, chunks)):
        origin, in_chunk, in_box = zip(*overlaps, strict=True)
        _, packed = variable.read_direct_chunk(origin)
        if len(packed) < size / 100 and packed == _blank_chunk(size):
            continue
        content = imagecodecs.deflate_decode(packed, out=size)
        planes = np.frombuffer(content, np.uint8).reshape(target.itemsize, *chunks)
        values = planes[0] if len(planes) == 1 else planes[1].astype(np.uint16) << 8 | planes[0]
        target[in_box] = values[in_chunk]


def _chunk_overlaps(span: slice, size: int) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis: each chunk's start, and the overlap as a slice of chunk and of span."""
    for origin in range(span.start - span.start % size, span.stop, size):
        first, last = max(origin, span.start), min(origin + size, span.stop)
        in_span = slice(first - span.start, last - span.start)
        yield origin, slice(first - origin, last - origin), in_span


def _dates(cube: h5py.File) -> np.ndarray:
    epoch = np.asarray(cube["time"].attrs["units"], str).item().removeprefix("days since ")
    return np.datetime64(epoch).astype("datetime64[D]") + _read_axis(cube, b"time").astype(int)


def _layers(scenes: Scenes) -> dict[str, np.ndarray]:
    return dict(zip(BANDS, scenes.reflectance.swapaxes(0, 1), strict=True)) | {"SCL": scenes.scl}


def _crop(scenes: Scenes, grid: Grid, tile: Grid) -> Scenes:
    window = (..., *grid.window(tile))
    return Scenes(scenes.dates, scenes.reflectance[window], scenes.scl[window])


def _write(path: Path, grid: Grid, dates: np.ndarray, scenes_on: Callable[[Grid], Scenes]) -> None:
    shape = (len(dates), *grid.shape)
    # Even parts, so that little padding is compressed.
    chunks = tuple(
        math.ceil(size / math.ceil(size / largest)) if size else 1
        for size, largest in zip(shape, LARGEST_CHUNK, strict=True)
    )
    _, height, width = chunks
    with hdf5_stream(path) as stream, h5py.File(stream, "w", track_order=True) as cube:
        variables = _define(cube, grid, dates, chunks)
        for tile in grid.tiles(height * TILE_CHUNKS, width * TILE_CHUNKS):
            scenes = scenes_on(tile)
            for part in tile.tiles(height, width):
                rows, columns = grid.window(part)
                for name, values in _layers(_crop(scenes, tile, part)).items():
                    _write_chunks(variables[name], chunks, rows.start, columns.start, values)


def _define(
    cube: h5py.File, grid: Grid, dates: np.ndarray, chunks: tuple[int, ...]
) -> dict[str, h5d.DatasetID]:
    """Lay out the file as the NetCDF library would, with the CF attributes that GDAL needs."""
    _set_attributes(cube.id, Conventions="CF-1.8", crs=grid.crs, left=grid.left, top=grid.top)
    dates = dates.astype("datetime64[D]")
    # QGIS names a raster's bands by day number, but shows this among the layer's information.
    _set_attributes(cube.id, dates=" ".join(dates.astype(str)) or "none")
    plain, packed = h5p.create(h5p.DATASET_CREATE), h5p.create(h5p.DATASET_CREATE)
    for layout in (plain, packed):
        layout.set_obj_track_times(False)  # Equal scenes give equal files.
    if len(dates):
        packed.set_chunk(chunks)
        packed.set_shuffle()
        packed.set_deflate(1)

    def store(name: str, values: np.ndarray, **attributes: Any) -> h5d.DatasetID:
        kind = _hdf5_type(values.dtype)
        variable = h5d.create(cube.id, name.encode(), kind, _space(values.shape), plain)
        variable.write(h5s.ALL, h5s.ALL, values, kind)
        _set_attributes(variable, **attributes)
        return variable

    days, units = dates.astype(np.int32), "days since 1970-01-01"
    axes = {"time": store("time", days, standard_name="time", units=units, axis="T")}
    for name, centres in (("y", grid.y), ("x", grid.x)):
        meaning = f"projection_{name}_coordinate"
        axes[name] = store(name, centres, standard_name=meaning, units="m", axis=name.upper())
    for name, axis in axes.items():
        h5ds.set_scale(axis, name.encode())
    store("crs", np.array(0, np.int32), **_grid_mapping(grid.crs))
    variables, space = {}, _space((len(dates), *grid.shape))
    for name in (*BANDS, "SCL"):
        nodata = np.uint16(0) if name in BANDS else np.uint8(0)
        variable = h5d.create(cube.id, name.encode(), _hdf5_type(nodata.dtype), space, packed)
        meaning = f"reflectance x {REFLECTANCE_SCALE}" if name in BANDS else "scene class"
        _set_attributes(
            variable, _FillValue=nodata, grid_mapping="crs", long_name=f"{name} {meaning}"
        )
        for index, axis in enumerate(axes.values()):
            h5ds.attach_scale(variable, axis, index)
        variables[name] = variable
    return variables


def _set_attributes(node: h5d.DatasetID | h5f.FileID, **attributes: Any) -> None:
    for name, value in attributes.items():
        values = np.asarray(value.encode() if isinstance(value, str) else value)
        kind = _hdf5_type(values.dtype)
        h5a.create(node, name.encode(), kind, _space(values.shape)).write(values, kind)


_hdf5_type = cache(h5t.py_create)
_space = lru_cache(maxsize=16)(h5s.create_simple)


@cache
def _grid_mapping(crs: str) -> dict[str, Any]:
    return pyproj.CRS(crs).to_cf("WKT1_GDAL")


def _write_chunks(
    variable: h5d.DatasetID, chunks: tuple[int, ...], row: int, column: int, values: np.ndarray
) -> None:
    """Write all dates of the chunk-sized window whose first pixel is at `row` and `column`."""
    for start in range(0, len(values), chunks[0]):
        # HDF5's shuffle filter: all low bytes, then all high bytes.
        planes = np.zeros((variable.dtype.itemsize, *chunks), np.uint8)
        if (chunk := values[start : start + chunks[0]]).any():
            for index, plane in enumerate(planes):
                plane[tuple(map(slice, chunk.shape))] = chunk >> 8 * index
            packed = imagecodecs.deflate_encode(planes.tobytes(), level=1)
        else:
            packed = _blank_chunk(planes.size)
        variable.write_direct_chunk((start, row, column), packed)


@lru_cache(maxsize=16)
def _blank_chunk(size: int) -> bytes:
    """A forecast's cube lacks seven bands of twelve."""
    return bytes(imagecodecs.deflate_encode(bytes(size), level=1))
