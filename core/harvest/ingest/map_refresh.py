"""Rebuilding a season's yield map once its logs, corrections or excluded areas have changed."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common import progress
from ...common.crops import find_crop
from ...common.errors import InputError
from ...common.files import atomic, fingerprint
from ...common.moisture import at_moisture
from ...common.parallel import map_tasks
from ...farm.geometry import excluded_mask, field_mask, map_totals
from ...farm.locking import locked
from ...farm.manifest import SourceManifest, load_manifest, part_path
from ...farm.season import Season, load_season
from ...gis.rasters import Raster, read_raster, write_raster

# A map that came without logs is kept under this name while an edited copy stands in for it.
ORIGINAL_FILE = "yield_original.tif"
_EDITED_TAG = "YIELDSAT_EDITED"


def refresh_yield_maps(seasons: Sequence[Season]) -> None:
    """Rebuild the maps that are stale. With none, nothing is locked or written."""
    if stale := list(filter(is_stale, seasons)):
        list(map_tasks(_refresh_or_explain, stale, "Updating yield maps", processes=True))


def try_maps(edited: Sequence[tuple[Season, SourceManifest]]) -> None:
    """Refuse edits, before they are stored, after which a season's map could not be made again."""
    if doubtful := [
        (season, manifest)
        for season, manifest in edited
        if manifest.parts
        and season.has("yield")
        and season.record("yield").get("recipe") != _recipe(season, manifest)
        # The points of a folder that was copied into the farm are stored only with the edit.
        and all(part_path(season, part).exists() for part in manifest.parts)
    ]:
        list(map_tasks(_try_map, doubtful, "Trying the change", processes=True))


def is_stale(season: Season) -> bool:
    manifest = load_manifest(season)
    if manifest.parts and not (season.has("yield") and season.has("points")):
        return True
    return season.has("yield") and season.record("yield").get("recipe") != _recipe(season, manifest)


def rebuild(folder: Path) -> None:
    """Make a season's map and its quality record, unless they are up to date."""
    with locked(folder):
        season = load_season(folder)
        if not is_stale(season):
            return
        manifest, record = load_manifest(season), season.record("yield")
        if record:
            # If the process is killed from here on, the map must count as stale whatever changes.
            season.write_record("yield", record | {"recipe": "unfinished"})
        if manifest.parts:
            from .season_maps import map_logs  # slow to import, and seldom needed

            raster, record = map_logs(season, manifest)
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


def _try_map(edited: tuple[Season, SourceManifest]) -> None:
    from .season_maps import make_map

    season, manifest = edited
    try:
        make_map(season, manifest)
    except InputError as error:
        raise InputError(
            f"Nothing was changed. {season.title} would have no map: {error}"
        ) from error


def _refresh_or_explain(season: Season) -> None:
    try:
        rebuild(season.folder)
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
