"""Rebuilding a season's yield map once its logs, corrections or excluded areas have changed."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...common import progress
from ...common.crops import find_crop
from ...common.errors import InputError
from ...common.files import atomic, fingerprint
from ...common.geopackage import output_layer
from ...common.moisture import at_moisture
from ...common.parallel import map_tasks
from ...common.publishing import move
from ...farm.geometry import excluded_mask, field_mask, map_totals
from ...farm.locking import locked
from ...farm.manifest import SourceManifest, load_manifest, part_path
from ...farm.season import Season, load_season
from ...gis.rasters import Raster, read_raster, write_raster

# A map that came without logs is kept under this name while an edited copy stands in for it.
ORIGINAL_FILE = "yield_original.tif"
_EDITED_TAG = "YIELDSAT_EDITED"


def refresh_yield_maps(seasons: Sequence[Season], tried: Path | None = None) -> None:
    """Rebuild the maps that are stale. With none, nothing is locked or written."""
    if stale := list(filter(is_stale, seasons)):
        refresh = partial(_refresh_or_explain, tried)
        list(map_tasks(refresh, stale, "Updating yield maps", processes=True))


def try_maps(edited: Sequence[tuple[Season, SourceManifest]], tried: Path) -> None:
    """Refuse edits, before they are stored, after which a season's map could not be made again.

    The maps stay in the folder `tried`, from which `refresh_yield_maps` can take them.
    """
    if doubtful := [
        (season, manifest)
        for season, manifest in edited
        if manifest.parts
        and season.has("yield")
        and season.record("yield").get("recipe") != _recipe(season, manifest)
        # The points of a folder that was copied into the farm are stored only with the edit.
        and all(part_path(season, part).exists() for part in manifest.parts)
    ]:
        list(map_tasks(partial(_try_map, tried), doubtful, "Trying the change", processes=True))


def is_stale(season: Season) -> bool:
    manifest = load_manifest(season)
    if manifest.parts and not (season.has("yield") and season.has("points")):
        return True
    return season.has("yield") and season.record("yield").get("recipe") != _recipe(season, manifest)


def rebuild(folder: Path, tried: Path | None = None) -> None:
    """Make a season's map and its quality record, unless they are up to date."""
    with locked(folder):
        season = load_season(folder)
        if not is_stale(season):
            return
        manifest, record = load_manifest(season), season.record("yield")
        if record:
            # If the process is killed from here on, the map must count as stale whatever changes.
            season.write_record("yield", record | {"recipe": "unfinished"})
        trial = tried and _trial(tried, season, manifest)
        # Moving the points into place would lose what a user has saved in their file.
        if trial and trial.has("yield") and not output_layer(season.path("points")).shares_file:
            for product in ("points", "yield"):
                with atomic(season.path(product)) as temporary:
                    move(trial.path(product), temporary)
            record = trial.record("yield")
        elif manifest.parts:
            record = _write_map(season, manifest, season)
        else:
            raster, record = _edited(season, record, clipped=manifest.clipped)
            write_raster(season.path("yield"), raster)
        update_quality(season)
        season.write_record("yield", record | {"recipe": _recipe(season, manifest)})


def update_quality(season: Season) -> dict[str, Any]:
    """The quality record of a season's map, measured again if the map has changed."""
    from ..quality import LIMITS, assess

    recipe = fingerprint(season.path("yield"), season.boundary, season.review.excluded, LIMITS)
    if (record := season.record("quality")).get("recipe") != recipe:
        yields = read_raster(season.path("yield"), season.grid).first
        assessment = assess(yields, field_mask(season) & ~excluded_mask(season))
        record = asdict(assessment) | {"recipe": recipe}
        season.write_record("quality", record)
    return record


def without_excluded(season: Season, raster: Raster) -> Raster:
    excluded = excluded_mask(season)
    bands = {name: np.where(excluded, np.nan, band) for name, band in raster.bands.items()}
    return replace(raster, bands=bands)


def _write_map(season: Season, manifest: SourceManifest, target: Season) -> dict[str, Any]:
    """Write a season's points and map in the folder of `target`, and return the map's record."""
    from .season_maps import make_map  # slow to import, and seldom needed

    made = make_map(season, manifest)
    made.points.write(target.path("points"))
    write_raster(target.path("yield"), made.raster)
    return made.record


def _trial(tried: Path, season: Season, manifest: SourceManifest) -> Season:
    return replace(season, folder=tried / fingerprint(season.id, _recipe(season, manifest)))


def _try_map(tried: Path, edited: tuple[Season, SourceManifest]) -> None:
    season, manifest = edited
    trial = _trial(tried, season, manifest)
    try:
        trial.write_record("yield", _write_map(season, manifest, trial))
    except InputError as error:
        raise InputError(
            f"Nothing was changed. {season.title} would have no map: {error}"
        ) from error


def _refresh_or_explain(tried: Path | None, season: Season) -> None:
    try:
        rebuild(season.folder, tried)
    except InputError as error:
        message = f"The yield map of {season.title} cannot be made: {error}"
        if season.has("yield"):
            raise InputError(message) from error
        progress.warn(message)


def _recipe(season: Season, manifest: SourceManifest) -> str | None:
    """A digest of all that the map depends on; None for one that stays as it was imported."""
    excluded = season.review.excluded
    if not (manifest.parts or manifest.clipped or excluded or "crop" in season.review.corrections):
        return None
    crop = find_crop(season.crop)
    return fingerprint(
        [
            [part.id for part in manifest.parts],
            manifest.settings,
            manifest.weighed,
            [crop.name, crop.standard_moisture, crop.max_yield],
            [season.boundary, season.grid.crs, excluded, *manifest.drawn],
        ]
    )


def _edited(
    season: Season, record: dict[str, Any], *, clipped: bool
) -> tuple[Raster, dict[str, Any]]:
    """A map without logs, less its excluded areas and at the moisture of its corrected crop."""
    path, original = season.path("yield"), season.folder / ORIGINAL_FILE
    if _EDITED_TAG not in read_raster(path).tags:
        with atomic(original) as temporary:
            shutil.copyfile(path, temporary)
    raster = read_raster(original, season.grid)
    basis = imported = record.get("imported_basis", record.get("moisture_basis"))
    factor = 1.0
    if imported is not None and "crop" in season.review.corrections:
        basis = find_crop(season.crop).standard_moisture
        factor = at_moisture(1.0, measured=imported, target=basis)
    bands = {name: band * (1 if name == "count" else factor) for name, band in raster.bands.items()}
    if clipped:
        bands = {name: np.where(field_mask(season), band, np.nan) for name, band in bands.items()}
    tags = {**raster.tags, _EDITED_TAG: "yes"}
    edited = without_excluded(season, replace(raster, bands=bands, tags=tags))
    bases = {"moisture_basis": basis, "imported_basis": imported}
    return edited, record | bases | map_totals(season, edited.first)
