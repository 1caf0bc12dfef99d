"""Writing seasons as one of the dataset's 24-step files, a block of pixels at a time."""

import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from ..common import progress
from ..common.covariates import SOILGRIDS_SCALES
from ..common.errors import OutputError
from ..common.files import to_json
from ..common.scenes import BANDS
from ..common.steps import STEPS, choose_scenes, cloudy_pixels
from ..farm.cube import growing_scenes
from ..farm.geometry import field_mask
from ..farm.hdf5 import hdf5_stream
from ..farm.season import Season
from ..farm.weather import read_weather
from ..gis.crs import LON_LAT, transformer
from ..gis.rasters import read_raster
from . import layout
from .fields_writer import metadata_of
from .naming import NamedSeason
from .steps_reader import ROWS_PER_READ
from .weather import sums_from_daily

OPTICAL, STATIC, WEATHER, PLACE = (
    [layout.STEP_BANDS.index(name) for name in names]
    for names in (BANDS, layout.STATIC_BANDS, layout.WEATHER_BANDS, layout.COORDINATE_BANDS)
)
ROW_BYTES = STEPS * (4 * len(layout.STEP_BANDS) + 8) + 100
EPOCH = np.datetime64("2015-01-01")


def write_steps(path: Path, seasons: Sequence[NamedSeason]) -> None:
    cells = [np.nonzero(np.isfinite(_yields(named.season))) for named in seasons]
    counts = [len(rows) for rows, _ in cells]
    path.parent.mkdir(parents=True, exist_ok=True)
    needed, free = sum(counts) * ROW_BYTES, shutil.disk_usage(path.parent).free
    if needed > free:
        raise OutputError(
            f"The file needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free."
        )
    with hdf5_stream(path) as stream:
        with h5netcdf.File(stream, "w") as file:
            _define(file, seasons, counts)
            for name, axis in (("row", 0), ("col", 1)):
                positions = np.concatenate([pair[axis] for pair in cells], dtype=np.int32)
                _write_coded(file, name, np.arange(positions.max() + 1), positions)
        # Plain HDF5 from here on, where writing a block costs little beyond its bytes.
        with h5py.File(stream, "r+") as file:
            statistics, start = _Statistics(), 0
            for named, (rows, columns) in progress.track(
                zip(seasons, cells, strict=True), "Writing seasons", len(seasons)
            ):
                _write_season(file, start, named, rows, columns, statistics)
                start += len(rows)
            for name, values in statistics.summary().items():
                file[f"stats-{name}"][:] = values


def _yields(season: Season) -> np.ndarray:
    return read_raster(season.path("yield"), season.grid).bands["mean"]


def _define(file: h5netcdf.File, seasons: Sequence[NamedSeason], counts: list[int]) -> None:
    text = h5py.string_dtype()
    file.dimensions = {"index": sum(counts), "time_step": STEPS, "band": len(layout.STEP_BANDS)}
    file.create_variable("index", ("index",), text)
    file.create_variable("time_step", ("time_step",), data=np.arange(STEPS, dtype=np.int64))
    file.create_variable("band", ("band",), text)[:] = np.array(layout.STEP_BANDS, object)
    measured = {
        "sample": (("index", "time_step", "band"), np.float32),
        "target": (("index",), np.float32),
        "times": (("index", "time_step"), np.float64),
    } | {f"stats-{name}": (("band",), np.float32) for name in ("mean", "std", "min", "max")}
    for name, (dimensions, kind) in measured.items():
        # As an attribute alone, or HDF5 would first write the whole file full of NaN.
        file.create_variable(name, dimensions, kind).attrs["_FillValue"] = kind("nan")
    file["times"].attrs.update(units=f"days since {EPOCH}", calendar="proleptic_gregorian")

    described = [_coded_values(named) for named in seasons]
    for name in described[0]:
        values, codes = np.unique([row[name] for row in described], return_inverse=True)
        _write_coded(file, name, values, np.repeat(codes.astype(np.int32), counts))
    origins = {}
    for named in seasons:
        origins[named.name] = layout.origin_of(named.season)
        origins[named.name]["mark"] = layout.mark_of(named.season)
        reported = metadata_of(named)["yield_ground_truth"] or layout.UNKNOWN
        file.attrs[f"{named.name}_<>_yield_ground_truth"] = reported
    file.attrs[layout.ORIGIN_KEY] = to_json(origins)


def _coded_values(named: NamedSeason) -> dict[str, Any]:
    season = named.season
    return {
        "field_shared_name": named.name,
        "farm_identifier": named.farm,
        "country": season.country or named.country,
        "crop": season.crop,
        "year": season.year,
        "seeding_date": str(season.seeding_date),
        "harvesting_date": str(season.harvest_date),
        "seeding_date_type": named.seeding_type,
    }


def _write_coded(file: h5netcdf.File, name: str, values: np.ndarray, codes: np.ndarray) -> None:
    narrow = codes.astype(np.min_scalar_type(len(values) - 1))
    variable = file.create_variable(name, ("index",), data=narrow)
    variable.attrs.update({str(code): value for code, value in enumerate(values.tolist())})


def _write_season(
    file: h5py.File,
    start: int,
    named: NamedSeason,
    rows: np.ndarray,
    columns: np.ndarray,
    statistics: "_Statistics",
) -> None:
    season = named.season
    scenes = growing_scenes(season)
    chosen = choose_scenes(scenes.dates, cloudy_pixels(scenes.scl, field_mask(season)), season.year)
    steps = np.flatnonzero(chosen >= 0)
    scenes = scenes.select(chosen[steps])
    optical = scenes.reflectance[:, :, rows, columns].astype(np.float32)
    optical[(optical == 0) | ~scenes.clear[:, None, rows, columns]] = np.nan
    optical = optical.transpose(2, 0, 1)
    static = _static(season, rows, columns)
    weather = np.full((len(steps), len(WEATHER)), np.nan)
    if season.has("weather"):
        daily = read_weather(season.path("weather"))
        weather = sums_from_daily(daily, scenes.dates, season.seeding_date)
    statistics.add(OPTICAL, optical.reshape(-1, len(OPTICAL)))
    statistics.add(STATIC, static[:, STATIC])
    statistics.add(PLACE, static[:, PLACE])
    statistics.add(WEATHER, weather, repeats=len(rows))

    times = np.full(STEPS, np.nan)
    times[steps] = (scenes.dates - EPOCH).astype(float)
    span = slice(start, start + len(rows))
    stem = str(uuid.uuid5(uuid.NAMESPACE_OID, named.name))[:-8]
    file["index"][span] = np.array([f"{stem}{n:08x}" for n in range(len(rows))], object)
    file["target"][span] = _yields(season)[rows, columns]
    file["times"][span] = np.tile(times, (len(rows), 1))
    for first in range(0, len(rows), ROWS_PER_READ):
        block = slice(first, first + ROWS_PER_READ)
        sample = np.repeat(static[block, None], STEPS, axis=1)
        sample[:, steps[:, None], OPTICAL] = optical[block]
        sample[:, steps[:, None], WEATHER] = weather
        file["sample"][start + first : start + first + len(sample)] = sample


def _static(season: Season, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The bands that every step repeats, (pixel, band), with NaN in the others."""
    grid = season.grid
    layers: dict[str, np.ndarray] = {}
    for product in ("soil", "terrain"):
        if season.has(product):
            layers |= dict(read_raster(season.path(product), grid).bands)
    static = np.full((len(rows), len(layout.STEP_BANDS)), np.nan, np.float32)
    for band, name in zip(STATIC, layout.STATIC_BANDS, strict=True):
        if name in layers:
            static[:, band] = layers[name][rows, columns] * SOILGRIDS_SCALES.get(name, 1)
    # Degrees as radians, like the dataset, so that a model of it reads these files too.
    lon, lat = transformer(grid.crs, LON_LAT).transform(grid.x[columns], grid.y[rows])
    static[:, PLACE] = np.column_stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )
    return static


class _Statistics:
    """Each band's mean, deviation and range over all its values that are not NaN."""

    def __init__(self) -> None:
        self.count, self.total, self.squares = np.zeros((3, len(layout.STEP_BANDS)))
        self.low, self.high = np.full((2, len(layout.STEP_BANDS)), np.nan)

    def add(self, bands: list[int], values: np.ndarray, repeats: int = 1) -> None:
        known = np.isfinite(values)
        filled = np.where(known, values, 0).astype(float)
        self.count[bands] += repeats * known.sum(axis=0)
        self.total[bands] += repeats * filled.sum(axis=0)
        self.squares[bands] += repeats * np.einsum("ij,ij->j", filled, filled)
        self.low[bands] = np.fmin(self.low[bands], np.fmin.reduce(values, initial=np.nan))
        self.high[bands] = np.fmax(self.high[bands], np.fmax.reduce(values, initial=np.nan))

    def summary(self) -> dict[str, np.ndarray]:
        count = np.where(self.count > 0, self.count, np.nan)
        mean = self.total / count
        deviation = np.sqrt(np.maximum(self.squares / count - mean**2, 0))
        return {"mean": mean, "std": deviation, "min": self.low, "max": self.high}
