"""Real yields over several years as farms: European regions, and smallholders' fields in Ghana.

Each place becomes a small field. A region's reflectance mixes soil and leaves by its fPAR.
"""

import shutil
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import yieldsat
from yieldsat.core.common.crops import find_crop
from yieldsat.core.common.scenes import BANDS, SCL_VEGETATION, Scenes
from yieldsat.core.farm.cube import write_scenes
from yieldsat.core.farm.finished_map import store_finished_map
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.manifest import SourceManifest, save_manifest
from yieldsat.core.farm.store import Farm
from yieldsat.core.farm.weighed import weighed_tonnes

# The month and day of seeding, forecast and harvest.
PANELS = {
    "wheat-ES": ((11, 10), (6, 5), (7, 10)),
    "maize-FR": ((4, 25), (9, 5), (10, 15)),
    "wheat-NL": ((10, 15), (7, 5), (8, 10)),
    "ghana-maize": ((6, 15), (10, 5), (10, 25)),
}
YEARS_LATER = 14  # which moves the regions' 2001-2012 into the time of Sentinel-2
SOIL = np.array([600, 750, 1050, 1350, 1600, 1800, 1950, 2100, 2200, 2250, 3100, 2600])
LEAVES = np.array([200, 250, 550, 300, 900, 3200, 4200, 4500, 4600, 4600, 1700, 750])


def forecast_day(panel, year):
    return date(year, *PANELS[panel][1])


def region_farm(data, panel, folder, last_year=2012):
    """The farm, and its yields by `field` and `year`."""
    source = data / "years" / "europe-regions"
    yields = pd.read_parquet(source / "yields.parquet").query(
        "panel == @panel and year <= @last_year"
    )
    fpar = pd.read_parquet(source / "fpar.parquet").query("panel == @panel").dropna()
    fpar["date"] = pd.to_datetime(fpar["date"]) + pd.DateOffset(years=YEARS_LATER)
    spectra = SOIL + fpar[["fpar"]].to_numpy() * (LEAVES - SOIL)
    series = pd.DataFrame(spectra, pd.MultiIndex.from_frame(fpar[["place", "date"]]), BANDS)
    yields = yields.assign(field=yields["place"], year=yields["year"] + YEARS_LATER)
    return _farm(folder, panel, yields.assign(series=yields["place"]), series)


def ghana_farm(data, folder):
    source = data / "years" / "ghana-maize"
    yields = pd.read_parquet(source / "seasons.parquet").drop_duplicates(["field", "year"])
    series = pd.read_parquet(source / "series.parquet").dropna(subset="B04")
    series["date"] = pd.to_datetime(series["date"]) + pd.Timedelta(days=14)
    series = series.assign(B01=series["B02"], B09=series["B8A"]).set_index(["season", "date"])
    yields = yields.assign(series=yields["season"])
    return _farm(folder, "ghana-maize", yields, series[list(BANDS)] * 10_000)


def window(farm, first, last, folder, *, mapped=False):
    """A copy of the farm with only these years, whose past totals become even maps if `mapped`."""
    part = Farm.open_or_create(folder)
    for season in farm.seasons():
        if first <= season.year <= last:
            shutil.copytree(season.folder, folder / season.id)
    for season in part.seasons() if mapped else ():
        mean = np.where(field_mask(season), weighed_tonnes(season) / season.area_ha, np.nan)
        save_manifest(season, SourceManifest())
        if season.year < last:
            bands = {"mean": mean, "count": 0 * mean + 5, "std": 0 * mean}
            store_finished_map(season, bands, find_crop(season.crop).standard_moisture, {})
    return part


def forecast(farm, truth, panel, year, *, trained):
    """Each field's forecast beside its yield and the past averages, and what `train` said."""
    model, summary = None, ""
    if trained:
        model, earlier = (
            farm.folder.with_suffix(".safetensors"),
            {row.year for row in farm.seasons()},
        )
        summary = yieldsat.train(farm.folder, years=earlier - {year}, output=model)["summary"]
    output, day = farm.folder.with_suffix(".tif"), forecast_day(panel, year)
    rows = yieldsat.predict(model, farm=farm.folder, years=year, as_of=day, output=output)["fields"]
    past = truth[truth["year"].between(min(season.year for season in farm.seasons()), year - 1)]
    table = pd.DataFrame(rows).merge(truth[["field", "year", "yield_t_ha"]])
    own = table["field"].map(past.groupby("field")["yield_t_ha"].mean())
    return table.assign(own=own, plain=past["yield_t_ha"].mean()), summary


def error_ratio(table, rival="own"):
    table = table.dropna(subset=rival)
    errors = table[["mean", rival]].sub(table["yield_t_ha"], axis=0) ** 2
    return float(np.sqrt(errors["mean"].mean(skipna=False) / errors[rival].mean()))


def coverage(table):
    return table["yield_t_ha"].between(table["mean_lower"], table["mean_upper"]).mean()


def _farm(folder, panel, yields, series):
    folder.mkdir(parents=True)
    sown, _, cut = PANELS[panel]
    row, column = np.divmod(pd.factorize(yields["field"])[0], 12)
    x, y = 500_000 + 100 * column, 5_000_000 + 100 * row
    fields = gpd.GeoDataFrame(
        {
            "field": yields["field"].to_numpy(),
            "crop": yields["crop"].to_numpy(),
            "seeding_date": [str(date(year - (sown > cut), *sown)) for year in yields["year"]],
            "harvest_date": [str(date(year, *cut)) for year in yields["year"]],
        },
        geometry=shapely.box(x, y, x + 50, y + 50),
        crs="EPSG:32631",
    )
    fields.to_file(folder / "fields.gpkg")
    yieldsat.add_fields(folder / "fields.gpkg", farm=folder / "farm")
    totals = yields[["field", "year"]].assign(tonnes=yields["yield_t_ha"] * 0.25)
    totals.to_csv(folder / "totals.csv", index=False, float_format="%.5f")
    yieldsat.add_totals(folder / "totals.csv", farm=folder / "farm")
    farm, names = Farm.open(folder / "farm"), yields.set_index(["field", "year"])["series"]
    by_name = {name: rows.droplevel(0).sort_index() for name, rows in series.groupby(level=0)}
    for season in farm.seasons():
        if (rows := by_name.get(names[season.field, season.year])) is not None:
            rows = rows[str(season.seeding_date) : str(season.harvest_date)]
            scenes = Scenes.blank(rows.index.to_numpy(), season.grid.shape)
            scenes.reflectance[:], scenes.scl[:] = rows.to_numpy()[..., None, None], SCL_VEGETATION
            write_scenes(season.path("sentinel2"), scenes, season.grid)
    return farm, yields
