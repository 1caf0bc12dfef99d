"""A farm at the paper's scale: simulated seasons of 55 ha through add, add again, and list.

Each field has five years of logs as CSV, with 12 m swaths and a point every 14 m, and a polygon.
The default rules clean them. Each tool runs in a fresh process; memory is the peak of that process
and its pool together. The paper's 2,173 seasons and 12 million pixels take several minutes and
3 GB of disk, so by default a tenth is run, beside a hundredth. For the whole:
python -m benchmarks.bench_farm 2173

Then one field comes in 20 files and in 200, with ten times the points.
"""

import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import psutil
import shapely

from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.crs import LON_LAT, transformer

from .harness import Figure, in_fresh_process

CRS, YEARS = "EPSG:32632", 5
SWATH, STEP, WIDTH, LENGTH = 12, 14, 720, 770  # m


def write_logs(folder: Path, seasons: int) -> dict[str, Path]:
    across, along = np.arange(SWATH / 2, WIDTH, SWATH), np.arange(STEP / 2, LENGTH, STEP)
    x = np.repeat(across, len(along))
    y = np.resize(np.r_[along, along[::-1]], len(x))
    elapsed = pd.to_timedelta(7 * np.arange(len(x)) + 30 * (x // SWATH), "s")
    random, boxes = np.random.default_rng(0), {}
    (folder / "logs").mkdir(parents=True)
    for number in range(seasons):
        field, year = divmod(number, YEARS)
        left, bottom = 500_000 + 800 * (field % 25), 5_400_000 + 800 * (field // 25)
        boxes[f"Field {field}"] = shapely.box(left, bottom, left + WIDTH, bottom + LENGTH)
        lon, lat = transformer(CRS, LON_LAT).transform(left + x, bottom + y)
        pattern = np.sin(x / 90 + field) * np.cos(y / 70 + year)
        log = {
            "lon": lon.round(7),
            "lat": lat.round(7),
            "time": pd.Timestamp(2019 + year, 7, 20, 9) + elapsed,
            "wet yield (t/ha)": (8 + pattern + random.normal(0, 0.4, len(x))).round(2),
            "moisture": random.normal(14, 0.3, len(x)).round(1),
            "swath (m)": SWATH,
            "distance (m)": STEP,
        }
        pd.DataFrame(log).to_csv(folder / "logs" / f"{number}.csv", index=False)
    columns = {"field": list(boxes), "crop": "wheat"}
    gpd.GeoDataFrame(columns, geometry=list(boxes.values()), crs=CRS).to_file(folder / "f.gpkg")
    return {"input": folder / "logs", "fields": folder / "f.gpkg", "farm": folder / "farm"}


def write_one_field(folder: Path, files: int) -> dict[str, Path]:
    """One field in files of four passes each, from two unnamed combines that work at once."""
    along = np.arange(1, 300, 2.0)
    x, y = SWATH * np.repeat(np.arange(4), len(along)), np.resize(np.r_[along, along[::-1]], 600)
    elapsed = pd.to_timedelta(np.arange(len(x)) + 30 * (x // SWATH), "s")
    random = np.random.default_rng(0)
    (folder / "logs").mkdir(parents=True)
    for number in range(files):
        east, north = x + 4 * SWATH * (number % 20), y + 300 * (number // 20)
        lon, lat = transformer(CRS, LON_LAT).transform(500_000 + east, 5_400_000 + north)
        pattern = np.sin(east / 90) * np.cos(north / 70)
        log = {
            "lon": lon.round(7),
            "lat": lat.round(7),
            "time": pd.Timestamp(2023, 7, 20, 9)
            + pd.Timedelta(minutes=15) * (number // 2)
            + elapsed,
            "wet yield (t/ha)": (8 + pattern + random.normal(0, 0.4, len(x))).round(2),
            "moisture": 14.0,
            "swath (m)": SWATH,
            "distance (m)": 2.0,
            "crop": "wheat",
        }
        pd.DataFrame(log).to_csv(folder / "logs" / f"{number}.csv", index=False)
    return {"input": folder / "logs", "farm": folder / "farm"}


def run(tool: str, **parameters: object) -> tuple[float, float]:
    """The tool's seconds, and the peak memory of all its processes in GB."""
    peak = 0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(in_fresh_process, tool, **parameters)
        while not wait([running], 0.2).done:
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, sum(child.memory_info().rss for child in children))
    elapsed, parent_peak = running.result()
    return elapsed, max(parent_peak, peak / 1e9)


def one_field() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        few, _ = run("add_harvests", **write_one_field(Path(name) / "few", 20))
        many, _ = run("add_harvests", **(paths := write_one_field(Path(name) / "many", 200)))
        seasons = len(Farm.open(paths["farm"]).seasons())
    yield Figure("one field in 200 files, seasons", seasons, "", at_least=1, at_most=1)
    yield Figure("one field in 200 files", many, "s")
    yield Figure("one field, time at 10× the files", many / few, at_most=12)


def measure(seasons: int = 217) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tenth, _ = run("add_harvests", **write_logs(folder / "tenth", round(seasons / 10)))
        paths = write_logs(folder / "all", seasons)
        adding, peak = run("add_harvests", **paths)
        again, _ = run("add_harvests", **paths)
        listing, _ = run("list_seasons", farm=paths["farm"], output=folder / "seasons.gpkg")
        pixels = [season.record("yield")["pixels"] for season in Farm.open(paths["farm"]).seasons()]
    yield Figure("seasons mapped", len(pixels), "", at_least=seasons, at_most=seasons)
    yield Figure("pixels mapped", sum(pixels) / 1e6, "million")
    yield Figure("add_harvests", adding / seasons, "s a season")
    yield Figure("add_harvests, memory", peak, "GB", at_most=8)
    yield Figure("list_seasons", 1000 * listing / seasons, "ms a season")
    yield Figure("add_harvests, time at 10× the seasons", adding / tenth, at_most=12)
    yield Figure("add_harvests, first run over a repeat", adding / again, at_least=10)
    yield from one_field()


if __name__ == "__main__":
    print(*measure(int(sys.argv[1])), sep="\n")
