"""A user's layer of field boundaries, with whatever its attributes say about each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from ..common import progress
from ..common.errors import InputError
from ..common.grid import PIXEL_SIZE, Grid, utm_crs
from ..tables.columns import find_column, require_column
from ..tables.reading import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, read_table
from ..tables.timestamps import dates
from ..tables.values import names, numbers, texts, wkt_shapes
from .crs import LON_LAT, reproject
from .layer_reader import read_layer


def _amounts(layer: gpd.GeoDataFrame, column: str) -> list[float | None]:
    """An empty cell of a shapefile often reads as 0."""
    return [value or None for value in np.nan_to_num(numbers(layer, column)).tolist()]


_READERS: dict[str, Callable[..., Sequence[Any]]] = {
    "field": names,
    "crop": names,
    "seeding_date": dates,
    "harvest_date": dates,
    "year": texts,
    "region": names,
    "country": texts,
    "typical_yield": _amounts,
}
# Imagery is stored for the box around a field, so a large box must not be nearly empty.
_LONG_METRES, _LEAST_FILLED = 5000, 0.01
# Room for points logged just beyond the boundary.
MARGIN_PIXELS = 2


@dataclass(frozen=True, kw_only=True)
class FieldPolygon:
    boundary: shapely.Geometry  # valid, lon/lat
    row: int = 0  # in its layer, from 1
    field: str | None = None
    crop: str | None = None
    seeding_date: date | None = None
    harvest_date: date | None = None
    year: str | None = None
    region: str | None = None
    country: str | None = None
    typical_yield: float | None = None  # t/ha

    @property
    def name(self) -> str:
        return self.field or f"Field {self.row}"


def grid_around(boundary: shapely.Geometry, crs: str | None = None) -> Grid:
    """The Sentinel-2 grid, by default in its own UTM zone, of a lon/lat boundary."""
    centre = boundary.centroid
    crs = crs or utm_crs(lon=centre.x, lat=centre.y)
    return Grid.covering(reproject(boundary, LON_LAT, crs).bounds, crs).padded(MARGIN_PIXELS)


def read_polygons(path: Path, columns: Sequence[str] = ()) -> list[FieldPolygon]:
    """`columns` names attributes that are not recognised, as in "crop=Kultur"."""
    is_table = path.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES
    return polygons_of(_read_wkt_table(path) if is_table else read_layer(path), path, columns)


def _read_wkt_table(path: Path) -> gpd.GeoDataFrame:
    table, projection = read_table(path), path.with_suffix(".prj")
    for name, cells in table.items():
        if cells.str.match(r"(?i)(multi)?polygon\b", na=False).any():
            crs = projection.read_text("utf-8", "replace") if projection.exists() else None
            shapes = wkt_shapes(table, str(name))
            return gpd.GeoDataFrame(table.drop(columns=name), geometry=shapes, crs=crs)
    raise InputError(f"{path.name} is a table without polygons: no column holds them as WKT.")


def polygons_of(layer: gpd.GeoDataFrame, path: Path, columns: Sequence[str]) -> list[FieldPolygon]:
    if layer.empty:
        raise InputError(f"{path.name} has no features.")
    boundaries = _boundaries(layer, path)
    attributes = {
        role: _READERS[role](layer, column)
        for role, column in _columns(layer, columns, path).items()
        if column
    }
    polygons = [
        FieldPolygon(
            boundary=boundary,
            row=index + 1,
            **{role: values[index] for role, values in attributes.items()},
        )
        for index, boundary in enumerate(boundaries)
    ]
    usable = [polygon for polygon in polygons if polygon.boundary.area > 0]
    if not usable:
        raise InputError(f"{path.name} has no polygons. Fields must be areas, not points or lines.")
    for polygon in polygons:
        if polygon.boundary.area > 0:
            _check_extent(polygon)
        else:
            progress.warn(f"{polygon.name} of {path.name} has no area and was left out.")
    return usable


def _boundaries(layer: gpd.GeoDataFrame, path: Path) -> list[shapely.Geometry]:
    if not isinstance(layer, gpd.GeoDataFrame):
        raise InputError(f"{path.name} is a table without polygons.")
    shapes = layer.geometry
    placed = shapes.crs is not None and (shapes.crs.is_geographic or shapes.crs.is_projected)
    if placed:
        shapes = shapes.to_crs(LON_LAT)
    lon, lat = np.abs(shapely.get_coordinates(shapes.array)).T
    if not ((lon <= 180) & (lat <= 90)).all():
        if ((lon <= 90) & (lat <= 180)).all():
            fault = "latitude and longitude are swapped. Swap x and y"
        elif placed:
            fault = f"the coordinates do not fit its CRS, {layer.crs.name}. Assign the right one"
        else:
            fault = "there is no CRS, and the coordinates are not degrees. Assign its CRS"
        raise InputError(f"In {path.name}, {fault}.")
    if not placed:
        progress.info(f"{path.name} has no CRS; its coordinates were taken as WGS 84 degrees.")
    return [_area_of(shape) for shape in shapes]


def _area_of(shape: shapely.Geometry | None) -> shapely.Geometry:
    """The valid, flat polygon or multipolygon that a shape encloses; perhaps empty."""
    if shape is None or shapely.get_dimensions(shape) < 2:
        return shapely.Polygon()
    shape = shapely.force_2d(shape)
    if shape.is_valid and shape.geom_type != "GeometryCollection":
        return shape
    parts = shapely.get_parts(shapely.make_valid(shape, method="structure", keep_collapsed=False))
    return shapely.union_all(parts[shapely.get_dimensions(parts) == 2])


def _columns(layer: gpd.GeoDataFrame, given: Sequence[str], path: Path) -> dict[str, str | None]:
    found = {role: find_column(layer, role) for role in _READERS}
    found["field"] = found["field"] or find_column(layer, "name", "id")
    for entry in given:
        role, equals, column = (text.strip() for text in entry.partition("="))
        if not equals or role.casefold() not in _READERS:
            raise InputError(
                f"'{entry}' does not name an attribute. Write role=attribute, where the role is "
                f"one of {', '.join(_READERS)}."
            )
        if column and column not in layer:
            column = require_column(layer, column, source=path)
        found[role.casefold()] = column
    return found


def _check_extent(polygon: FieldPolygon) -> None:
    try:
        grid = grid_around(polygon.boundary)
    except InputError as error:
        raise InputError(f"{polygon.name}: {error}") from error
    metres = max(grid.shape) * PIXEL_SIZE
    box = polygon.boundary.envelope
    if metres > _LONG_METRES and polygon.boundary.area < _LEAST_FILLED * box.area:
        raise InputError(
            f"{polygon.name} is scattered over {metres / 1000:.0f} km. Make each of its parts a "
            "field of its own, or remove the stray vertex."
        )
