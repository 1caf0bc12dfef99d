"""Writing held-out pixels as a Parquet file and as a layer, and reading back one season."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from ...common.grid import PIXEL_SIZE
from ...gis.layer_writer import write_layer
from .cross_validation import CrossValidation
from .fold_job import PIXEL_SCHEMA

MAX_LAYER_PIXELS = 200_000


def write_pixels(path: Path, cvs: Sequence[CrossValidation]) -> None:
    with pq.ParquetWriter(path, PIXEL_SCHEMA, store_schema=False) as writer:
        for file in (file for cv in cvs for file in cv.pixel_files):
            writer.write_table(pq.read_table(file))


def write_held_out_layer(path: Path, cv: CrossValidation) -> bool:
    """One square per pixel, thinned evenly if there are many. False if none is georeferenced."""
    step = int(sum(errors.pixels for errors in cv.errors) // MAX_LAYER_PIXELS) + 1
    frame = pd.concat(pq.read_table(file)[::step].to_pandas() for file in cv.pixel_files)
    frame = frame.astype(dict.fromkeys(("model", "split", "season", "fold", "crs"), str))
    parts = []
    for crs, pixels in frame[frame["crs"] != ""].groupby("crs"):
        x, y, half = pixels["x"].to_numpy(), pixels["y"].to_numpy(), PIXEL_SIZE / 2
        boxes = shapely.box(x - half, y - half, x + half, y + half)
        pixels = pixels.assign(error=pixels["predicted"] - pixels["observed"])
        parts.append(
            gpd.GeoDataFrame(pixels.drop(columns=["crs", "x", "y"]), geometry=boxes, crs=crs)
        )
    if parts:
        reprojected = [part.to_crs(parts[0].crs) for part in parts]
        write_layer(path, pd.concat(reprojected, ignore_index=True))
    return bool(parts)


def season_pixels(cv: CrossValidation, season: str) -> dict[str, np.ndarray]:
    columns = ["x", "y", "observed", "predicted"]
    table = pq.read_table(cv.pixel_files, columns=columns, filters=[("season", "=", season)])
    return {name: table[name].to_numpy() for name in columns}
