"""Running a tool from a dock or a window: at once with a progress bar, or through its dialog."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QLineEdit, QProgressBar, QPushButton, QWidget

from ..bridge import backend, settings
from ..core.farm.season import Season
from ..core.farm.selection import join_names
from .tasks import AlgorithmJob, Feedback, start_algorithm
from .widgets import arrange, plain_label

Results = dict[str, Any]
Then = Callable[[Results], object]
WAIT = "Wait for the running tool, or cancel it."


class ToolRunner(QWidget):
    """A row that shows while a tool runs. Without a backend, the run waits for its set-up."""

    changed = pyqtSignal()  # `busy` has
    failed = pyqtSignal(str)  # The text is empty after Cancel.

    def __init__(self, show_setup: Callable[[], None]) -> None:
        super().__init__()
        self.show_setup = show_setup
        self.warnings: list[str] = []  # of the last run
        self._job: AlgorithmJob | None = None
        self._waiting: Callable[[], None] | None = None
        self.status, self.progress = plain_label(), QProgressBar()
        self.progress.setMaximumWidth(self.fontMetrics().height() * 8)
        self.stop = QPushButton("Cancel", autoDefault=False)
        self.stop.clicked.connect(self.cancel)
        arrange(QHBoxLayout(self), self.status, self.progress, self.stop, stretch=self.status)
        settings.changes.applied.connect(self._resume)
        self.hide()

    @property
    def busy(self) -> bool:
        return bool(self._job or self._waiting)

    def run(self, tool: str, doing: str, then: Then, **parameters: object) -> None:
        if self._job:  # as when a line is drawn on the map, or a question is left open, meanwhile
            self.failed.emit(f"Nothing was changed. {WAIT}")
            return

        def start() -> None:
            feedback = Feedback()
            feedback.progressChanged.connect(self._advance)
            feedback.doing.connect(self.status.setText)
            self.warnings = feedback.warnings
            done = partial(self._finish, then)
            self._job = start_algorithm(tool, _for_processing(parameters), done, feedback)
            self._show_state(doing)

        self._once_ready(start)

    def open_dialog(self, tool: str, then: Then, **parameters: object) -> None:
        """The tool's own dialog with these values filled in. `then` follows each good run."""

        def finished(succeeded: bool, results: Results) -> None:
            if succeeded and not sip.isdeleted(self):
                then(results)

        def show() -> None:
            from processing import createAlgorithmDialog

            values = {name: _as_typed(value) for name, value in parameters.items()}
            dialog = createAlgorithmDialog(f"yieldsat:{tool}")
            for box in dialog.findChildren(QLineEdit):  # Qt would cut a long list of seasons short.
                box.setMaxLength(2**31 - 1)
            dialog.setParameters(_for_processing(values))
            dialog.algorithmFinished.connect(finished, Qt.ConnectionType.QueuedConnection)
            sip.transferto(dialog, dialog)  # Its Python half must live until it is closed.
            dialog.show()

        self._once_ready(show)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()
        elif self._waiting:
            self._waiting = None
            self._show_state("")
            self.failed.emit("")

    def abandon(self) -> None:
        """Cancel, and call nobody back."""
        if self._job:
            self._job.done = None
            self._job.cancel()
        self._job = self._waiting = None

    def _once_ready(self, start: Callable[[], None]) -> None:
        if backend.is_ready():
            start()
        else:
            self._waiting = start
            self._show_state("This goes on once the backend is set up.")
            self.show_setup()

    def _resume(self) -> None:
        if (start := self._waiting) and backend.is_ready():
            self._waiting = None
            self._show_state("")
            start()

    def _advance(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _finish(self, then: Then, results: Results | None, error: str) -> None:
        was_cancelled = self._job and self._job.feedback.isCanceled()
        self._job = None
        self._show_state("")
        if results is not None:
            then(results)
        else:
            self.failed.emit("" if was_cancelled else error)

    def _show_state(self, text: str) -> None:
        self.status.setText(text)
        self.progress.setValue(0)
        self.progress.setVisible(self._job is not None)
        self.setVisible(self.busy)
        self.changed.emit()


def chosen(seasons: Sequence[Season]) -> dict[str, object]:
    """The parameters that make a tool take exactly these seasons."""
    return {"farm": seasons[0].folder.parent, "seasons": [season.id for season in seasons]}


def _as_typed(value: object) -> object:
    """A dialog's text box would drop a list, and with it a filter."""
    if isinstance(value, list) and not any(isinstance(item, Path) for item in value):
        names = list(map(str, value))
        return join_names(names, names)
    return value


def _for_processing(parameters: dict[str, object]) -> dict[str, object]:
    def plain(value: object) -> object:
        if isinstance(value, list):
            return list(map(plain, value))
        return str(value) if isinstance(value, Path) else value

    return {name.upper(): plain(value) for name, value in parameters.items() if value}
