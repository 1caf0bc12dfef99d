"""A column of polygons, or of an as-applied or as-planted log, read by the harvest readers."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..advice.applied_ground import WIDEST_BOOM, applied_ground
from ..advice.treatments import Coverage
from ..common import progress
from ..common.errors import InputError
from ..common.text import name_key, plain_words, some
from ..common.units import METRES
from ..gis.layer_reader import read_layer
from ..harvest.points import geometry_at
from ..harvest.reading.discovery import main_file
from ..harvest.reading.formats import open_tables
from ..harvest.reading.georeferencing import read_positions
from ..harvest.reading.overrides import AnyTable
from ..harvest.reading.raw_log import RawLog
from ..harvest.reading.vocabulary import recognise
from ..tables.values import numbers

_DATE = r"(\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4})"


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
    shapes, values, swaths, dates, units = [], [], [], [], set[str]()
    for table, rows in zip(tables, attributes, strict=True):
        if name in rows and len(rows):
            shapes.append(_shapes(table, path).to_crs(crs).make_valid())
            values.append(rows[name])
            swaths.append(_swaths(rows))
            dates.append(_dates(rows))
            for label in (label for label in rows if name_key(label) in ("unit", "units")):
                units.update(rows[label].dropna().astype(str))
    if not shapes:
        raise InputError(f"{path.name} is empty.")
    unit = units.pop() if len(units) == 1 else ""
    ground, centres = pd.concat(shapes, ignore_index=True), None
    days = pd.factorize(pd.concat(dates))[0]
    if (ground.geom_type == "Point").any():
        centres = shapely.bounds(ground.to_numpy())[:, :2] @ np.array([1, 1j])
        reached, usual = applied_ground(centres, swath := np.concatenate(swaths), days)
        if not (swath > 0).any():
            progress.warn(
                f"{path.name} states no swath with its unit, such as 'Swath (m)'. It is taken to "
                f"be {usual:.0f} m, from the distance between the passes."
            )
        ground = gpd.GeoSeries(reached, crs=crs)
    return Coverage(ground, pd.concat(values, ignore_index=True), unit, centres, days)


def _swaths(rows: pd.DataFrame) -> np.ndarray:
    """In metres. NaN where the file states none that a machine could have."""
    for column in recognise(list(rows))[1]:
        if column.role == "swath" and column.unit:
            metres = numbers(rows, column.name, junk_share=1) * METRES[column.unit]
            return np.where(metres <= 2 * WIDEST_BOOM, metres, np.nan)
    return np.full(len(rows), np.nan)


def _dates(rows: pd.DataFrame) -> pd.Series:
    """As they are written: to tell days apart, the order of day and month does not matter."""
    for column in recognise(list(rows))[1]:
        if column.role in ("time", "day"):
            written = rows[column.name].astype(str).str.extract(_DATE, expand=False)
            if written.notna().any():
                return written.ffill().bfill()
    return pd.Series("", rows.index)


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
