"""The base class of both docks: a toolbar that opens a farm, and a page for when none is open."""

from collections.abc import Callable
from pathlib import Path

from qgis.gui import QgisInterface, QgsDockWidget, QgsMapTool
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QAction,
    QFileDialog,
    QPushButton,
    QStackedWidget,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from .canvas import SeasonMap
from .farm.open_farm import OpenFarm
from .theme import theme_icon
from .widgets import arrange, plain_label, tell


class FarmDock(QgsDockWidget):
    WELCOME = "Open a farm, or make one with Add harvests in the dock Farm."

    def __init__(self, iface: QgisInterface, farm: OpenFarm, season_map: SeasonMap, title: str):
        super().__init__(title, iface.mainWindow())
        self.iface, self.farm, self.map = iface, farm, season_map
        self._title, self._subject = title, ""
        self._tools: list[QgsMapTool] = []

        self.toolbar = self.new_toolbar()
        self.add_button("mActionFileOpen", "Open a farm…", self.browse)
        self.body = QWidget()
        self.notice = plain_label()
        self._pages = QStackedWidget()
        self._pages.addWidget(self._notice_page())
        self._pages.addWidget(self.body)

        self.setWidget(QWidget())
        self.rows = arrange(
            QVBoxLayout(self.widget()), self.toolbar, self._pages, stretch=self._pages
        )
        self.rows.setSpacing(0)

        farm.opened.connect(self._show_state)
        farm.listed.connect(self._show_state)
        self._show_state()

    def browse(self) -> None:
        start = str(self.farm.store.folder.parent) if self.farm.store else ""
        if folder := QFileDialog.getExistingDirectory(self, "Open a farm", start):
            self.farm.open(Path(folder))

    def new_toolbar(self) -> QToolBar:
        toolbar = QToolBar()
        toolbar.setIconSize(self.iface.iconSize(True))
        return toolbar

    def add_button(self, icon: str, text: str, run: Callable[[], object]) -> QAction:
        button = self.toolbar.addAction(theme_icon(icon), text)
        button.triggered.connect(lambda: run())
        return button

    def add_tool(self, tool: QgsMapTool, icon: str, text: str) -> QAction:
        """A toolbar button that switches a map tool on and off."""
        canvas = self.iface.mapCanvas()

        def switch() -> None:
            if canvas.mapTool() is tool:
                canvas.unsetMapTool(tool)
            else:
                canvas.setMapTool(tool)

        button = self.add_button(icon, text, switch)
        button.setCheckable(True)
        tool.setAction(button)
        self._tools.append(tool)
        return button

    def add_first_step(
        self, text: str, run: Callable[[], object], *, is_last: bool = False
    ) -> QPushButton:
        """A button on the page that shows while there are no seasons; by default its first."""
        button = QPushButton(text)
        button.setMinimumWidth(self.fontMetrics().height() * 13)
        button.clicked.connect(lambda: run())
        place = self.first_steps.count() if is_last else 0
        self.first_steps.insertWidget(place, button, alignment=Qt.AlignmentFlag.AlignHCenter)
        return button

    def warn(self, text: str) -> None:
        tell(self.iface, text)

    def put_tools_away(self) -> None:
        for tool in self._tools:
            self.iface.mapCanvas().unsetMapTool(tool)

    def shut_down(self) -> None:
        self.put_tools_away()
        for tool in self._tools:
            tool.deleteLater()

    def name_subject(self, subject: str) -> None:
        """In the title, after the farm."""
        self._subject = subject
        self._show_title()

    def _show_title(self) -> None:
        farm = self.farm.store.folder.name if self.farm.store else ""
        self.setWindowTitle(" – ".join(filter(None, [self._title, farm, self._subject])))

    def _show_state(self) -> None:
        self._show_title()
        if self.farm.store is None:
            self.notice.setText(self.WELCOME)
        else:
            listing = not self.farm.is_listed
            self.notice.setText("Reading the farm…" if listing else "This farm has no seasons.")
        self._pages.setCurrentIndex(int(bool(self.farm.entries)))

    def _notice_page(self) -> QWidget:
        self.first_steps = QVBoxLayout()
        self.add_first_step("Open a farm…", self.browse)
        self.notice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        page = QWidget()
        layout = QVBoxLayout(page)
        self.notice.setMargin(self.fontMetrics().height())
        layout.addStretch()
        layout.addWidget(self.notice)
        layout.addLayout(self.first_steps)
        layout.addStretch()
        return page
