"""A column of polygons, or of an as-applied or as-planted log, read by the harvest readers."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from ..advice.treatments import Coverage
from ..common.errors import InputError
from ..common.text import name_key, plain_words, some
from ..gis.layer_reader import read_layer
from ..harvest.points import geometry_at
from ..harvest.reading.discovery import main_file
from ..harvest.reading.formats import open_tables
from ..harvest.reading.georeferencing import read_positions
from ..harvest.reading.overrides import AnyTable
from ..harvest.reading.raw_log import RawLog
from ..harvest.reading.vocabulary import recognise


def read_coverage(path: Path, column: str | None, parameter: str, crs: Any) -> Coverage:
    """Without a `column`, the file's only rate is taken. `parameter` is what names the column."""
    path = main_file(path)
    if path.suffix.lower() in (".kml", ".zip"):
        tables: list[Any] = [read_layer(path)]
    else:
        tables = [read() for _, read in open_tables(path, AnyTable())]
    attributes = [table.table if isinstance(table, RawLog) else table for table in tables]
    names = list(dict.fromkeys(name for table in attributes for name in table))
    name = named_column(names, column, parameter, path.name)
    shapes, values, units = [], [], set[str]()
    for table, rows in zip(tables, attributes, strict=True):
        if name in rows and len(rows):
            shapes.append(_shapes(table, path).to_crs(crs).make_valid())
            values.append(rows[name])
            for label in (label for label in rows if name_key(label) in ("unit", "units")):
                units.update(rows[label].dropna().astype(str))
    if not shapes:
        raise InputError(f"{path.name} is empty.")
    unit = units.pop() if len(units) == 1 else ""
    return Coverage(
        pd.concat(shapes, ignore_index=True), pd.concat(values, ignore_index=True), unit
    )


def named_column(names: list[str], wanted: str | None, parameter: str, source: str) -> str:
    if wanted is None:
        matches = list(filter(is_rate, names))
    else:
        alike = [name for name in names if plain_words(name) == plain_words(wanted)]
        matches = [wanted] if wanted in names else alike
    if len(matches) != 1:
        fault = f"has no column '{wanted}'" if wanted else "has no single column of rates"
        raise InputError(f"{source} {fault}. Set `{parameter}` to one of: {some(names, 40)}.")
    return matches[0]


def is_rate(name: str) -> bool:
    return any(column.role == "rate" for column in recognise([name])[1])


def _shapes(table: RawLog | gpd.GeoDataFrame, path: Path) -> gpd.GeoSeries:
    if isinstance(table, RawLog):
        if table.shapes is None or not table.shapes.geom_type.str.contains("Polygon").any():
            found = read_positions(table)
            return gpd.GeoSeries(geometry_at(found.x, found.y, found.crs))
        shapes = table.shapes
    else:
        shapes = table.geometry
    if shapes.crs is None:
        raise InputError(f"{path.name} has no coordinate reference system. Assign one first.")
    return shapes
