"""Writing planned seasons into the farm, in an order that is safe if the run is killed."""

import shutil
from collections.abc import Sequence

from ...common import progress
from ...farm.locking import LOCK_FILE, locked
from ...farm.manifest import LOGS_FOLDER, RECORD, SourceManifest, part_path, save_manifest
from ...farm.registry import Registry
from ...farm.season import METADATA_FILE, Season
from .season_matching import SeasonDraft

_MADE_FROM_LOGS = ("yield.tif", "yield.json", "quality.json", "points.gpkg")


def store(registry: Registry, drafts: Sequence[SeasonDraft]) -> None:
    """The manifest is written last: until then, a rerun finds its files missing and reads them."""
    for draft in progress.track([draft for draft in drafts if draft.changed], "Storing seasons"):
        if draft.manifest.parts:
            _store(registry, draft)
        else:
            _empty(draft.season)


def _store(registry: Registry, draft: SeasonDraft) -> None:
    folder = draft.season.folder
    (folder / LOGS_FOLDER).mkdir(parents=True, exist_ok=True)
    with locked(folder):
        for part_id, staged in draft.incoming.items():
            staged.replace(part_path(folder, part_id))
        registry.save(draft.season)
        save_manifest(draft.season, draft.manifest)


def _empty(season: Season) -> None:
    """Clear a season whose logs have all moved. Delete it, unless it holds other data."""
    folder = season.folder
    with locked(folder):
        for name in _MADE_FROM_LOGS:
            (folder / name).unlink(missing_ok=True)
        save_manifest(season, SourceManifest())
        ours = {METADATA_FILE, f"{RECORD}.json", LOGS_FOLDER, LOCK_FILE}
        if not season.traced or {path.name for path in folder.iterdir()} - ours:
            progress.warn(f"The logs of {season.id} now belong to another season.")
            return
        (folder / METADATA_FILE).unlink()
    shutil.rmtree(folder, ignore_errors=True)
