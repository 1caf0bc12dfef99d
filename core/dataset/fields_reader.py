"""Turning a season of the dataset's per-field format into a season of a farm."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from scipy import ndimage
from shapely.geometry import mapping

from ..common import progress
from ..common.covariates import (
    SOIL_LAYERS,
    SOIL_PROPERTIES,
    SOILGRIDS_SCALES,
    TERRAIN,
)
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.files import atomic_folder, fingerprint, safe_name
from ..common.grid import PIXEL_SIZE, Grid
from ..common.scenes import BANDS, SATURATED, Scenes
from ..farm.cube import write_scenes
from ..farm.finished_map import store_finished_map
from ..farm.locking import locked
from ..farm.season import LABELS, REVIEW_FILE, Product, Review, Season, save_review, save_season
from ..farm.weather import write_weather
from ..gis.crs import LON_LAT, reproject
from ..gis.rasters import Raster, write_raster
from . import layout
from .archive import SeasonFiles
from .weather import read_daily

# Pixels × scenes of one season: 2.5 GB in memory, or 10,000 ha with 100 scenes.
MAX_SCENE_PIXELS = 100_000_000
UTM_CODES = {*range(32601, 32661), *range(32701, 32761)}
MAX_UTM_METRES = 10_500_000
REQUIRED = ("crop", "seeding_date", "harvesting_date")
METADATA_TYPES: dict[str, Any] = {
    **dict.fromkeys(REQUIRED, str),
    "data_provider": str,
    "adm_units": dict,
    "projected_crs_epsg": int,
    "yield_ground_truth": int | float | str,
    "standard_moisture": int | float,
}


def files_stamp(files: SeasonFiles) -> str:
    entries = sorted(files.entries.items())
    return fingerprint([(path, entry.size, entry.stamp) for path, entry in entries])


def describe(files: SeasonFiles, farm: Path) -> Season:
    """The season that these files would become. The dataset ships no boundaries."""
    metadata = _metadata(files)
    grid = _grid(files, metadata)
    mapped = np.isfinite(_yield_band(files, "mean", grid))
    if not mapped.any():
        raise InputError("its yield map is empty.")
    outline = _outline(mapped, grid)
    seeding, harvest = layout.season_dates(metadata["seeding_date"], metadata["harvesting_date"])
    folder = farm / safe_name(files.name)
    return Season(
        folder=folder,
        field=layout.field_of(files.name),
        field_id=folder.name,
        crop=find_crop(metadata["crop"]).name,
        year=harvest.year,
        country=_country(files.name, metadata),
        region=str(metadata.get("farm_identifier") or ""),
        seeding_date=seeding,
        seeding_assumed=metadata.get("seeding_date_type") != layout.SOWN_AS_REPORTED,
        harvest_date=harvest,
        boundary=mapping(reproject(outline, grid.crs, LON_LAT)),
        area_ha=outline.area / 10_000,
        grid=grid,
        simulated=layout.read_origin(metadata.get(layout.ORIGIN_KEY)).simulated,
    )


@rasterio.env.ensure_env  # once, and not for each of some 150 files
def store(files: SeasonFiles, season: Season) -> None:
    """Write the whole season or nothing. A review that is already there stays."""
    metadata = _metadata(files)
    records = layout.read_origin(metadata.get(layout.ORIGIN_KEY)).records
    # A lock would make the folder of a new season, which must appear in one move.
    replacing = locked(season.folder) if season.folder.exists() else nullcontext()
    with replacing, atomic_folder(season.folder) as folder:
        draft = replace(season, folder=folder)
        _store_yield(files, draft, metadata)
        stores = (_store_scenes, _store_weather, _store_soil, _store_terrain)
        for product, write in zip(layout.FIELD_SOURCES, stores, strict=True):
            if write(files, draft):
                draft.write_record(product, records.get(product, {}))
        label = str(metadata.get("yieldmap_quality")).casefold()
        if label in LABELS and not (season.folder / REVIEW_FILE).exists():
            save_review(folder, Review(label=label, reviewer="YieldSAT dataset"))
        draft.write_record(layout.RECORD, {"name": files.name, "metadata": metadata})
        save_season(draft)
    # Last, so that a kill while an older import is being replaced leaves it stale.
    season.write_record(layout.RECORD, season.record(layout.RECORD) | {"files": files_stamp(files)})


def _metadata(files: SeasonFiles) -> dict[str, Any]:
    path = layout.METADATA_FILE.format(name=files.name)
    content = files.read(path)
    try:
        metadata = dict(json.loads(content))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON object: {error}.") from error
    for key in REQUIRED:
        if not metadata.get(key):
            raise InputError(f"{path} has no {key}.")
    for key, kind in METADATA_TYPES.items():
        if not isinstance(metadata.get(key), kind | None):
            raise InputError(f"{path} has an unexpected {key}: {metadata[key]!r}.")
    return metadata


def _country(name: str, metadata: dict[str, Any]) -> str:
    """The name's first part, spelled in full where the metadata has that."""
    short, full = name.split("_")[0], str((metadata.get("adm_units") or {}).get("country", ""))
    return full if layout.name_part(full) == short else short


@contextmanager
def _opened(files: SeasonFiles, path: str) -> Iterator[rasterio.DatasetReader]:
    try:
        with rasterio.MemoryFile(files.read(path) or b"\0") as memory, memory.open("GTiff") as tiff:
            yield tiff
    except (rasterio.RasterioIOError, rasterio.errors.CRSError, UnicodeError) as error:
        raise InputError(f"{path} is not a whole GeoTIFF.") from error


def _scene_days(files: SeasonFiles) -> list[str]:
    pattern = re.compile(layout.SCENE_FILE.format(day=r"(\d{8})"))
    return sorted(match[1] for match in map(pattern.fullmatch, files.entries) if match)


def _grid(files: SeasonFiles, metadata: dict[str, Any]) -> Grid:
    """All rasters of a season share rows and columns. The first scene georeferences them."""
    days = _scene_days(files)
    path = layout.SCENE_FILE.format(day=days[0]) if days else layout.YIELD_FILES["mean"]
    with _opened(files, path) as tiff:
        code = (tiff.crs and tiff.crs.to_epsg()) or metadata.get("projected_crs_epsg")
        transform, width, height = tiff.transform, tiff.width, tiff.height
    is_utm = code in UTM_CODES and np.abs([transform.c, transform.f]).max() < MAX_UTM_METRES
    if not (is_utm and np.allclose([transform.a, -transform.e], PIXEL_SIZE, rtol=0.05)):
        raise InputError(f"{path} is not on a 10 m grid of WGS 84 / UTM.")
    if width * height * max(len(days), len(SOILGRIDS_SCALES)) > MAX_SCENE_PIXELS:
        raise InputError(f"{width:,} × {height:,} pixels are too many for one field.")
    left, top = (round(edge / PIXEL_SIZE) * PIXEL_SIZE for edge in (transform.c, transform.f))
    return Grid(f"EPSG:{code}", left, top, width, height)


def _bands(files: SeasonFiles, path: str, grid: Grid, count: int = 1) -> np.ndarray:
    """A raster's values, with NaN for nodata."""
    with _opened(files, path) as tiff:
        _check_shape(tiff, path, (count, *grid.shape))
        values, nodata = tiff.read(), tiff.nodata
    return np.where(np.isfinite(values) & (values != nodata), values, np.nan).astype(np.float32)


def _check_shape(tiff: rasterio.DatasetReader, path: str, expected: tuple[int, ...]) -> None:
    if (found := (tiff.count, *tiff.shape)) != expected:
        raise InputError(f"{path} has {found} bands, rows and columns instead of {expected}.")


def _yield_band(files: SeasonFiles, band: str, grid: Grid) -> np.ndarray:
    path = layout.YIELD_FILES[band]
    if band != "mean" and path not in files.entries:
        return np.full(grid.shape, np.nan, np.float32)
    (values,) = _bands(files, path, grid)
    return np.where(values >= 0, values, np.nan)


def _outline(mapped: np.ndarray, grid: Grid) -> shapely.Geometry:
    """The mapped pixels, with the gaps between passes closed."""
    closed = ndimage.binary_closing(np.pad(mapped, 1), np.ones((3, 3)))[1:-1, 1:-1]
    rows, edges = np.nonzero(np.diff(closed, prepend=False, append=False))
    x, top = grid.left + edges * grid.size, grid.top - rows[::2] * grid.size
    return shapely.union_all(shapely.box(x[::2], top - grid.size, x[1::2], top)).simplify(0)


def _store_yield(files: SeasonFiles, season: Season, metadata: dict[str, Any]) -> None:
    bands = {band: _yield_band(files, band, season.grid) for band in layout.YIELD_FILES}
    moisture = metadata.get("standard_moisture") or find_crop(season.crop).standard_moisture
    if not 1 <= moisture < 100:
        raise InputError(f"its standard_moisture, {moisture}, is not a percentage.")
    store_finished_map(season, bands, moisture, {"attribution": layout.ATTRIBUTION})


def _store_scenes(files: SeasonFiles, season: Season) -> bool:
    days = _scene_days(files)
    if unmasked := [day for day in days if layout.SCL_FILE.format(day=day) not in files.entries]:
        progress.warn(f"{files.name}: left out {len(unmasked)} scenes that have no SCL mask.")
        days = [day for day in days if day not in unmasked]
    if not days:
        return False
    scenes = Scenes.blank(np.array([layout.parse_date(day) for day in days]), season.grid.shape)
    for day, reflectance, scl in zip(days, scenes.reflectance, scenes.scl, strict=True):
        path = layout.SCENE_FILE.format(day=day)
        with _opened(files, path) as tiff:
            _check_shape(tiff, path, reflectance.shape)
            if tiff.dtypes[0] != "uint16":
                raise InputError(f"{path} holds {tiff.dtypes[0]}, not reflectance as uint16.")
            names = [(text or "").split(" ")[0] for text in tiff.descriptions]
            order = [names.index(band) + 1 for band in BANDS] if set(names) == set(BANDS) else None
            tiff.read(order, out=reflectance)
        reflectance[reflectance == SATURATED] = 0
        scl[:] = _scene_classes(files, layout.SCL_FILE.format(day=day), season.grid)
    write_scenes(season.path("sentinel2"), scenes, season.grid)
    return True


def _scene_classes(files: SeasonFiles, path: str, grid: Grid) -> np.ndarray:
    with _opened(files, path) as tiff:
        # The dataset's own description has SCL at 20 m, and its users find it at 10 m.
        if not np.allclose(np.multiply(tiff.shape, 2), grid.shape, atol=1):
            _check_shape(tiff, path, (1, *grid.shape))
        return tiff.read(1, out_shape=grid.shape)


def _store_weather(files: SeasonFiles, season: Season) -> bool:
    path = layout.WEATHER_FILE.format(name=files.name)
    if path not in files.entries:
        return False
    write_weather(season.path("weather"), read_daily(files.read(path), path))
    return True


def _store_soil(files: SeasonFiles, season: Season) -> bool:
    bands: dict[str, np.ndarray] = {}
    for layer in SOIL_PROPERTIES:
        names = layout.soil_bands(layer)
        for path in files.matching(f"soil/{layer}[_-]*.tif")[:1]:
            bands |= dict(zip(names, _bands(files, path, season.grid, len(names)), strict=True))
    converted = {name: values / SOILGRIDS_SCALES[name] for name, values in bands.items()}
    return _store_layers(season, "soil", converted, SOIL_LAYERS)


def _store_terrain(files: SeasonFiles, season: Season) -> bool:
    paths = {layer: layout.TERRAIN_FILE.format(layer=layer, name=files.name) for layer in TERRAIN}
    bands = {
        layer: _bands(files, path, season.grid)[0]
        for layer, path in paths.items()
        if path in files.entries
    }
    units = TERRAIN | {"slope": "", "curvature": ""}
    return _store_layers(season, "terrain", bands, units)


def _store_layers(
    season: Season, product: Product, bands: dict[str, np.ndarray], units: dict[str, str]
) -> bool:
    if bands:
        absent = dict.fromkeys(units, np.full(season.grid.shape, np.nan))
        write_raster(season.path(product), Raster(season.grid, absent | bands, units))
    return bool(bands)
