"""The import table on screen. A click opens a cell, and its value goes to all selected rows."""

from collections.abc import Callable, Collection

from qgis.core import QgsCoordinateReferenceSystem
from qgis.gui import QgsProjectionSelectionDialog
from qgis.PyQt.QtCore import QEvent, QItemSelectionModel, QModelIndex, QRect, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QKeyEvent, QMouseEvent
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QComboBox,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QToolTip,
    QWidget,
)

from ...bridge.date_line import DateLine, harvest_day
from ...core.common.errors import InputError
from ...core.common.sorting import natural_key
from ...core.tools.importing import OVERRIDES
from ..farm.listing import crop_choices
from ..widgets import list_like, tooltip
from .plan import PlanTable

Names = Callable[[str], Collection[str]]  # the values that a column has in the farm

_CHOICES = {parameter.name: parameter.choices for parameter in OVERRIDES if parameter.choices}
_CHOICES["already_standard"] = ("yes", "no")
EDITOR_LINES = 8  # the least width of an open cell, in heights of a line


class PlanView(QTableView):
    refused = pyqtSignal(str)  # why a typed value was not taken

    def __init__(self, known: Names) -> None:
        super().__init__()
        self.table = PlanTable(self)
        self.setModel(self.table)
        self.setItemDelegate(_Editors(self, known))
        self.setItemDelegateForColumn(0, _Files(self))
        list_like(self, line_height=1.6)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.clicked.connect(self._open_clicked)
        self.table.ticked.connect(lambda index, add: self.fill(index, "add", add))
        for signal in (self.table.modelReset, self.table.edited):
            signal.connect(self._fit_columns)

    def selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedRows())

    def fill(self, index: QModelIndex, name: str, value: str) -> None:
        rows = self.selected_rows()
        self.table.fill(rows if index.row() in rows else [index.row()], name, value)

    def selectionCommand(
        self, index: QModelIndex, event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        """A click into a cell of the selection keeps it, so that all its rows can be filled."""
        is_plain = isinstance(event, QMouseEvent) and not event.modifiers()
        if is_plain and self.selectionModel().isSelected(index) and self._is_editable(index):
            return QItemSelectionModel.SelectionFlag.NoUpdate
        return super().selectionCommand(index, event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index = self.currentIndex()
        if event.key() == Qt.Key.Key_F2:
            self._open(index)
        elif event.key() == Qt.Key.Key_Delete and self._is_editable(index):
            self.fill(index, self.table.columns[index.column()], "")
        else:
            super().keyPressEvent(event)

    def closeEditor(self, editor: QWidget, _: QStyledItemDelegate.EndEditHint) -> None:
        """Tab opens no further cell, which the next keys would fill unseen."""
        super().closeEditor(editor, QStyledItemDelegate.EndEditHint.NoHint)

    def resizeEvent(self, event: QEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _is_editable(self, index: QModelIndex) -> bool:
        return index.isValid() and bool(index.flags() & Qt.ItemFlag.ItemIsEditable)

    def _open_clicked(self, index: QModelIndex) -> None:
        if not QApplication.keyboardModifiers():
            self._open(index)

    def _open(self, index: QModelIndex) -> None:
        if not self._is_editable(index):
            return
        if self.table.columns[index.column()] != "crs":
            self.edit(index)
            return
        dialog = QgsProjectionSelectionDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setCrs(QgsCoordinateReferenceSystem(self.table.value(index.row(), "crs")))
        dialog.accepted.connect(
            lambda: self.fill(index, "crs", dialog.crs().authid() or dialog.crs().toWkt())
        )
        dialog.open()

    def _fit_columns(self) -> None:
        """The cells get what they need, and the file and its status share the rest."""
        header, metrics, used = self.horizontalHeader(), self.fontMetrics(), 0
        line = metrics.height()
        for column in range(2, len(self.table.columns)):
            needed = max(header.sectionSizeHint(column), self.sizeHintForColumn(column))
            header.resizeSection(column, min(needed + 2, 11 * line))
            used += header.sectionSize(column)
        if self.table.columns:
            rest = max(self.viewport().width() - used, 22 * line)
            header.resizeSection(0, min(self.sizeHintForColumn(0), rest // 2))
            header.resizeSection(1, rest - header.sectionSize(0))
            header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)


class _Files(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        option.textElideMode = Qt.TextElideMode.ElideLeft  # The file says more than its folder.


class _Editors(QStyledItemDelegate):
    """An editor that was only opened changes nothing: it would fill in a guess."""

    def __init__(self, view: PlanView, known: Names) -> None:
        super().__init__(view)
        self._view, self._known = view, known

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        if index.data(Qt.ItemDataRole.BackgroundRole):  # A red cell stays red in a selected row.
            option.state &= ~QStyle.StateFlag.State_Selected

    def createEditor(self, parent: QWidget, _: QStyleOptionViewItem, index: QModelIndex) -> QWidget:
        table = self._view.table
        name = table.columns[index.column()]
        value = table.value(index.row(), name)
        editor = DateLine(value) if name == "harvest_date" else self._box(name, value)
        editor.setParent(parent)

        def touch() -> None:
            editor.setProperty("touched", True)

        def finish() -> None:
            touch()
            self.commitData.emit(editor)
            self.closeEditor.emit(editor)

        if isinstance(editor, DateLine):
            editor.textEdited.connect(touch)
            editor.picked.connect(finish)
        else:
            editor.currentTextChanged.connect(touch)
            editor.activated.connect(finish)
            if not editor.isEditable():
                QTimer(editor, singleShot=True, timeout=editor.showPopup).start()
        return editor

    def setEditorData(self, editor: QWidget, index: QModelIndex) -> None:
        if isinstance(editor, QComboBox) and editor.isEditable():
            editor.lineEdit().selectAll()

    def setModelData(self, editor: QWidget, _: PlanTable, index: QModelIndex) -> None:
        if not editor.property("touched"):
            return
        is_date = isinstance(editor, DateLine)
        value = (editor.text() if is_date else editor.currentText()).strip()
        try:
            value = str(harvest_day(value)) if is_date and value else value
        except InputError as error:
            QToolTip.showText(editor.mapToGlobal(editor.rect().center()), tooltip(str(error)))
            self._view.refused.emit(str(error))
        else:
            self._view.fill(index, self._view.table.columns[index.column()], value)

    def updateEditorGeometry(
        self, editor: QWidget, option: QStyleOptionViewItem, _: QModelIndex
    ) -> None:
        """An empty column is narrow, so its editor reaches over its neighbours."""
        area = QRect(option.rect)
        area.setWidth(max(area.width(), EDITOR_LINES * option.fontMetrics.height()))
        area.moveRight(min(area.right(), self._view.viewport().width() - 1))
        editor.setGeometry(area)

    def _box(self, name: str, value: str) -> QComboBox:
        box, table = QComboBox(), self._view.table
        choices = crop_choices() if name == "crop" else _CHOICES.get(name)
        entered = {table.value(number, name) for number in range(len(table.rows))}
        box.addItem("")  # takes a change back
        box.addItems(choices or sorted({*self._known(name), *entered} - {""}, key=natural_key))
        box.setMaxVisibleItems(16)
        box.setStyleSheet("QComboBox { combobox-popup: 0 }")  # or the list fills the screen
        box.setEditable(not choices)
        box.setCurrentIndex(box.findText(value))
        box.view().setMinimumWidth(box.sizeHint().width())
        if box.isEditable():  # A new name may be the start of a known one.
            box.completer().setCompletionMode(box.completer().CompletionMode.PopupCompletion)
        return box
