"""Processing's date boxes, covered by a line that takes a typed date.

QGIS's box drops the keys that do not suit its format, and may show today while it holds nothing.
An ISO format does not help: it turns 2025-06-31 into 2025-06-30.
"""

from qgis.PyQt import sip
from qgis.PyQt.QtCore import QDate, QEvent, QObject, Qt
from qgis.PyQt.QtWidgets import QAction, QDateTimeEdit, QHBoxLayout, QSizePolicy, QWidget

from ..core.common.errors import InputError
from .date_line import ISO, DateLine, typed_day
from .number_boxes import is_shown, warning_for


def cover_date_boxes(window: QWidget) -> None:
    for box in window.findChildren(QDateTimeEdit):
        if box.inherits("QgsDateEdit") and not box.findChild(DateCover):
            sip.transferto(DateCover(box), window)  # as in `guard_number_boxes`


class DateCover(DateLine):
    """The box underneath still holds the value, for QGIS to read and to set.

    Python sees it as Qt's plain box. `sip.cast` would leave a wrapper pointing at freed memory.
    """

    def __init__(self, box: QDateTimeEdit) -> None:
        super().__init__("")
        self._box, self._before = box, QDate()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        layout = QHBoxLayout(box)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self)
        self.show()
        QWidget.setTabOrder(box, self)
        box.setFocusProxy(self)
        is_empty = box.property("allowNull") and not box.findChild(QAction).isVisible()  # "clear"
        self._show(QDate() if is_empty else box.date())
        box.dateValueChanged.connect(self._show)
        self.textEdited.connect(self._follow)
        self.picked.connect(self._follow)
        self.picked.connect(self._finish)
        for widget in (box, self):
            widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_key = event.type() == QEvent.Type.KeyPress
        if watched is not self:
            if is_input := is_key or event.type() == QEvent.Type.Wheel:
                event.ignore()  # What the line leaves goes on to the dialog.
            return is_input
        is_enter = is_key and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter or event.type() == QEvent.Type.FocusOut:
            return not self._finish() and is_enter  # Enter would also press Run.
        return False

    def _show(self, day: QDate) -> None:
        self._before = day
        self.setText(day.toString(ISO))

    def _read(self) -> tuple[QDate, str]:
        """The date, or else the earlier one and what is wrong with the text."""
        try:
            return QDate(typed_day(self.text())) if self.text().strip() else QDate(), ""
        except InputError as error:
            return self._before, str(error)

    def _follow(self) -> None:
        """The value follows each key, since a click on Run need not take the focus."""
        box, (day, _) = self._box, self._read()
        box.dateValueChanged.disconnect(self._show)
        if day.isValid():
            box.setDate(day.addDays(1))  # Only a change fills an empty box, which hides a date.
            box.setDate(day)
        else:
            box.clear()
        box.dateValueChanged.connect(self._show)

    def _finish(self) -> bool:
        """Whether the text was clear. It leaves the box alone, as the dialog may be half gone."""
        day, fault = self._read()
        self._show(day)
        if fault and is_shown(self):
            warning_for(self, f"{fault} Nothing was changed.").open()
        return not fault
