"""Converting between lon/lat and a season's pixels, and finding seasons by position."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsJsonUtils,
    QgsPointXY,
    QgsRectangle,
)
from qgis.PyQt.QtGui import QPainterPath, QTransform

from ...core.common.grid import LON_LAT, Grid
from ...core.farm.season import Season

TO_LON_LAT = Qgis.TransformDirection.Reverse  # for a transform that starts from lon/lat

Pixel = tuple[int, int]  # row, column


def geometry_of(area: dict[str, Any]) -> QgsGeometry:
    return QgsJsonUtils.geometryFromGeoJson(json.dumps(area))


def from_lon_lat(crs: str) -> QgsCoordinateTransform:
    source, target = map(QgsCoordinateReferenceSystem, (LON_LAT, crs))
    return QgsCoordinateTransform(source, target, QgsCoordinateTransformContext())


def path_in_pixels(areas: list[dict[str, Any]], grid: Grid) -> QPainterPath:
    """Lon/lat GeoJSON polygons as one path, in columns and rows."""
    if not areas:
        return QPainterPath()
    shapes = [geometry_of(area) for area in areas]
    union = QgsGeometry.unaryUnion(shapes) if len(shapes) > 1 else shapes[0]
    union.transform(from_lon_lat(grid.crs))
    scale = 1 / grid.size
    union.transform(QTransform(scale, 0, 0, -scale, -grid.left * scale, grid.top * scale))
    path = QPainterPath()
    for part in union.constParts():
        path.addPath(part.asQPainterPath())
    return path


def pixel_at(grid: Grid, place: QgsPointXY) -> Pixel | None:
    """The pixel under a lon/lat position, if the grid reaches it."""
    try:
        point = from_lon_lat(grid.crs).transform(place)
    except QgsCsException:
        return None
    row, column = map(int, grid.locate(x=np.array(point.x()), y=np.array(point.y())))
    return (row, column) if 0 <= row < grid.height and 0 <= column < grid.width else None


def centre_of(grid: Grid, pixel: Pixel) -> QgsPointXY:
    """A pixel's centre in lon/lat."""
    return from_lon_lat(grid.crs).transform(grid.x[pixel[1]], grid.y[pixel[0]], TO_LON_LAT)


def seasons_near(seasons: Iterable[Season], box: QgsRectangle) -> list[Season]:
    """The seasons whose grids reach into a lon/lat box."""

    @cache
    def bounds_in(crs: str) -> tuple[float, ...]:
        try:
            moved = from_lon_lat(crs).transformBoundingBox(box)
        except QgsCsException:
            return (np.nan,) * 4
        return moved.xMinimum(), moved.yMinimum(), moved.xMaximum(), moved.yMaximum()

    def reaches(grid: Grid) -> bool:
        west, south, east, north = bounds_in(grid.crs)
        left, bottom, right, top = grid.bounds
        return left <= east and west <= right and bottom <= north and south <= top

    return [season for season in seasons if reaches(season.grid)]


def seasons_at(seasons: Iterable[Season], place: QgsPointXY) -> list[Season]:
    """The seasons whose fields hold a lon/lat position."""
    near = seasons_near(seasons, QgsRectangle(place, place).buffered(1e-6))
    return [season for season in near if geometry_of(season.boundary).contains(place)]
