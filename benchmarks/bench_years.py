"""Forecasts of new years on real yields, through `add_totals`, `train` and `predict`.

Regions: each year of three European panels from the one, two and three years before it.
Ghana: each year of surveyed fields, whose imagery says nothing, from all earlier years.
Basswood: the pattern of each of five mapped seasons from the other four, with no imagery.
All are development scores: the priors and the canopy measure were chosen with these years in view.
"""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from support import panels

import yieldsat
from yieldsat.core.farm.season import save_season
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import read_raster

from .harness import DATA, Figure

# The years of the past, what a model is trained on, and the most error that is allowed.
RUNS = ((3, "maps", 0.91), (3, "totals", 0.91), (2, "no model", 0.93), (1, "no model", 1.0))
COVER = (0.85, 0.95)


def regions(root: Path) -> Iterator[Figure]:
    names = [name for name in panels.PANELS if name != "ghana-maize"]
    farms = {name: panels.region_farm(DATA, name, root / name) for name in names}
    for years, source, most in RUNS:
        label, tables = f"{years} past years, {source}", []
        trained = source != "no model"
        for name, (farm, truth) in farms.items():
            by_year = []
            for year in sorted(set(truth["year"]))[years:]:
                part = panels.window(
                    farm, year - years, year, root / "part", mapped=source == "maps"
                )
                by_year.append(panels.forecast(part, truth, name, year, trained=trained)[0])
                shutil.rmtree(part.folder)
            tables.append(table := pd.concat(by_year).dropna(subset="own"))
            width = (table["mean_upper"] - table["mean"]).mean()
            yield Figure(f"{name}, {label}, error", panels.error_ratio(table), at_most=1.03)
            yield Figure(f"{name}, {label}, covered", panels.coverage(table), "", *COVER)
            yield Figure(f"{name}, {label}, half width", width, "t/ha")
        error = np.mean(list(map(panels.error_ratio, tables)))
        yield Figure(f"Regions, {label}, error", error, at_most=most)
        covered = panels.coverage(pd.concat(tables))
        yield Figure(f"Regions, {label}, covered", covered, "", *COVER)


def ghana(root: Path) -> Iterator[Figure]:
    farm, truth = panels.ghana_farm(DATA, root / "ghana")
    first, *later = sorted(set(truth["year"]))
    runs = [
        panels.forecast(
            panels.window(farm, first, year, root / str(year)),
            truth,
            "ghana-maize",
            year,
            trained=True,
        )
        for year in later
    ]
    table = pd.concat(table for table, _ in runs)
    yield Figure("Ghana, error", panels.error_ratio(table, "plain"), at_most=1.05)
    yield Figure("Ghana, covered", panels.coverage(table), "")
    admitted = np.mean(["no skill" in summary for _, summary in runs])
    yield Figure("Ghana, summaries that say there is no skill", admitted, "", at_least=1)


def basswood(root: Path) -> Iterator[Figure]:
    source = DATA / "harvest" / "agleader-text-5-seasons"
    logs, boundary = sorted(source.glob("*.txt")), source / "boundary" / "boundary.shp"
    yieldsat.add_harvests(logs, farm=root / "basswood", fields=boundary)
    seasons, scores = Farm.open(root / "basswood").seasons(), []
    for season in seasons:
        # Moved behind the other four, which thereby become its past.
        save_season(
            replace(
                season, year=2013, seeding_date=date(2013, 5, 1), harvest_date=date(2013, 10, 15)
            )
        )
        output = root / "basswood.tif"
        yieldsat.predict(farm=root / "basswood", years=2013, typical_yield=3, output=output)
        save_season(season)
        maps = np.array(
            [read_raster(path, season.grid).first for path in (season.path("yield"), output)]
        )
        observed, predicted = maps[:, np.isfinite(maps).all(0)]
        observed, predicted = observed / observed.mean(), predicted / predicted.mean()
        scores.append(
            (
                np.mean(((observed - 1) / observed.std() - (predicted - 1) / predicted.std()) ** 2),
                np.corrcoef(observed, predicted)[0, 1] ** 2,
                np.mean((observed - predicted) ** 2),
                observed.var(),
            )
        )
    standard, squared_correlation, error, variance = np.mean(scores, axis=0)
    yield Figure("Basswood, R² on standard scores of both maps", 1 - standard, "", at_least=0.4)
    yield Figure("Basswood, squared correlation", squared_correlation, "")
    yield Figure("Basswood, R² on shares of the mean", 1 - error / variance, "")


def measure() -> Iterator[Figure]:
    logging.getLogger("yieldsat").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        for part in (basswood, ghana, regions):
            yield from part(Path(folder))
