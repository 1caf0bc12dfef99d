"""A dialog that outlives its provider crashes QGIS at Run, as after an upgrade of the plugin."""

from qgis.PyQt.QtWidgets import QApplication


def close_dialogs() -> None:
    for window in QApplication.topLevelWidgets():
        if hasattr(window, "is_yieldsat"):  # Set by `hooks`.
            window.algorithm().setProvider(None)  # A dialog whose run fails shows itself again.
            window.close()
