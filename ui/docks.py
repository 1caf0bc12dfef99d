"""The two docks, made when first asked for, and the farm and map that they share."""

from collections.abc import Callable
from pathlib import Path

from qgis.gui import QgisInterface, QgsMessageBarItem
from qgis.PyQt.QtCore import Qt

from ..bridge import settings
from .background import BackgroundReader
from .canvas import SeasonMap
from .farm.open_farm import OpenFarm
from .farm_dock import FarmDock
from .widgets import tell, withdraw_notices


class Docks:
    def __init__(
        self,
        iface: QgisInterface,
        show_setup: Callable[[], None] = lambda: None,
        open_demo: Callable[[], None] = lambda: None,
    ) -> None:
        self.iface, self._show_setup, self._open_demo = iface, show_setup, open_demo
        self._warnings: list[QgsMessageBarItem] = []
        self.farm = OpenFarm()
        self.map = SeasonMap(iface.mapCanvas(), self.farm)
        self.quality: FarmDock | None = None
        self.series: FarmDock | None = None
        self.farm.failed.connect(self._warn)
        self.farm.reloading.connect(self._withdraw_warnings)
        self.farm.opened.connect(self._remember_farm)
        self.farm.listed.connect(self._choose_first)
        self.farm.found.connect(self.map.zoom_to_season)
        settings.changes.applied.connect(self.farm.updated)

    def show_quality(self) -> None:
        if self.quality is None:
            from .quality.dock import QualityDock

            self.quality = QualityDock(self.iface, self.farm, self.map, self._show_setup)
            self._add(self.quality, Qt.DockWidgetArea.RightDockWidgetArea, lines=35)
        self._raise(self.quality)

    def show_series(self) -> None:
        if self.series is None:
            try:
                import pyqtgraph  # noqa: F401
            except ImportError as error:
                self._warn(
                    f"The time series needs pyqtgraph, which QGIS cannot load ({error}). "
                    "Install the backend under Settings > Options > YieldSAT, which brings it."
                )
                return
            from .series.dock import SeriesDock

            self.series = SeriesDock(self.iface, self.farm, self.map)
            self._add(self.series, Qt.DockWidgetArea.BottomDockWidgetArea, lines=26)
        self._raise(self.series)

    def open_farm(self, path: str | Path) -> None:
        self.farm.open(Path(path))

    def unload(self) -> None:
        settings.changes.applied.disconnect(self.farm.updated)
        withdraw_notices(self.iface)  # A button such as Undo needs the docks.
        for dock in self._docks():
            dock.visibilityChanged.disconnect(self._follow_docks)
            dock.shut_down()
            for reader in dock.findChildren(BackgroundReader):
                reader.stop()
            self.iface.removeDockWidget(dock)
            dock.deleteLater()
        self.quality = self.series = None
        self.farm.close()
        self.map.remove()

    def _docks(self) -> list[FarmDock]:
        return [dock for dock in (self.quality, self.series) if dock is not None]

    def _add(self, dock: FarmDock, area: Qt.DockWidgetArea, *, lines: int) -> None:
        """Restore the dock's last position, or put it in `area`, sized in `lines` of text."""
        size, window = dock.fontMetrics().height() * lines, self.iface.mainWindow()
        dock.visibilityChanged.connect(self._follow_docks)
        dock.add_first_step("Try the demo farm", self._open_demo, is_last=True)
        if window.restoreDockWidget(dock):
            return
        self.iface.addDockWidget(area, dock)
        if area == Qt.DockWidgetArea.BottomDockWidgetArea:
            window.resizeDocks([dock], [min(size, window.height() // 2)], Qt.Orientation.Vertical)
        else:
            window.resizeDocks([dock], [min(size, window.width() // 2)], Qt.Orientation.Horizontal)

    def _raise(self, dock: FarmDock) -> None:
        dock.setUserVisible(True)
        dock.setFocus()
        self._follow_docks()
        last = settings.LAST_FARM.value
        if self.farm.store is None and last and Path(last).is_dir():
            self.open_farm(last)

    def _follow_docks(self) -> None:
        """Closing the docks clears the map and stops the watch on the farm."""
        closed = [dock for dock in self._docks() if dock.isHidden()]
        for dock in closed:
            dock.put_tools_away()
        in_use = len(closed) < len(self._docks())
        self.map.set_in_use(in_use)
        self.farm.watch(in_use)

    def _choose_first(self) -> None:
        entries = self.farm.entries
        if entries and self.farm.current is None:
            unlabelled = (key for key, entry in entries.items() if entry.awaits_label)
            self.farm.choose(next(unlabelled, next(iter(entries))))
            self.map.zoom_to_season()

    def _remember_farm(self) -> None:
        if self.farm.store:
            settings.LAST_FARM.set(str(self.farm.store.folder))

    def _warn(self, text: str) -> None:
        self._warnings.append(tell(self.iface, text))

    def _withdraw_warnings(self) -> None:
        for item in self.iface.messageBar().items():
            if item in self._warnings:
                self.iface.messageBar().popWidget(item)
        self._warnings.clear()
