"""pyqtgraph in the theme's colours. Its global options stay as they are: other plugins use it.

Items are added once and then given new data. Removing one raises a TypeError inside QGIS 3, whose
NULL pyqtgraph cannot pass back to Qt.
"""

import numpy as np
import pyqtgraph as pg
from qgis.PyQt.QtCore import QEvent, QRectF, Qt
from qgis.PyQt.QtGui import QPainter

from ..theme import base_colour, faded, small_font, text_colour

FIELD_COLOUR = "#2e9e63"
# Visible on light and on dark ground.
PROBE_COLOURS = {
    "A": "#0a84d6",
    "B": "#e69f00",
    "C": "#cc79a7",
    "D": "#d55e00",
    "E": "#8e6bd8",
    "F": "#56b4e9",
}


class Chart(pg.GraphicsLayoutWidget):
    def __init__(self) -> None:
        self._axes: list[pg.AxisItem] = []
        super().__init__()
        self.ci.setContentsMargins(2, 6, 2, 2)
        self.ci.setSpacing(0)
        self.setAntialiasing(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def new_plot(self, row: int, **axes: pg.AxisItem) -> pg.PlotItem:
        plot = self.ci.addPlot(row, 0, axisItems=axes, enableMenu=False)
        plot.hideButtons()
        for side in ("left", "right", "bottom"):
            axis = plot.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(tickFont=small_font(self), tickLength=3, maxTickLevel=0)
            axis.label.setFont(small_font(self))
            self._axes.append(axis)
        self._follow_theme()
        return plot

    def paint_sharp(self, painter: QPainter, target: QRectF) -> None:
        """Paint for a file. On screen, the dots are bitmaps."""
        symbols = [item for item in self.scene().items() if isinstance(item, pg.ScatterPlotItem)]
        for item in symbols:
            item.setExportMode(True, {"antialias": True})
        self.render(painter, target)
        for item in symbols:
            item.setExportMode(False)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if self._axes and event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self._follow_theme()

    def _follow_theme(self) -> None:
        self.setBackground(base_colour())
        for axis in self._axes:
            axis.setPen(text_colour(0.35))
            axis.setTextPen(text_colour(0.85))


class RangeBand(pg.FillBetweenItem):
    def __init__(self, colour: str) -> None:
        super().__init__(pg.PlotCurveItem(), pg.PlotCurveItem(), brush=faded(colour, 0.22))

    def set_edges(self, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        known = np.isfinite(low + high)
        for edge, y in zip(self.curves, (low, high), strict=True):
            edge.blockSignals(True)
            edge.setData(x[known], y[known])
        self.updatePath()


def dotted_line(colour: str, width: float = 1.5) -> pg.PlotDataItem:
    pen = pg.mkPen(colour, width=width)
    return pg.PlotDataItem(
        pen=pen, symbol="o", symbolSize=5, symbolPen=None, symbolBrush=colour, antialias=True
    )


def rings(colour: str) -> pg.ScatterPlotItem:
    return pg.ScatterPlotItem(size=5, pen=faded(colour, 0.6), brush=None, antialias=True)
