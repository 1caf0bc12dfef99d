"""A season's boundary and excluded areas on its grid, and the totals of a map within them."""

from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from ..common.grid import Grid
from ..gis.crs import LON_LAT, reproject
from ..gis.rasters import pixels_inside
from .overlap import WHOLE_FIELD
from .season import Season

# A season's scenes and its yield map are loaded one after the other, each with the mask.
_recent_pixels = lru_cache(maxsize=16)(pixels_inside)


def outline(season: Season) -> shapely.Geometry:
    """The boundary in the CRS of the season's grid."""
    return reproject(shape(season.boundary), LON_LAT, season.grid.crs)


def field_mask(season: Season, grid: Grid | None = None) -> np.ndarray:
    """The field's pixels, on its grid or a part of it. The smallest field still has one."""
    grid, boundary = grid or season.grid, outline(season)
    mask = _recent_pixels(boundary, grid).copy()
    if season.area_ha < 1 and not pixels_inside(boundary, season.grid).any():
        point = boundary.representative_point()
        row, column = grid.locate(x=np.array(point.x), y=np.array(point.y))
        mask = np.outer(np.arange(grid.height) == row, np.arange(grid.width) == column)
    return mask


def excluded_area(season: Season) -> shapely.Geometry:
    """The area that a person has excluded from the yield map, in the CRS of the season's grid."""
    areas = [reproject(shape(area), LON_LAT, season.grid.crs) for area in season.review.excluded]
    return shapely.union_all(shapely.make_valid(areas, method="structure", keep_collapsed=False))


def excluded_mask(season: Season) -> np.ndarray:
    return shapely.contains_xy(excluded_area(season), season.grid.x, season.grid.y[:, None])


def cropped_share(season: Season) -> float:
    """Of a traced outline, what its map shows to bear the crop. The rest is grass or wet spots.

    A larger gap may be the work of a combine without a log, so then all of the outline counts.
    """
    if not (season.traced and (mapped_ha := season.record("yield").get("mapped_ha"))):
        return 1.0
    share = mapped_ha / season.area_ha
    if season.review.excluded:  # Its log is unsound, but it was harvested.
        field = outline(season)
        share += excluded_area(season).intersection(field).area / field.area
    return share if WHOLE_FIELD <= share < 1 else 1.0


def map_totals(season: Season, yields: np.ndarray, hectares: float | None = None) -> dict[str, Any]:
    """A map's mean within the field, and its tonnes over `hectares` or else over its pixels."""
    values = yields[np.isfinite(yields) & field_mask(season)]
    if not values.size:
        return {"mean": None, "pixels": 0, "mapped_tonnes": 0.0}
    if hectares is None:
        hectares = values.size * season.grid.size**2 / 10_000
    mean = values.mean(dtype=float)
    return {"mean": mean, "pixels": values.size, "mapped_tonnes": mean * hectares}
