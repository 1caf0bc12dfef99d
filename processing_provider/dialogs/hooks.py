"""Finding our dialogs as they open. They are extended once their caller has filled them in."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessingAlgorithm, QgsProcessingParameterDefinition
from qgis.gui import QgsGui, QgsProcessingParametersWidget
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QWidget

from ...bridge.date_boxes import cover_date_boxes
from ...bridge.number_boxes import guard_number_boxes
from ...bridge.settings import changes
from .form import Form, Wrapper


def extend_dialog_of(algorithm: QgsProcessingAlgorithm) -> None:
    """For the dialog that Processing is about to make."""

    def extend() -> None:
        for window in QApplication.topLevelWidgets():
            for panel in window.findChildren(QgsProcessingParametersWidget):
                if panel.algorithm() is algorithm and panel.window() is window:
                    window.is_yieldsat = True
                    _extend(getattr(panel, "wrappers", {}).values())
                    if algorithm.name() == "create_demo":
                        window.algorithmFinished.connect(_announce_farm)

    QTimer.singleShot(0, extend)


def _announce_farm(succeeded: bool, results: dict[str, Any]) -> None:
    if succeeded:
        changes.farm_made.emit(Path(results["FARM"]))


class WidgetHook:
    """Processing makes a parameter's widget by this, and so tells us of batch and model dialogs.

    The widget is QGIS's own.
    """

    def __new__(cls, parameter: QgsProcessingParameterDefinition, dialog: Any, *_: int) -> Any:
        registry, kind = QgsGui.processingGuiRegistry(), type(dialog).__name__
        if kind == "ModelerParametersDialog":  # A saved model must never get the open farm.
            QTimer.singleShot(0, lambda: None if sip.isdeleted(dialog) else _guard_boxes(dialog))
            return registry.createModelerParameterWidget(
                dialog.model, dialog.childId, parameter, dialog.context
            )
        modes = Qgis.ProcessingMode
        mode = modes.Batch if kind == "BatchAlgorithmDialog" else modes.Standard
        wrapper = registry.createParameterWidgetWrapper(parameter, mode)
        wrapper.setDialog(dialog)
        QTimer.singleShot(0, lambda: _extend_around(wrapper, dialog))
        return wrapper


def _extend_around(wrapper: Wrapper, dialog: QWidget) -> None:
    if sip.isdeleted(dialog):
        return
    dialog.is_yieldsat = True
    wrappers = dialog.mainWidget().wrappers
    for row in wrappers if isinstance(wrappers, list) else [wrappers.values()]:
        if wrapper in row:
            _extend(filter(None, row))


def _extend(wrappers: Iterable[Wrapper]) -> None:
    by_name = {wrapper.parameterDefinition().name().upper(): wrapper for wrapper in wrappers}
    first = next(iter(by_name.values()), None)
    if first and not hasattr(first, "yieldsat_form"):
        _guard_boxes(first.wrappedWidget().window())
        first.yieldsat_form = Form(by_name)  # so that it lives as long as the dialog


def _guard_boxes(window: QWidget) -> None:
    guard_number_boxes(window)
    cover_date_boxes(window)
