"""Harvest points: the layer that every Harvest tool takes and gives."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..common import progress
from ..common.errors import InputError
from ..common.formats import LATITUDE, LONGITUDE, SPREADSHEET_SUFFIXES
from ..common.grid import utm_crs
from ..gis.crs import LON_LAT
from ..gis.layer_reader import read_output
from ..tables.reading import read_table
from ..tables.values import numbers
from .columns import as_complex
from .copies import copied_rows, copies_left_out

COLUMNS = {
    "wet_yield": "float64",  # t/ha at `moisture`
    "dry_yield": "float64",  # t/ha at the crop's standard moisture
    "moisture": "float64",  # %
    "time": "datetime64[ms]",  # the clock as logged; midnight where only the date is known
    "swath": "float64",  # m
    "distance": "float64",  # m
    "speed": "float64",  # km/h
    "heading": "float64",  # degrees clockwise from north
    "header_on": "boolean",
    "pass_id": "Int64",  # nosec B105
    "machine": "string",
    "field": "string",
    "crop": "string",
    "variety": "string",
    "product": "string",
    "elevation": "float64",  # m
    "reason": "string",  # why cleaning removed the point
    "unmeasured": "float64",  # m cut ahead of the point, or behind if negative, with no kept point
}
# What marks a layer as imported points. Those of release 0.1.0 lack the other columns.
REQUIRED_COLUMNS = COLUMNS.keys() - {"variety", "product", "elevation", "unmeasured"}

# Combines had no satellite positioning before this.
_EARLIEST_HARVEST = np.datetime64("1990-01-01")
CLOCK_ERROR = np.timedelta64(120, "D")  # a time this far from the middle of a harvest is wrong


def typed_table(columns: Mapping[str, Any], count: int) -> pd.DataFrame:
    """Every column of points, in its type. Columns that are not given are null."""
    index = pd.RangeIndex(count)
    typed = {name: _typed(columns.get(name), dtype, index) for name, dtype in COLUMNS.items()}
    return pd.DataFrame(typed, copy=False)


def geometry_at(x: np.ndarray, y: np.ndarray, crs: Any) -> gpd.array.GeometryArray:
    geometry = shapely.points(x, y)
    geometry[~(np.isfinite(x) & np.isfinite(y))] = None
    return gpd.array.GeometryArray(geometry, crs)


class NotImported(InputError):  # noqa: N818
    """A table or layer that is none of imported points, although it may be a log."""


def read_points(path: Path) -> gpd.GeoDataFrame:
    """An imported layer, in a UTM zone. Columns that the user has added are kept."""
    is_table = path.suffix.lower() in SPREADSHEET_SUFFIXES
    layer = _read_point_table(path) if is_table else read_output(path)
    return as_points(layer.reset_index(drop=True), path.name).reset_index(drop=True)


def _read_point_table(path: Path) -> pd.DataFrame:
    """Points that a tool wrote to a spreadsheet, where every cell comes back as text."""
    table = read_table(path)
    if not {LONGITUDE, LATITUDE, "wet_yield"} <= set(table):
        return table
    lon, lat = numbers(table, LONGITUDE), numbers(table, LATITUDE)
    for name in COLUMNS.keys() & set(table):
        if COLUMNS[name] == "boolean":
            table[name] = table[name].str.lower().map({"true": True, "false": False})
        elif COLUMNS[name] in ("float64", "Int64"):
            table[name] = numbers(table, name)
    attributes = table.drop(columns=[LONGITUDE, LATITUDE])
    return gpd.GeoDataFrame(attributes, geometry=geometry_at(lon, lat, LON_LAT))


def as_points(points: pd.DataFrame, source: str) -> gpd.GeoDataFrame:
    """Check and type a layer in place, and leave out copied rows. Errors call it `source`."""
    if not isinstance(points, gpd.GeoDataFrame) or "wet_yield" not in points:
        raise NotImported(
            f"{source} is not a layer of imported harvest points: it needs positions and a "
            "wet_yield column. Run import_harvest on it first."
        )
    if points.empty:
        raise InputError(f"{source} has no points.")
    if (shapely.get_type_id(np.asarray(points.geometry.array)) > shapely.GeometryType.POINT).any():
        raise InputError(f"{source} holds other shapes than points. Run import_harvest on it.")
    if points.crs is None:
        raise InputError(f"{source} has no CRS. Run import_harvest on it, and set `crs`.")
    given = points.dtypes.to_dict()
    for name, dtype in COLUMNS.items():
        if name in given and given[name] == pd.api.types.pandas_dtype(dtype):
            continue
        try:
            points[name] = _typed(points.get(name), dtype, points.index)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The {name} column of {source} is not as import_harvest writes it: {error}."
            ) from error
    unique = without_copies(points if points.crs.utm_zone else _in_utm(points, source))
    if len(unique) < len(points):
        progress.warn(f"{source}: {copies_left_out(len(points) - len(unique))}")
    return unique


def without_copies(points: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    copied = is_copy(points, as_complex(*positions(points)))
    return points[~copied] if copied.any() else points


def is_copy(table: pd.DataFrame, position: np.ndarray) -> np.ndarray:
    """Which points repeat an earlier one in all that was logged."""
    # A GeoDataFrame is slow to select from, as it looks for its geometry each time.
    logged = pd.DataFrame(table, copy=False)[[name for name in COLUMNS if name in table]]
    with np.errstate(invalid="ignore"):
        return copied_rows(logged, position, table["distance"].to_numpy())


def positions(points: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of each point; NaN where it has none."""
    west, south, _, _ = shapely.bounds(np.asarray(points.geometry.array)).T
    return west.copy(), south.copy()


def harvest_days(points: pd.DataFrame) -> tuple[date, date] | None:
    """The first and last day of one harvest, or None if its clock cannot have been right.

    Times far from the bulk are a clock that had not yet been set, and do not count.
    """
    times = points["time"].dropna().to_numpy()
    if not len(times):
        return None
    middle = times[np.argpartition(times.view(np.int64), len(times) // 2)[len(times) // 2]]
    days = times[np.abs(times - middle) <= CLOCK_ERROR].astype("datetime64[D]")
    return (days.min().item(), days.max().item()) if is_possible_day(days).all() else None


def is_possible_day(days: np.ndarray) -> np.ndarray:
    """On which days a harvest can have been logged: up to tomorrow, because of time zones."""
    return (days >= _EARLIEST_HARVEST) & (days <= np.datetime64(date.today()) + 1)


def _typed(values: Any, dtype: str, index: pd.Index) -> pd.Series:
    if values is None or isinstance(values, str):
        # Repeating one typed value is far cheaper than converting a column of objects.
        repeated = pd.Series([values], dtype=dtype).array.repeat(len(index))
        return pd.Series(repeated, index=index, copy=False)
    column = pd.Series(values, copy=False).set_axis(index)
    if dtype.startswith("datetime"):
        if not pd.api.types.is_datetime64_any_dtype(column):
            column = pd.to_datetime(column, format="ISO8601")
        column = column.dt.tz_localize(None)
    return column.astype(dtype)


def _in_utm(points: gpd.GeoDataFrame, source: str) -> gpd.GeoDataFrame:
    lon, lat = positions(points.to_crs(LON_LAT))
    placed = np.isfinite(lon) & np.isfinite(lat)
    if not placed.any():
        raise InputError(f"No point of {source} has a position.")
    # Not a mean of two: halfway between 179.9° and −179.9° is Greenwich.
    middle = np.quantile([lon[placed], lat[placed]], 0.5, axis=1, method="lower")
    return points.to_crs(utm_crs(lon=middle[0], lat=middle[1]))
