"""The tables inside text files, workbooks and layers."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pandas as pd
import pyarrow.parquet
import pyogrio

from ...common.errors import InputError
from ...common.files import read_json
from ...gis.layer_reader import KML_SUFFIXES, LAYER_ERRORS, decoded, gdal_address, read_features
from ...gis.task_data import TASK_FILE
from ...tables.reading import WORKBOOK_SUFFIXES, read_delimited, read_workbook
from ..points import REQUIRED_COLUMNS, as_points
from .discovery import LAYER_SUFFIXES, sibling
from .isoxml import open_tasks
from .overrides import Overrides
from .raw_log import MAX_POINTS, NotALog, RawLog, check_size
from .vocabulary import find_unit

MAX_TEXT_BYTES = 1_500_000_000
_BINARY = {".shp", ".gpkg", ".fgb", ".parquet", ".geoparquet"}

# A table to interpret, or points that were imported before.
Content: TypeAlias = RawLog | gpd.GeoDataFrame
# A table's name within its file, and a function that reads it. One bad table stops no other.
LazyTable = tuple[str, Callable[[], Content]]

_DEERE_METADATA = {
    "crop": "CropToken",
    "field": "FieldName",
    "region": "ClientName",
    "year": "CropSeason",
}


def open_tables(path: Path, overrides: Overrides) -> Iterator[LazyTable]:
    suffix = path.suffix.lower()
    if suffix not in _BINARY and path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"It is above the limit of {MAX_TEXT_BYTES / 1e9:g} GB for a text file.")
    if suffix == ".xml":
        if path.name.lower() != TASK_FILE:
            raise NotALog("Of XML files, only ISOXML's TASKDATA.XML is a harvester log.")
        yield from open_tasks(path, overrides)
    elif suffix in KML_SUFFIXES:
        raise NotALog("A KML file is read only for its field boundaries.")
    elif suffix in WORKBOOK_SUFFIXES:
        for title, table in read_workbook(path):
            yield title, partial(_from_table, table, overrides)
    elif suffix in (".parquet", ".geoparquet"):
        yield "", partial(_read_parquet, path, overrides)
    elif suffix in LAYER_SUFFIXES:
        yield from _open_layers(path, overrides)
    elif suffix in (".dbf", ".shx", ".prj"):
        raise InputError(f"It is part of a shapefile, but {path.stem}.shp is missing.")
    else:
        yield "", partial(_read_text, path, overrides)


def _read_text(path: Path, overrides: Overrides) -> RawLog:
    if path.stat().st_size > 4 * MAX_POINTS:
        with path.open("rb") as stream:
            blocks = iter(partial(stream.read, 1 << 22), b"")
            check_size(sum(block.count(b"\n") for block in blocks) - 1)
    raw_logs: list[RawLog] = []

    def choose(names: list[str]) -> list[str]:
        raw_logs.append(RawLog.with_header(names, overrides))
        return raw_logs[0].used_names

    return _with_rows(read_delimited(path, choose), raw_logs[0])


def _from_table(table: pd.DataFrame, overrides: Overrides) -> RawLog:
    return _with_rows(table, RawLog.with_header(list(table), overrides))


def _with_rows(table: pd.DataFrame, raw: RawLog) -> RawLog:
    """Give a raw log its rows. If the first row holds units, they are taken and it is dropped."""
    check_size(len(table))
    stated = {
        column: unit
        for column in raw.columns
        if column.name in table
        for cell in table[column.name][:1].dropna()
        if (unit := find_unit(column.role, cell))
    }
    for column, unit in stated.items():
        raw.set_unit(column, unit, "the row under the header")
    raw.table = table[1:].reset_index(drop=True) if stated else table
    return raw


def _open_layers(path: Path, overrides: Overrides) -> Iterator[LazyTable]:
    suffix, address = path.suffix.lower(), gdal_address(path)
    for needed in (".dbf", ".shx") if suffix == ".shp" else ():
        if sibling(path, path.stem + needed) is None:
            raise InputError(f"A shapefile needs {path.stem}{needed} beside it.")
    try:
        layers = [name for name, _ in pyogrio.list_layers(address)] if suffix == ".gpkg" else [None]
    except LAYER_ERRORS as error:
        raise InputError(f"It is not a readable layer: {error}") from error
    for layer in layers:
        yield layer or "", partial(_read_layer, path, address, layer, overrides)


def _read_layer(path: Path, address: str, layer: str | None, overrides: Overrides) -> Content:
    def read(encoding: str | None) -> Content:
        info = pyogrio.read_info(address, layer, encoding)
        rows = partial(read_features, address, layer, encoding)
        return _from_layer(list(info["fields"]), info["features"], rows, path, overrides)

    try:
        content = decoded(path, read)
    except InputError:
        raise
    except LAYER_ERRORS as error:
        raise InputError(f"It is not a readable layer: {error}") from error
    if isinstance(content, RawLog) and (found := sibling(path, f"{path.stem}-Deere-Metadata.json")):
        _take_deere_metadata(content, found)
    return content


def _read_parquet(path: Path, overrides: Overrides) -> Content:
    def read(columns: list[str] | None) -> pd.DataFrame:
        if b"geo" not in (schema.metadata or {}):
            return pd.read_parquet(path, columns=columns)
        shapes = json.loads(schema.metadata[b"geo"])["primary_column"]
        return gpd.read_parquet(path, columns and list(dict.fromkeys([*columns, shapes])))

    try:
        schema = pyarrow.parquet.read_schema(path)
        rows = pyarrow.parquet.read_metadata(path).num_rows
        return _from_layer(schema.names, rows, read, path, overrides)
    except InputError:
        raise
    except (*LAYER_ERRORS, KeyError) as error:
        raise InputError(f"It is not readable Parquet: {error}") from error


def _from_layer(
    names: list[str],
    rows: int,
    read: Callable[[list[str] | None], pd.DataFrame],
    path: Path,
    overrides: Overrides,
) -> Content:
    check_size(rows)
    if set(names) >= REQUIRED_COLUMNS and overrides.harvest_only:
        imported = read(None)
        if isinstance(imported, gpd.GeoDataFrame) and imported.crs is not None:
            return as_points(imported, path.name).reset_index(drop=True)
    raw = RawLog.with_header(names, overrides)
    layer = read(raw.used_names)
    if isinstance(layer, gpd.GeoDataFrame):
        raw.shapes = layer.geometry
    raw.table = pd.DataFrame(layer[raw.used_names]).reset_index(drop=True)
    return raw


def _take_deere_metadata(raw: RawLog, path: Path) -> None:
    try:
        metadata = read_json(path)
        attributes = metadata.get("DataAttributes", ())
        units = {attribute["Name"]: str(attribute.get("Unit")) for attribute in attributes}
        stated = {role: metadata.get(key) for role, key in _DEERE_METADATA.items()}
    except (InputError, AttributeError, KeyError, TypeError):
        raw.warn(f"{path.name} is damaged, and is left out.")
        return
    raw.metadata = {role: str(value) for role, value in stated.items() if value}
    for column in raw.columns:
        if column.unit is None and (unit := find_unit(column.role, units.get(column.name, ""))):
            raw.set_unit(column, unit, "Deere's metadata")
