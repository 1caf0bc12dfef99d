"""`export_yieldsat`: a farm in one of the dataset's formats."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..common import progress
from ..common.errors import InputError, OutputError
from ..common.files import atomic_folder
from ..common.parallel import map_tasks
from ..dataset import layout
from ..dataset.fields_writer import write_season
from ..dataset.naming import NamedSeason, name_seasons
from ..dataset.steps_writer import write_steps
from ..farm.season import Season
from ..farm.selection import select_seasons
from ..farm.store import Farm
from ..harvest.ingest.map_refresh import refresh_yield_maps


def export_yieldsat(
    *, farm: Path, format: str, output: Path, provider: str, **filters: Collection[Any]
) -> dict[str, Any]:
    seasons = Farm.open(farm).seasons()
    selected = select_seasons(seasons, **filters)
    refresh_yield_maps(selected)
    # Numbered over the whole farm, so that a filter does not rename a season.
    names = name_seasons(seasons, provider)
    harvested = [names[each.id] for each in selected if _is_mapped(each)]
    if not harvested:
        raise InputError("No season has a yield map to export.")
    if left_out := len(selected) - len(harvested):
        progress.warn(f"Left out {left_out} seasons that have no yield map or no harvest date.")
    with atomic_folder(output) as folder:
        if format == "fields":
            list(map_tasks(partial(write_season, root=folder), harvested, "Writing seasons"))
            _refuse_leftovers(output, folder)
        else:
            _write_countries(folder, harvested)
    return {"seasons": len(harvested), "names": {each.season.id: each.name for each in harvested}}


def _is_mapped(season: Season) -> bool:
    pixels = season.record("yield").get("pixels")
    return bool(season.harvest_date) and season.has("yield") and pixels != 0


def _write_countries(folder: Path, seasons: Sequence[NamedSeason]) -> None:
    done = 0
    for country in sorted({each.country for each in seasons}):
        own = [each for each in seasons if each.country == country]
        with progress.stage(done / len(seasons), (done + len(own)) / len(seasons)):
            write_steps(folder / country / layout.STEPS_FILE, own)
        done += len(own)


def _refuse_leftovers(output: Path, new: Path) -> None:
    """Files of an earlier export that this one does not replace would pass for part of it."""
    for metadata in output.glob(f"*/*/{layout.METADATA_FILE.format(name='*')}"):
        data = [*metadata.parent.glob("*/*.tif"), *metadata.parent.glob("*/*.csv")]
        for path in (old.relative_to(output) for old in (metadata, *data)):
            if not (new / path).exists():
                raise OutputError(
                    f"`output` holds {path} from a different export. Choose an empty folder."
                )
