"""The dialog that installs or repairs the backend."""

from typing import Any

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QFontDatabase
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from ..bridge import backend
from ..bridge.diagnostics import backend_status
from ..bridge.install_tool import DOWNLOADS, INSTALL_BACKEND, PYTHON, WHEELS
from ..bridge.reporter import spelled
from ..core.tools.declaration import Parameter
from ..resources import icon
from .tasks import AlgorithmJob, Feedback, start_algorithm
from .widgets import plain_label, tooltip


class SetupDialog(QDialog):
    """Closing it leaves an installation running, in QGIS's task manager."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.job: AlgorithmJob | None = None
        self.setObjectName("YieldSatSetup")
        self.setWindowTitle("Set up YieldSAT's backend")
        self.setWindowIcon(icon("yieldsat"))

        self.status = plain_label(bold=True)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.cpu_only = QCheckBox("Leave out graphics card support (the smallest download)")
        self.wheels = _chooser(WHEELS, QgsFileWidget.StorageMode.GetDirectory)
        self.python = _chooser(PYTHON, QgsFileWidget.StorageMode.GetFile)
        self.offline = QgsCollapsibleGroupBoxBasic("Offline, or with your own Python")
        form = QFormLayout(self.offline)
        form.addRow(WHEELS.label, self.wheels)
        form.addRow(PYTHON.label, self.python)
        self.progress = QProgressBar()
        self.log = QPlainTextEdit()
        self.log.setReadOnly(True)
        self.log.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.install = buttons.addButton("Install", QDialogButtonBox.ButtonRole.AcceptRole)
        self.stop = buttons.addButton("Cancel installation", QDialogButtonBox.ButtonRole.ActionRole)
        buttons.accepted.connect(self._start)
        buttons.rejected.connect(self.reject)
        self.stop.clicked.connect(self._cancel)

        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetMinimumSize)
        for widget in (self.status, _explanation(), self.cpu_only, self.offline, self.progress):
            layout.addWidget(widget)
        layout.addWidget(self.log, 100)
        layout.addStretch(1)
        layout.addWidget(buttons)
        self.offline.setCollapsed(True)
        self.log.hide()
        self._show_state(backend_status())

    def bring_up(self) -> None:
        if self.job is None:
            self._show_state(backend_status())
        self.show()
        self.raise_()
        self.activateWindow()

    def _start(self) -> None:
        feedback = Feedback()
        feedback.progressChanged.connect(self._advance)
        feedback.doing.connect(self.status.setText)
        feedback.said.connect(self.log.appendPlainText)
        parameters = {
            "TORCH": "cpu" if self.cpu_only.isChecked() else "auto",
            "WHEELS": self.wheels.filePath(),
            "PYTHON": self.python.filePath(),
        }
        self.log.clear()
        self.log.show()
        self.progress.setValue(0)
        self.job = start_algorithm(INSTALL_BACKEND.id, parameters, self._finish, feedback)
        self._show_state("Starting")

    def _advance(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _finish(self, results: dict[str, Any] | None, error: str) -> None:
        if sip.isdeleted(self):  # with the options that it was opened from
            return
        self.job = None
        self._show_state(backend_status() if results else error or "Cancelled.")
        if self.isHidden():
            self.show()

    def _show_state(self, text: str) -> None:
        running = self.job is not None
        self.status.setText(text)
        self.install.setText("Repair" if backend.live_installation() else "Install")
        self.progress.setVisible(running)
        self.stop.setVisible(running)
        for widget in (self.install, self.cpu_only, self.offline):
            widget.setEnabled(not running)


def _explanation() -> QLabel:
    label = plain_label(
        "The tools run in a Python of their own, so that they cannot disturb QGIS or other "
        f"plugins.\n\n{DOWNLOADS}"
    )
    label.setMinimumWidth(label.fontMetrics().averageCharWidth() * 80)
    return label


def _chooser(parameter: Parameter, mode: QgsFileWidget.StorageMode) -> QgsFileWidget:
    widget = QgsFileWidget()
    widget.setStorageMode(mode)
    widget.setToolTip(tooltip(spelled(INSTALL_BACKEND, parameter.help)))
    return widget
