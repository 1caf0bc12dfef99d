"""The farm and the season that both docks show."""

from collections.abc import Iterable
from pathlib import Path

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.common.errors import YieldSatError
from ...core.farm.season import Season
from ...core.farm.store import FARM_FILE, Farm
from ...processing_provider.definitions import work_folder
from ..background import BackgroundReader
from .listing import Listing, SeasonEntry, list_farm, read_entry

# File watchers miss changes on shared drives, and on Windows they hold the folder.
POLL_MILLISECONDS = 3000
FIRST_FARM = "My farm"


class OpenFarm(QObject):
    opened = pyqtSignal()
    listed = pyqtSignal()  # seasons came or went
    updated = pyqtSignal()  # seasons changed in place
    chosen = pyqtSignal()  # `current` is another season, or none
    found = pyqtSignal(list)  # the ids that the farm was opened for; `current` is the first
    failed = pyqtSignal(str)
    reloading = pyqtSignal()  # Faults that remain will be reported again.

    def __init__(self) -> None:
        super().__init__()
        self.store: Farm | None = None
        self.entries: dict[str, SeasonEntry] = {}
        self.is_listed = False
        self._current: str | None = None
        self._wanted: tuple[str, ...] = ()
        self._reported: set[str] = set()
        self._reader = BackgroundReader(self, self._report)
        self._poll = QTimer(self, interval=POLL_MILLISECONDS, timeout=self.catch_up)

    @property
    def busy(self) -> bool:
        return self._reader.busy

    @property
    def current(self) -> SeasonEntry | None:
        return self.entries.get(self._current or "")

    @property
    def season(self) -> Season | None:
        return self.current.season if self.current else None

    @property
    def destination(self) -> Path:
        """The open farm's folder, or else that of a first one."""
        return self.store.folder if self.store else work_folder() / FIRST_FARM

    @property
    def for_new_data(self) -> Path:
        """Real harvests and fields do not belong among simulated ones."""
        is_simulated = any(entry.season.simulated for entry in self.entries.values())
        return work_folder() / FIRST_FARM if is_simulated else self.destination

    def beside(self, name: str) -> Path:
        """A folder for outputs, named after the farm."""
        return self.destination.with_name(f"{self.destination.name} {name}")

    def open(self, folder: Path, *season_ids: str) -> None:
        try:
            # As in the demo's folder, a farm may be the only one in the folder that was chosen.
            inner = [] if (folder / FARM_FILE).exists() else list(folder.glob(f"*/{FARM_FILE}"))
            store = Farm.open(inner[0].parent if len(inner) == 1 else folder)
        except (YieldSatError, OSError) as error:
            self.failed.emit(str(error))
            return
        self._wanted = season_ids
        if store != self.store:
            self.choose(None)
            self.store, self.entries, self.is_listed = store, {}, False
            self.opened.emit()
        self.reload()

    def reload(self) -> None:
        self._reported.clear()
        self.reloading.emit()
        self._list({})

    def catch_up(self) -> None:
        """Take in what tools and other people have written."""
        if not self.busy:
            self._list(dict(self.entries))

    def watch(self, active: bool) -> None:
        if not active:
            self._poll.stop()
        elif not self._poll.isActive():
            self._poll.start()

    def choose(self, season_id: str | None) -> None:
        if season_id != self._current:
            if season_id:
                self._read_again(season_id)
            if self._poll.isActive():
                self._poll.start()  # Put off the next poll while this season's files are read.
            self._current = season_id
            self.chosen.emit()

    def refresh(self, season_ids: Iterable[str]) -> None:
        """Show at once what was just written to these seasons."""
        self._reader.cancel()  # It may have read them before the change.
        for season_id in season_ids:
            self._read_again(season_id)
        self.updated.emit()

    def close(self) -> None:
        self._poll.stop()
        self._reader.stop()

    def _read_again(self, season_id: str) -> None:
        try:
            if entry := self.entries.get(season_id):
                self.entries[season_id] = read_entry(entry.season.folder)
        except (YieldSatError, OSError) as error:
            self._report(str(error))

    def _list(self, known: dict[str, SeasonEntry]) -> None:
        if store := self.store:
            self._reader.request(lambda: list_farm(store, known), self._take)

    def _take(self, listing: Listing) -> None:
        if listing.faults:
            others = len(listing.faults) - 1
            more = f" {others:,} more cannot be read either." if others else ""
            self._report(f"A season is left out. {listing.faults[0]}{more}")
        old, self.entries = self.entries, listing.entries
        if self._current not in self.entries:
            self.choose(None)
        if not self.is_listed or old.keys() != self.entries.keys():
            self.is_listed = True
            self.listed.emit()
        if any(self.entries.get(key, entry) is not entry for key, entry in old.items()):
            self.updated.emit()
        wanted, self._wanted = [key for key in self._wanted if key in self.entries], ()
        if wanted:
            self.choose(wanted[0])
            self.found.emit(wanted)

    def _report(self, fault: str) -> None:
        if fault not in self._reported:
            self._reported.add(fault)
            self.failed.emit(fault)
