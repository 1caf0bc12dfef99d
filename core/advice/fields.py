"""The fields that advice is given for: a farm's, a polygon layer's, or traced around a map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry import shape

from ..common import progress
from ..common.crops import Crop, find_crop, recognise_crop
from ..common.errors import InputError
from ..common.grid import PIXEL_SIZE, Grid
from ..common.text import some
from ..farm.history import Holding
from ..gis.boundaries import FieldPolygon, grid_around, read_polygons
from ..gis.crs import LON_LAT, reproject
from ..gis.rasters import UNCROPPED_TAG, Raster, pixels_inside, transform_of
from .clients import client_of_maps
from .yield_raster import YieldRaster

# Mapped ground that lies further apart than this is another field.
FIELD_GAP_METRES = 50.0
# A map that covers less of a field, such as the fringe of a neighbour's map, is not used for it.
MIN_COVER = 0.2
WELL_COVERED = 0.9
# Dates play no part in advice, so one that is ambiguous should stop nothing.
IGNORED_DATES = ("seeding_date=", "harvest_date=")


@dataclass(frozen=True)
class GriddedField:
    """A field's boundary with the 10 m grid around it."""

    name: str
    boundary: shapely.Geometry  # lon/lat
    grid: Grid
    crop: Crop | None = None
    client: str = ""

    @classmethod
    def from_polygon(cls, polygon: FieldPolygon) -> "GriddedField":
        crop = recognise_crop(polygon.crop or "")
        grid = grid_around(polygon.boundary)
        return cls(polygon.name, polygon.boundary, grid, crop, polygon.region or "")

    @classmethod
    def from_holding(cls, holding: Holding) -> "GriddedField":
        season = holding.season
        crop = find_crop(season.crop)
        return cls(season.field, holding.outline, season.grid, crop, season.region)

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The boundary in the CRS of the grid."""
        return shapely.make_valid(
            reproject(self.boundary, LON_LAT, self.grid.crs), method="structure"
        )

    @cached_property
    def inside(self) -> np.ndarray:
        return self.pixels_of(self.outline)

    @property
    def hectares(self) -> float:
        return self.outline.area / 10_000

    @property
    def southern(self) -> bool:
        return self.grid.southern

    def pixels_of(self, part: shapely.Geometry) -> np.ndarray:
        """A mask of the part's pixels or, if it holds no pixel centre, of those around it."""
        pixels = pixels_inside(part, self.grid)
        return pixels if pixels.any() else pixels_inside(part.buffer(self.grid.size), self.grid)

    def clip(self, source: YieldRaster) -> Raster | None:
        """The raster with NaN outside the field; None if it covers too little of the field."""
        part = source.read_onto(self.grid)
        for values in part.bands.values():
            values[~self.inside] = np.nan
        return part if self.cover(part.first) >= MIN_COVER and (part.first > 0).any() else None

    def cover(self, values: np.ndarray) -> float:
        return float(np.isfinite(values[self.inside]).mean())

    def cropped_hectares(self, raster: Raster) -> float:
        """Its area, less the grass strips and wet spots that a forecast's tags allow for."""
        entries = raster.tags.get(UNCROPPED_TAG, "").replace(",", " ").split()
        lon, lat, hectares, share = np.array(entries, float).reshape(-1, 4).T
        uncropped = np.minimum(hectares, self.hectares) * share
        return self.hectares - uncropped[shapely.intersects_xy(self.boundary, lon, lat)].sum()

    def warn_of_gaps(self, values: np.ndarray) -> None:
        if (cover := self.cover(values)) < WELL_COVERED:
            progress.warn(f"{self.name} is only {cover:.1%} mapped. The rest counts as average.")


def clip_to_fields(
    source: YieldRaster, fields: Sequence[GriddedField]
) -> list[tuple[GriddedField, Raster]]:
    """Each field that the map shows, with its part of the map."""
    parts = [(field, field.clip(source)) for field in fields]
    warn_of_unmapped([field for field, part in parts if part is None], len(fields))
    return [(field, part) for field, part in parts if part]


def warn_of_unmapped(unmapped: Sequence[GriddedField], among: int) -> None:
    if len(unmapped) == among:
        raise InputError(
            "No map shows a yield on any of the fields. Check their coordinate systems."
        )
    if unmapped:
        progress.warn(f"Left out, with no map: {some([field.name for field in unmapped])}.")


def read_boundaries(path: Path) -> list[FieldPolygon]:
    return read_polygons(path, IGNORED_DATES)


def read_fields(path: Path) -> list[GriddedField]:
    return list(map(GriddedField.from_polygon, read_boundaries(path)))


def trace_fields(maps: Sequence[YieldRaster], name: str) -> list[GriddedField]:
    """The ground that the maps show, as one field for each separate piece."""
    crs = maps[0].crs
    footprints = [reproject(_footprint(raster), raster.crs, crs) for raster in maps]
    parts = shapely.get_parts(shapely.union_all(footprints))
    pieces = [
        shapely.multipolygons(parts[group]) for group in group_nearby(parts, FIELD_GAP_METRES)
    ]
    pieces.sort(key=lambda piece: -piece.area)
    boundaries = shapely.make_valid(reproject(np.array(pieces), crs, LON_LAT), method="structure")
    client = client_of_maps([raster.tags for raster in maps])
    return [
        GriddedField(label, boundary, grid_around(boundary), client=client)
        for label, boundary in zip(numbered(name, len(pieces)), boundaries, strict=True)
    ]


def group_nearby(shapes: np.ndarray, gap: float) -> list[np.ndarray]:
    """The indexes of the shapes, grouped so that no group comes within `gap` of another."""
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", distance=gap)
    near = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(shapes), len(shapes)))
    count, labels = connected_components(near, directed=False)
    return [np.flatnonzero(labels == label) for label in range(count)]


def numbered(name: str, count: int) -> list[str]:
    return [f"{name} {number}" for number in range(1, count + 1)] if count > 1 else [name]


def _footprint(source: YieldRaster) -> shapely.Geometry:
    patches = [
        shape(patch)
        for tile, known in source.coverage()
        for patch, _ in rasterio.features.shapes(
            known.view(np.uint8), known, transform=transform_of(tile)
        )
    ]
    if not patches:
        raise InputError(f"{source.path.name} holds no yield in its first band.")
    # Close the gaps between swaths, but leave ponds and woods.
    reach = PIXEL_SIZE * 1.25
    grown = shapely.get_parts(shapely.union_all(shapely.buffer(patches, reach, join_style="mitre")))
    return shapely.union_all(shapely.buffer(grown, -reach, join_style="mitre"))
