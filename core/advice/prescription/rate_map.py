"""A field's prescription: polygons with a rate each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely

from ...common.grid import Grid
from ...common.units import RateUnit
from ...gis.crs import LON_LAT
from ...gis.rasters import transform_of
from ..fields import GriddedField
from .rates import RateLimits, solve_rates

# A polygon below this area is what clipping leaves of a cell that only touches the field.
SPECK_M2 = 0.01


@dataclass(frozen=True)
class ZoneDemand:
    """Zones that tile a field, and the rate that each asks for before any limit."""

    field: GriddedField
    shapes: np.ndarray  # in the CRS of the field's grid
    rates: np.ndarray

    @property
    def hectares(self) -> np.ndarray:
        return shapely.area(self.shapes) / 10_000

    def patches(self, rates: np.ndarray) -> gpd.GeoDataFrame:
        zones = gpd.GeoDataFrame({"rate": rates}, geometry=self.shapes, crs=self.field.grid.crs)
        return zones.dissolve("rate", as_index=False)


class CellDemand:
    """The grid cells that overlap a field, and the rate that each asks for before any limit."""

    def __init__(self, field: GriddedField, grid: Grid, rates: np.ndarray) -> None:
        x, y, half = *np.meshgrid(grid.x, grid.y), grid.size / 2
        cells = shapely.box(x - half, y - half, x + half, y + half)
        areas = shapely.area(_clipped(cells, field.outline))
        self.field, self.grid, self.used = field, grid, areas > SPECK_M2
        self.rates, self.hectares = rates[self.used], areas[self.used] / 10_000

    def patches(self, rates: np.ndarray) -> gpd.GeoDataFrame:
        levels, indexes = np.unique(rates, return_inverse=True)
        classes = np.zeros(self.grid.shape, np.int32)
        classes[self.used] = indexes
        traced = list(rasterio.features.shapes(classes, self.used, 4, transform_of(self.grid)))
        shapes = shapely.from_geojson([json.dumps(patch) for patch, _ in traced])
        shapes = _clipped(shapes, self.field.outline)
        columns = {"rate": levels[[int(index) for _, index in traced]]}
        patches = gpd.GeoDataFrame(columns, geometry=shapes, crs=self.grid.crs)
        return patches.sort_values("rate", kind="stable")


Demand = ZoneDemand | CellDemand


@dataclass(frozen=True)
class Prescription:
    field: GriddedField
    unit: RateUnit
    patches: gpd.GeoDataFrame  # single polygons with `rate`, in the CRS of the field's grid

    @cached_property
    def lon_lat(self) -> gpd.GeoDataFrame:
        return _valid_polygons(self.patches.to_crs(LON_LAT))

    @cached_property
    def hectares_by_rate(self) -> dict[float, float]:
        return (self.patches.area / 10_000).groupby(self.patches["rate"]).sum().to_dict()

    @property
    def hectares(self) -> float:
        return sum(self.hectares_by_rate.values())

    @property
    def mean_rate(self) -> float:
        return sum(rate * area for rate, area in self.hectares_by_rate.items()) / self.hectares

    @property
    def total(self) -> float:
        """The product needed, in the unit's amount."""
        return self.mean_rate * self.hectares / self.unit.hectares


def prescribe(
    demands: Sequence[Demand],
    unit: RateUnit,
    limits: RateLimits,
    total: float | None,
    *,
    typed: bool,
) -> list[Prescription]:
    """Solve the rates of all fields together, since they share the `total`."""
    wanted = np.concatenate([demand.rates for demand in demands])
    areas = np.concatenate([demand.hectares for demand in demands]) / unit.hectares
    zoned = isinstance(demands[0], ZoneDemand)
    # A zone that is set to nothing, such as a buffer strip, is not raised to the minimum.
    treated = wanted > 0 if zoned and wanted.any() else np.ones(len(wanted), bool)
    rates = np.zeros(len(wanted))
    # Typed rates keep their digits. Cells are rounded most, so that similar neighbours merge.
    digits = 5 if typed else 3 if zoned else 2
    rates[treated] = solve_rates(wanted[treated], areas[treated], limits, total, digits)
    ends = np.cumsum([len(demand.rates) for demand in demands])
    return [
        Prescription(demand.field, unit, _valid_polygons(demand.patches(share), SPECK_M2))
        for demand, share in zip(demands, np.split(rates, ends[:-1]), strict=True)
    ]


def _clipped(shapes: np.ndarray, outline: shapely.Geometry) -> np.ndarray:
    shapely.prepare(outline)
    touching = shapely.intersects(outline, shapes)
    crossing = touching & ~shapely.contains(outline, shapes)
    clipped = np.where(touching, shapes, shapely.Polygon())
    clipped[crossing] = shapely.intersection(shapes[crossing], outline)
    return clipped


def _valid_polygons(patches: gpd.GeoDataFrame, speck: float = 0.0) -> gpd.GeoDataFrame:
    """Single polygons, without the lines that clipping leaves or rings that touch themselves."""
    shapes = patches.geometry.to_numpy().copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    parts = patches.set_geometry(shapes, crs=patches.crs).explode()
    return parts[shapely.area(parts.geometry.to_numpy()) > speck].reset_index(drop=True)
