"""Which layer of a GeoPackage is a tool's output. The other layers are the user's."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from .errors import OutputError

# The description by which a rerun knows the layer that it may replace.
OUR_DESCRIPTION = "Written by YieldSAT"

_SYSTEM_TABLES = ("gpkg_", "rtree_", "sqlite_")
_QGIS_TABLES = {"layer_styles", "qgis_projects"}


@dataclass(frozen=True)
class OutputLayer:
    name: str
    shares_file: bool  # with other layers, saved styles or a project


def output_layer(path: Path) -> OutputLayer:
    """The layer that an output to `path` has written, or will write.

    It is named after the file, with a number where a layer of the user's has that name. A file
    that holds nothing but a layer of its own name counts as an earlier output.
    """
    descriptions = _table_descriptions(path)
    tables = {name.casefold() for name in descriptions}
    ours = [name for name, text in descriptions.items() if text == OUR_DESCRIPTION]
    if ours:
        name = ours[0]
    elif tables - _QGIS_TABLES <= {path.stem.casefold()}:
        name = path.stem
    else:
        names = (f"{path.stem}_{number}" if number > 1 else path.stem for number in count(1))
        name = next(name for name in names if name.casefold() not in tables)
    return OutputLayer(name, shares_file=bool(tables - {name.casefold()}))


def _table_descriptions(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    query = (
        "SELECT name, description FROM sqlite_master LEFT JOIN gpkg_contents ON table_name = name "
        "WHERE type IN ('table', 'view')"
    )
    try:
        with closing(sqlite3.connect(path)) as database:
            rows = database.execute(query).fetchall()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_NOTADB" or not path.stat().st_size:
            return {}
        raise OutputError(f"Cannot add a layer to {path}: {error}.") from error
    return {name: text for name, text in rows if not name.startswith(_SYSTEM_TABLES)}
