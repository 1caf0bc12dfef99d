"""The check for a machine with a GPU: `python scripts/dev.py bench gpu`.

Every model is trained on a small simulated farm, twice on the GPU and once on the CPU. The GPU's
model then predicts on both. `auto` and `3d-lstm` are timed on both on a larger farm, as the best of
two runs. Last comes the training of `bench_networks`, with both implementations on the GPU.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import yieldsat
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning.config import AUTO, SINGLE_NETWORKS
from yieldsat.core.learning.devices import find_device, find_gpu
from yieldsat.core.simulation import simulate_farm

from .bench_networks import training
from .farms import imagery_farm
from .harness import Figure, seconds


def agreement(folder: Path, gpu: str) -> Iterator[Figure]:
    farm = simulate_farm(folder / "farm", fields=12, years=(2022,)).folder
    model = folder / "model.safetensors"

    def error_after_training(name: str, device: str) -> float:
        return yieldsat.train(farm, model=name, epochs=3, device=device, output=model)["pixel_rmse"]

    def predicted(device: str) -> np.ndarray:
        yieldsat.predict(model, farm=farm, device=device, output=folder / "yield.tif")
        return read_raster(folder / "yield.tif").first

    for name in (AUTO, *SINGLE_NETWORKS):
        on_cpu = error_after_training(name, "cpu")
        ratio = error_after_training(name, gpu) / on_cpu
        yield Figure(f"{name}: held-out RMSE, as a share of the CPU's", ratio, "")
        first = predicted(gpu)
        differences = np.abs(first - predicted("cpu"))
        # Rounding can carry a pixel across a tree's threshold, so `auto` differs in small jumps.
        limit = 0.1 if name == AUTO else 0.001
        yield Figure(f"{name}: {gpu} less cpu", np.nanmax(differences), "t/ha", at_most=limit)
        yield Figure(f"{name}: on average", np.nanmean(differences), "t/ha", at_most=limit / 20)
        error_after_training(name, gpu)
        difference = np.nanmax(np.abs(first - predicted(gpu)))
        yield Figure(f"{name}: trained again, less the first", difference, "t/ha", at_most=0)


def speed(folder: Path, gpu: str) -> Iterator[Figure]:
    farm = imagery_farm(folder / "speed", fields=30, years=(2022,), field_ha=50).folder
    model, raster = folder / "model.safetensors", folder / "yield.tif"
    for name in (AUTO, "3d-lstm"):
        tools = {
            "train": partial(yieldsat.train, farm, model=name, epochs=3, output=model),
            "predict": partial(yieldsat.predict, model, farm=farm, output=raster),
        }
        for tool, work in tools.items():
            for device in ("cpu", gpu):
                elapsed = seconds(partial(work, device=device), 2)
                yield Figure(f"{name}: {tool} on {device}", elapsed, "s")


def measure() -> Iterator[Figure]:
    if not (gpu := find_gpu()):
        sys.exit("This backend finds no GPU.")
    yield Figure("starting and checking the GPU", seconds(partial(find_device, gpu)), "s")
    with tempfile.TemporaryDirectory() as folder:
        yield from agreement(Path(folder), gpu)
        yield from speed(Path(folder), gpu)
        yield from training(Path(folder), gpu, fields=80, target=10)
