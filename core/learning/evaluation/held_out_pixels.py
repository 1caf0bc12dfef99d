"""Held-out pixels: as one Parquet file, as a layer, and as one season's maps."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from ...common.grid import PIXEL_SIZE
from ...gis.layer_writer import write_layer
from .cross_validation import Run
from .fold_job import PIXELS

MAX_LAYER_PIXELS = 200_000


def write_pixels(path: Path, runs: Sequence[Run]) -> None:
    with pq.ParquetWriter(path, PIXELS, store_schema=False) as writer:
        for file in (each for run in runs for each in run.pixel_files):
            writer.write_table(pq.read_table(file))


def write_held_out_layer(path: Path, run: Run) -> bool:
    """One square per pixel, evenly thinned if there are too many. False if none has a place."""
    step = int(sum(each.pixels for each in run.tallies) // MAX_LAYER_PIXELS) + 1
    frame = pd.concat(pq.read_table(file)[::step].to_pandas() for file in run.pixel_files)
    frame = frame.astype(dict.fromkeys(("model", "split", "season", "fold", "crs"), str))
    parts = []
    for crs, own in frame[frame["crs"] != ""].groupby("crs"):
        x, y, half = own["x"].to_numpy(), own["y"].to_numpy(), PIXEL_SIZE / 2
        squares = shapely.box(x - half, y - half, x + half, y + half)
        own = own.drop(columns=["crs", "x", "y"]).assign(error=own["predicted"] - own["observed"])
        parts.append(gpd.GeoDataFrame(own, geometry=squares, crs=crs))
    if parts:
        write_layer(
            path, pd.concat([each.to_crs(parts[0].crs) for each in parts], ignore_index=True)
        )
    return bool(parts)


def season_pixels(run: Run, season: str) -> dict[str, np.ndarray]:
    columns = ["x", "y", "observed", "predicted"]
    table = pq.read_table(run.pixel_files, columns=columns, filters=[("season", "=", season)])
    return {name: table[name].to_numpy() for name in columns}
