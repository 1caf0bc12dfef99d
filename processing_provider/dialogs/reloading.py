"""The windows that are open while the plugin is reloaded, as in an upgrade."""

from qgis.PyQt.QtWidgets import QApplication


def close_dialogs() -> None:
    """A dialog that outlives its provider crashes QGIS at Run."""
    for window in QApplication.topLevelWidgets():
        if hasattr(window, "is_yieldsat"):  # Set by `hooks`.
            window.algorithm().setProvider(None)  # A dialog whose run fails shows itself again.
            window.close()


def reattach_designers() -> None:
    """Give the new algorithms to the models that are being designed, which may be unsaved."""
    for window in QApplication.topLevelWidgets():
        if window.inherits("QgsModelDesignerDialog"):
            for name in window.model().childAlgorithms():
                step = window.model().childAlgorithm(name)
                step.setAlgorithmId(step.algorithmId())
            window.repaintModel()
