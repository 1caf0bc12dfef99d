"""Transforming coordinates between reference systems."""

from functools import cache

import numpy as np
import pyproj
import shapely

from ..common.grid import LON_LAT

__all__ = ["LON_LAT", "reproject", "transformer"]


@cache
def transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(geometry: shapely.Geometry, source: str, target: str) -> shapely.Geometry:
    convert = transformer(source, target).transform
    return shapely.transform(geometry, lambda points: np.column_stack(convert(*points.T)))
