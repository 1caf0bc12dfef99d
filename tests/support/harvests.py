"""Small simulated logs of rectangular fields, and what a farm makes of them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import yieldsat
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.crs import LON_LAT, transformer
from yieldsat.core.gis.rasters import read_raster

UTM, ORIGIN = "EPSG:32632", np.array([600_000, 5_400_000])
SWATH, STEP = 5.0, 2.0  # m
TURN = 20  # s
YIELD = "Wet yield (t/ha)"


def drive(east=0, north=0, width=100, length=100, *, level=8.0, start="2023-07-20 10:00", **labels):
    """Passes over a rectangle, in metres from the origin, at `level` t/ha and 15% moisture."""
    across, along = np.arange(SWATH / 2, width, SWATH), np.arange(STEP / 2, length, STEP)
    x = np.repeat(across, len(along))
    y = np.concatenate([along[:: -1 if index % 2 else 1] for index in range(len(across))])
    lon, lat = transformer(UTM, LON_LAT).transform(*(ORIGIN + [east, north] + np.c_[x, y]).T)
    columns = {
        "Longitude": lon.round(8),
        "Latitude": lat.round(8),
        "Time": pd.Timestamp(start) + pd.to_timedelta(np.arange(len(x)) + TURN * (x // SWATH), "s"),
        YIELD: (level * (1 + 0.1 * np.sin(2 * np.pi * y / length))).round(3),
        "Moisture (%)": 15.0,
        "Swath (m)": SWATH,
        "Distance (m)": STEP,
    }
    return pd.DataFrame(columns | {"Crop": "wheat"} | labels).dropna(axis=1, how="all")


def save(path, *logs):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(logs).to_csv(path, index=False)
    return path


def rectangle(east=0, north=0, width=100, length=100):
    corner = ORIGIN + np.array([east, north])
    return shapely.box(*corner, *(corner + np.array([width, length])))


def save_polygons(path, shapes, crs=UTM, **columns):
    gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs).to_file(path)
    return path


def add(logs, farm, **parameters):
    return yieldsat.add_harvests(logs, farm=farm, **{"rules": "paper"} | parameters)


def seasons_of(farm):
    return {season.id: season for season in Farm.open(farm).seasons()}


def map_of(season):
    return read_raster(season.path("yield"), season.grid).first


def contents(farm):
    """What a user would call the farm's state: each season's description, figures and map."""
    return {
        name: (
            (season.field, season.crop, season.harvest_date, season.grid, season.review),
            [season.record("yield")[key] for key in ("points", "mean", "mapped_tonnes")],
            len(gpd.read_file(season.path("points"))),
            map_of(season).tobytes(),
            season.record("quality")["measures"],
        )
        for name, season in seasons_of(farm).items()
    }


def write_times(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.stat().st_mtime_ns for path in files}
