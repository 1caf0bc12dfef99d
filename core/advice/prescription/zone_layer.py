"""A layer of zone polygons, made by `yield_zones` or by hand, and the rates typed for it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from ...common.errors import InputError
from ...gis.boundaries import grid_around, polygons_of
from ...gis.crs import LON_LAT, reproject
from ...gis.layer_reader import read_output
from ...tables.columns import find_column, require_column
from ...tables.values import numbers, texts
from ..clients import of_client
from ..fields import IGNORED_DATES, GriddedField, group_nearby, numbered
from ..prices import refuse_unclear_point

ZONE_NAMES = ("zone", "zona", "zone id", "ambiente", "class")
MAX_OVERLAP = 0.005
# Zones further apart than this, some 500 m, are separate tasks whatever their field's name.
APART_DEGREES = 0.005

# A field with its rows, and their shapes in the CRS of its grid.
ZonedField = tuple[GriddedField, list[int], np.ndarray]


@dataclass(frozen=True)
class ZoneLayer:
    path: Path
    frame: pd.DataFrame
    shapes: np.ndarray  # lon/lat
    clients: list[str]

    @classmethod
    def read(cls, path: Path) -> "ZoneLayer":
        layer = read_output(path)
        polygons = polygons_of(layer, path, IGNORED_DATES)
        frame = layer.drop(columns=layer.geometry.name).iloc[
            [polygon.row - 1 for polygon in polygons]
        ]
        shapes = np.array([polygon.boundary for polygon in polygons])
        return cls(path, frame, shapes, [polygon.region or "" for polygon in polygons])

    def rows_of(self, client: str | None) -> list[int]:
        return of_client(range(len(self.clients)), self.clients.__getitem__, client, "zones")

    def fields(self, chosen: Sequence[int] | None = None) -> list[ZonedField]:
        """The fields that the chosen rows make up, or all of them."""
        column = find_column(self.frame, "field")
        # A column called "name" labels the zones themselves.
        named = column and column.casefold() not in ("name", "nombre", "nome", "nom")
        names = texts(self.frame, str(column)) if named else [None] * len(self.frame)
        groups = defaultdict(list)
        for row in chosen or range(len(names)):
            groups[names[row] or self.path.stem, self.clients[row]].append(row)
        fields = []
        for (name, _), rows in groups.items():
            places = group_nearby(self.shapes[rows], APART_DEGREES)
            for label, place in zip(numbered(name, len(places)), places, strict=True):
                fields.append(self._field(label, [rows[index] for index in place]))
        return fields

    def values(self, column: str) -> np.ndarray:
        values = numbers(self.frame, require_column(self.frame, column, source=self.path))
        if not (values >= 0).all():
            raise InputError(f"The column '{column}' of `zones` has an empty or negative value.")
        return values

    def relative_yields(self) -> np.ndarray:
        if not find_column(self.frame, "relative"):
            raise InputError("These `zones` state no yield. Give `rates`, or a map as `input`.")
        return self.values("relative")

    def rates(self, typed: Sequence[str], column: str | None) -> np.ndarray:
        """A rate for each row, from "120" in the order of numbered zones, or from "low=120"."""
        wanted = (column,) if column else ZONE_NAMES
        found = require_column(self.frame, *wanted, source=self.path)
        zones = [(zone or "").casefold() for zone in texts(self.frame, found)]
        if not all(zones):
            raise InputError(f"A polygon of `zones` has no value in '{found}'.")
        if all("=" in item for item in typed):
            pairs = (item.rpartition("=") for item in typed)
            by_zone = {zone.strip().casefold(): _rate(rate) for zone, _, rate in pairs}
            if len(by_zone) < len(typed):
                raise InputError("`rates` names a zone twice.")
        else:
            by_zone = dict(zip(_in_order(zones, len(typed)), map(_rate, typed), strict=True))
        if missing := sorted(set(zones) - by_zone.keys()):
            raise InputError(f"`rates` has no rate for the zone {', '.join(missing)}.")
        return np.array([by_zone[zone] for zone in zones])

    def _field(self, name: str, rows: list[int]) -> ZonedField:
        lon_lat = self.shapes[rows]
        grid = grid_around(shapely.box(*shapely.total_bounds(lon_lat)))
        shapes = shapely.make_valid(
            reproject(lon_lat, LON_LAT, grid.crs), method="structure", keep_collapsed=False
        )
        ground = shapely.union_all(shapes)
        if shapely.area(shapes).sum() > ground.area * (1 + MAX_OVERLAP):
            raise InputError(f"Zones of {name} overlap, so some ground would get two rates.")
        # Hairline cracks between zones are no part of the field's boundary.
        outline = ground.buffer(0.05, join_style="mitre").buffer(-0.05, join_style="mitre")
        boundary = reproject(outline, grid.crs, LON_LAT)
        return GriddedField(name, boundary, grid, client=self.clients[rows[0]]), rows, shapes


def _in_order(zones: Sequence[str], count: int) -> list[str]:
    try:
        ordered = sorted(set(zones), key=float)
    except ValueError:
        example = ", ".join(f"{zone}=100" for zone in sorted(set(zones))[:3])
        raise InputError(f"Named zones have no order. Give `rates` like {example}.") from None
    if len(ordered) != count:
        raise InputError(
            f"`rates` has {count} values for the {len(ordered)} zones {', '.join(ordered)}. "
            "Separate them with commas, and write decimals with a point."
        )
    return ordered


def _rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 0 <= rate < math.inf:
        raise InputError(f"`rates` must be numbers from zero up, such as 12.5, not '{text}'.")
    refuse_unclear_point(text.strip(), "rates")
    return rate
