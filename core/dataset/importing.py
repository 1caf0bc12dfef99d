"""`import_yieldsat`: the dataset's files into a farm."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from shapely.geometry import shape

from ..common import progress
from ..common.errors import InputError
from ..common.files import safe_name
from ..common.parallel import map_tasks
from ..farm.locking import locked
from ..farm.new_seasons import with_field_ids
from ..farm.overlap import SpatialIndex, is_same_ground, is_same_season
from ..farm.season import METADATA_FILE, Season, end_of, load_season
from ..farm.store import Farm
from . import layout
from .archive import SeasonFiles, open_dataset
from .fields_reader import describe, files_stamp, store
from .steps_reader import link_files, steps_seasons

T = TypeVar("T")


def import_yieldsat(*, input: Path, farm: Path) -> dict[str, Any]:
    with open_dataset(input) as dataset:
        if not (dataset.seasons or dataset.steps_files):
            raise InputError(_nothing_found(input, dataset.packed))
        Farm.open_or_plan(farm)
        for name in dataset.packed:
            progress.warn(f"Unpack {name} to import it.")
        failed: dict[str, str] = {}
        linked = {
            file: len(seasons)
            for file in dataset.steps_files
            if (seasons := _attempt(file.name, failed, steps_seasons, file))
        }
        with progress.stage(0, 0.1):
            found = _describe_all(list(dataset.seasons.values()), farm, failed)
        if not (linked or found):
            raise InputError(_all_failed(failed))
        target = Farm.open_or_create(farm)
        if linked:
            link_files(target, list(linked))
        target.sweep()
        # Held to the end, since other tools cannot see the seasons that are still to come.
        with locked(target.folder), progress.stage(0.1, 1):
            stored = target.seasons()
            index = SpatialIndex(stored, lambda season: shape(season.boundary))
            changed = [pair for pair in found if _needs_import(index, *pair)]
            imported = _store_all(stored, changed, failed)
    if not (linked or imported or len(found) > len(changed)):
        raise InputError(_all_failed(failed))
    for name, cause in sorted(failed.items()):
        progress.warn(f"Skipped {name}: {cause}")
    return {
        "imported": imported,
        "unchanged": len(found) - len(changed),
        "linked": sum(linked.values()),
        "failed": len(failed),
        "failures": failed,
    }


def _describe_all(
    seasons: Sequence[SeasonFiles], farm: Path, failed: dict[str, str]
) -> list[tuple[SeasonFiles, Season]]:
    owners = {safe_name(files.name).casefold(): files.name for files in seasons}

    def describe_checked(files: SeasonFiles) -> Season:
        season = describe(files, farm)
        if (owner := owners[season.id.casefold()]) != files.name:
            raise InputError(f"its folder would be that of {owner}.")
        taken = (season.folder / METADATA_FILE).exists()
        if taken and not _is_earlier_import(files, season):
            raise InputError(f"the farm has another season in the folder {season.id}.")
        return season

    described = map_tasks(
        lambda files: _attempt(files.name, failed, describe_checked, files),
        seasons,
        "Reading metadata",
    )
    return [(files, season) for files, season in zip(seasons, described, strict=True) if season]


def _is_earlier_import(files: SeasonFiles, season: Season) -> bool:
    """Exports number their fields from 1, so one name can mean two fields."""
    stored, new = shape(load_season(season.folder).boundary), shape(season.boundary)
    same_land = is_same_ground(stored, new)
    return same_land and season.record(layout.RECORD).get("name") == files.name


def _needs_import(stored: SpatialIndex[Season], files: SeasonFiles, season: Season) -> bool:
    """False if the files are unchanged, or are the export of a harvest that the farm mapped."""
    if season.record(layout.RECORD).get("files") == files_stamp(files):
        return False
    assert season.harvest_date
    for other in stored.on_ground(shape(season.boundary)):
        is_mapped_here = other.has("yield") and not other.record(layout.RECORD)
        if (
            is_mapped_here
            and other.crop == season.crop
            and is_same_season(end_of(other), season.harvest_date)
        ):
            progress.info(f"Left out {files.name}: the farm has this harvest as {other.title}.")
            return False
    return True


def _store_all(
    stored: Sequence[Season], seasons: Sequence[tuple[SeasonFiles, Season]], failed: dict[str, str]
) -> int:
    # Overlapping seasons of one crop and year stay apart, as the dataset counts them, but they
    # share their field id.
    linked = with_field_ids([season for _, season in seasons], stored)
    placed = [(files, season) for (files, _), season in zip(seasons, linked, strict=True)]
    before = len(failed)

    def store_season(pair: tuple[SeasonFiles, Season]) -> None:
        _attempt(pair[0].name, failed, store, *pair)

    list(map_tasks(store_season, placed, "Importing seasons"))
    return len(placed) - (len(failed) - before)


def _attempt(name: str, failed: dict[str, str], work: Callable[..., T], *given: Any) -> T | None:
    """Note an InputError in `failed` and return None, so that one bad season stops no other."""
    try:
        return work(*given)
    except InputError as error:
        failed[name] = str(error)
        return None


def _nothing_found(source: Path, packed: list[str]) -> str:
    if packed:
        return f"Unpack {packed[0]} first: it cannot be read inside an archive."
    return f"`input`: {source} holds neither a 24-step .nc file nor folders with a metadata-*.json."


def _all_failed(failed: dict[str, str]) -> str:
    name, cause = min(failed.items(), default=("`input`", "it holds no usable season."))
    return f"Nothing could be imported. {name}: {cause}"
