"""A yield raster from any program, resampled field by field onto the 10 m grid."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import rasterio.warp
import shapely
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.transform import Affine
from rasterio.windows import Window
from scipy import ndimage

from ..common.crops import Crop, crops, find_crop, recognise_crop
from ..common.errors import InputError
from ..common.grid import PIXEL_SIZE, Grid, utm_crs
from ..common.units import YIELD_UNITS, tonnes_per_hectare
from ..gis.crs import LON_LAT, reproject, transformer
from ..gis.rasters import Raster, open_raster, transform_of

RELATIVE_UNIT = "1 = field mean"
# What programs put around a field when they declare no nodata value.
FILL_VALUES = (0, 255, 9999, 32767, 65535, 99999)
MAX_VALUE = 1e9
# A map without a unit is taken to be in t/ha only if its median is below this.
MAX_TONNES = 20.0
# A finer raster is decimated on reading, to about this many pixels per 10 m pixel.
MAX_SAMPLES = 64
TILE_PIXELS = 512
MAX_SEARCHED_KM2 = 100_000


@dataclass(frozen=True)
class YieldRaster:
    """A raster's first band as `yield`, with the `lower` and `upper` of a prediction."""

    path: Path
    crs: str  # the UTM zone that it lies in
    extent: shapely.Polygon  # lon/lat
    unit: str
    tags: dict[str, str]

    @classmethod
    def open(
        cls,
        path: Path,
        *,
        unit: str | None = None,
        crop: str | None = None,
        moisture: float | None = None,
    ) -> "YieldRaster":
        """`unit`, `crop` and `moisture` replace what the file states."""
        with open_raster(path) as dataset:
            if dataset.colorinterp[0] in (ColorInterp.red, ColorInterp.palette):
                raise InputError(f"{path.name} holds colours, not yields. Export it as raw data.")
            if "classes" in dataset.tags():
                raise InputError(f"{path.name} holds classes, not yields.")
            extent = _extent(dataset, path)
            code, centre = dataset.crs.to_epsg() or 0, extent.centroid
            stated, tags = (dataset.units[0] or "").strip(), dataset.tags()
        # A UTM raster keeps its zone, and so its pixels, even beyond that zone's border.
        is_utm = code // 100 in (326, 327) and 1 <= code % 100 <= 60
        crs = f"EPSG:{code}" if is_utm else utm_crs(lon=centre.x, lat=centre.y)
        if crop:
            tags["crop"] = find_crop(crop).name
        if moisture is not None:
            tags["moisture_basis"] = f"{moisture:g}"
        return cls(path, crs, extent, stated if stated == RELATIVE_UNIT else unit or stated, tags)

    def read_onto(self, grid: Grid) -> Raster:
        with open_raster(self.path) as dataset:
            indexes = {"yield": 1} | {
                name: index
                for index, name in enumerate(dataset.descriptions, 1)
                if name in ("lower", "upper")
            }
            bands = {name: _warped(dataset, index, grid) for name, index in indexes.items()}
        return Raster(grid, bands, {"yield": self.unit}, self.tags)

    def coverage(self) -> Iterator[tuple[Grid, np.ndarray]]:
        """Each tile in which the map has values, and which pixels have one."""
        west, south, east, north = reproject(self.extent, LON_LAT, self.crs).bounds
        if (east - west) * (north - south) > MAX_SEARCHED_KM2 * 1e6:
            raise InputError(
                f"{self.path.name} spans more than {MAX_SEARCHED_KM2:,} km², too much to search "
                "for fields. Give `boundaries`."
            )
        corner = Grid.covering((west, north, west, north), self.crs)
        height = math.ceil((corner.top - south) / PIXEL_SIZE)
        width = math.ceil((east - corner.left) / PIXEL_SIZE)
        # One row of tiles at a time, because the whole area may exceed the size limit of a Grid.
        strips = corner.part(row=0, column=0, height=height, width=1).tiles(TILE_PIXELS)
        tiles = (
            tile for strip in strips for tile in replace(strip, width=width).tiles(TILE_PIXELS)
        )
        margin = 32  # shows that a patch of zeros on a tile's edge lies within a field
        with open_raster(self.path) as dataset:
            for tile in tiles:
                values = _warped(dataset, 1, tile.padded(margin))[margin:-margin, margin:-margin]
                if (known := np.isfinite(values)).any():
                    yield tile, known


def is_relative(raster: Raster) -> bool:
    return raster.units["yield"] == RELATIVE_UNIT


def crop_of(raster: Raster) -> Crop | None:
    return recognise_crop(raster.tags.get("crop", ""))


def moisture_of(raster: Raster, crop: Crop | None) -> float | None:
    """The moisture basis that a map states: a percentage, or the crop's standard."""
    stated = raster.tags.get("moisture_basis", "")
    if number := re.match(r"\d\d?(\.\d+)?\b", stated):
        return float(number[0])
    return crop.standard_moisture if crop and "standard" in stated else None


def in_tonnes(raster: Raster, crop: Crop | None) -> Raster:
    """The map in t/ha, from the unit that it states."""
    if is_relative(raster):
        raise InputError(
            "`input` shows relative yield, and this needs yields. Distribute totals first."
        )
    unit = raster.units["yield"].casefold().replace(" ", "")
    if unit and unit not in YIELD_UNITS:
        raise InputError(f"`input` gives its unit as '{raster.units['yield']}'. Set `input_unit`.")
    factor = tonnes_per_hectare(unit or "t/ha", crop)
    typical = float(np.nanmedian(raster.first))
    limit = crop.max_yield if crop else max(known.max_yield for known in crops().values())
    if typical * factor > (limit if unit else min(limit, MAX_TONNES)):
        raise InputError(
            f"`input` has a typical value of {typical:,.4g}, too high for {unit or 't/ha'}. "
            "Set `input_unit` and `crop`."
        )
    bands = {band: values * factor for band, values in raster.bands.items()}
    return replace(raster, bands=bands, units=dict.fromkeys(bands, "t/ha"))


def _extent(dataset: rasterio.DatasetReader, path: Path) -> shapely.Polygon:
    if not dataset.crs or not (dataset.crs.is_projected or dataset.crs.is_geographic):
        raise InputError(f"{path.name} has no coordinate reference system. Assign one first.")
    frame = shapely.box(0, 0, dataset.width, dataset.height).segmentize(max(dataset.shape) / 8)
    x, y = dataset.transform @ tuple(shapely.get_coordinates(frame).T)
    lon, lat = transformer(dataset.crs.to_wkt(), LON_LAT).transform(x, y)
    if not (np.abs(lat) < 85).all() or not (np.abs(lon) <= 360).all():
        raise InputError(f"{path.name} lies off the Earth: its coordinate system must be wrong.")
    return shapely.Polygon(np.column_stack([lon, lat]))


def _warped(dataset: rasterio.DatasetReader, index: int, grid: Grid) -> np.ndarray:
    corners = shapely.get_coordinates(shapely.box(*grid.bounds)).T
    x, y = transformer(grid.crs, dataset.crs.to_wkt()).transform(*corners)
    columns, rows = np.round(~dataset.transform @ (x, y), 6)
    nothing = np.full(grid.shape, np.nan, np.float32)
    if not np.isfinite([columns, rows]).all():
        return nothing
    left, top = math.floor(columns.min()), math.floor(rows.min())
    wanted = Window(left, top, math.ceil(columns.max()) - left, math.ceil(rows.max()) - top)
    window = wanted.crop(*dataset.shape)
    if not (window.width and window.height):
        return nothing
    step = math.ceil(math.sqrt(wanted.width * wanted.height / nothing.size / MAX_SAMPLES))
    values = _values(dataset, index, window, step)
    known = np.isfinite(values)
    if not known.any():
        return nothing
    # The frame of zeros makes a pixel that juts out of the raster count as partly covered.
    sources = np.pad(np.stack([np.where(known, values, 0), known]), ((0, 0), (1, 1), (1, 1)))
    across, down = window.width / values.shape[1], window.height / values.shape[0]
    placed = Affine(across, 0, window.col_off - across, 0, down, window.row_off - down)
    sums = np.zeros((2, *grid.shape), np.float32)
    rasterio.warp.reproject(
        sources,
        sums,
        src_transform=dataset.transform @ placed,
        src_crs=dataset.crs,
        dst_transform=transform_of(grid),
        dst_crs=grid.crs,
        resampling=Resampling.average,
    )
    total, cover = sums
    # Keeping every pixel that a value touches would widen the field by half a pixel all round.
    touched = cover[cover > 1e-4]
    enough = cover > (np.median(touched) / 2 if touched.size else 1)
    return np.divide(total, cover, out=nothing, where=enough)


def _values(dataset: rasterio.DatasetReader, index: int, window: Window, step: int) -> np.ndarray:
    shape = math.ceil(window.height / step), math.ceil(window.width / step)
    stored = dataset.read(index, window=window, out_shape=shape, masked=True)
    values = np.where(stored.mask | ~(abs(stored.data) < MAX_VALUE), np.nan, stored.data)
    values = values.astype(np.float32)
    if (
        MaskFlags.all_valid in dataset.mask_flag_enums[index - 1]
        and not np.isnan(stored.data).any()
    ):
        # Mask only fill values that reach the edge: a flooded patch inside really yields zero.
        beyond = np.zeros(values.shape, bool)
        fill = np.isin(values, FILL_VALUES)
        values[ndimage.binary_propagation(beyond, mask=fill, border_value=1)] = np.nan
    values = values * np.float32(dataset.scales[index - 1]) + np.float32(dataset.offsets[index - 1])
    values[values < 0] = np.nan
    return values
