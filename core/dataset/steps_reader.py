"""Reading the dataset's 24-step files in place, one season at a time."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, ClassVar

import h5py
import numpy as np
import pandas as pd

from ..common import progress
from ..common.covariates import SOILGRIDS_SCALES, TERRAIN
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.files import read_json, write_json
from ..common.grid import MAX_PIXELS, PIXEL_SIZE
from ..common.scenes import BANDS, SATURATED, SCL_CLOUD, SCL_VEGETATION, Scenes
from ..common.steps import STEPS
from ..farm.hdf5 import read_hdf5
from ..farm.locking import locked
from ..farm.season import Review, Season
from ..farm.store import FARM_FILE, LINKS_FILE, Farm
from . import layout
from .archive import files_below
from .field_ids import first_on_same_field, probe_rows
from .weather import daily_from_sums

PER_SEASON = (
    "field_shared_name",
    "crop",
    "country",
    "farm_identifier",
    "seeding_date",
    "harvesting_date",
)
SOUTHERN_COUNTRIES = {"argentina", "brazil", "uruguay"}
ROWS_PER_READ = 256  # 3 MB, which stay in the processor's cache
# Scenes take 600 bytes a pixel in memory. This is 40,000 ha.
MAX_SEASON_PIXELS = MAX_PIXELS // 25
MAX_ROWS = 50_000_000  # ten times Argentina


def _sources(origin: layout.Origin, bands: list[str]) -> dict[str, str]:
    """Each input besides imagery that a season has, and where that came from."""
    inputs = {"weather": layout.WEATHER_BANDS, "soil": SOILGRIDS_SCALES, "terrain": TERRAIN}
    return {
        # Weather rebuilt from sums is not daily weather, so it counts as another source.
        name: origin.records[name]["source"] + ("-steps" if name == "weather" else "")
        for name, needed in inputs.items()
        if name in origin.records and not set(needed).isdisjoint(bands)
    }


@dataclass(frozen=True)
class StepsData:
    """A season on its own array of rows and columns, in a farm's names and units."""

    scenes: Scenes
    yields: np.ndarray
    weather: pd.DataFrame
    soil: dict[str, np.ndarray]
    terrain: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class StepsSeason:
    file: Path
    id: str
    field_id: str
    crop: str
    country: str
    region: str
    seeding_date: date
    harvest_date: date
    sources: dict[str, str]
    simulated: bool
    mark: str
    bands: list[str]  # in the file's order
    runs: list[tuple[int, int]]  # its stretches of the file's index
    cells: np.ndarray  # row and column, (2, pixels)
    review: ClassVar[Review] = Review()  # the format has no labels

    @property
    def title(self) -> str:
        return self.id  # the dataset's name for it

    @property
    def year(self) -> int:
        return self.harvest_date.year

    @property
    def southern(self) -> bool:
        return self.country.casefold() in SOUTHERN_COUNTRIES

    @property
    def pixels(self) -> int:
        return self.cells.shape[1]

    @property
    def area_ha(self) -> float:
        return self.pixels * PIXEL_SIZE**2 / 10_000

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.cells.max(axis=1).tolist()
        return height + 1, width + 1

    @property
    def field(self) -> str:
        return layout.field_of(self.id)

    def load(self) -> StepsData:
        """Read this season's rows, keeping the steps from seeding to the eve of harvest."""
        if np.prod(self.shape) > MAX_SEASON_PIXELS:
            raise InputError(f"{self.id} spans more than {MAX_SEASON_PIXELS:,} pixels.")
        names = self.bands
        with _opened(self.file) as file:
            static = [name for name in layout.STATIC_BANDS if name in names]
            dates = _dates(file["times"], self.runs[0][0])
            seeding, harvest = np.datetime64(self.seeding_date), np.datetime64(self.harvest_date)
            steps = np.flatnonzero((dates >= seeding) & (dates < harvest))
            scenes = Scenes.blank(dates[steps], self.shape)
            maps = np.full((1 + len(static), *self.shape), np.nan, np.float32)
            # Positions in a pixel's steps and bands, laid end to end.
            optical = steps[:, None] * len(names) + [names.index(name) for name in BANDS]
            fixed = [names.index(name) for name in static]
            sample, target, flat = file["sample"], file["target"], maps.reshape(len(maps), -1)
            for span, indices in self._blocks():
                block = sample[span]
                _place(scenes, block.reshape(len(block), -1).take(optical, axis=1), indices)
                flat[0, indices] = target[span]
                flat[1:, indices] = block[:, steps[0] if steps.size else 0, fixed].T
            sums = _columns(sample[self.runs[0][0]], names, layout.WEATHER_BANDS)
        maps[np.isinf(maps)] = np.nan
        layers = dict(zip(static, maps[1:], strict=True))
        scales = SOILGRIDS_SCALES
        return StepsData(
            scenes=scenes,
            yields=np.where(maps[0] >= 0, maps[0], np.nan),
            weather=daily_from_sums(dates, sums, self.seeding_date, self.harvest_date),
            soil={name: layers[name] / scales[name] for name in scales if name in layers},
            terrain={name: layers[name] for name in TERRAIN if name in layers},
        )

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        done, indices = 0, np.ravel_multi_index(tuple(self.cells), self.shape)
        for first, end in self.runs:
            for start in range(first, end, ROWS_PER_READ):
                length = min(ROWS_PER_READ, end - start)
                yield slice(start, start + length), indices[done : done + length]
                done += length


def _place(scenes: Scenes, values: np.ndarray, indices: np.ndarray) -> None:
    """Store (pixel, step, band). The format has no SCL: a pixel that was not clear is NaN."""
    counts = np.fmax(np.rint(values).clip(1, SATURATED), 0).astype(np.uint16)
    counts[counts == SATURATED] = 0
    counts = np.ascontiguousarray(counts.transpose(1, 2, 0))
    pixels = np.prod(scenes.scl.shape[1:])
    scenes.reflectance.reshape(-1, len(BANDS), pixels)[..., indices] = counts
    classes = np.where(counts.all(axis=1), SCL_VEGETATION, SCL_CLOUD)
    scenes.scl.reshape(-1, pixels)[:, indices] = classes


def steps_seasons(path: Path) -> list[StepsSeason]:
    """The seasons of a 24-step file, of all those below a folder, or of those linked to a farm.

    Each season is listed once. Those that the farm also holds as a folder are left out.
    """
    known: set[str] = set()
    if (path / FARM_FILE).is_file():
        files = _linked(path)
        held = Farm(path).seasons() if files else []
        known = {key for season in held for key in (season.id, layout.mark_of(season))}
        if missing := [file for file in files if not file.is_file()]:
            raise InputError(
                f"{missing[0]} is gone. Import it from its new place, or remove it from "
                f"{path / LINKS_FILE}."
            )
    elif path.is_dir():
        files = [file for file in files_below(path) if file.suffix.lower() == ".nc"]
    else:
        files = [path]
    seasons = {season.id: season for file in files for season in _seasons_in(file)}
    return [season for season in seasons.values() if known.isdisjoint((season.id, season.mark))]


def every_season(path: Path) -> list[Season | StepsSeason]:
    """The seasons of a farm and its linked files, or of a folder of 24-step files."""
    found: list[Season | StepsSeason] = [*steps_seasons(path)] if path.exists() else []
    if (path / FARM_FILE).exists() or not found:
        found += Farm.open(path).seasons()
    return found


def link_files(farm: Farm, files: Sequence[Path]) -> None:
    """Make 24-step files a source of a farm's samples, and forget those that are gone."""
    with locked(farm.folder):
        kept = [file for file in _linked(farm.folder) if file.is_file()]
        root = farm.folder.resolve()
        # Relative within the farm, so that the farm can move with or without the file.
        paths = [
            file.relative_to(root).as_posix() if file.is_relative_to(root) else str(file)
            for file in map(Path.resolve, [*kept, *files])
        ]
        write_json(farm.folder / LINKS_FILE, list(dict.fromkeys(paths)))


def _linked(folder: Path) -> list[Path]:
    links = folder / LINKS_FILE
    return [folder / path for path in read_json(links)] if links.exists() else []


def _seasons_in(path: Path) -> list[StepsSeason]:
    with _opened(path) as file:
        names = _band_names(file)
        codes = file["field_shared_name"][:]
        order = np.argsort(codes, kind="stable")
        _, starts = np.unique(codes[order], return_index=True)
        members = np.split(order, starts[1:]) if codes.size else []
        firsts = order[starts]
        ids, crops, countries, regions, seedings, harvests = (
            _decoded(file[name], file[name][:][firsts]).tolist() for name in PER_SEASON
        )
        positions = np.stack([_decoded(file[name], file[name][:], int) for name in ("row", "col")])
        if positions.size and positions.min() < 0:
            raise ValueError("a row or column is negative")
        cells = [positions[:, rows] for rows in members]
        probes = [rows[probe_rows(positions[:, rows])] for rows in members]
        sample = file["sample"]
        coordinates = [
            _columns(np.stack([sample[row, 0] for row in rows]), names, layout.COORDINATE_BANDS)
            for rows in probes
        ]
        stated = dict(json.loads(_plain(file.attrs.get(layout.ORIGIN_KEY, "{}"))))
        origins = [layout.read_origin(stated.get(name)) for name in ids]
    seasons = []
    for index, first_on_field in enumerate(first_on_same_field(cells, coordinates)):
        try:
            crop = find_crop(crops[index]).name
            seeding, harvest = layout.season_dates(seedings[index], harvests[index])
        except InputError as error:
            progress.warn(f"Skipped {ids[index]}: {error}")
            continue
        season = StepsSeason(
            file=path,
            id=ids[index],
            field_id=ids[first_on_field],
            crop=crop,
            country=countries[index],
            region=regions[index],
            seeding_date=seeding,
            harvest_date=harvest,
            sources=_sources(origins[index], names),
            simulated=origins[index].simulated,
            mark=origins[index].mark,
            bands=names,
            runs=_runs(members[index]),
            cells=cells[index],
        )
        seasons.append(season)
    return seasons


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with read_hdf5(path) as file:
            yield file
    except (OSError, KeyError, ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"{path} is not a whole 24-step file of YieldSAT: {error}") from error


def _band_names(file: h5py.File) -> list[str]:
    names = file["band"].asstr()[:].tolist()
    if absent := [name for name in BANDS if name not in names]:
        raise ValueError(f"it has no band {absent[0]}")
    rows = len(file["target"])
    if rows > MAX_ROWS:
        raise ValueError(f"it has more than {MAX_ROWS:,} pixels")
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys((*PER_SEASON, "row", "col"), (rows,))
    shapes |= {"times": (rows, STEPS), "sample": (rows, STEPS, len(names))}
    for name, shape in shapes.items():
        if file[name].shape != shape:
            raise ValueError(f"'{name}' has the shape {file[name].shape} instead of {shape}")
    return names


def _columns(values: np.ndarray, names: list[str], wanted: list[str]) -> np.ndarray:
    """Bands by name from the last axis; NaN for those that the file lacks."""
    absent = np.full(len(values), np.nan)
    columns = [values[:, names.index(name)] if name in names else absent for name in wanted]
    return np.column_stack(columns)


def _decoded(variable: h5py.Dataset, codes: np.ndarray, kind: type = str) -> np.ndarray:
    """A coded variable's attributes map "0", "1", ... to its values."""
    attributes = variable.attrs
    table = {int(key): _plain(attributes[key]) for key in attributes if key.isdecimal()}
    indices = pd.Index(list(table)).get_indexer(codes)
    if (unknown := codes[indices < 0]).size:
        raise ValueError(f"{variable.name[1:]} has no value for its code {unknown[0]}")
    values = np.array([kind(value) for value in table.values()], np.int32 if kind is int else str)
    return values[indices]


def _plain(attribute: Any) -> Any:
    value = np.asarray(attribute).item()
    return value.decode() if isinstance(value, bytes) else value


def _dates(times: h5py.Dataset, row: int) -> np.ndarray:
    unit, epoch = _plain(times.attrs["units"]).split(" since ")
    moments = pd.Timestamp(epoch) + pd.to_timedelta(times[row], unit=unit)
    days = moments.to_numpy().astype("datetime64[D]")
    if (np.diff(days[~np.isnat(days)]) <= np.timedelta64(0, "D")).any():
        raise ValueError(f"the dates of pixel {row} are not in order")
    return days


def _runs(rows: np.ndarray) -> list[tuple[int, int]]:
    stretches = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return [(int(stretch[0]), int(stretch[-1]) + 1) for stretch in stretches]
