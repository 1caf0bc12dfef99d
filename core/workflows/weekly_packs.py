"""The packs of a weekly run: only those that would change, several at a time."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from ..advice.pack.earlier import language_in
from ..advice.weekly_folder import PACK, PackShelf
from ..common import release
from ..common.crops import known_crop
from ..common.errors import YieldSatError
from ..common.files import fingerprint
from ..common.parallel import map_tasks
from ..common.text import name_key
from ..farm.season import Season
from ..farm.selection import NO_CLIENT
from ..gis.output_folder import set_aside_changes
from .advice import field_report

_PAGES_FOR_PROCESSES = 200  # Fewer are written before the processes have loaded their libraries.
# A season's files that every run may rewrite. Of these, `PackOrder.content` has what matters.
_REWRITTEN = ("prediction.", "visits.", "sentinel2.json", "weather.", ".")
_UNSET: dict[str, Any] = {
    **dict.fromkeys(("input", "boundaries", "input_unit", "crop", "input_moisture")),
    **dict.fromkeys(("profit", "zones")),
    **dict.fromkeys(("comparisons", "prescriptions", "crops", "fields", "labels"), ()),
}


@dataclass(frozen=True)
class PackOrder:
    client: str
    country: str  # only where several countries have a client of this name
    title: str
    seasons: Sequence[Season]
    years: Sequence[int]
    day: date
    style: dict[str, Any]  # parameters of field_report
    content: object  # what the forecasts and the visits say, without their own day

    @property
    def owner(self) -> tuple[str, str]:
        return name_key(self.client), name_key(self.country)

    @property
    def inputs(self) -> str:
        stamps = [_stamp(season) for season in self.seasons if season.year in self.years]
        return fingerprint(release.version(), *self.style.values(), stamps, self.content)


class PackResult(NamedTuple):
    status: str  # updated, unchanged or failed
    folder: Path | None
    error: str = ""


def write_packs(orders: Sequence[PackOrder], output: Path) -> list[PackResult]:
    shelf = PackShelf(output)
    folders = [shelf.folder_of(order.owner, order.title) for order in orders]
    orders = list(map(_with_language, orders, folders))
    inputs = [order.inputs for order in orders]
    results = [PackResult("unchanged", folder) for folder in folders]
    due = [
        row for row, order in enumerate(orders) if not shelf.is_current(order.owner, inputs[row])
    ]
    pages = sum(season.year in orders[row].years for row in due for season in orders[row].seasons)
    # Drawing gains nothing from threads, and is not safe in them.
    workers = None if due[1:] and pages >= _PAGES_FOR_PROCESSES else 1
    tasks = [(orders[row], folders[row]) for row in due]
    errors = map_tasks(_write, tasks, "Writing packs", workers=workers, processes=True, fewest=2)
    for row, error in zip(due, errors, strict=True):
        if error:
            results[row] = PackResult("failed", None, error)
        else:
            shelf.note(orders[row].owner, inputs[row])
            results[row] = PackResult("updated", folders[row])
    return results


def _with_language(order: PackOrder, folder: Path) -> PackOrder:
    """A pack is unchanged whether its language was given or kept."""
    first, farm = order.style["first_language"], order.seasons[0].folder.parent
    language = order.style["language"] or language_in(folder, first, farm, order.client)
    return replace(order, style=order.style | {"language": language, "first_language": language})


def fault_text(error: Exception) -> str:
    return str(error) if isinstance(error, YieldSatError | OSError) else repr(error)


def _write(task: tuple[PackOrder, Path]) -> str:
    """Returns why it failed, or nothing."""
    order, folder = task
    try:
        set_aside_changes(folder, PACK)
        field_report(
            farm=order.seasons[0].folder.parent,
            opened=order.seasons,
            client=order.client or None,
            regions=[order.client or NO_CLIENT],
            countries=[order.country] if order.country else [],
            years=order.years,
            as_of=order.day,
            output=folder,
            **_UNSET | order.style,
        )
    except Exception as error:  # Even a fault of ours must not cost the other clients their pack.
        return fault_text(error)
    return ""


def _stamp(season: Season) -> str:
    """Changes with the season's files and its row of the crop table."""
    with os.scandir(season.folder) as entries:
        files = {
            entry.name: (entry.stat().st_size, entry.stat().st_mtime_ns)
            for entry in entries
            if entry.is_file() and not entry.name.startswith(_REWRITTEN)
        }
    return repr((season.id, known_crop(season.crop), sorted(files.items())))
