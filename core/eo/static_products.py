"""Storing soil and terrain, which need a new download only when a season's grid changes."""

from typing import Any

from ..common.files import fingerprint
from ..farm.locking import locked
from ..farm.season import Product, Season
from ..gis.rasters import Raster, write_raster


def is_current(season: Season, product: Product) -> bool:
    """Whether the product fits the season's grid. One imported from the dataset always does."""
    record, grid = season.record(product), fingerprint(season.grid)
    return season.has(product) and bool(record) and record.get("grid", grid) == grid


def store(season: Season, product: Product, raster: Raster, **notes: Any) -> None:
    """The raster's tags, its source and attribution, also become the product's record."""
    with locked(season.folder):
        write_raster(season.path(product), raster)
        season.write_record(product, {**raster.tags, **notes, "grid": fingerprint(season.grid)})
