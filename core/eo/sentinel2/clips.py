"""Reading a product's files onto the grids of the seasons that it covers."""

from collections.abc import Mapping, Sequence

import numpy as np
import rasterio
from rasterio.windows import Window

from ...common.grid import Grid
from ...common.scenes import (
    BANDS,
    REFLECTANCE_SCALE,
    SATURATED,
    SCL_BARE,
    SCL_CLOUD,
    SCL_VEGETATION,
)
from ..sampling import nearest
from .files import LocalProduct, open_scene
from .names import CLOUD, SCL
from .offsets import OFFSET

SCL_DEFECTIVE, SCL_UNCLASSIFIED, SCL_SNOW = 1, 7, 11
BRIGHTEST_BLUE = 3000  # of pale soil

# Bands as stored × 10,000 and `SCL` as classes; `CLOUD` as clear ground or cloud. 0 is nodata.
Clip = dict[str, np.ndarray]


def read_clips(product: LocalProduct, grids: Sequence[Grid]) -> list[Clip]:
    clips: list[Clip] = [{} for _ in grids]
    for file in product.files:
        with open_scene(file.address) as dataset:
            for grid, clip in zip(grids, clips, strict=True):
                stack = _sample(dataset, list(file.layers.values()), grid)
                for name, values in zip(file.layers, stack, strict=True):
                    clip[name] = _decoded(name, values, dataset.nodata, file.gain)
    return clips


def _sample(dataset: rasterio.DatasetReader, numbers: list[int], grid: Grid) -> np.ndarray:
    """The values by nearest neighbour; NaN beyond the file."""
    stack = np.full((len(numbers), grid.height * grid.width), np.nan, np.float32)
    inside, rows, columns = nearest(grid, dataset.crs.to_wkt(), dataset.transform, dataset.shape)
    if inside.size:
        top, left = rows.min(), columns.min()
        window = Window.from_slices((top, rows.max() + 1), (left, columns.max() + 1))
        values = dataset.read(numbers, window=window, out_dtype="float32")
        stack[:, inside] = values[:, rows - top, columns - left]
    return stack.reshape(-1, *grid.shape)


def _decoded(name: str, values: np.ndarray, nodata: float | None, gain: float) -> np.ndarray:
    # Undeclared fill values, such as -9999 and 1e20, lie beyond these limits.
    valid = (values >= -OFFSET) & (values < SATURATED)
    # Zero means clear in a mask, even if an export declares it as nodata.
    if nodata:
        valid &= values != nodata
    values = np.where(valid, values, 0)
    if name == CLOUD:
        return (valid * np.where(values == 0, SCL_BARE, SCL_CLOUD)).astype(np.uint8)
    # An export that divides by 10,000 does so to the scene classes too.
    if values.max() < (1 if name == SCL else 10) and (values % 1).any():
        values = values * REFLECTANCE_SCALE
    if name == SCL:
        values = values.round()
        return np.where((values > 0) & (values <= SCL_SNOW), values, 0).astype(np.uint8)
    values = values * gain
    return np.where(values != 0, np.clip(values.round(), 1, SATURATED), 0).astype(np.uint16)


def classes_of(bands: Mapping[str, np.ndarray], cloud: np.ndarray) -> np.ndarray:
    """Scene classes from a plain cloud mask, whose clear ground may be green, bare or snow.

    What is bright and white is never ground: the mask may be empty, or the wrong way round.
    """
    zero = np.zeros(cloud.shape, np.float32)
    values = {name: zero + bands.get(name, 0) for name in BANDS}
    green, red, shortwave = values["B03"], values["B04"], values["B11"]
    infrared = np.where(values["B08"] > 0, values["B08"], values["B8A"])
    is_green = infrared - red > 0.4 * (infrared + red)
    # The snow index above 0.4, on ground too bright for water.
    is_snow = (shortwave > 0) & (green - shortwave > 0.4 * (green + shortwave)) & (infrared > 1100)
    is_white = (values["B02"] > BRIGHTEST_BLUE) & (values["B02"] > 0.8 * red)
    ground = np.select(
        [is_snow, is_white, is_green], [SCL_SNOW, SCL_CLOUD, SCL_VEGETATION], SCL_BARE
    )
    return np.where(cloud == SCL_BARE, ground, cloud).astype(np.uint8)
