"""What the farm dock's buttons do: bring data in, fetch imagery, forecast, and make packs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from qgis.core import Qgis
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QPushButton, QWidget

from ...bridge import backend
from ...core.common.errors import YieldSatError
from ...core.common.text import name_key
from ...core.farm.season import Season
from ...core.farm.selection import NO_CLIENT
from ...core.farm.store import FARM_FILE
from ..farm.files import read_weather
from ..farm.open_farm import OpenFarm
from ..tool_runner import Results, ToolRunner, chosen
from ..widgets import SUCCESS, WARNING, counted, tell


class FarmActions(QObject):
    added = pyqtSignal()

    def __init__(self, dock: QWidget, iface: QgisInterface, farm: OpenFarm, runner: ToolRunner):
        super().__init__(dock)
        self._dock, self._iface, self._farm, self._runner = dock, iface, farm, runner
        self._stale: set[Path] = set()
        # Queued, so that what follows the last run comes first.
        runner.changed.connect(self.rebuild, Qt.ConnectionType.QueuedConnection)

    def add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._dock, "A folder of harvester files"):
            self.take([Path(folder)])

    def add_files(self) -> None:
        if files := QFileDialog.getOpenFileNames(self._dock, "Harvester files")[0]:
            self.take(list(map(Path, files)))

    def take(self, paths: Sequence[Path]) -> None:
        """Open a farm's folder; look for harvests in anything else."""
        from ..importing.window import ImportWindow

        if len(paths) == 1 and (paths[0] / FARM_FILE).is_file():
            self._farm.open(paths[0])
        else:
            window = ImportWindow(self._dock, paths, self._farm, self._runner.show_setup)
            window.added.connect(self._show)
            window.bring_up()

    def add_fields(self) -> None:
        def done(results: Results) -> None:
            text = f"{counted(results['COUNT'], 'season')} added or updated."
            self._show(Path(results["FARM"]), results["SEASONS"], text)

        self._runner.open_dialog("add_fields", done, farm=self._farm.for_new_data)

    def add_totals(self) -> None:
        self._runner.open_dialog("add_totals", self._catch_up, farm=self._farm.destination)

    def download(self, seasons: Sequence[Season]) -> None:
        def done(results: Results) -> None:
            self._catch_up(results)
            text = f"{counted(results['SCENES'], 'scene')} downloaded."
            warnings = self._runner.warnings
            level = SUCCESS if results["COMPLETE"] and not warnings else WARNING
            tell(self._iface, " ".join([text, *warnings[:2]]), level)

        self._runner.run("download_eo", "Downloading…", done, **chosen(seasons))

    def forecast(self, seasons: Sequence[Season]) -> None:
        day = _simulated_today(self._farm)
        self._runner.open_dialog("predict", self._catch_up, **chosen(seasons), as_of=day)

    def pack(self, seasons: Sequence[Season]) -> None:
        """For the client of the season on show. Several selected seasons also choose the years."""

        def done(results: Results) -> None:
            _open(results["PDF"])
            self._offer_folder("The client pack is ready.", results["OUTPUT"])

        shown = self._farm.season
        shown = shown if shown and shown in seasons else seasons[0]
        client, country = shown.region, shown.country
        # A client of the same name in another country is another client.
        farm = (entry.season for entry in self._farm.entries.values())
        countries = {name_key(season.country) for season in farm if season.region == client} - {""}
        years = {season.year for season in seasons if season.region == client}
        self._runner.open_dialog(
            "field_report",
            done,
            farm=self._farm.destination,
            **{"client": client} if client else {"regions": [NO_CLIENT]},
            countries=[country] if country and len(countries) > 1 else None,
            years=sorted(years) if seasons[1:] else None,
        )

    def update(self) -> None:
        def done(results: Results) -> None:
            self._catch_up(results)
            packs = results["PACKS"]
            text = f"{counted(packs, 'pack')} written." if packs else "No pack has changed."
            if visits := results["VISIT_COUNT"]:
                text += f" {counted(visits, 'place')} to visit."
            if failed := results["FAILED"]:
                text += f" {counted(failed, 'client')} failed: see the dialog's log."
            if lacking := results["NO_FORECAST"]:
                text += f" Set typical yields to forecast for {counted(lacking, 'other client')}."
            self._offer_folder(text, results["OUTPUT"], WARNING if failed or lacking else SUCCESS)

        day = _simulated_today(self._farm)
        self._runner.open_dialog("update_farm", done, farm=self._farm.destination, as_of=day)

    def assess(self) -> None:
        def done(_: Results) -> None:
            self._farm.reload()
            tell(self._iface, "The yield maps are assessed.", SUCCESS)

        self._runner.run("assess_quality", "Assessing…", done, farm=self._farm.destination)

    def rebuild(self, seasons: Iterable[Season] = ()) -> None:
        """Let the yields follow a correction or an exclusion, once no other tool runs."""
        self._stale |= {season.folder for season in seasons}
        if not self._stale or self._runner.busy or not backend.is_ready():
            return
        mapped = (entry.season for entry in self._farm.entries.values() if entry.mapped)
        stale, self._stale = [season for season in mapped if season.folder in self._stale], set()
        if stale:
            self._runner.run("assess_quality", "Rebuilding…", self._catch_up, **chosen(stale))

    def _catch_up(self, _: Results) -> None:
        self._farm.catch_up()

    def _show(self, folder: Path, season_ids: Sequence[str], text: str) -> None:
        self._farm.open(folder, *season_ids)
        self.added.emit()
        tell(self._iface, text, SUCCESS)

    def _offer_folder(self, text: str, folder: str, level: Qgis.MessageLevel = SUCCESS) -> None:
        button = QPushButton("Open its folder")
        button.clicked.connect(lambda: _open(folder))
        tell(self._iface, text, level, button)


def _simulated_today(farm: OpenFarm) -> str | None:
    """The day on which a simulation stopped, if it made all of the standing seasons."""
    standing = [entry.season for entry in farm.entries.values() if not entry.season.harvest_date]
    if standing and all(season.simulated for season in standing):
        with suppress(YieldSatError, OSError, KeyError):  # Its weather is damaged or gone.
            return str(min(read_weather(season)["date"][-1] for season in standing))
    return None


def _open(path: str) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))
