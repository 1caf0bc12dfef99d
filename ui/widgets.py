"""Small helpers for labels, layouts, timers and the message bar."""

from collections.abc import Callable
from html import escape

from qgis.core import Qgis
from qgis.gui import QgisInterface, QgsMessageBarItem, QgsScrollArea
from qgis.PyQt.QtCore import QObject, Qt, QTimer
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QBoxLayout,
    QFrame,
    QLabel,
    QMessageBox,
    QPushButton,
    QTableView,
    QTextBrowser,
    QWidget,
)

WARNING, SUCCESS = Qgis.MessageLevel.Warning, Qgis.MessageLevel.Success
MESSAGE_LINES = 6


def tell(
    iface: QgisInterface,
    text: str,
    level: Qgis.MessageLevel = WARNING,
    button: QPushButton | None = None,
) -> QgsMessageBarItem:
    """A warning stays until it is closed, and other messages long enough to be read and used."""
    withdraw_notices(iface)  # An older one would come back afterwards, and no longer hold.
    seconds = 0 if level == WARNING else 20 if button else 5 + len(text) // 15
    # The bar shows markup, and the text may hold a field's name or a path.
    item = QgsMessageBarItem("YieldSAT", escape(text, quote=False), level, seconds)
    if browser := item.findChild(QTextBrowser):  # QGIS gives it one line, however long it is.
        most = MESSAGE_LINES * browser.fontMetrics().lineSpacing()
        browser.document().documentLayout().documentSizeChanged.connect(
            lambda size: browser.setFixedHeight(min(round(size.height()) + 4, most))
        )
    if button:
        item.layout().addWidget(button)
    iface.messageBar().pushItem(item)
    return item


def withdraw_notices(iface: QgisInterface) -> None:
    """All of our messages but the warnings."""
    for item in iface.messageBar().items():
        if item.title() == "YieldSAT" and item.level() != WARNING:
            iface.messageBar().popWidget(item)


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def ask(parent: QWidget, question: str, answer: str, then: Callable[[], object]) -> QMessageBox:
    """Call `then` if the user presses the button `answer`, and not Cancel."""
    box = QMessageBox(QMessageBox.Icon.Question, "YieldSAT", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.addButton(answer, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: then())
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.open()
    return box


def list_like(view: QTableView, *, line_height: float) -> None:
    """Make a table a list of compact rows, which are selected whole."""
    view.setWordWrap(False)
    view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    view.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(round(view.fontMetrics().height() * line_height))
    view.horizontalHeader().setHighlightSections(False)
    view.horizontalHeader().setDefaultAlignment(
        Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
    )
