"""Finding and choosing seasons, and the keys that label them."""

import heapq

from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import (
    QEvent,
    QItemSelection,
    QItemSelectionModel,
    QObject,
    QSignalBlocker,
    Qt,
    pyqtSignal,
)
from qgis.PyQt.QtGui import QKeyEvent, QKeySequence
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QGridLayout,
    QTableView,
    QWidget,
)

from ..farm.listing import SeasonEntry
from ..farm.open_farm import OpenFarm
from ..widgets import list_like
from .table import COLUMNS, FILTERS, TITLES, SeasonTable

KEYS = {
    **dict.fromkeys((Qt.Key.Key_G, Qt.Key.Key_1), "good"),
    **dict.fromkeys((Qt.Key.Key_A, Qt.Key.Key_2), "average"),
    **dict.fromkeys((Qt.Key.Key_B, Qt.Key.Key_3), "bad"),
    **dict.fromkeys((Qt.Key.Key_Delete, Qt.Key.Key_Backspace, Qt.Key.Key_0), None),
}
# Columns are as wide as these, since measuring thousands of rows would take too long.
SAMPLES = {"Year": "2024", "Yield": "≈10.00", "Suggested": "OO average", "Label": "OO average"}
NAMES = ("Field", "Crop", "Client")

_Flag = QItemSelectionModel.SelectionFlag
_COMMAND_KEYS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


class SeasonList(QWidget):
    label_pressed = pyqtSignal(object)
    undo_pressed = pyqtSignal()
    notes_pressed = pyqtSignal()
    moved = pyqtSignal()  # the user went to another season here

    def __init__(self, farm: OpenFarm) -> None:
        super().__init__()
        self._farm = farm
        self._kept: list[str] = []
        self._widths: dict[str, int] = {}
        self.table = SeasonTable(farm, self)
        self.search = QgsFilterLineEdit()
        self.search.setShowSearchIcon(True)
        self.search.setPlaceholderText("Field, crop, year, client, notes…")
        self.kind = QComboBox()
        self.kind.addItems(list(FILTERS))
        self.view = self._make_view()
        self.setFocusProxy(self.view)

        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.search, 0, 0)
        layout.addWidget(self.kind, 0, 1)
        layout.addWidget(self.view, 1, 0, 1, 2)

        self.search.textChanged.connect(self._narrow)
        self.search.returnPressed.connect(self.view.setFocus)
        self.kind.currentIndexChanged.connect(self._narrow)
        self.kind.activated.connect(lambda: self.view.setFocus())
        self.table.modelAboutToBeReset.connect(self._keep_selection)
        self.table.modelReset.connect(self._restore_selection)
        self.view.selectionModel().currentRowChanged.connect(self._go_to_row)
        farm.chosen.connect(self._follow_farm)
        farm.opened.connect(self._show_all)
        farm.found.connect(self._reveal)
        for signal in (farm.listed, farm.updated):
            signal.connect(self._measure_columns)
        self._measure_columns()
        self.view.viewport().installEventFilter(self)
        self.view.sortByColumn(0, Qt.SortOrder.AscendingOrder)

    def selected(self) -> list[SeasonEntry]:
        """The selected seasons; with none selected, the one on show."""
        entries = [self._farm.entries[key] for key in self._selected_ids()]
        return entries or list(filter(None, [self._farm.current]))

    def neighbour(self) -> str:
        """The nearest season below that is not selected, or else above."""
        ids, row, selected = (
            self.table.ids,
            self.view.currentIndex().row(),
            set(self._selected_ids()),
        )
        return next((key for key in (*ids[row:], *ids[:row][::-1]) if key not in selected), "")

    def select(self, season_id: str) -> None:
        """Leave only this season selected, and the keys ready to label it."""
        if season_id in self.table.ids:
            self._select(self.table.ids.index(season_id))
        self.setFocus()

    def advance(self) -> None:
        """Go to the next yield map below."""
        for row in range(self.view.currentIndex().row() + 1, len(self.table.ids)):
            if self._farm.entries[self.table.ids[row]].mapped:
                self._select(row)
                return

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and watched is not self.view and self._widths:
            self._fit_columns()
        kinds = QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress
        if not isinstance(event, QKeyEvent) or event.type() not in kinds:
            return False
        undo = event.matches(QKeySequence.StandardKey.Undo)
        if not undo and (
            event.key() not in (*KEYS, Qt.Key.Key_N) or event.modifiers() & _COMMAND_KEYS
        ):
            return False
        event.accept()  # Before QGIS's own shortcuts, such as its undo, can take the key.
        # A key held down must not label maps that nobody has seen.
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            if undo:
                self.undo_pressed.emit()
            elif event.key() == Qt.Key.Key_N:
                self.notes_pressed.emit()
            else:
                self.label_pressed.emit(KEYS[event.key()])
        return True

    def _make_view(self) -> QTableView:
        view = QTableView()
        view.setModel(self.table)
        view.setSortingEnabled(True)
        view.setShowGrid(False)
        list_like(view, line_height=1.45)
        view.setTabKeyNavigation(False)
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        view.installEventFilter(self)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        return view

    def _measure_columns(self) -> None:
        """The width that each column needs. An empty one needs none, and labels only a heading."""
        metrics, entries = self.fontMetrics(), self._farm.entries.values()
        for title, value_of in COLUMNS.items():
            values = set(map(value_of, entries)) - {None}
            texts = heapq.nlargest(8, values, key=len) if title in NAMES else [SAMPLES[title]]
            texts = [title, *texts] if values else [title] * (title in ("Field", "Label"))
            self._widths[title] = max(
                (metrics.horizontalAdvance(f"{text}nn") for text in texts), default=0
            )
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Short of room, the suggestion goes and labels become letters. Names are cut last."""
        widths, room = dict(self._widths), self.view.viewport().width()
        if sum(widths.values()) > room:
            widths["Suggested"] = 0
        self.table.is_compact = sum(widths.values()) > room
        if self.table.is_compact:
            widths["Label"] = self.fontMetrics().horizontalAdvance("Labelnn")
        spare, least = room - sum(widths.values()), self.fontMetrics().height() * 5
        if spare >= 0:
            widths["Field"] += spare
        else:  # The longer name gives way first.
            shorter, longer = sorted(("Field", "Client"), key=widths.__getitem__)
            both = widths[shorter] + widths[longer] + spare
            widths[shorter] = min(widths[shorter], max(both // 2, least))
            widths[longer] = min(widths[longer], max(both - widths[shorter], least))
        for column, title in enumerate(TITLES):
            self.view.setColumnHidden(column, not widths[title])
            if widths[title]:
                self.view.setColumnWidth(column, widths[title])

    def _narrow(self) -> None:
        self.table.narrow(self.search.text(), self.kind.currentText())
        if not self.table.ids:
            self._farm.choose(None)
        elif not self.view.currentIndex().isValid():
            self._select(0)

    def _show_all(self) -> None:
        if self.search.text() or self.kind.currentIndex():
            with QSignalBlocker(self.search), QSignalBlocker(self.kind):
                self.search.clear()
                self.kind.setCurrentIndex(0)
            self.table.narrow("", self.kind.currentText())

    def _reveal(self, ids: list[str]) -> None:
        """New standing crops are selected together. Maps are not: one key would label them all."""
        if ids[0] not in self.table.ids:
            self._show_all()
        if not any(self._farm.entries[key].mapped for key in ids):
            self._select_together(set(ids))

    def _selected_ids(self) -> list[str]:
        spans = self.view.selectionModel().selection()
        ids = (key for span in spans for key in self.table.ids[span.top() : span.bottom() + 1])
        return [key for key in dict.fromkeys(ids) if key in self._farm.entries]

    def _keep_selection(self) -> None:
        self._kept = self._selected_ids()

    def _restore_selection(self) -> None:
        self._follow_farm()
        self._select_together(set(self._kept))

    def _select_together(self, ids: set[str]) -> None:
        if len(ids) > 1:
            selection = QItemSelection()
            for row, key in enumerate(self.table.ids):
                if key in ids:
                    selection.select(
                        self.table.index(row, 0), self.table.index(row, len(TITLES) - 1)
                    )
            self.view.selectionModel().select(selection, _Flag.ClearAndSelect)

    def _select(self, row: int) -> None:
        index = self.table.index(row, 0)
        self.view.selectionModel().setCurrentIndex(index, _Flag.ClearAndSelect | _Flag.Rows)
        self.view.scrollTo(index)

    def _go_to_row(self) -> None:
        row, season = self.view.currentIndex().row(), self._farm.season
        if row >= 0 and (season is None or season.id != self.table.ids[row]):
            self._farm.choose(self.table.ids[row])
            self.moved.emit()

    def _follow_farm(self) -> None:
        season = self._farm.season
        if season is None or season.id not in self.table.ids:
            self.view.selectionModel().clear()
        elif (row := self.table.ids.index(season.id)) != self.view.currentIndex().row():
            self._select(row)
