"""The packs of a weekly run: only those that would change, several at a time."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from shapely.geometry import shape

from ..advice.pack.earlier import kept_style, with_crops_named
from ..advice.weekly_folder import PACK, PackShelf
from ..common import progress, release
from ..common.crops import known_crop
from ..common.errors import YieldSatError
from ..common.files import fingerprint
from ..common.pack_folders import KEPT_STYLE
from ..common.parallel import in_background, map_tasks
from ..common.text import name_key
from ..farm.season import Season
from ..farm.selection import NO_CLIENT
from ..gis.output_folder import set_aside_changes
from .advice import field_report

_PAGES_FOR_PROCESSES = 200  # Fewer are written before the processes have loaded their libraries.
_MOST_PROCESSES = 4  # Each takes 0.5 GB, beside QGIS and the forecasts.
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
    def pages(self) -> int:
        return sum(season.year in self.years for season in self.seasons)

    @property
    def inputs(self) -> str:
        stamps = [_stamp(season) for season in self.seasons if season.year in self.years]
        return fingerprint(release.version(), *self.style.values(), stamps, self.content)


class PackResult(NamedTuple):
    status: str  # updated, unchanged or failed
    folder: Path | None
    error: str = ""


class _Task(NamedTuple):
    order: PackOrder
    folder: Path
    inputs: str


class PackWriter(ExitStack):
    """Many packs are written by other processes, while this one goes on to the next forecasts.

    Drawing gains nothing from threads, and is not safe in them.
    """

    def __init__(self, output: Path, clients: int) -> None:
        super().__init__()
        self._shelf, self._processes = PackShelf(output), min(clients, _MOST_PROCESSES)
        self._results: dict[tuple[str, str], PackResult] = {}
        self._due: list[_Task] = []
        self._start: Callable[[_Task], Callable[[], str]] | None = None
        self._started: list[tuple[_Task, Callable[[], str]]] = []

    def expect(self, pages: int) -> None:
        """Start the processes if these pages are worth it. They take a second or two to load."""
        if pages >= _PAGES_FOR_PROCESSES and self._processes > 1 and not self._start:
            processes = in_background(_write, _load_libraries, self._processes)
            self._start = self.enter_context(processes)

    def add(self, order: PackOrder) -> None:
        folder = self._shelf.folder_of(order.owner, order.title)
        order = _with_kept_style(order, folder)
        if self._shelf.is_current(order.owner, inputs := order.inputs):
            self._results[order.owner] = PackResult("unchanged", folder)
            return
        self._due.append(_Task(order, folder, inputs))
        if self._due[1:]:
            self.expect(sum(task.order.pages for task in self._due))
        if self._start:
            with suppress(BrokenExecutor):
                for task in self._due[len(self._started) :]:
                    self._started.append((task, self._start(task)))

    def finish(self) -> dict[tuple[str, str], PackResult]:
        """By owner. What the other processes did not finish is written here.

        One may have died for lack of memory, and only this one can ask QGIS to close a file.
        """
        share = len(self._started) / max(len(self._due), 1)
        with progress.stage(0, share):
            for task, wait in progress.track(self._started, "Writing packs"):
                with suppress(BrokenExecutor):
                    if not wait():
                        self._note(task)
        self.close()
        left = [task for task in self._due if task.order.owner not in self._results]
        with progress.stage(share, 1):
            errors = map_tasks(_write, left, "Writing packs", workers=1)
            for task, error in zip(left, errors, strict=True):
                if error:
                    self._results[task.order.owner] = PackResult("failed", None, error)
                else:
                    self._note(task)
        return self._results

    def _note(self, task: _Task) -> None:
        self._shelf.note(task.order.owner, task.inputs)
        self._results[task.order.owner] = PackResult("updated", task.folder)


def _with_kept_style(order: PackOrder, folder: Path) -> PackOrder:
    """A pack is unchanged whether its settings were given or kept."""
    own = [row for row in order.seasons if name_key(row.region) == name_key(order.client)]
    shown = [season for season in own if season.year in order.years]
    fields = [(season.field, shape(season.boundary)) for season in own]
    kept = kept_style(order.style, folder, order.seasons[0].folder.parent, order.client, fields)
    kept = with_crops_named(kept, (known_crop(season.crop) for season in shown))
    return replace(order, style=kept | {"comment": order.style["comment"]})


def fault_text(error: Exception) -> str:
    return str(error) if isinstance(error, YieldSatError | OSError) else repr(error)


def _load_libraries() -> None:
    from ..advice.pack import tool  # noqa: F401


def _write(task: _Task) -> str:
    """Returns why it failed, or nothing."""
    order, folder, _ = task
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
            reset_style=KEPT_STYLE,  # The order has them all.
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
