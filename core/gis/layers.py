"""Vector layers, in whatever format the file's name asks for."""

import io
import re
import shutil
import struct
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError, FieldError, GeometryError
from shapely.errors import ShapelyError

from ..common.errors import InputError, OutputError
from ..common.files import atomic, check_writable, write_bytes
from ..common.formats import (
    LATITUDE,
    LAYER_SUFFIXES,
    LONGITUDE,
    ONE_FILE_DRIVERS,
    SPREADSHEET_SUFFIXES,
)
from ..common.geopackage import our_description, output_layer, tables_in
from ..common.grid import LON_LAT
from ..common.text import some
from ..tables.writing import write_table
from .point_tables import are_plain_points, write_plain_points

T = TypeVar("T")

LAYER_ERRORS = (DataSourceError, DataLayerError, ShapelyError, pyarrow.ArrowException, ValueError)

_FIRST_BYTES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3", ".fgb": b"fgb"}
_MULTI_LAYER_SUFFIXES = (".gml", ".kml", ".sqlite")
_LINKED_CRS = re.compile(rb'"type"\s*:\s*"(link|url)', re.IGNORECASE)

# Of a shapefile, GDAL says the first for each number on a full disk, and the second for each name
# that it cuts to ten characters.
warnings.filterwarnings(
    "ignore", "Value .* not successfully written|Normalized/laundered", RuntimeWarning, "pyogrio"
)


def read_layer(path: Path, layer: str | None = None) -> gpd.GeoDataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return gpd.read_parquet(path)
        address = gdal_address(path)
        if path.suffix.lower() == ".gpkg":
            layer = layer or _only_layer(address)
        return decoded(path, partial(read_features, address, layer))
    except (*LAYER_ERRORS, OSError) as error:
        cause = str(error).partition("; It might help")[0]  # advice for programmers
        raise InputError(f"Cannot read the layer {path}: {cause}") from error


def read_output(path: Path) -> gpd.GeoDataFrame:
    """Like `read_layer`, but among a GeoPackage's layers it takes the one that a tool wrote."""
    with suppress(OutputError):  # `read_layer` says what is wrong with a damaged file.
        if path.suffix.lower() == ".gpkg" and (
            name := output_layer(path).name
        ).casefold() in tables_in(path):
            return read_layer(path, name)
    return read_layer(path)


def _only_layer(address: str) -> str | None:
    """Beside one with shapes, plain tables do not count: QGIS keeps styles in one."""
    layers = dict(pyogrio.list_layers(address))
    names = [name for name, shapes in layers.items() if shapes] or list(layers)
    if len(names) > 1:
        raise InputError(
            f"It holds the layers {some(names)}. Save the one that is meant as a file of its own, "
            "or choose it in QGIS."
        )
    return next(iter(names), None)


def read_features(
    address: str, layer: str | None, encoding: str | None, columns: list[str] | None = None
) -> gpd.GeoDataFrame:
    options = {"on_invalid": "ignore", "use_arrow": True}
    features = pyogrio.read_dataframe(address, layer, encoding, columns, **options)
    for _, values in features.items():
        if isinstance(values.dtype, pd.StringDtype):
            pyarrow.array(values).validate(full=True)  # Arrow passes on bytes that are not UTF-8
    return features


def gdal_address(path: Path) -> str:
    """How to open a file as what its name says, and as nothing else.

    GDAL goes by content, and some content sends it to other files or to the network.
    """
    suffix = path.suffix.lower()
    if suffix in (".geojson", ".json"):
        if _LINKED_CRS.search(content := path.read_bytes()) and b'"crs"' in content.lower():
            raise InputError("Its CRS is a link, which is not followed. Save it with an EPSG code.")
        return f"GeoJSON:{path}"
    if suffix in _FIRST_BYTES:
        with path.open("rb") as stream:
            if not stream.read(16).startswith(_FIRST_BYTES[suffix]):
                raise InputError(f"It is not a {suffix} file, although its name says so.")
    return str(path)


def decoded(path: Path, read: Callable[[str | None], T]) -> T:
    """Read in a layer's own encoding. A shapefile often has none, or a wrong one."""
    if path.suffix.lower() != ".shp":
        return read(None)
    try:
        return read(None if path.with_suffix(".cpg").exists() else "UTF-8")
    except InputError:
        raise
    except UnboundLocalError as error:  # how pyogrio fails on such a CRS
        raise InputError("Its .prj file is not UTF-8. Remove that, and set `crs`.") from error
    except LAYER_ERRORS:
        return read("ISO-8859-1")


def write_layer(path: Path, frame: gpd.GeoDataFrame) -> None:
    suffix = path.suffix.lower()
    if suffix in SPREADSHEET_SUFFIXES:
        write_table(path, _as_table(frame))
    elif suffix == ".parquet":
        with atomic(path) as temporary:
            if are_plain_points(frame):
                write_plain_points(temporary, frame)
            else:
                frame.to_parquet(temporary, index=False)
    elif suffix in (".gpkg", ".shp"):
        _write_on_disk(path, _without_false_key(frame))
    elif suffix in ONE_FILE_DRIVERS:
        if suffix in _MULTI_LAYER_SUFFIXES and path.exists():
            _refuse_other_layers(path)
        # Made in memory, because GDAL does not report a failure of its last write.
        content, driver = io.BytesIO(), ONE_FILE_DRIVERS[suffix]
        pyogrio.write_dataframe(
            _without_false_key(frame), content, path.stem, driver, use_arrow=True
        )
        write_bytes(path, content.getbuffer())
    else:
        raise InputError(
            f"A layer cannot be written as {path.name}. "
            f"End the name in one of {', '.join(LAYER_SUFFIXES)}."
        )


def _write_on_disk(path: Path, frame: gpd.GeoDataFrame) -> None:
    with atomic(path) as temporary:
        try:
            if path.suffix.lower() == ".gpkg":
                _write_geopackage(path, temporary, frame)
            else:
                pyogrio.write_dataframe(frame, temporary, use_arrow=True)
                _check_shapefile(temporary, len(frame))
        except (FieldError, GeometryError) as error:
            raise OutputError(f"Cannot write {path}: {error}") from error
        except (DataSourceError, DataLayerError, struct.error) as error:
            raise OutputError(f"Cannot write {path}. Is the disk full?") from error


def _write_geopackage(path: Path, temporary: Path, frame: gpd.GeoDataFrame) -> None:
    """Write to `temporary` all that `path` holds, with `frame` as our layer."""
    layer = output_layer(path, list(frame))
    if layer.shares_file:
        check_writable(path)  # A copy would miss edits that are still in the write-ahead log.
        version = path.stat().st_mtime_ns
        shutil.copy(path, temporary)
    options = {"layer": layer.name, "layer_options": {"DESCRIPTION": our_description(layer.name)}}
    if are_plain_points(frame):
        write_plain_points(temporary, frame, **options)
    else:
        pyogrio.write_dataframe(frame, temporary, use_arrow=True, **options)
    if layer.shares_file:
        check_writable(path)
        if path.stat().st_mtime_ns != version:
            raise OutputError(f"Another program changed {path} meanwhile. Run the tool again.")


def _as_table(frame: gpd.GeoDataFrame) -> pd.DataFrame:
    """The attributes, and for points their longitude and latitude."""
    table = pd.DataFrame(frame.select_dtypes(exclude="geometry"))
    if set(frame.geom_type.dropna()) != {"Point"}:
        return table
    places = frame.geometry.to_crs(LON_LAT)
    table = table.rename(columns={name: f"{name}_original" for name in (LONGITUDE, LATITUDE)})
    # Nine decimals are a tenth of a millimetre.
    return table.assign(**{LONGITUDE: places.x.round(9), LATITUDE: places.y.round(9)})


def _refuse_other_layers(path: Path) -> None:
    names = list(tables_in(path))
    with suppress(DataSourceError):
        # From memory, since GDAL leaves a file beside a GML file that it opens.
        names = names or list(pyogrio.list_layers(path.read_bytes())[:, 0])
    # Each format changes the characters of a layer's name that it cannot hold.
    ours = re.sub("[^a-z]", "", path.stem.lower())
    if len(names) > 1 or any(re.sub("[^a-z]", "", name.lower()) != ours for name in names):
        raise OutputError(
            f"{path} holds {some(names)}, which would be lost. "
            "Write to a new file, or to a GeoPackage, which keeps its other layers."
        )


def _check_shapefile(path: Path, count: int) -> None:
    """Compare each part's size with what its header says. A failure may also blank that."""

    def header(suffix: str, layout: str) -> tuple[int, ...]:
        with path.with_suffix(suffix).open("rb") as stream:
            return struct.unpack_from(layout, stream.read(32))

    (words,), (start, row) = header(".shp", ">24xI"), header(".dbf", "<8xHH")
    least = {".shp": 2 * words, ".shx": 100 + 8 * count, ".dbf": start + row * count}
    short = (part.stat().st_size < least.get(part.suffix, 1) for part in path.parent.iterdir())
    if any(short) or not (words and row):
        raise DataSourceError("a part is cut short")


def _without_false_key(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A GeoPackage takes a column named fid for its key, which merged layers repeat."""
    keys = [name for name in frame if str(name).lower() == "fid"]
    return frame.drop(
        columns=[x for x in keys if not (frame[x].dtype.kind == "i" and frame[x].is_unique)]
    )


@cache
def transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(geometry: shapely.Geometry, source: str, target: str) -> shapely.Geometry:
    convert = transformer(source, target).transform
    return shapely.transform(geometry, lambda points: np.column_stack(convert(*points.T)))
