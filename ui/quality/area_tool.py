"""Drawing a polygon on the map."""

from qgis.core import Qgis, QgsCsException, QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent

from ..canvas import to_map
from ..farm.coordinates import TO_LON_LAT
from ..theme import LABEL_COLOURS, faded


class AreaTool(QgsMapTool):
    """Left clicks add corners, a right click ends, Esc starts again."""

    drawn = pyqtSignal(QgsGeometry)  # valid, in lon/lat

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._corners: list[QgsPointXY] = []
        self._sketch: QgsRubberBand | None = None

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._corners.append(event.mapPoint())
            self._draw(self._corners)
        elif event.button() == Qt.MouseButton.RightButton:
            self._finish()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._corners:
            self._draw([*self._corners, event.mapPoint()])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._clear()

    def deactivate(self) -> None:
        self._clear()
        super().deactivate()

    def _draw(self, corners: list[QgsPointXY]) -> None:
        if self._sketch is None:
            self._sketch = QgsRubberBand(self.canvas(), Qgis.GeometryType.Polygon)
            self._sketch.setStrokeColor(QColor(LABEL_COLOURS["bad"]))
            self._sketch.setFillColor(faded(LABEL_COLOURS["bad"], 0.25))
            self._sketch.setWidth(2)
        self._sketch.reset(Qgis.GeometryType.Polygon)
        for corner in corners:
            self._sketch.addPoint(corner)

    def _finish(self) -> None:
        corners = self._corners
        self._clear()
        if len(corners) < 3:
            return
        area = QgsGeometry.fromPolygonXY([corners])
        try:
            area.transform(to_map(self.canvas()), TO_LON_LAT)
        except QgsCsException:
            return
        area = area.makeValid()  # The line may cross itself.
        area.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
        if area.area() > 0:
            self.drawn.emit(area)

    def _clear(self) -> None:
        self._corners = []
        if self._sketch is not None:
            self.canvas().scene().removeItem(self._sketch)
            self._sketch = None
