"""Reloading the project's layers when a tool replaces their files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsMapLayerStyle,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QObject, QThread, QTimer, pyqtSignal

from .styles import restyle

REOPEN_AFTER_MS = 1000


def file_of(layer: QgsMapLayer) -> Path | None:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = parts.get("path")
    return Path(path).absolute() if path and Path(path).is_file() else None


def layers_showing(project: QgsProject, path: Path) -> list[QgsMapLayer]:
    """The project's layers whose file is `path`, lies inside it, or is its shapefile."""
    path = path.resolve()
    return [
        layer
        for layer in project.mapLayers().values()
        if (file := file_of(layer))
        and (file.resolve().is_relative_to(path) or file.resolve() == path.with_suffix(".shp"))
    ]


@dataclass(frozen=True)
class _ClosedLayer:
    source: str
    provider: str
    crs: QgsCoordinateReferenceSystem
    style: QgsMapLayerStyle


class OpenLayers(QObject):
    """The project's layers during one run. Its signals may be emitted from any thread."""

    blocked = pyqtSignal(str)  # Windows cannot replace this file while a layer has it open.
    finished = pyqtSignal()

    def __init__(self, project: QgsProject | None, outputs: Collection[Path]) -> None:
        super().__init__()
        if project is None or project.thread() != QThread.currentThread():
            return
        self.setParent(project)  # It must outlive an algorithm that fails.
        self._project = project
        self._versions = {
            layer.id(): _version(layer)
            for path in outputs
            for layer in layers_showing(project, path)
        }
        self._closed: dict[str, _ClosedLayer] = {}
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._reopen_closed)
        self.blocked.connect(self._close)
        self.finished.connect(self._reload_changed)

    def _close(self, path: str) -> None:
        for layer in layers_showing(self._project, Path(path)):
            if not layer.isEditable():
                style = QgsMapLayerStyle()
                style.readFromLayer(layer)
                self._versions.setdefault(layer.id(), _version(layer))
                self._closed[layer.id()] = _ClosedLayer(
                    layer.source(), layer.providerType(), layer.crs(), style
                )
                layer.setDataSource("", layer.name(), layer.providerType())
        self._timer.start(REOPEN_AFTER_MS)

    def _reopen_closed(self) -> None:
        for layer_id, closed in list(self._closed.items()):
            if layer := self._project.mapLayer(layer_id):
                layer.setDataSource(closed.source, layer.name(), closed.provider)
                layer.setCrs(closed.crs)
                closed.style.writeToLayer(layer)
                if layer.isValid():  # Otherwise its file is still being replaced.
                    del self._closed[layer_id]

    def _reload_changed(self) -> None:
        self._reopen_closed()
        for layer_id, version in self._versions.items():
            layer = self._project.mapLayer(layer_id)
            if layer is None or _version(layer) == version:
                continue
            if isinstance(layer, QgsRasterLayer):
                _reopen(layer)
            else:
                layer.reload()
                layer.updateFields()
                layer.updateExtents(True)
            restyle(layer)
            layer.triggerRepaint()
        self.deleteLater()


def _reopen(layer: QgsRasterLayer) -> None:
    """`reload` would keep the old raster's extent and statistics."""
    layer.setDataSource(layer.source(), layer.name(), layer.providerType())
    # GDAL saves the old raster's statistics as it closes it, beside the new one.
    sidecar = Path(f"{file_of(layer)}.aux.xml")
    if sidecar.exists():
        sidecar.unlink()
        layer.setDataSource(layer.source(), layer.name(), layer.providerType())


def _version(layer: QgsMapLayer) -> tuple[int, int] | None:
    path = file_of(layer)
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path else None
