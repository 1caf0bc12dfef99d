"""Colours and small widgets that both docks share, right in light and in dark themes."""

from collections.abc import Callable

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QFont, QIcon, QPainter, QPalette, QPen, QPixmap
from qgis.PyQt.QtWidgets import QAction, QLabel, QWidget

from ..core.farm.season import Season
from ..processing_provider import styles

LABEL_COLOURS: dict[str | None, str] = dict([*styles.LABELS.items(), (None, styles.GREY)])
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter


def text_colour(strength: float = 1.0) -> QColor:
    """The theme's text colour, or a fainter one."""
    return faded(QgsApplication.palette().color(QPalette.ColorRole.Text), strength)


def base_colour() -> QColor:
    return QgsApplication.palette().color(QPalette.ColorRole.Base)


def faded(colour: QColor | str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def small_font(widget: QWidget) -> QFont:
    font = QFont(widget.font())
    font.setPointSizeF(widget.fontInfo().pointSizeF() * 0.88)
    return font


def dot(colour: str, *, filled: bool = True) -> QIcon:
    icon = QIcon()
    # On a selected row, only a light ground keeps the colour legible.
    for mode, ground in ((QIcon.Mode.Normal, 0), (QIcon.Mode.Selected, 1)):
        pixmap = QPixmap(64, 64)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(faded("white", ground))
            painter.drawEllipse(6, 6, 52, 52)
            painter.setPen(QPen(QColor(colour), 7))
            painter.setBrush(faded(colour, 1 if filled else 0))
            painter.drawEllipse(15, 15, 34, 34)
        icon.addPixmap(pixmap, mode)
    return icon


def plain_label(text: str = "", *, bold: bool = False) -> QLabel:
    """A label that wraps, and never takes a field's name for markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    if bold:
        label.setStyleSheet("font-weight: bold")
    return label


def describe(season: Season) -> str:
    parts = [season.field, f"{season.crop} {season.year}", f"{season.area_ha:.1f} ha"]
    return " · ".join([*parts, "simulated"] if season.simulated else parts)


def theme_icon(name: str) -> QIcon:
    return QgsApplication.getThemeIcon(f"/{name}.svg")


def action(parent: QWidget, icon: str, text: str, run: Callable[[], object]) -> QAction:
    result = QAction(theme_icon(icon), text, parent)
    result.triggered.connect(lambda: run())
    return result
