"""Gestures for the docks' tests, in QGIS's Python."""

import json

from qgis.core import QgsCoordinateReferenceSystem, QgsPointXY
from qgis.PyQt.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from qgis.PyQt.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit

from yieldsat.core.common.files import write_json
from yieldsat.ui.canvas import to_map

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
FIRST, SECOND, THIRD = "Field-01_wheat_2022", "Field-01_wheat_2023", "Field-02_wheat_2022"


def stored(farm, season, name="review"):
    path = farm / season / f"{name}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def change(farm, season, name, **values):
    """Rewrite a file as a tool or a colleague does."""
    write_json(farm / season / f"{name}.json", stored(farm, season, name) | values)


def press(key, modifier=PLAIN):
    QTest.keyClick(QApplication.focusWidget(), key, modifier)


def push(dock, action):
    QTest.mouseClick(dock.toolbar.widgetForAction(action), LEFT)


def click_row(view, row, modifier=PLAIN):
    centre = view.visualRect(view.model().index(row, 0)).center()
    QTest.mouseClick(view.viewport(), LEFT, modifier, centre)


def column(dock, number):
    table = dock.seasons.table
    return [table.index(row, number).data() for row in range(table.rowCount())]


def on_screen(docks, row, column, grid=None):
    """Where the centre of a pixel is on the map."""
    canvas, grid = docks.map.canvas, grid or docks.farm.season.grid
    place = QgsPointXY(grid.left + (column + 0.5) * grid.size, grid.top - (row + 0.5) * grid.size)
    place = to_map(canvas, QgsCoordinateReferenceSystem(grid.crs)).transform(place)
    return canvas.getCoordinateTransform().transform(place).toQPointF().toPoint()


def click_pixel(docks, row, column, button=LEFT, modifier=PLAIN, grid=None):
    point = on_screen(docks, row, column, grid)
    QTest.mouseClick(docks.map.canvas.viewport(), button, modifier, point)


def messages(iface):
    return " ".join(item.text() for item in iface.messageBar().items())


def hover(view, point):
    nothing = Qt.MouseButton.NoButton
    move = QMouseEvent(QEvent.Type.MouseMove, QPointF(point), nothing, nothing, PLAIN)
    QApplication.sendEvent(view.viewport(), move)


def visible(parent, kind):
    """The newest widget of this kind that is on show, or None."""
    shown = [widget for widget in parent.findChildren(kind) if widget.isVisible()]
    return shown[-1] if shown else None


def click_button(parent, text):
    (button,) = (
        button
        for button in parent.findChildren(QAbstractButton)
        if button.isVisible() and button.text().replace("&", "") == text
    )
    assert button.isEnabled(), text
    QTest.mouseClick(button, LEFT)


def choose_in_next_dialog(path):
    def choose():
        name = QApplication.activeModalWidget().findChild(QLineEdit, "fileNameEdit")
        name.setText(str(path))
        QTest.keyClick(name, Qt.Key.Key_Return)

    QTimer.singleShot(0, choose)


def drop(widget, *paths):
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    offer = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction, files, LEFT, SHIFT
    QApplication.sendEvent(widget, QDragEnterEvent(QPoint(9, 9), *offer))
    QApplication.sendEvent(widget, event := QDropEvent(QPointF(9, 9), *offer))
    assert event.dropAction() == Qt.DropAction.CopyAction
    QApplication.processEvents()


class ImportTable:
    """The import window's table, as a user reads and fills it."""

    def __init__(self, window):
        self.window, self.view, self.model = window, window.view, window.table

    def column(self, name):
        number = self.model.columns.index(name)
        return [self.model.index(row, number).data() for row in range(self.model.rowCount())]

    def rows(self, part):
        return [row for row, file in enumerate(self.column("file")) if part in file]

    def read(self, part, name):
        return [self.column(name)[row] for row in self.rows(part)]

    def click(self, row, name, modifier=PLAIN):
        index = self.model.index(row, self.model.columns.index(name))
        self.view.scrollTo(index)
        cell = self.view.visualRect(index)
        point = QPoint(cell.left() + 10, cell.center().y())  # In the first column, the tick.
        QTest.mouseClick(self.view.viewport(), LEFT, modifier, point)
        QApplication.processEvents()

    def open(self, part, name):
        """Select the rows of the files with `part` in their name, and click one's cell."""
        first, *others = self.rows(part)
        self.click(first, "note")
        for row in others:
            self.click(row, "note", CONTROL)
        self.click(first, name)

    def fill(self, part, name, text):
        self.open(part, name)
        box = visible(self.view, QComboBox)
        if box and not box.isEditable():
            index = box.model().index(box.findText(text), 0)
            box.view().setCurrentIndex(index)
            QTest.keyClick(box.view(), Qt.Key.Key_Return)
        else:
            editor = box or visible(self.view, QLineEdit)
            QTest.keyClicks(editor, text)
            QTest.keyClick(editor, Qt.Key.Key_Return)
        QApplication.processEvents()
