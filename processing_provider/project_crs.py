"""QGIS gives an empty project the CRS of its first layer. In degrees, fields look squashed."""

from qgis import utils
from qgis.core import QgsCoordinateReferenceSystem, QgsMapLayer, QgsProject

from ..core.common.grid import utm_crs

_WIDEST = 12  # degrees of longitude that one UTM zone shows well


def has_no_map(project: QgsProject) -> bool:
    """Whether it is the project on screen, and has no layer to show yet."""
    is_shown = project is QgsProject.instance()
    return is_shown and not any(layer.isSpatial() for layer in project.mapLayers().values())


def show_in_metres(layer: QgsMapLayer, before: QgsCoordinateReferenceSystem | None = None) -> None:
    """For one of a project's first layers, once it has been added.

    An empty layer leaves the project the CRS that it had `before`, as for the docks' map.
    """
    iface = utils.iface  # None without a desktop
    if iface is None or not layer.crs().isGeographic():
        return
    iface.layerTreeCanvasBridge().setCanvasLayers()  # Or QGIS would set the CRS after us.
    project, box = QgsProject.instance(), layer.extent()
    if not project.crs().isGeographic():
        return
    if box.isNull():
        if before and before.isValid():
            project.setCrs(before)
    elif box.width() < _WIDEST:
        zone = utm_crs(lon=box.center().x(), lat=box.center().y())
        project.setCrs(QgsCoordinateReferenceSystem(zone))
        iface.mapCanvas().zoomToProjectExtent()
