"""The season in true colour from seeding to harvest, ending in its yield map."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from qgis.PyQt.QtCore import QModelIndex, QRectF, QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QImage, QPainter, QPen
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QListView,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from ...bridge.settings import yield_ramp
from ...core.common.scenes import MIN_CLEAR_SHARE
from ..rendering import ColourScale, MapImage, Outline
from ..theme import faded, small_font, text_colour
from ..units import display_units
from ..widgets import arrange
from .data import FieldSeries

OVERVIEW, CLEAR, EVERY = "Overview", "Clear", "All"


@dataclass(frozen=True)
class Frame:
    caption: str
    picture: MapImage
    day: np.datetime64 | None = None
    clear_share: float = 1.0


class SceneStrip(QWidget):
    """The scenes scroll; the yield maps stay in sight at their end."""

    chosen = pyqtSignal(object)  # a Frame

    def __init__(self) -> None:
        super().__init__()
        self._outline: Outline | None = None
        self._frames: list[Frame] = []
        self._day: np.datetime64 | None = None
        self.scenes, self.yields = FrameList(), FrameList()
        self.selection = QComboBox()
        self.selection.addItems([OVERVIEW, CLEAR, EVERY])
        self.selection.setToolTip("Which scenes the strip shows")
        self.selection.currentIndexChanged.connect(self._fill)
        arrange(QHBoxLayout(self), self.scenes, self.yields, stretch=self.scenes).setSpacing(2)
        self.scenes.itemSelectionChanged.connect(lambda: self._choose(self.scenes))
        self.yields.itemSelectionChanged.connect(lambda: self._choose(self.yields))

    def display(self, field: FieldSeries | None, pictures: dict[np.datetime64, QImage]) -> None:
        self._outline = Outline.of(field.season) if field else None
        self._frames = _growing(field, pictures) if field else []
        maps = _yield_frames(field) if field else []
        self.yields.display(self._outline, maps)
        self.yields.setFixedWidth(self.yields.cell.width() * len(maps) + 4)
        self.yields.setVisible(bool(maps))
        self._fill()

    def resizeEvent(self, event: object) -> None:
        self._fill()

    def point_at(self, day: np.datetime64 | None) -> None:
        """Show which scene is on the map, without choosing it anew."""
        self._day = day
        for frame_list in (self.scenes, self.yields):
            frame_list.blockSignals(True)
            frame_list.clearSelection()
            for row, frame in enumerate(frame_list.frames):
                if day is not None and frame.day == day:
                    frame_list.setCurrentRow(row)
            frame_list.blockSignals(False)

    def _fill(self) -> None:
        frames, selection = self._frames, self.selection.currentText()
        if selection != EVERY:
            frames = [frame for frame in frames if frame.clear_share >= MIN_CLEAR_SHARE]
        if selection == OVERVIEW:
            room = (self.width() - 12) // self.scenes.cell.width() - len(self.yields.frames)
            frames = _thinned(frames, max(room, 1))
        self.scenes.display(self._outline, frames)
        self.point_at(self._day)

    def _choose(self, frame_list: "FrameList") -> None:
        if rows := frame_list.selectedIndexes():
            (self.yields if frame_list is self.scenes else self.scenes).clearSelection()
            frame = frame_list.frames[rows[0].row()]
            self._day = frame.day
            self.chosen.emit(frame)


class FrameList(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.frames: list[Frame] = []
        self.outline: Outline | None = None
        line = self.fontMetrics().height()
        self.cell = QSize(round(line * 4.3), round(line * 4.6))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setFrameShape(QListView.Shape.NoFrame)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_FramePainter(self))
        self.setFixedHeight(self.cell.height() + self.horizontalScrollBar().sizeHint().height())

    def display(self, outline: Outline | None, frames: list[Frame]) -> None:
        self.clear()
        self.outline, self.frames = outline, frames
        self.addItems([frame.caption for frame in frames])

    def paint_frame(self, painter: QPainter, cell: QRectF, frame: Frame) -> None:
        painter.setFont(small_font(self))
        if self.outline:
            place = self.outline.fitted(
                cell.adjusted(3, 3, -3, -painter.fontMetrics().height() - 2)
            )
            line = text_colour(0.5) if frame.day is None else faded("white", 0.7)
            self.outline.paint(painter, frame.picture.image, place, QPen(line, 0.7))
        painter.setPen(text_colour(1 if frame.clear_share >= MIN_CLEAR_SHARE else 0.5))
        below = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
        painter.drawText(cell, below, frame.caption)


def scene_frame(day: np.datetime64, image: QImage, clear_share: float = 1.0) -> Frame:
    when = day.astype(date)
    caption = f"{when.day} {when:%b}"
    picture = MapImage(f"True colour, {caption} {when.year}", image)
    return Frame(caption, picture, day, clear_share)


def _yield_frames(field: FieldSeries) -> list[Frame]:
    """The measured and the predicted map, on one colour scale so that they can be compared."""
    scale = ColourScale.fitting(yield_ramp(), np.array([]), *field.maps.values())
    frames = []
    for name, values in field.maps.items():
        units = display_units(field.season, field.moisture_bases[name])
        picture = scale.picture(f"{name} yield, {units.label}", values, units.yield_text)
        frames.append(Frame(name, picture))
    return frames


def _growing(field: FieldSeries, pictures: dict[np.datetime64, QImage]) -> list[Frame]:
    first, last = field.season.seeding_date, field.season.harvest_date or date.max
    return [
        scene_frame(day, pictures[day], share)
        for day, share in zip(field.spread.dates, field.spread.clear_share, strict=True)
        if day in pictures and first <= day.item() <= last
    ]


def _thinned(frames: list[Frame], count: int) -> list[Frame]:
    """At most `count` frames: the clearest of each run of consecutive ones."""
    if len(frames) <= count:
        return frames
    runs = np.array_split(np.array(frames), count)
    return [max(run, key=lambda frame: frame.clear_share) for run in runs]


class _FramePainter(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self.parent().cell

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        frame_list, cell = self.parent(), QRectF(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell, faded(option.palette.highlight().color(), 0.4))
        frame_list.paint_frame(painter, cell, frame_list.frames[index.row()])
        painter.restore()
