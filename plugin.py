"""The plugin as QGIS sees it. Docks and dialogs load on first use, to keep QGIS's start quick."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QAction

from .bridge import backend, settings
from .processing_provider.dialogs.reloading import close_dialogs, reattach_designers
from .processing_provider.provider import Provider
from .resources import icon

if TYPE_CHECKING:
    from .ui.docks import Docks
    from .ui.setup import SetupDialog


class YieldSatPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface  # None in qgis_process
        self.provider: Provider | None = None
        self._docks: Docks | None = None
        self._setup: SetupDialog | None = None
        self._undo: list[Callable[[], object]] = []

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = provider = Provider()
            QgsApplication.processingRegistry().addProvider(provider)
            provider.refreshAlgorithms()
            settings.changes.applied.connect(provider.refreshAlgorithms)

    def initGui(self) -> None:
        from .ui import options_entry, setup_notice, tasks

        self.initProcessing()
        reattach_designers()
        settings.share_crop_table()
        menu = self.iface.pluginMenu().addMenu(icon("yieldsat"), "&YieldSAT")
        toolbar = self.iface.addToolBar("YieldSAT")
        toolbar.setObjectName("YieldSatToolbar")
        for name, text, run, in_toolbar in (
            ("quality", "&Farm", self.show_quality, True),
            ("series", "&Time series", self.show_series, True),
            ("demo", "Open &demo farm", self.open_demo, False),
            ("setup", "Set up &backend…", self.show_setup, False),
            ("yieldsat", "&Options…", self.show_options, False),
        ):
            action = QAction(icon(name), text, menu)
            action.setObjectName(f"YieldSat{run.__name__.title().replace('_', '')}")
            action.triggered.connect(lambda _checked, run=run: run())
            menu.addAction(action)
            if in_toolbar:
                toolbar.addAction(action)
        options = options_entry.OptionsEntry()
        self.iface.registerOptionsWidgetFactory(options)
        settings.changes.farm_made.connect(self.show_farm)
        self._undo = [
            lambda: settings.changes.farm_made.disconnect(self.show_farm),
            close_dialogs,
            tasks.abandon_all,
            setup_notice.offer_setup(self.iface, self.show_setup),
            lambda: self.iface.unregisterOptionsWidgetFactory(options),
            lambda: self.iface.pluginMenu().removeAction(menu.menuAction()),
            lambda: self.iface.mainWindow().removeToolBar(toolbar),
            menu.deleteLater,
            toolbar.deleteLater,
        ]

    def unload(self) -> None:
        if self._docks is not None:
            self._docks.unload()
        for undo in self._undo:
            undo()
        if self._setup is not None:
            self._setup.deleteLater()
        if self.provider is not None and not sip.isdeleted(self.provider):
            settings.changes.applied.disconnect(self.provider.refreshAlgorithms)
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider, self._docks, self._setup, self._undo = None, None, None, []

    @property
    def docks(self) -> "Docks":
        if self._docks is None:
            from .ui.docks import Docks

            self._docks = Docks(self.iface, self.show_setup, self.open_demo)
        return self._docks

    def show_quality(self) -> None:
        self.docks.show_quality()

    def show_series(self) -> None:
        backend.expose_pyqtgraph()
        self.docks.show_series()

    def show_farm(self, folder: Path) -> None:
        self.docks.open_farm(folder)
        self.show_series()
        self.show_quality()

    def open_demo(self) -> None:
        from .ui.demo import open_demo

        if backend.is_ready():
            open_demo(self.iface, self.show_farm)
        else:
            self.show_setup()

    def show_setup(self) -> None:
        from .ui.setup import SetupDialog

        if self._setup is None:
            self._setup = SetupDialog(self.iface.mainWindow())
        self._setup.bring_up()

    def show_options(self) -> None:
        self.iface.showOptionsDialog(self.iface.mainWindow(), "YieldSatOptions")
