"""The folder of the weekly run: a pack for each client, and the list of visits."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import date
from itertools import count
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely
from shapely.geometry import shape

from ..common import progress
from ..common.errors import InputError, OutputError, YieldSatError
from ..common.files import fingerprint, read_json, safe_name, write_json
from ..common.publishing import move
from ..farm.season import Season
from ..farm.visits import Visit
from ..gis.crs import LON_LAT
from ..gis.layer_writer import write_layer
from ..gis.output_folder import is_complete, output_folder, record_path, set_aside_changes

VISITS = "visits"
PACK, PACKS_FILE, WEEK_FILE = "field_report", ".packs.json", ".week.json"
_NUMBERS = ("area_ha", "ndvi_before", "ndvi", "change_elsewhere", "lon", "lat")


class PackShelf:
    """Where each client's pack lies, and what it was made from."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._packs = folder, dict[str, tuple[str, str]]()
        with suppress(InputError, OSError, AttributeError, TypeError, ValueError):
            stored = read_json(folder / PACKS_FILE).items()
            self._packs = {client: (name, inputs) for client, (name, inputs) in stored}

    def folder_of(self, client: object, title: str) -> Path:
        """A client keeps its folder, even once another with a like name comes or goes."""
        if (key := fingerprint(client)) not in self._packs:
            taken, stem = {name.casefold() for name, _ in self._packs.values()}, safe_name(title)
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            self._packs[key] = next(name for name in names if name.casefold() not in taken), ""
        return self._folder / self._packs[key][0]

    def is_current(self, client: object, inputs: str) -> bool:
        name, made_from = self._packs[fingerprint(client)]
        return made_from == self._digest(name, inputs) and is_complete(self._folder / name, PACK)

    def note(self, client: object, inputs: str) -> None:
        name, _ = self._packs[key := fingerprint(client)]
        self._packs[key] = name, self._digest(name, inputs)
        write_json(self._folder / PACKS_FILE, self._packs)

    def set_aside_all_but(self, clients: Iterable[object]) -> None:
        """Rename the packs that no run will renew, so that none passes for this week's."""
        for key in self._packs.keys() - set(map(fingerprint, clients)):
            folder = self._folder / self._packs[key][0]
            if folder.parent == self._folder and (record := record_path(folder, PACK)).is_file():
                stem = f"{folder.name}_outdated_{date.fromtimestamp(record.stat().st_mtime)}"
                names = (folder.with_name(stem + f"_{n}" * (n > 1)) for n in count(1))
                try:
                    move(folder, kept := next(name for name in names if not name.exists()))
                    progress.warn(f"The pack {folder} is outdated, and is kept as {kept.name}.")
                except (YieldSatError, OSError) as error:
                    progress.warn(f"The pack {folder} is outdated. {error}")

    def _digest(self, name: str, inputs: str) -> str:
        """With the pack's own record, since field_report may have written another one there."""
        record = record_path(self._folder / name, PACK)
        return fingerprint(inputs, record if record.is_file() else None)


def last_week(folder: Path) -> tuple[date, set[str]]:
    """The day of the last run into this folder, and the digests of all clients served there."""
    with suppress(InputError, OSError, KeyError, TypeError, ValueError):
        week = read_json(folder / WEEK_FILE)
        return date.fromisoformat(week["day"]), set(week["clients"])
    return date.min, set()


def note_week(folder: Path, day: date, clients: set[str]) -> None:
    write_json(folder / WEEK_FILE, {"day": str(day), "clients": sorted(clients)})


def write_visits(
    folder: Path, visits: Sequence[tuple[Season, Visit]], day: date
) -> tuple[Path, Path]:
    """Gives the layer and the table. Last week's may still be open, which must not cost the run."""
    try:
        set_aside_changes(folder, VISITS)
        with output_folder(folder, VISITS, "", (), "another list of visits") as staged:
            layer, table = _write_visits(staged / VISITS, visits)
        return folder / layer.name, folder / table.name
    except OutputError as error:
        stems = (f"{VISITS}_{day}" + f"_{number}" * (number > 1) for number in count(1))
        stem = next(stem for stem in stems if not any(folder.glob(f"{stem}.*")))
        layer, table = _write_visits(folder / stem, visits)
        progress.warn(f"This run's visits are in {table.name} and {layer.name}. {error}")
        return layer, table


def _write_visits(stem: Path, visits: Sequence[tuple[Season, Visit]]) -> tuple[Path, Path]:
    rows = [
        {"client": season.region, "field": season.field, "crop": season.crop} | asdict(visit)
        for season, visit in visits
    ]
    columns = ["client", "field", "crop", *(field.name for field in fields(Visit))]
    table = pd.DataFrame(rows, columns=columns)
    outlines = [
        shapely.multipolygons(shapely.get_parts(shape(area))) for area in table.pop("outline")
    ]
    table = table.astype({name: float if name in _NUMBERS else "string" for name in table})
    frame = gpd.GeoDataFrame(table, geometry=outlines, crs=LON_LAT)
    files = stem.with_suffix(".gpkg"), stem.with_suffix(".xlsx")
    write_layer(files[0], frame, geometry_type="MultiPolygon")
    write_layer(files[1], frame)
    return files
