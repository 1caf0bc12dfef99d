"""Small helpers for labels, layouts, timers and the message bar."""

from collections.abc import Callable
from html import escape

from qgis.core import Qgis
from qgis.gui import QgisInterface, QgsScrollArea
from qgis.PyQt.QtCore import QObject, Qt, QTimer
from qgis.PyQt.QtWidgets import QBoxLayout, QFrame, QLabel, QWidget

WARNING = Qgis.MessageLevel.Warning


def tell(iface: QgisInterface, text: str, level: Qgis.MessageLevel = WARNING) -> None:
    # The bar shows markup, and the text may hold a field's name or a path.
    iface.messageBar().pushMessage("YieldSAT", escape(text, quote=False), level)


def tooltip(text: str) -> str:
    """Qt wraps only a tooltip that is markup."""
    return text and f"<p>{escape(text)}</p>"


def plain_label(text: str = "", *, bold: bool = False) -> QLabel:
    """A label that wraps, and shows any markup in a field's name as plain text."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    if bold:
        label.setStyleSheet("font-weight: bold")
    return label


def arrange(
    layout: QBoxLayout,
    *widgets: QWidget,
    stretch: QWidget | None = None,
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
) -> QBoxLayout:
    """Add the widgets to `layout` in order, giving the spare room to `stretch`."""
    layout.setContentsMargins(*margins)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return layout


def scroll_area(widget: QWidget) -> QgsScrollArea:
    area = QgsScrollArea()
    area.setWidget(widget)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    return area


def debounce_timer(parent: QObject, milliseconds: int, run: Callable[[], None]) -> QTimer:
    """A timer that calls `run` once it has not been restarted for this long."""
    return QTimer(parent, singleShot=True, interval=milliseconds, timeout=run)
