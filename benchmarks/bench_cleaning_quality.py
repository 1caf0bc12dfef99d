"""How much truer the expert rules make real yield maps than the paper's.

Raw corn: the RMS difference between kept points on opposite passes that lie 0.5 to 1.5 swaths
apart sideways, and within 2 m along the track.

Freising: for each of 31 fields, the correlation of the yield map with the mean NDRE of the clear
Sentinel-2 scenes of May and June, which cleaning never sees. Both maps are point means, and are
compared on the pixels that both have. The thresholds for removing points were chosen with this
measure on every other field of fields.csv, from the first; the rest are reported as held out.

Damage: in each Freising field above 3 ha, the yield is cut to 30% in three circles in turn, each
covering 2% of the harvested area around a point drawn at random, headlands included. Sound
points are those that cleaning keeps where there is no damage.

Paper's rules: the wheat maps against yield_10m/, which was made independently.
"""

from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from yieldsat.core.common.grid import Grid
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.harvest import pipeline
from yieldsat.core.harvest.cleaning.settings import CleaningSettings
from yieldsat.core.harvest.columns import as_xy
from yieldsat.core.harvest.point_table import PointTable
from yieldsat.core.harvest.rasterizing import rasterize
from yieldsat.harvest import read

from .harness import DATA, Figure

FREISING = DATA / "freising"
RAW_CORN = DATA / "harvest" / "agleader-text-raw-corn" / "sample2.txt"


def measure() -> Iterator[Figure]:
    yield from raw_corn()
    fields = freising_fields()
    for figures in (paper_maps, ndre_gain, damage):
        yield from figures(fields)


def freising_fields() -> dict[str, gpd.GeoDataFrame]:
    table = pd.read_csv(FREISING / "fields.csv")
    return {
        name: read(FREISING / "yield_points" / f"{name}.csv", crop=crop)
        for name, crop in zip(table["field"], table["crop"], strict=True)
    }


def raw_corn() -> Iterator[Figure]:
    points = read(RAW_CORN, crop="corn")
    (paper, _), (expert, delay) = _cleaned(points, "paper"), _cleaned(points, "expert")
    yield Figure("raw corn, flow delay", delay, "s", at_least=13, at_most=15)
    yield Figure("raw corn, opposite passes, paper", _opposite_rms(paper), "t/ha")
    yield Figure("raw corn, removed, paper", _removed(paper), "%")
    yield Figure("raw corn, opposite passes", _opposite_rms(expert), "t/ha", at_most=1.2)
    yield Figure("raw corn, removed", _removed(expert), "%", at_most=30)


def paper_maps(fields: dict[str, gpd.GeoDataFrame]) -> Iterator[Figure]:
    close = []
    for name, points in fields.items():
        if points["crop"].iloc[0] == "wheat":
            reference = read_raster(FREISING / "yield_10m" / f"{name}.tif")
            difference = _map(_cleaned(points, "paper")[0], reference.grid) - reference.first
            close.extend(np.abs(difference[np.isfinite(reference.first)]) <= 0.01)
    yield Figure("paper's rules, pixels within 0.01 t/ha", 100 * np.mean(close), "%", at_least=99)


def ndre_gain(fields: dict[str, gpd.GeoDataFrame]) -> Iterator[Figure]:
    rows = []
    for name, points in fields.items():
        grid, ndre = _ndre(name)
        expert, delay = _cleaned(points, "expert")
        layers = np.stack([ndre, _map(_cleaned(points, "paper")[0], grid), _map(expert, grid)])
        _, before, after = np.corrcoef(layers[:, np.isfinite(layers).all(axis=0)])[0]
        rows.append((before, after - before, _removed(expert), abs(delay)))
    paper, gain, removed, delays = np.transpose(rows)
    yield Figure("Freising, correlation with NDRE, paper", paper.mean(), "")
    yield Figure("Freising, mean gain", gain.mean(), "", at_least=0.05)
    yield Figure("Freising, mean gain, 15 held-out fields", gain[1::2].mean(), "", at_least=0.05)
    yield Figure("Freising, fields that gain", (gain > 0).sum(), "of 31", at_least=26)
    yield Figure("Freising, worst change", gain.min(), "", at_least=-0.1)
    yield Figure("Freising, median removed", np.median(removed), "%", at_most=15)
    yield Figure("Freising, longest delay either way", delays.max(), "s", at_most=6)


def damage(fields: dict[str, gpd.GeoDataFrame]) -> Iterator[Figure]:
    random, kept, sound = np.random.default_rng(0), [], []
    for points in fields.values():
        position = PointTable.from_layer(points).position
        area = (points["swath"] * points["distance"]).sum()
        undamaged = _cleaned(points, "expert")[0].is_kept
        for centre in random.choice(position, 3) if area > 30_000 else ():
            patch = np.abs(position - centre) < np.sqrt(0.02 * area / np.pi)
            damaged = points.assign(wet_yield=points["wet_yield"] * np.where(patch, 0.3, 1))
            kept.extend(_cleaned(damaged, "expert")[0].is_kept[patch])
            sound.extend(undamaged[patch])
    yield Figure("Freising, damage kept, of all points", 100 * np.mean(kept), "%")
    share = 100 * np.mean(kept, where=np.array(sound))
    yield Figure("Freising, damage kept, of sound points", share, "%", at_least=80)


def _cleaned(points: gpd.GeoDataFrame, rules: str) -> tuple[PointTable, float]:
    """All the points with their reasons, and the flow delay."""
    cleaned, report = pipeline.clean(pipeline.split(points), CleaningSettings(rules=rules))
    return cleaned, report["applied_delay"]


def _removed(cleaned: PointTable) -> float:
    return 100 * np.mean(~cleaned.is_kept)


def _map(cleaned: PointTable, grid: Grid) -> np.ndarray:
    return rasterize(pipeline.to_standard_moisture([cleaned])[0], grid, "points").first


def _ndre(field: str) -> tuple[Grid, np.ndarray]:
    scenes = []
    for path in sorted((FREISING / "scenes" / field).glob("S2_L2A_20180[56]*.tif")):
        scene, clouds = read_raster(path), path.with_name(path.name.replace("S2_L2A", "CLM"))
        edge, infrared = (np.ma.masked_invalid(scene.bands[band]) for band in ("B05", "B08"))
        ndre = (infrared - edge) / (infrared + edge)
        scenes.append(np.ma.masked_where(read_raster(clouds).first != 0, ndre))
    return scene.grid, np.ma.stack(scenes).mean(axis=0).filled(np.nan)


def _opposite_rms(cleaned: PointTable) -> float:
    points = cleaned[cleaned.is_kept]
    position, wet, swath = (
        points.position,
        points.column("wet_yield"),
        points.table["swath"].median(),
    )
    direction = np.exp(1j * np.angle(np.gradient(position)))
    first, second = KDTree(as_xy(position)).query_pairs(2 * swath + 2, output_type="ndarray").T
    offset = (position[second] - position[first]) / direction[first]
    beside = (np.abs(np.abs(offset.imag) / swath - 1) <= 0.5) & (np.abs(offset.real) <= 2)
    opposite = (direction[first] / direction[second]).real < -0.7
    return np.sqrt(np.mean((wet[first] - wet[second])[beside & opposite] ** 2))
