"""How many yield maps carry each label: in all, and by crop, country and client."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent
from qgis.PyQt.QtWidgets import QWidget

from ..farm.listing import SeasonEntry
from ..theme import CENTRE, LABEL_COLOURS, LEFT, RIGHT, faded, small_font, text_colour

Row = tuple[str, Counter | None]  # a heading has no counts


def count_labels(entries: Iterable[SeasonEntry]) -> list[Row]:
    seasons = [entry.season for entry in entries if entry.mapped]
    rows: list[Row] = [("All maps", Counter(season.review.label for season in seasons))]
    for name, title in {"crop": "crop", "country": "country", "region": "client"}.items():
        groups: dict[str, Counter] = defaultdict(Counter)
        for season in seasons:
            groups[getattr(season, name)][season.review.label] += 1
        if any(groups):
            rows.append((f"By {title}", None))
            rows += [(group or "(not set)", groups[group]) for group in sorted(groups)]
    return rows


class LabelCounts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []

    @property
    def _line(self) -> int:
        return round(self.fontMetrics().height() * 1.3)

    def display(self, entries: Iterable[SeasonEntry]) -> None:
        self.rows = count_labels(entries)
        self.setMinimumHeight(self._line * (len(self.rows) + 2))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setFont(small_font(self))
            row = QRectF(8, 6, self.width() - 16, self._line)
            self._paint_key(painter, row)
            for name, counts in self.rows:
                row.translate(0, self._line)
                if not row.intersects(QRectF(event.rect())):
                    continue
                if counts is None:
                    painter.setPen(text_colour(0.6))
                    painter.drawText(row, Qt.AlignmentFlag.AlignBottom, name)
                else:
                    self._paint_bar(painter, row, name, counts)

    def _paint_key(self, painter: QPainter, row: QRectF) -> None:
        left = row.left() + row.width() * 0.27
        painter.setPen(text_colour())
        for label in LABEL_COLOURS:
            name = label or "unlabelled"
            painter.fillRect(QRectF(left, row.center().y() - 4, 8, 8), _colour(label))
            painter.drawText(QRectF(left + 12, row.top(), row.width(), row.height()), LEFT, name)
            left += painter.fontMetrics().horizontalAdvance(name) + 24

    def _paint_bar(self, painter: QPainter, row: QRectF, name: str, counts: Counter) -> None:
        metrics, total = painter.fontMetrics(), counts.total()
        bar = row.adjusted(row.width() * 0.27, 2, -metrics.horizontalAdvance(" 10,000"), -2)
        room = round(bar.left() - row.left() - 6)
        painter.setPen(text_colour())
        painter.drawText(row, LEFT, metrics.elidedText(name, Qt.TextElideMode.ElideRight, room))
        painter.drawText(row, RIGHT, f"{total:,}")
        part = QRectF(bar)
        for label in filter(counts.get, LABEL_COLOURS):
            part.setWidth(bar.width() * counts[label] / total)
            painter.fillRect(part, _colour(label))
            if metrics.horizontalAdvance(text := f"{counts[label]:,}") + 2 < part.width():
                painter.setPen(QColor("#101410") if label else text_colour())
                painter.drawText(part, CENTRE, text)
            part.moveLeft(part.right())


def _colour(label: str | None) -> QColor:
    return faded(LABEL_COLOURS[label], 1 if label else 0.35)
