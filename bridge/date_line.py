"""An editor for a day. Qt's own cannot be empty, and keeps parts of its date under a typed one."""

from datetime import date

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QDate, QPoint, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QCalendarWidget, QLineEdit, QMenu, QWidgetAction

from ..core.common.dates import FIRST_FIGURES, parse_day
from ..core.common.errors import InputError

ISO = "yyyy-MM-dd"


class DateLine(QLineEdit):
    picked = pyqtSignal()

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.setPlaceholderText("YYYY-MM-DD")
        picture = QgsApplication.getThemeIcon("/mIconFieldDate.svg")
        button = self.addAction(picture, QLineEdit.ActionPosition.TrailingPosition)
        button.triggered.connect(self._show_calendar)

    def _show_calendar(self) -> None:
        menu, calendar = QMenu(self), QCalendarWidget()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        calendar.setSelectedDate(QDate.fromString(self.text(), ISO))
        calendar.clicked.connect(menu.close)
        calendar.clicked.connect(self._pick)
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(calendar)
        menu.addAction(holder)
        menu.popup(self.mapToGlobal(QPoint(0, self.height())))

    def _pick(self, day: QDate) -> None:
        self.setText(day.toString(ISO))
        self.picked.emit()


def typed_day(text: str) -> date:
    text = text.strip()
    days = sorted({day for first in FIRST_FIGURES if text and (day := parse_day(text, first))})
    if not days:
        fault = f"'{text}' is not a date" if text else "The date is missing"
        raise InputError(f"{fault}. Type it as YYYY-MM-DD.")
    if days[1:]:
        either = " or ".join(map(str, days))
        raise InputError(f"'{text}' may be {either}. Type the one that you mean.")
    return days[0]


def harvest_day(text: str) -> date:
    if (day := typed_day(text)) > date.today():
        raise InputError(f"{day} is in the future, so it cannot be the day of a harvest.")
    return day
