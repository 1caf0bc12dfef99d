"""The YieldSAT group of the Processing toolbox."""

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..bridge.install_tool import INSTALL_BACKEND
from ..bridge.workers import Workers
from ..core.common.formats import LAYER_SUFFIXES, RASTER_SUFFIXES
from ..core.common.release import version
from ..core.tools.catalogue import TOOLS
from ..resources import icon, icon_path, sample_models
from .algorithms import BackendAlgorithm, InstallAlgorithm, detach_algorithms
from .definitions import add_widget_hook


class Provider(QgsProcessingProvider):
    def __init__(self) -> None:
        super().__init__()
        self.workers = Workers()

    def id(self) -> str:
        return "yieldsat"

    def name(self) -> str:
        return "YieldSAT"

    def versionInfo(self) -> str:
        return version()

    def icon(self) -> QIcon:
        return icon("yieldsat")

    def svgIconPath(self) -> str:
        return icon_path("yieldsat")

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return [suffix[1:] for suffix in RASTER_SUFFIXES]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        """Those that the backend can write and this QGIS can load."""
        known = super().supportedOutputVectorLayerExtensions()
        return [suffix[1:] for suffix in LAYER_SUFFIXES if suffix[1:] in known]

    def supportedOutputTableExtensions(self) -> list[str]:
        return self.supportedOutputVectorLayerExtensions()

    def defaultRasterFileExtension(self) -> str:
        return "tif"

    def load(self) -> bool:
        """Call `refreshAlgorithms` once registered: only then can models find their steps."""
        # When a task's thread expires, QGIS empties every CRS that was first made in it. Layers
        # in that CRS, the user's too, would from then on be exported without one.
        QgsApplication.taskManager().threadPool().setExpiryTimeout(-1)
        return True

    def unload(self) -> None:
        self.workers.stop()
        detach_algorithms()

    def loadAlgorithms(self) -> None:
        for tool in TOOLS.values():
            self.addAlgorithm(BackendAlgorithm(tool, self.workers))
        self.addAlgorithm(InstallAlgorithm(INSTALL_BACKEND, self.workers))
        for path in sample_models():
            model = QgsProcessingModelAlgorithm()
            if model.fromFile(str(path)):
                add_widget_hook(model)
                self.addAlgorithm(model)
