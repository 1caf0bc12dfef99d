"""The algorithms: one for each tool of the backend, and the one that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QIcon

from ..bridge import backend, settings
from ..bridge.errors import BackendError
from ..bridge.reporter import Reporter, spelled
from ..bridge.workers import Workers
from ..core.common.errors import InputError, YieldSatError
from ..core.tools.declaration import Tool
from ..resources import icon, icon_path
from .definitions import add_widget_hook, help_of, outputs_of, parameters_of
from .values import value_of

Values = dict[str, Any]

_instances: "WeakSet[ToolAlgorithm]" = WeakSet()


def detach_algorithms() -> None:
    """Models keep their steps' algorithms, which crash QGIS if they point at a deleted provider."""
    for algorithm in list(_instances):
        if not sip.isdeleted(algorithm):
            algorithm.setProvider(None)


class ToolAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, tool: Tool, workers: Workers) -> None:
        super().__init__()
        self.tool, self.workers = tool, workers
        _instances.add(self)

    def createInstance(self) -> "ToolAlgorithm":
        return type(self)(self.tool, self.workers)

    def name(self) -> str:
        return self.tool.id

    def displayName(self) -> str:
        return self.tool.title

    def group(self) -> str:
        return self.tool.group

    def groupId(self) -> str:
        return self.tool.group.lower().replace("-", "")

    def icon(self) -> QIcon:
        return icon(self.groupId())

    def svgIconPath(self) -> str:
        return icon_path(self.groupId())

    def tags(self) -> list[str]:
        return ["yield", "crop", "agriculture", *self.tool.id.split("_")]

    def shortHelpString(self) -> str:
        return help_of(self.tool)

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        for parameter in parameters_of(self.tool):
            self.addParameter(parameter)
        for output in outputs_of(self.tool):
            self.addOutput(output)
        add_widget_hook(self)

    def createCustomParametersWidget(self, parent: Any = None) -> None:
        """Processing makes its own dialog next."""
        from .dialogs.hooks import extend_dialog_of

        extend_dialog_of(self)

    def checkParameterValues(
        self, parameters: Values, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """Processing's own check would refuse the harvester files that only the backend reads."""
        try:
            for parameter in self.tool.parameters:
                value = value_of(parameter, parameters, context)
                if value is None or not parameter.is_path:
                    parameter.parse(value)
        except InputError as error:
            return False, spelled(self.tool, str(error))
        return True, ""

    @contextmanager
    def reporting(self, feedback: QgsProcessingFeedback | None) -> Iterator[Reporter]:
        """Report progress to Processing, and turn our errors into its own."""
        reporter = Reporter(self.tool, feedback or QgsProcessingFeedback())
        try:
            yield reporter
        except YieldSatError as error:
            if isinstance(error, BackendError) and error.details:
                reporter.feedback.pushDebugInfo(error.details)
            raise QgsProcessingException(spelled(self.tool, str(error))) from None


class BackendAlgorithm(ToolAlgorithm):
    def prepareAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        from .run import ToolRun  # Imported late, to keep QGIS's start fast.

        # QGIS would only log an error raised here, and give the caller none.
        try:
            backend.find_python()
            self._run: ToolRun | YieldSatError = ToolRun(self.tool, self, parameters, context)
        except YieldSatError as error:
            self._run = error
        return True

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        with self.reporting(feedback) as reporter:
            if isinstance(self._run, YieldSatError):
                raise self._run
            return self._run.execute(self.workers, context, reporter)

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if not isinstance(self._run, YieldSatError):
            self._run.load_outputs(context)
        return {}


class InstallAlgorithm(ToolAlgorithm):
    def flags(self) -> Qgis.ProcessingAlgorithmFlags:
        return Qgis.ProcessingAlgorithmFlag.CanCancel | Qgis.ProcessingAlgorithmFlag.SecurityRisk

    def prepareAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        from ..bridge.services import proxy_variables

        self._proxy = proxy_variables()
        return True

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        from ..bridge.installer import Installer

        with self.reporting(feedback) as reporter:
            values = {
                parameter.name: parameter.parse(value_of(parameter, parameters, context))
                for parameter in self.tool.parameters
            }
            installation = Installer(reporter, self._proxy, **values).install(self.workers)
        return {"PYTHON": installation.python, "DEVICE": installation.report["device"]}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        settings.changes.applied.emit()
        return {}
