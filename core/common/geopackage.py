"""Which layer of a GeoPackage is a tool's output. The other layers are the user's."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from .errors import OutputError

_SYSTEM_TABLES = ("gpkg_", "rtree_", "sqlite_", "geometry_columns", "spatial_ref_sys")
_KEY_AND_GEOMETRY = {"fid", "geom", "geometry"}


@dataclass(frozen=True)
class OutputLayer:
    name: str
    shares_file: bool  # with other layers, saved styles or a project


def our_description(layer: str) -> str:
    """The description that marks a layer as ours. A renamed or copied layer no longer matches."""
    return f"Written by YieldSAT as {layer}"


def output_layer(path: Path, columns: Collection[str] = ()) -> OutputLayer:
    """The layer that an output to `path` has written, or will write with these `columns`.

    It is named after the file, with a number where a layer of the user's has that name.
    """
    tables = tables_in(path)
    names = (f"{path.stem}_{number}" if number > 1 else path.stem for number in count(1))
    name = next(
        name
        for name in names
        if name.casefold() not in tables
        or tables[name.casefold()] == our_description(name)
        # Release 0.1.0 wrote no description, and always a file of one layer.
        or (len(tables) == 1 and _has_columns(path, name, columns))
    )
    return OutputLayer(name, shares_file=bool(tables.keys() - {name.casefold()}))


def tables_in(path: Path) -> dict[str, str | None]:
    """The tables of a GeoPackage or other SQLite file, in lower case, with their descriptions."""
    names = _query(path, "SELECT name, NULL FROM sqlite_master WHERE type IN ('table', 'view')")
    tables = dict(names)
    if "gpkg_contents" in tables:
        tables |= _query(path, "SELECT table_name, description FROM gpkg_contents")
    return {
        name.casefold(): description
        for name, description in tables.items()
        if not name.startswith(_SYSTEM_TABLES)
    }


def _has_columns(path: Path, table: str, columns: Collection[str]) -> bool:
    stored = {name for (name,) in _query(path, "SELECT name FROM pragma_table_info(?)", table)}
    return bool(columns) and stored - _KEY_AND_GEOMETRY == set(columns) - _KEY_AND_GEOMETRY


def _query(path: Path, query: str, *values: str) -> list[tuple]:
    if not path.is_file():
        return []
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute(query, values).fetchall()
    except sqlite3.DatabaseError as error:
        if str(error) == "file is not a database":  # Python 3.10 gives no code.
            return []
        raise OutputError(f"Cannot look into {path}: {error}.") from error
