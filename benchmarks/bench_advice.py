"""The advice tools: their accuracy on real harvests, and their growth on a simulated farm.

Freising: `distribute_total` gets a farm without yield maps and each field's total, and is scored
on the source's own 10 m maps. For the held-out score, the index, window, blur and slope are chosen
anew on the other 30 fields for each field.

Basswood: each of five seasons is held out in turn, and predicted by the means that the other four
have in the zones drawn from them.

Growth is the time for 100 fields of 5 ha over that for 10, in fresh processes. The mosaic is of
fields of 25 ha with four bands, 3 km apart, beside rasterio merging their files into a COG.
"""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import rasterio.merge
import rasterio.shutil
from support import advice_trials as trials

from yieldsat.core.common.grid import Grid
from yieldsat.core.common.scenes import INDICES
from yieldsat.core.common.yield_pattern import canopy_anomaly
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import Season
from yieldsat.core.gis.mosaic import write_mosaic
from yieldsat.core.gis.rasters import Raster, write_raster
from yieldsat.core.simulation import simulate_farm

from .harness import DATA, Figure, in_fresh_process, seconds

CANDIDATES = list(product(INDICES, (60, 90, 120, 365), (0, 0.5, 1, 2)))


def held_out_pattern(seasons: list[Season], maps: list[np.ndarray]) -> float:
    """Within-field R² when no field has a say in its own constants."""
    sums = np.zeros((len(seasons), len(CANDIDATES), 3))
    for field_sums, season, truth in zip(sums, seasons, maps, strict=True):
        scenes, inside, known = growing_scenes(season), field_mask(season), np.isfinite(truth)
        mean = truth[known].mean()
        for row, (index, days, blur) in zip(field_sums, CANDIDATES, strict=True):
            anomaly = canopy_anomaly(scenes, inside, index=index, window_days=days, blur=blur)
            x, y = anomaly[known] * mean, truth[known] - mean
            row[:] = x @ x, x @ y, y @ y
    error = 0.0
    for field_sums in sums:
        xx, xy, _ = (sums.sum(axis=0) - field_sums).T
        best = np.argmax(xy**2 / xx)
        slope = xy[best] / xx[best]
        error += field_sums[best] @ (slope**2, -2 * slope, 1)
    return 1 - error / sums[:, 0, 2].sum()


def accuracy(root: Path) -> Iterator[Figure]:
    seasons, maps = trials.freising_without_yields(DATA, root)
    error, r2 = trials.distribute_means(seasons, maps, root)
    yield Figure("Freising, worst error of a total", 100 * error, "%", at_most=0.1)
    yield Figure("Freising, within-field R² as shipped", r2, "", at_least=0.2)
    held_out = held_out_pattern(seasons, maps)
    yield Figure("Freising, within-field R² with fields held out", held_out, "", at_least=0.2)

    paths, boundary = trials.basswood_maps(DATA, root)
    layers = trials.zones_of_the_others(paths, root, boundaries=boundary)
    yield Figure("Basswood, zones", max(map(len, layers)), "", at_most=4)
    yield Figure("Basswood, held-out R²", trials.held_out_r2(paths, layers), "", at_least=0.35)
    yield Figure("Basswood, held-out R² of terciles", trials.held_out_r2(paths), "")
    for name, zones in (("zones", layers), ("terciles", None)):
        score = trials.held_out_r2(paths, zones, trials.share_of_mean)
        yield Figure(f"Basswood, held-out R² of {name} on shares of the mean", score, "")


def growth(root: Path) -> Iterator[Figure]:
    settings = {"years": (2023,), "regions": 1, "field_ha": 5, "products": ("yield", "sentinel2")}
    runs: dict[str, list[tuple[float, float]]] = {}
    for count in (10, 100):
        folder = root / str(count)
        farm = simulate_farm(folder / "farm", fields=count, revisit_days=10, **settings).folder
        for tool, output, parameters in (
            ("distribute_total", "relative.tif", {"farm": farm}),
            ("yield_zones", "zones.gpkg", {"farm": farm}),
            ("prescription", "rx", {"zones": folder / "zones.gpkg", "total": 1000 * count}),
            ("field_report", "pack", {"farm": farm}),
        ):
            run = in_fresh_process(tool, output=folder / output, **parameters)
            runs.setdefault(tool, []).append(run)
    for tool, ((small, _), (large, peak)) in runs.items():
        yield Figure(f"{tool}, 100 fields", large, "s")
        yield Figure(f"{tool}, growth at 10×", large / small, at_most=11)
        yield Figure(f"{tool}, memory", peak, "GB", at_most=1)


def scattered(count: int) -> Iterator[Raster]:
    random, across = np.random.default_rng(0), round(count**0.5)
    for row, column in (divmod(index, across) for index in range(count)):
        grid = Grid("EPSG:32632", 400_000 + 3000 * column, 5_500_000 - 3000 * row, 50, 50)
        yield Raster(grid, {band: random.random(grid.shape, np.float32) for band in "abcd"})


def mosaic(root: Path) -> Iterator[Figure]:
    paths = [root / f"part{index}.tif" for index in range(400)]
    for path, raster in zip(paths, scattered(400), strict=True):
        write_raster(path, raster)

    def with_rasterio() -> None:
        rasterio.merge.merge(paths, dst_path=root / "merged.tif", dst_kwds={"driver": "GTiff"})
        rasterio.shutil.copy(root / "merged.tif", root / "peer.tif", "COG", compress="deflate")

    small, large = (
        seconds(lambda n=count: write_mosaic(root / "all.tif", scattered(n)))
        for count in (400, 4000)
    )
    yield Figure("mosaic of 100,000 ha", large, "s")
    yield Figure("mosaic, growth at 10×", large / small, at_most=12)
    yield Figure(
        "mosaic of 10,000 ha, against rasterio", seconds(with_rasterio) / small, at_least=2
    )


def measure() -> Iterator[Figure]:
    for part in (accuracy, growth, mosaic) if DATA.is_dir() else (growth, mosaic):
        with tempfile.TemporaryDirectory() as name:
            yield from part(Path(name))
