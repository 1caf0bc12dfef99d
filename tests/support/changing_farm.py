"""Small farms whose fields and clients change, built with the tools that users run."""

import os
import shutil
from itertools import count

import geopandas as gpd

import yieldsat

from .harvests import add, drive, rectangle, save, save_polygons, seasons_of

_names = count()


def harvest(farm, year, *fields, start=None):
    """Log and draw fields, each given as (name, client, east, width), 100 m long."""
    folder = farm.parent / f"stick {next(_names)}"
    for hour, (name, _, east, width) in enumerate(fields):
        begun = f"{start or f'{year}-07-20'} {8 + hour}:00"
        save(folder / f"{name} {year}.csv", drive(east, width=width, start=begun))
    add(folder, farm, fields=draw(farm, *fields))


def draw(farm, *fields):
    names, clients, *box = zip(*fields, strict=True)
    shapes = [rectangle(east, width=width) for east, width in zip(*box, strict=True)]
    path = farm.parent / f"fields {next(_names)}.gpkg"
    return save_polygons(path, shapes, field=names, client=clients)


def sow(farm, year, *fields, crop="wheat"):
    yieldsat.add_fields(draw(farm, *fields), farm=farm, crop=crop, seeding_date=f"{year - 1}-10-10")


def overlay(farm, other):
    """Put another farm's seasons on top as the newer ones, as release 0.1.0 left them."""
    for name, season in seasons_of(other).items():
        target = farm / (f"{name}_2" if (farm / name).exists() else name)
        shutil.copytree(season.folder, target)
        later = (target / "season.json").stat().st_mtime + 60
        os.utime(target / "season.json", (later, later))
    if (other / "sources").exists():
        shutil.copytree(other / "sources", farm / "sources", dirs_exist_ok=True)


def listed(farm, **filters):
    output = yieldsat.list_seasons(farm, output=farm.parent / "list.gpkg", **filters)["output"]
    return gpd.read_file(output).set_index("season")
