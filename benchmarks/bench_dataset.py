"""The YieldSAT dataset's formats, on a simulated farm of 16 seasons of 50 ha.

Export and import run in fresh processes, which gives their peak memory. Reading the 24-step file
(0.9 GB, in the page cache) is timed season by season, beside xarray selecting the same season and
numpy putting its reflectance, static bands and yield on rows and columns.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from yieldsat.core.common.scenes import BANDS
from yieldsat.core.dataset.layout import STATIC_BANDS
from yieldsat.core.dataset.steps_reader import steps_seasons
from yieldsat.core.simulation import simulate_farm

from .harness import Figure, in_fresh_process, seconds

SEASONS = 16


def with_xarray(path: Path) -> None:
    with xr.open_dataset(path) as file:
        codes = file["field_shared_name"].values
        for code in np.unique(codes):
            members = np.flatnonzero(codes == code)
            season = file.isel(index=slice(members[0], members[-1] + 1)).load()
            rows, columns = season["row"].values, season["col"].values
            sample = season["sample"].isel(time_step=season["times"][0].notnull().values)
            static = sample.sel(band=STATIC_BANDS)[:, 0]
            for values in (sample.sel(band=list(BANDS)), static, season["target"]):
                shape = (int(rows.max()) + 1, int(columns.max()) + 1, *values.shape[1:])
                np.full(shape, np.nan, np.float32)[rows, columns] = values


def with_yieldsat(path: Path) -> None:
    for season in steps_seasons(path):
        season.load()


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        farm = simulate_farm(root / "farm", fields=SEASONS // 2, years=(2021, 2022), field_ha=50)
        runs = {
            "export per field": ("export_yieldsat", farm.folder, {"output": root / "fields"}),
            "import per field": ("import_yieldsat", root / "copy", {"input": root / "fields"}),
            "export 24 steps": (
                "export_yieldsat",
                farm.folder,
                {"output": root / "steps", "format": "steps"},
            ),
        }
        for label, (tool, folder, parameters) in runs.items():
            elapsed, peak = in_fresh_process(tool, farm=folder, **parameters)
            yield Figure(label, elapsed / SEASONS, "s a season")
            yield Figure(f"{label}, memory", peak, "GB", at_most=0.8)
        (file,) = (root / "steps").rglob("*.nc")
        ours, peer = (seconds(lambda r=read: r(file), 3) for read in (with_yieldsat, with_xarray))
        yield Figure("read 24 steps", file.stat().st_size / 1e9 / ours, "GB/s")
        yield Figure("read 24 steps, against xarray", peer / ours, at_least=2)
