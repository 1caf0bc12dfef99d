"""The advice tools tried on real harvests, for the tests and the benchmark."""

import geopandas as gpd
import numpy as np
import pandas as pd

import yieldsat
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import pixels_inside, read_raster

BASSWOOD_YEARS = (2007, 2008, 2009, 2010, 2012)


def r2(observed, predicted):
    """Pooled over fields or years, against the mean of each."""
    errors = sum(
        ((true - guess) ** 2).sum() for true, guess in zip(observed, predicted, strict=True)
    )
    return 1 - errors / sum(true.var() * true.size for true in observed)


def freising_without_yields(data, folder):
    """A farm of boundaries and imagery only, and the source's yield map of each season."""
    source = data / "freising"
    yieldsat.add_fields(source / "fields.geojson", farm=folder / "farm")
    yieldsat.import_scenes(source / "scenes", farm=folder / "farm")
    seasons = Farm.open(folder / "farm").seasons()
    maps = [
        read_raster(source / "yield_10m" / f"{season.field}.tif", season.grid).first
        for season in seasons
    ]
    return seasons, [np.where(field_mask(s), m, np.nan) for s, m in zip(seasons, maps, strict=True)]


def distribute_means(seasons, maps, folder):
    """Distribute each map's mean times its field's area: the totals' worst error, and the R²."""
    tonnes = [np.nanmean(m) * field_mask(s).sum() / 100 for s, m in zip(seasons, maps, strict=True)]
    table = pd.DataFrame({"field": [season.field for season in seasons], "tonnes": tonnes})
    table.to_csv(folder / "totals.csv", index=False)
    output = folder / "estimate.tif"
    yieldsat.distribute_total(seasons[0].folder.parent, totals=folder / "totals.csv", output=output)
    errors, observed, estimated = [], [], []
    for season, truth, total in zip(seasons, maps, tonnes, strict=True):
        values = read_raster(output, season.grid).first
        errors.append(abs(values[field_mask(season)].sum() / 100 / total - 1))
        observed.append(truth[np.isfinite(truth)])
        estimated.append(values[np.isfinite(truth)])
    return max(errors), r2(observed, estimated)


def basswood_maps(data, folder):
    """The yield map of each of five seasons, by the default cleaning, and their boundary."""
    source, paths = data / "harvest" / "agleader-text-5-seasons", []
    for year in BASSWOOD_YEARS:
        step = yieldsat.import_harvest(source / f"{year}-basswood.txt", output=folder / "raw.gpkg")
        step = yieldsat.clean_harvest(step["output"], output=folder / "kept.gpkg")
        step = yieldsat.scale_dry_yield(step["output"], output=folder / "dry.gpkg")
        step = yieldsat.rasterize_yield(step["output"], output=folder / f"{year}.tif")
        paths.append(step["output"])
    return paths, source / "boundary" / "boundary.shp"


def standard_scores(values):
    return (values - np.nanmean(values)) / np.nanstd(values)


def share_of_mean(values):
    return values / np.nanmean(values)


def zones_of_the_others(paths, folder, **settings):
    """For each season, the zones drawn from all others."""
    others = ([other for other in paths if other != path] for path in paths)
    runs = (yieldsat.yield_zones(maps, output=folder / "z.gpkg", **settings) for maps in others)
    return [gpd.read_file(results["output"]) for results in runs]


def held_out_r2(paths, layers=None, normalise=standard_scores):
    """The mean R² on each season of zone means from the others. Without `layers`, of terciles."""
    grid = read_raster(paths[0]).grid.padded(5)
    seasons = np.ma.masked_invalid([normalise(read_raster(path, grid).first) for path in paths])
    scores = []
    for index, held_out in enumerate(seasons):
        history = seasons[np.arange(len(paths)) != index].mean(axis=0)
        if layers:
            zones = [pixels_inside(zone, grid) for zone in layers[index].to_crs(grid.crs).geometry]
        else:
            thirds = np.digitize(history, np.quantile(history.compressed(), [1 / 3, 2 / 3]))
            zones = [(thirds == third) & ~history.mask for third in range(3)]
        expected = np.select(zones, [history[zone].mean() for zone in zones], np.nan)
        scored = np.isfinite(expected) & ~held_out.mask
        scores.append(r2([held_out.data[scored]], [expected[scored]]))
    return float(np.mean(scores))
