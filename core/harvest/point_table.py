"""Harvest points in memory, as the steps of the pipeline pass them on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj

from ..common.crops import Crop, find_crop
from ..common.errors import InputError
from ..gis.layer_writer import write_layer, write_point_geopackage
from .columns import as_complex, numbers
from .points import geometry_at, positions
from .track import Track, build_track


@dataclass
class PointTable:
    """A point layer without its geometry objects, which take more memory than all its columns."""

    table: pd.DataFrame
    position: np.ndarray  # complex, east + i north; NaN where a point has none
    crs: pyproj.CRS
    name: str = ""  # tells the harvests of one layer apart in messages
    _last_track: tuple[np.ndarray, Track] | None = None

    @classmethod
    def from_layer(cls, layer: gpd.GeoDataFrame) -> Self:
        table = pd.DataFrame(layer, copy=False).drop(columns=layer.geometry.name)
        return cls(table, as_complex(*positions(layer)), layer.crs)

    def to_layer(self) -> gpd.GeoDataFrame:
        geometry = geometry_at(self.position.real, self.position.imag, self.crs)
        return gpd.GeoDataFrame(self.table.assign(geometry=geometry), copy=False)

    def write(self, path: Path) -> None:
        # Python objects and time zones, which only a user's own column holds, need converting.
        is_plain = not any(
            kind == np.dtype(object) or hasattr(kind, "tz") for kind in self.table.dtypes
        )
        if is_plain and path.suffix.lower() == ".gpkg":
            write_point_geopackage(
                path, self.table, self.position.real, self.position.imag, self.crs
            )
        else:
            write_layer(path, self.to_layer())

    def with_geometry_of(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """The layer that these points came from, updated with their yields, moisture and crop."""
        return layer.assign(**self.table[["wet_yield", "dry_yield", "moisture", "crop"]])

    def __getitem__(self, rows: np.ndarray | slice) -> "PointTable":
        return PointTable(self.table.iloc[rows], self.position[rows], self.crs)

    def take(self, rows: np.ndarray) -> "PointTable":
        """Some rows as points of their own, numbered from 0."""
        return PointTable(
            self.table.iloc[rows].reset_index(drop=True), self.position[rows], self.crs
        )

    def column(self, name: str) -> np.ndarray:
        return numbers(self.table, name)

    def assign(self, **columns: Any) -> Self:
        """A copy with other yields, moistures or reasons. The track stays valid, and is shared."""
        return replace(self, table=self.table.assign(**columns))

    def scaled(self, factor: np.ndarray | float) -> Self:
        wet, dry = self.column("wet_yield"), self.column("dry_yield")
        return self.assign(wet_yield=wet * factor, dry_yield=dry * factor)

    def track(self, usable: np.ndarray | None = None) -> Track:
        """The track through the `usable` points, or all with a position. The last one is cached."""
        usable = np.isfinite(self.position) if usable is None else usable
        if self._last_track is None or not np.array_equal(self._last_track[0], usable):
            self._last_track = usable, build_track(self.table, self.position, usable)
        return self._last_track[1]

    @property
    def is_kept(self) -> np.ndarray:
        return self.table["reason"].isna().to_numpy()

    @property
    def crop(self) -> Crop:
        """The crop that most of the points name."""
        if (names := self.table["crop"].mode()).empty:
            raise InputError(self.named("The points name no crop. Set `crop`."), needs=("crop",))
        try:
            return find_crop(names[0])
        except InputError as error:
            raise InputError(f"{error} Set `crop`.", needs=("crop",)) from None

    def named(self, text: str) -> str:
        return f"{self.name}: {text}" if self.name else text


def concatenate(harvests: Sequence[PointTable]) -> PointTable:
    """The harvests of a layer as one table again, in the layer's order."""
    if len(harvests) == 1:
        return harvests[0]
    table = pd.concat([harvest.table for harvest in harvests])
    position = np.concatenate([harvest.position for harvest in harvests])
    return PointTable(table, position, harvests[0].crs)[table.index.argsort()]
