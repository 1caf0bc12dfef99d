"""Making the seasons' folders follow the ledger, in an order that a kill cannot spoil.

The ledger is written first, with both the old and the new state of every folder. So after a kill
the next update can tell a person's change from unfinished work, and finishes the latter.
"""

import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from shapely.geometry import shape

from ...common import progress
from ...common.errors import InputError
from ...common.files import atomic_folder, fingerprint, to_json
from ...common.publishing import move
from ...farm.forecasts import tie_forecast
from ...farm.ledger import Ledger, StoredSeason, save_ledger
from ...farm.locking import locked
from ...farm.manifest import LOGS_FOLDER, RECORD, SourceManifest, points_path, save_manifest
from ...farm.overlap import SpatialIndex
from ...farm.season import (
    Review,
    Season,
    describe_season,
    load_review,
    save_review,
    save_season,
    with_corrections,
)
from ...farm.store import RETIRED_FOLDER, SOURCES_FOLDER, Farm
from .inheritance import inherit
from .placement import PlacedSeason

_MADE_FROM_LOGS = ("yield.tif", "yield.json", "quality.json", "points.gpkg")


def mark_changes(placed: Sequence[PlacedSeason], ledger: Ledger) -> None:
    for season in placed:
        stored, wanted = ledger.seasons.get(season.stored.id), _entry(season)
        season.changed = (
            stored is None or replace(stored, key=wanted.key, sources=wanted.sources) != wanted
        )


def store(
    farm: Farm,
    ledger: Ledger,
    placed: Sequence[PlacedSeason],
    existing: Mapping[str, Season],
    staging: Path,
) -> list[Season]:
    """Returns the seasons that have been retired: moved to a folder of their own, and kept."""
    changed = [season for season in placed if season.changed]
    wanted = {season.stored.id: _entry(season) for season in placed}
    retired = [
        season
        for name, season in existing.items()
        if name not in wanted and season.folder.parent == farm.folder
    ]
    farm.mark_current_format()
    (farm.folder / SOURCES_FOLDER).mkdir(exist_ok=True)
    for name in {harvest.points for harvest in ledger.harvests}:
        if not points_path(farm.folder, name).exists():
            move(points_path(staging, name), points_path(farm.folder, name))
    if changed or retired:
        ledger.unfinished = True
        for season in changed:
            ledger.seasons[season.stored.id] = _either(
                ledger.seasons.get(season.stored.id), wanted[season.stored.id]
            )
        save_ledger(farm, ledger)
        _write_folders(farm, changed, existing, ledger)
        for old in retired:
            (farm.folder / RETIRED_FOLDER).mkdir(exist_ok=True)
            move(old.folder, farm.folder / RETIRED_FOLDER / old.id)
    kept = {
        name: replace(ledger.seasons[name], retired=True)
        for name in existing.keys() - wanted.keys()
    }
    ledger.seasons, ledger.unfinished = dict(sorted((kept | wanted).items())), False
    save_ledger(farm, ledger)
    _delete_unused_points(farm, {harvest.points for harvest in ledger.harvests})
    return retired


def _entry(placed: PlacedSeason) -> StoredSeason:
    return StoredSeason(
        key=placed.draft.key,
        sources=placed.draft.sources,
        has_logs=bool(placed.draft.logs),
        descriptions=[fingerprint(describe_season(placed.stored))],
        reviews=[asdict(placed.stored.review)],
        manifest=fingerprint(asdict(placed.manifest)),
    )


def _either(old: StoredSeason | None, new: StoredSeason) -> StoredSeason:
    """The entry while the folder may be in either state. The new one stands last."""
    return replace(
        new,
        has_logs=new.has_logs or bool(old and old.has_logs),
        descriptions=[*(old.descriptions if old else []), *new.descriptions],
        reviews=[*(old.reviews if old else [asdict(Review())]), *new.reviews],
        manifest="",
    )


def _write_folders(
    farm: Farm, changed: Sequence[PlacedSeason], existing: Mapping[str, Season], ledger: Ledger
) -> None:
    for placed in changed:
        if placed.earlier and placed.earlier.folder != placed.stored.folder:
            move(placed.earlier.folder, placed.stored.folder)
    moved = {placed.stored.id: placed.stored.folder for placed in changed}
    donors = [
        replace(season, folder=moved.get(name, season.folder)) for name, season in existing.items()
    ]
    index = SpatialIndex(donors, lambda season: shape(season.boundary))
    # First for all, while every donor's folder is still as it was.
    for placed in changed:
        placed.stored.folder.mkdir(exist_ok=True)
        if not placed.earlier or placed.earlier.boundary is not placed.stored.boundary:
            with locked(placed.stored.folder):
                inherit(placed.stored, placed.manifest, index.on_ground(placed.draft.outline))
    for placed in progress.track(changed, "Storing seasons"):
        with locked(placed.stored.folder):
            _write_folder(placed, ledger.seasons[placed.stored.id])


def _write_folder(placed: PlacedSeason, entry: StoredSeason) -> None:
    season, manifest = placed.stored, placed.manifest
    if entry.has_logs and not manifest.parts:
        with atomic_folder(season.folder, obsolete=_MADE_FROM_LOGS):
            pass  # Unlike `unlink`, it has QGIS close these files, as Windows demands.
    if season.has("yield") and not manifest.parts:
        # A map that came without logs is cut to any boundary but the one that it came with.
        manifest = replace(manifest, clipped=manifest.clipped or not placed.draft.adopted_from)
    if to_json(asdict(manifest)) != to_json(season.record(RECORD) or asdict(SourceManifest())):
        save_manifest(season, manifest)
    if placed.earlier and placed.earlier.traced != season.traced and season.has("yield"):
        # Its tonnes are counted in another way, even if the outline is the same.
        season.write_record("yield", season.record("yield") | {"recipe": "unfinished"})
    if placed.earlier:
        tie_forecast(with_corrections(replace(placed.earlier, folder=season.folder)))
    # A review that is damaged, or that a person has just changed again, is left alone.
    with suppress(InputError):
        found = load_review(season.folder)
        if found != season.review and asdict(found) in entry.reviews:
            save_review(season.folder, season.review)
    if not placed.earlier or fingerprint(describe_season(placed.earlier)) != entry.descriptions[-1]:
        save_season(season)
    shutil.rmtree(season.folder / LOGS_FOLDER, ignore_errors=True)


def _delete_unused_points(farm: Farm, used: Collection[str]) -> None:
    for path in (farm.folder / SOURCES_FOLDER).glob("*.parquet"):
        if path.stem not in used:
            with suppress(
                OSError
            ):  # Another tool is reading it, and a later update will try again.
                path.unlink()
