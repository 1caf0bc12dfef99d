"""`export_farm`: some seasons as a farm of their own, which holds nothing of the others."""

import shutil
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import shapely

from ...common import progress
from ...common.errors import InputError
from ...common.files import atomic_folder, fingerprint
from ...farm.geometry import outline
from ...farm.manifest import LOGS_FOLDER, RECORD, LogPart, load_manifest, save_manifest
from ...farm.season import METADATA_FILE, REVIEW_FILE, Season, save_review, save_season
from ...farm.selection import select_seasons
from ...farm.store import Farm
from ...gis.layer_writer import write_layer
from ..points import positions
from .map_refresh import refresh_yield_maps
from .season_maps import part_points
from .updating import updating

# Turns and poor fixes reach this far beyond a boundary. Points further out may be a neighbour's.
MARGIN = 5.0  # m


def export_farm(*, farm: Path, output: Path, **filters: Any) -> dict[str, Any]:
    if output.exists() and any(output.iterdir()):
        raise InputError(f"`output`: {output} is not empty. Choose a new folder.")
    seasons = select_seasons(Farm.open(farm).seasons(), **filters)
    with progress.stage(0, 0.1):
        refresh_yield_maps(seasons)
    with atomic_folder(output) as folder:
        exported = Farm.open_or_create(folder)
        with progress.stage(0.1, 0.5):
            for season in progress.track(seasons, "Copying seasons"):
                _copy_season(season, folder / season.id)
        with progress.stage(0.5, 1):
            with updating(exported) as update:
                update.commit()
            refresh_yield_maps(exported.seasons())
    return {"count": len(seasons), "seasons": [season.id for season in seasons]}


def _copy_season(season: Season, folder: Path) -> None:
    """As a season of its own with its logs inside, which the new farm's ledger then adopts."""
    manifest = load_manifest(season)
    remade = ("points.gpkg", "yield.json") if manifest.parts else ()
    ignored = shutil.ignore_patterns(
        ".*", LOGS_FOLDER, METADATA_FILE, REVIEW_FILE, f"{RECORD}.json", *remade
    )
    shutil.copytree(season.folder, folder, ignore=ignored)
    # The field's id is the name of its first season, which may have been another client's.
    copy = replace(season, folder=folder, field_id=season.id)
    save_season(copy)
    if (season.folder / REVIEW_FILE).exists():
        save_review(folder, season.review)
    parts = [_copy_part(season, part, folder) for part in manifest.parts]
    save_manifest(copy, replace(manifest, parts=parts, notes=[]))


def _copy_part(season: Season, part: LogPart, folder: Path) -> LogPart:
    points = part_points(season, part)
    points = points[shapely.intersects_xy(outline(season).buffer(MARGIN), *positions(points))]
    name = fingerprint(season.id, part.id)
    write_layer(folder / LOGS_FOLDER / f"{name}.parquet", points.reset_index(drop=True))
    return replace(
        part,
        id=name,
        stored_as=name,
        rows=None,
        points=len(points),
        point=len(points) // 2,
        file=PurePosixPath(part.file).name,
        digest=name,
        crop=season.crop,
        moisture={},
    )
