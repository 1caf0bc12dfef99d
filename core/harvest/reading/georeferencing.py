"""Positions in the field's UTM zone, from a layer's geometry or from two coordinate columns."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyproj
import shapely

from ...common.errors import InputError
from ...common.grid import utm_crs
from ...gis.crs import LON_LAT, transformer
from ...tables.values import wkt_shapes
from .raw_log import NotALog, RawLog, positive_median, sample

_METRES_PER_DEGREE = 111_200
_LARGEST_SWATH_POLYGON = 2_000  # m²


@dataclass(frozen=True)
class Positions:
    x: np.ndarray  # NaN where a point has none
    y: np.ndarray
    crs: pyproj.CRS


def read_positions(raw: RawLog) -> Positions:
    x, y, declared = _coordinates(raw)
    # Receivers without a fix write 0,0.
    lost = ~(np.isfinite(x) & np.isfinite(y)) | ((x == 0) & (y == 0))
    if lost.all():
        raise InputError("None of its points has a position.")
    x, y = np.where(lost, np.nan, x), np.where(lost, np.nan, y)
    centre = [float(np.median(sample(axis[~lost]))) for axis in (x, y)]
    crs = _choose_crs(raw, declared, _are_degrees(x[~lost], y[~lost], centre), centre)
    if parse_crs(crs).is_geographic:
        if abs(centre[1]) > 90:
            raw.warn("Longitude and latitude were swapped, and are put right.")
            x, y, centre = y, x, centre[::-1]
        elif not raw.overrides.crs:
            _refuse_mirrored(raw, x, y, centre)
    try:
        lon, lat = transformer(crs, LON_LAT).transform(centre[0], centre[1])
    except pyproj.exceptions.ProjError:
        lon = lat = np.nan
    if not (abs(lon) <= 360 and abs(lat) <= 84):
        message = f"In {parse_crs(crs).name}, its points lie on no farmland. Set `crs`."
        raise InputError(message, needs=("crs",))
    raw.lon_lat = lon, lat
    zone = utm_crs(lon=lon, lat=lat)
    if crs != zone:
        x, y = transformer(crs, zone).transform(x, y)
    placed = np.isfinite(x) & np.isfinite(y)
    return Positions(np.where(placed, x, np.nan), np.where(placed, y, np.nan), parse_crs(zone))


@cache
def parse_crs(text: str) -> pyproj.CRS:
    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        message = f"`crs` must be a CRS such as EPSG:32720, not '{text[:60]}'."
        raise InputError(message, needs=("crs",)) from None


def _coordinates(raw: RawLog) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Each point's x and y as the file has them, and the CRS that it declares."""
    east, north = raw.column_for("x"), raw.column_for("y")
    shapes = None if raw.shapes is None else np.asarray(raw.shapes.array)
    crs = None if raw.shapes is None else raw.shapes.crs
    if crs is not None and not (crs.is_geographic or crs.is_projected):
        crs = None
    if shapes is None and (text := raw.column_for("shape")) and not (east and north):
        shapes = wkt_shapes(raw.table, text.name)
    if shapes is not None and shapely.is_missing(shapes).all():
        shapes = None
    if east and north and (shapes is None or crs is None or east.chosen):
        raw.record_column(east)
        raw.record_column(north)
        return raw.numbers(east), raw.numbers(north), None
    if shapes is None:
        raise NotALog(
            f"It has no positions among its columns: {raw.listed_names}. If it is a harvest, "
            "name them in `columns`, such as x=NAME,y=NAME.",
            needs=("columns",),
        )
    if (shapely.get_type_id(shapes) > shapely.GeometryType.POINT).any():
        _refuse_field_polygons(shapes, crs)
        shapes = shapely.centroid(shapes)
    x, y, _, _ = shapely.bounds(shapes).T
    return x, y, crs and crs.srs


def _refuse_field_polygons(shapes: np.ndarray, crs: pyproj.CRS | None) -> None:
    area = positive_median(shapely.area(sample(shapes)))
    if crs is not None and crs.is_geographic and area < 1:
        area *= _METRES_PER_DEGREE**2
    if area > _LARGEST_SWATH_POLYGON:
        raise NotALog("Its polygons are fields or zones, not the swaths of a harvester.")


def _are_degrees(x: np.ndarray, y: np.ndarray, centre: list[float]) -> bool:
    smaller, larger = sorted(map(abs, centre))
    # Metres from a local origin can be as small as degrees, but their steps are much larger.
    step = positive_median(np.hypot(np.diff(x[:5000]), np.diff(y[:5000])))
    return smaller <= 90 and larger <= 360 and not step > 0.2


def _choose_crs(raw: RawLog, declared: str | None, degrees: bool, centre: list[float]) -> str:
    given = raw.overrides.crs
    options = [
        (given, "`crs`"),
        (declared, "the layer declares it"),
        (LON_LAT, "the coordinates are degrees"),
    ]
    for crs, reason in options:
        if crs is None or parse_crs(crs).is_geographic != degrees:
            continue
        name = parse_crs(crs).name
        if given and crs != given:
            raw.warn(f"`crs` does not fit its coordinates, which are in {name}.", needs=("crs",))
        elif declared and crs != declared and not parse_crs(crs).equals(declared):
            raw.warn(f"It declares {parse_crs(declared).name}, but is read as {name}.")
        raw.record_value("crs", name, reason)
        return crs
    x, y = centre
    candidates = "a national grid, or EPSG:3857"
    if 100_000 < x < 900_000 and 0 < y < 10_000_000:
        candidates = "UTM: EPSG:326zz north of the equator, or EPSG:327zz south of it, in zone zz"
    raise InputError(
        f"Its coordinates, around {x:,.0f} and {y:,.0f}, are not degrees, and their CRS is not "
        f"known. Set `crs`. They could be {candidates}.",
        needs=("crs",),
    )


def _refuse_mirrored(raw: RawLog, x: np.ndarray, y: np.ndarray, centre: list[float]) -> None:
    """Swapped degrees are often a valid place, but their track contradicts the logged heading."""
    heading = next(raw.measured_columns("heading"), None)
    if heading is None or abs(centre[0]) > 90:
        return
    logged = raw.numbers(heading)[1:5000]
    dx, dy = np.diff(x[:5000]), np.diff(y[:5000])
    moved = np.isfinite(logged) & (np.hypot(dx, dy) > 0)
    if moved.sum() < 30 or np.ptp(logged[moved]) == 0:
        return

    def error(east: np.ndarray, north: np.ndarray, lat: float) -> float:
        track = np.degrees(np.arctan2(east * np.cos(np.radians(lat)), north))
        return float(np.median(np.abs((track - logged + 180) % 360 - 180)[moved]))

    if error(dx, dy, centre[1]) > 20 and error(dy, dx, centre[0]) < 5:
        raise InputError(
            f"Longitude and latitude seem swapped: the track mirrors '{heading.name}'. Swap them, "
            "for example with `columns` x=NAME,y=NAME. If they are right, set `crs` to EPSG:4326.",
            needs=("columns", "crs"),
        )
