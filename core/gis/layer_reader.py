"""Reading vector layers, and tables that may arrive as layers."""

import json
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import geopandas as gpd
import pandas as pd
import pyarrow.parquet
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from ..common.errors import InputError, OutputError
from ..common.geopackage import output_layer, tables_in
from ..common.text import some
from ..tables.reading import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, read_table
from .task_data import TASK_FILE, TaskData

T = TypeVar("T")

LAYER_ERRORS = (DataSourceError, DataLayerError, ShapelyError, pyarrow.ArrowException, ValueError)

_FIRST_BYTES = {
    ".shp": b"\0\0\x27\x0a",
    ".gpkg": b"SQLite format 3",
    ".fgb": b"fgb",
    ".kml": rb"(\xef\xbb\xbf)?\s*(<\?[^>]*>\s*|<!--[^<>]*-->\s*)*<(\w+:)?kml\b",
}
KML_SUFFIXES = {".kml", ".kmz"}
_KML = re.compile(r"(?i)(?!__MACOSX).*\.kml$")
_MOST_KML_BYTES = 200_000_000
_LINKED_CRS = re.compile(rb'"type"\s*:\s*"(link|url)', re.IGNORECASE)

# Such a ring is closed as it is read.
warnings.filterwarnings("ignore", "Non closed ring detected", RuntimeWarning, "pyogrio")


def read_layer(path: Path, layer: str | None = None) -> gpd.GeoDataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return _read_parquet(path)
        if path.name.lower() == TASK_FILE:
            return TaskData(path).boundaries()
        if path.suffix.lower() == ".kmz":
            return _read_kmz(path, layer)
        address = gdal_address(path)
        if path.suffix.lower() == ".kml" and not layer:
            # Each of Google Earth's folders is a layer.
            folders = [
                read_features(address, name, None) for name, _ in pyogrio.list_layers(address)
            ]
            return pd.concat(folders, ignore_index=True)
        if path.suffix.lower() == ".gpkg":
            layer = layer or _only_layer(address)
        return decoded(path, partial(read_features, address, layer))
    except (*LAYER_ERRORS, CRSError, OSError) as error:
        cause = str(error).partition("; It might help")[0]  # advice for programmers
        raise InputError(f"Cannot read the layer {path}: {cause}") from error


def _read_parquet(path: Path) -> gpd.GeoDataFrame:
    """GeoPandas takes 20 ms to parse a CRS's definition, more than for a small field's points."""
    with pyarrow.parquet.ParquetFile(path) as file:
        match json.loads((file.schema_arrow.metadata or {}).get(b"geo", "null")):
            case {
                "columns": {
                    "geometry": {
                        "encoding": "WKB",
                        "crs": {"id": {"authority": "EPSG", "code": code}},
                        **details,
                    },
                    **others,
                }
            } if not others and "covering" not in details:
                table = file.read().to_pandas()
                table["geometry"] = gpd.array.from_wkb(table["geometry"], f"EPSG:{code}")
                return gpd.GeoDataFrame(table, copy=False)
    return gpd.read_parquet(path)


def _read_kmz(path: Path, layer: str | None) -> gpd.GeoDataFrame:
    """Every KML file in the archive."""
    with tempfile.TemporaryDirectory(prefix="yieldsat-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [entry for entry in archive.infolist() if _KML.match(entry.filename)]
                if not 0 < sum(member.file_size for member in members) <= _MOST_KML_BYTES:
                    raise InputError(f"It holds no KML, or over {_MOST_KML_BYTES / 1e6:g} MB.")
                files = [Path(archive.extract(member, folder)) for member in members]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"It is not a readable KMZ archive: {error}.") from error
        return pd.concat([read_layer(file, layer) for file in files], ignore_index=True)


def read_output(path: Path) -> gpd.GeoDataFrame:
    """Like `read_layer`, but among a GeoPackage's layers it takes the one that a tool wrote."""
    with suppress(OutputError):  # `read_layer` says what is wrong with a damaged file.
        if path.suffix.lower() == ".gpkg" and (
            name := output_layer(path).name
        ).casefold() in tables_in(path):
            return read_layer(path, name)
    return read_layer(path)


def _only_layer(address: str) -> str | None:
    """The file's single layer. Tables without geometry, like QGIS's styles, count only alone."""
    layers = dict(pyogrio.list_layers(address))
    names = [name for name, shapes in layers.items() if shapes] or list(layers)
    if len(names) > 1:
        raise InputError(
            f"It holds the layers {some(names)}. Choose one in QGIS, or write its name after the "
            "file's, as in farm.gpkg|layername=fields."
        )
    return next(iter(names), None)


def read_features(
    address: str, layer: str | None, encoding: str | None, columns: list[str] | None = None
) -> gpd.GeoDataFrame:
    options = {"on_invalid": "fix", "use_arrow": True}
    features = pyogrio.read_dataframe(address, layer, encoding, columns, **options)
    for _, values in features.items():
        if isinstance(values.dtype, pd.StringDtype):
            pyarrow.array(values).validate(full=True)  # Arrow passes on bytes that are not UTF-8
    return features


def gdal_address(path: Path) -> str:
    """The name under which GDAL opens a file only in the format that its suffix states.

    GDAL detects formats by content, and some content makes it read other files or the network.
    """
    suffix = path.suffix.lower()
    if suffix in (".geojson", ".json"):
        if _LINKED_CRS.search(content := path.read_bytes()) and b'"crs"' in content.lower():
            raise InputError("Its CRS is a link, which is not followed. Save it with an EPSG code.")
        return f"GeoJSON:{path}"
    if suffix in _FIRST_BYTES:
        with path.open("rb") as stream:
            if not re.match(_FIRST_BYTES[suffix], stream.read(4096)):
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
        message = "Its .prj file is not UTF-8. Remove that, and set `crs`."
        raise InputError(message, needs=("crs",)) from error
    except LAYER_ERRORS:
        return read("ISO-8859-1")


def read_attributes(path: Path) -> pd.DataFrame:
    """The table in a text file or workbook, or the attributes of a layer."""
    if path.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES:
        return read_table(path)
    return pd.DataFrame(read_layer(path).drop(columns="geometry", errors="ignore"))
