"""A layer's columns as plain arrays. An absent column reads like one that is null."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj

from .points import geometry_at, positions


@dataclass(frozen=True)
class Plain:
    """A layer without its geometry objects, which take more memory than all its columns."""

    table: pd.DataFrame
    position: np.ndarray
    crs: pyproj.CRS

    @classmethod
    def of(cls, points: gpd.GeoDataFrame) -> "Plain":
        table = pd.DataFrame(points, copy=False).drop(columns=points.geometry.name)
        return cls(table, places(points), points.crs)

    def __getitem__(self, rows: np.ndarray) -> "Plain":
        return Plain(self.table.iloc[rows], self.position[rows], self.crs)

    def layer(self) -> gpd.GeoDataFrame:
        geometry = geometry_at(self.position.real, self.position.imag, self.crs)
        return gpd.GeoDataFrame(self.table.assign(geometry=geometry), copy=False)


def numbers(points: pd.DataFrame, name: str) -> np.ndarray:
    if name not in points:
        return np.full(len(points), np.nan)
    return points[name].to_numpy(float, na_value=np.nan)


def seconds(points: pd.DataFrame) -> np.ndarray:
    """Each point's time, in seconds since 1970."""
    if "time" not in points:
        return np.full(len(points), np.nan)
    since = points["time"].to_numpy("datetime64[ms]") - np.datetime64(0, "s")
    return since / np.timedelta64(1, "s")


def places(points: gpd.GeoDataFrame) -> np.ndarray:
    """Each point's position as a complex number, east + i north; NaN where it has none."""
    x, y = positions(points)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(x + y), x + 1j * y, np.nan)


def as_xy(position: np.ndarray) -> np.ndarray:
    """Complex positions as rows of x and y."""
    return np.column_stack([position.real, position.imag])


def is_kept(points: pd.DataFrame) -> np.ndarray:
    """Which points no cleaning has removed."""
    if "reason" not in points:
        return np.ones(len(points), bool)
    return points["reason"].isna().to_numpy()


def is_nil(values: np.ndarray) -> np.ndarray:
    """Which values are zero or less. A column of nothing else was not measured, and has none."""
    return (values <= 0) & (values > 0).any()
