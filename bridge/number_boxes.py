"""Spin boxes that take a decimal comma or point in any locale.

Qt drops the separator that is not the locale's, so that 4,5 becomes 45, and QGIS keeps the
earlier value of a box whose text it cannot read. Neither says so.
"""

import re

from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QValidator
from qgis.PyQt.QtWidgets import QDoubleSpinBox, QLineEdit, QMessageBox, QSpinBox, QWidget


def readings(text: str, decimal_point: str) -> list[float]:
    """The numbers that a text may stand for, first the one that it is in this locale."""
    text, found = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", text.strip()), []
    for point, group in ((".", ","), (",", "."))[:: 1 if decimal_point == "." else -1]:
        whole = rf"\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+"
        if re.fullmatch(rf"[-+]?(?=[.,]?\d)({whole})(\{point}\d*)?([eE][-+]?\d+)?", text):
            found.append(float(text.replace(group, "").replace(point, ".")))
    return list(dict.fromkeys(found))


def is_shown(box: QWidget) -> bool:
    """A dialog that is closed or deleted takes the focus while its boxes still count as visible."""
    return box.isVisible() and not box.window().isHidden()


def warning_for(box: QWidget, text: str) -> QMessageBox:
    message = QMessageBox(QMessageBox.Icon.Warning, "YieldSAT", text, parent=box.window())
    message.setTextFormat(Qt.TextFormat.PlainText)
    message.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return message


def guard_number_boxes(window: QWidget) -> None:
    for box in window.findChildren((QDoubleSpinBox, QSpinBox)):
        if not box.findChild(NumberGuard):
            # Python may hold QGIS's box by nothing else, and would collect the guard with it.
            sip.transferto(NumberGuard(box), window)


class NumberGuard(QValidator):
    """Reads the text in the box's place. QGIS makes Processing's boxes, so none is subclassed."""

    def __init__(self, box: QDoubleSpinBox | QSpinBox) -> None:
        super().__init__(box)
        self._box, self._line = box, box.findChild(QLineEdit)
        self._typed: str | None = None  # while the user is typing
        self._before = box.value()
        box.setKeyboardTracking(False)
        box.installEventFilter(self)
        box.valueChanged.connect(self._forget)
        self._line.setValidator(self)
        self._line.textChanged.connect(self._follow)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        """No key is dropped: what remained would be another number."""
        return QValidator.State.Acceptable, text, position

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_key = event.type() == QEvent.Type.KeyPress
        is_enter = is_key and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_key and self._line.text() == self._box.specialValueText():
            self._line.selectAll()  # A number replaces "Not set", wherever the cursor stands.
        if is_enter or event.type() == QEvent.Type.FocusOut:
            return not self._finish() and is_enter  # Enter would also press Run.
        return False

    def _forget(self) -> None:
        self._typed = None

    def _numbers(self, text: str) -> list[float]:
        box = self._box
        numbers = readings(text, box.locale().decimalPoint())
        if isinstance(box, QSpinBox):
            numbers = [int(number) for number in numbers if number.is_integer()]
        # A box that can be empty keeps its lowest value for that.
        empty = box.minimum() if box.specialValueText() else None
        return [n for n in numbers if box.minimum() <= n <= box.maximum() and n != empty]

    def _follow(self, text: str) -> None:
        """The value follows each key, since a click on Run need not take the focus."""
        before = self._box.value() if self._typed is None else self._before
        typed, position = text.removesuffix(self._box.suffix()).strip(), self._line.cursorPosition()
        self._box.setValue(next(iter(self._numbers(typed)), before))
        self._typed, self._before = typed, before
        self._line.blockSignals(True)
        self._line.setText(text)
        self._line.setCursorPosition(position)
        self._line.blockSignals(False)

    def _finish(self) -> bool:
        """Whether the text was clear."""
        box, typed, self._typed = self._box, self._typed, None
        if typed is None:
            return True
        is_empty = not typed or typed == box.specialValueText()
        if is_empty and is_shown(box):  # A change crashes a dialog that is half gone.
            box.clear()
        box.setValue(box.value())  # writes it in the locale's way
        numbers = self._numbers(typed)
        if is_empty or len(numbers) == 1 or not is_shown(box):
            return True
        text = f"Which number is {typed}?" if numbers else f"'{typed}' is no number for this box."
        message = warning_for(box, text)
        for number in numbers:
            label = f"{number:g}".replace(".", box.locale().decimalPoint())
            button = message.addButton(label, QMessageBox.ButtonRole.AcceptRole)
            button.clicked.connect(lambda _, number=number: box.setValue(number))
        if not numbers:
            message.setInformativeText("It is unreadable or out of range. Nothing was changed.")
        message.open()
        return False
