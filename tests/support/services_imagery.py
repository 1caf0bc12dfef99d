"""Simulated Sentinel-2 scenes: Cloud-Optimised GeoTIFFs written by GDAL, and their STAC items."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np
import rasterio
import shapely
import tifffile
from rasterio.transform import Affine
from rasterio.windows import Window
from shapely.geometry import mapping

from yieldsat.core.gis.crs import LON_LAT, reproject

C1, OLDER, PLANETARY = "sentinel-2-c1-l2a", "sentinel-2-l2a", "planetary"

# Earth Search's key, the pixel size, and the reflectance of a green crop.
ASSETS = {
    "B01": ("coastal", 60, 200),
    "B02": ("blue", 10, 250),
    "B03": ("green", 10, 500),
    "B04": ("red", 10, 300),
    "B05": ("rededge1", 20, 900),
    "B06": ("rededge2", 20, 2800),
    "B07": ("rededge3", 20, 3700),
    "B08": ("nir", 10, 3900),
    "B8A": ("nir08", 20, 4000),
    "B09": ("nir09", 60, 3950),
    "B11": ("swir16", 20, 1600),
    "B12": ("swir22", 20, 800),
    "SCL": ("scl", 20, 4),
}


@dataclass(frozen=True)
class Tile:
    name: str = "32UPU"
    crs: str = "EPSG:32632"
    left: int = 698_160
    top: int = 5_365_920
    metres: int = 2400
    blocks: tuple[int, int, int] = (128, 64, 32)  # at 10, 20 and 60 m

    @property
    def box(self):
        return shapely.box(self.left, self.top - self.metres, self.left + self.metres, self.top)

    def transform(self, size):
        return Affine(size, 0, self.left, 0, -size, self.top)

    def block(self, size):
        return self.blocks[(10, 20, 60).index(size)]


@dataclass(frozen=True)
class Scene:
    time: str  # UTC
    tile: Tile = Tile()
    collection: str = C1
    baseline: str = "05.09"
    stored_offset: int = 1000
    offset_applied: bool | None = None
    platform: str = "A"
    part: int = 0
    brighter: int = 0  # tells copies apart
    cloud: shapely.Geometry | None = None  # in the tile's CRS
    flood: shapely.Geometry | None = None
    swath: shapely.Geometry | None = None
    jpeg_2000: bool = False  # listed only with files in a bucket that needs an account
    absent: str = ""  # a band whose file is listed, but answers 404
    corrupt: str = ""  # a band whose blocks are damaged

    @property
    def product(self):
        moment, baseline = datetime.fromisoformat(self.time), self.baseline.replace(".", "")
        return (
            f"S2{self.platform}_MSIL2A_{moment:%Y%m%dT%H%M%S}_N{baseline}_R022_T{self.tile.name}_"
            f"{moment:%Y%m%d}T2{self.part}0000.SAFE"
        )

    @property
    def id(self):
        return f"{self.collection}-{self.product.removesuffix('.SAFE')}"

    @property
    def footprint(self):
        return reproject(self.tile.box & (self.swath or self.tile.box), self.tile.crs, LON_LAT)

    def truth(self, band, x, y):
        """Reflectance × 10,000 at these positions; it differs between neighbouring pixels."""
        _, size, level = ASSETS[band]
        column, row = (x - self.tile.left) // size, (self.tile.top - y) // size
        day = datetime.fromisoformat(self.time).toordinal()
        return (level + self.brighter + (7 * column + 31 * row + day) % 199).astype(np.uint16)

    def stored(self, band):
        size = ASSETS[band][1]
        steps = (np.arange(self.tile.metres // size) + 0.5) * size
        x, y = np.meshgrid(self.tile.left + steps, self.tile.top - steps)
        flooded = shapely.contains_xy(self.flood, x, y)
        if band == "SCL":
            clouded = shapely.contains_xy(self.cloud, x, y)
            values = np.select([clouded, flooded], [9, 6], 4).astype(np.uint8)
        else:
            values = self.truth(band, x, y) + self.stored_offset
            values[flooded] = self.stored_offset + (500 if band <= "B04" else 200)
        return values * shapely.contains_xy(self.swath, x, y) if self.swath else values

    def item(self, href: Callable[[str], str]):
        """In the shape of the recorded items; `href` gives the address of a band."""
        is_planetary = self.collection == PLANETARY
        properties = {
            "datetime": f"{self.time}.024000Z",
            "platform": f"Sentinel-2{self.platform}"
            if is_planetary
            else f"sentinel-2{self.platform.lower()}",
            "proj:epsg": int(self.tile.crs[5:]),
            "s2:processing_baseline": self.baseline,
            "s2:product_uri": self.product,
            "eo:cloud_cover": 100 * (self.cloud & self.tile.box).area / self.tile.box.area
            if self.cloud
            else 0,
        }
        if self.offset_applied is not None:
            properties["earthsearch:boa_offset_applied"] = self.offset_applied
        assets = {}
        for band, (key, size, _) in ASSETS.items():
            raster = {"nodata": 0, "data_type": "uint8" if band == "SCL" else "uint16"}
            if band != "SCL":
                raster |= {"scale": 0.0001, "offset": -0.1 if self.baseline >= "04" else 0}
            assets[band if is_planetary else key] = {
                "href": f"s3://archive/{band}.jp2" if self.jpeg_2000 else href(band),
                "type": "image/tiff; application=geotiff; profile=cloud-optimized",
                "roles": ["data"],
                "proj:shape": [self.tile.metres // size] * 2,
                "proj:transform": self.tile.transform(size)[:6],
            } | ({} if is_planetary else {"raster:bands": [raster]})
        return {
            "type": "Feature",
            "stac_version": "1.0.0",
            "stac_extensions": [
                f"https://stac-extensions.github.io/{name}/v1.1.0/schema.json"
                for name in ("projection", "raster")
            ],
            "id": self.id,
            "collection": OLDER if is_planetary else self.collection,
            "geometry": mapping(self.footprint),
            "bbox": self.footprint.bounds,
            "properties": properties,
            "assets": assets,
            "links": [],
        }


@lru_cache(maxsize=2048)
def asset(scene, band):
    size = ASSETS[band][1]
    # Files converted from ESA's JPEG 2000 can keep its 15 bits, which rules out a predictor.
    is_packed = scene.collection == PLANETARY and band != "SCL"
    options = {"nbits": 15} if is_packed else {"predictor": 2}
    tile = scene.tile
    file = geotiff(scene.stored(band), tile.crs, tile.transform(size), tile.block(size), **options)
    return _with_corrupt_blocks(file) if band == scene.corrupt else file


def _with_corrupt_blocks(file):
    page, damaged = tifffile.TiffFile(io.BytesIO(file)).pages.first, bytearray(file)
    for start, size in zip(page.dataoffsets, page.databytecounts, strict=True):
        damaged[start + size // 2] ^= 0xFF
    return bytes(damaged)


def whole_tile(scene, band, block, east, south):
    """A file of all 109.8 km, with pixels only near a place this far from its corner."""
    size, tile = ASSETS[band][1], scene.tile
    rows, columns = (np.arange(-30, 30) + int(metres // size) for metres in (south, east))
    x, y = np.meshgrid(tile.left + (columns + 0.5) * size, tile.top - (rows + 0.5) * size)
    values = np.full(x.shape, 4, np.uint8)
    if band != "SCL":
        values = scene.truth(band, x, y) + scene.stored_offset
    place = {"side": 109_800 // size, "window": Window(columns[0], rows[0], 60, 60)}
    return geotiff(values, tile.crs, tile.transform(size), block, **place, sparse_ok=True)


def geotiff(
    values, crs, transform, block=None, *, side=None, window=None, tags=None, nodata=0, **options
):
    height, width = (side, side) if side else values.shape
    if block:
        options = {"tiled": True, "blockxsize": block, "blockysize": block} | options
    with rasterio.MemoryFile() as file:
        with file.open(
            **{"driver": "GTiff", "compress": "deflate"} | options,
            width=width,
            height=height,
            count=1,
            dtype=values.dtype,
            crs=crs,
            transform=transform,
            nodata=nodata,
        ) as dataset:
            dataset.update_tags(**tags or {})
            dataset.write(values, 1, window=window)
        return file.read()
