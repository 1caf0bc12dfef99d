"""Adding harvests: `add_harvests` runs as a preview, and again with the user's corrections."""

import os
import tempfile
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from qgis.core import Qgis, QgsProcessingUtils
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ...core.common.text import some
from ...core.farm.store import FARM_FILE
from ...resources import icon
from ..farm.open_farm import OpenFarm
from ..theme import text_colour
from ..tool_runner import Results, ToolRunner
from ..widgets import arrange, ask, counted, plain_label, scroll_area
from .view import PlanView

HINT = "Click a cell to change it. With several rows selected, the value goes to all of them."
TALLIES = {
    "failed": "failed",
    "changed": "changed",
    "new": "ready",
    "added": "added",
    "unchanged": "in the farm already",
    "skipped": "not to be added",
}


class ImportWindow(QDialog):
    added = pyqtSignal(Path, list, str)  # the farm, the seasons' ids, and what to tell

    def __init__(
        self,
        parent: QWidget,
        inputs: Sequence[Path],
        farm: OpenFarm,
        show_setup: Callable[[], None],
    ) -> None:
        super().__init__(parent)
        self._inputs, self._farm = list(inputs), farm
        self._scratch = Path(tempfile.mkdtemp(dir=QgsProcessingUtils.tempFolder()))
        self._numbers = count()
        self._table_file = self._scratch
        self._checked_against: Path | None = None
        self._has_unsaved_edits = False
        self.setWindowTitle(
            f"Add harvests from {some([path.name or str(path) for path in inputs])}"
        )
        self.setWindowIcon(icon("harvest"))
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        self.runner, self.view = ToolRunner(show_setup), PlanView(self._known)
        self.table = self.view.table
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.setFilePath(str(farm.for_new_data))
        self.folder.setToolTip("The folder that keeps your seasons. It is made if it is new.")
        self.boundaries = QgsMapLayerComboBox()
        self.boundaries.setFilters(Qgis.LayerFilter.PolygonLayer)
        self.boundaries.setAllowEmptyLayer(True, "Among the files, or traced from the logs")
        self.boundaries.setCurrentIndex(0)
        self.tally, self.details = plain_label(bold=True), plain_label()
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.more = _button("All settings…", self._open_dialog)
        self.more.setToolTip("The tool's own dialog, for column names, weigh tickets and cleaning.")
        self.check = _button("Check again", self._check)
        self.add = _button("Add to the farm", self._add)
        self.dismiss = _button("Close", self.reject)
        self._lay_out()

        self.runner.changed.connect(self._show_state)
        self.runner.failed.connect(self._show_fault)
        self.table.edited.connect(self._note_edit)
        self.view.refused.connect(self.tally.setText)
        self.view.selectionModel().currentRowChanged.connect(self._show_details)
        self.boundaries.activated.connect(self._check)
        self.folder.fileChanged.connect(self._follow_farm)
        self.folder.lineEdit().editingFinished.connect(self._follow_farm)

    def bring_up(self) -> None:
        self.show()
        self._check()

    def reject(self) -> None:
        if self._has_unsaved_edits:
            ask(self, "Close without adding? Your changes will be lost.", "Close", self.abandon)
        else:
            self.abandon()

    def abandon(self) -> None:
        self.runner.abandon()
        super().reject()

    def _lay_out(self) -> None:
        self.browse = QToolButton(text="…", toolTip="Choose a file of boundaries")
        self.browse.clicked.connect(self._choose_boundaries)
        self.sources = QWidget()
        top = arrange(QHBoxLayout(self.sources), QLabel("Farm"))
        top.addWidget(self.folder, 3)
        top.addSpacing(12)
        top.addWidget(QLabel("Field boundaries"))
        top.addWidget(self.boundaries, 2)
        top.addWidget(self.browse)
        hint, details = QLabel(HINT), scroll_area(self.details)
        hint.setStyleSheet(f"color: {text_colour(0.7).name(text_colour().NameFormat.HexArgb)}")
        details.setFixedHeight(4 * self.fontMetrics().height())
        buttons = arrange(QHBoxLayout(), self.more)
        buttons.addWidget(hint, 1)
        for button in (self.check, self.add, self.dismiss):
            buttons.addWidget(button)
        rows = self.sources, self.tally, self.runner, self.view, details
        layout = arrange(QVBoxLayout(self), *rows, stretch=self.view, margins=(9, 9, 9, 9))
        layout.addLayout(buttons)
        line, screen = self.fontMetrics().height(), self.screen().availableSize()
        self.resize(min(84 * line, screen.width() - 60), min(44 * line, screen.height() - 90))

    def _known(self, name: str) -> set[str]:
        seasons = (entry.season for entry in self._farm.entries.values())
        return {getattr(season, name) for season in seasons if name in ("region", "field")}

    def _choose_boundaries(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Field boundaries")[0]:
            self.boundaries.setAdditionalItems([path])
            self.boundaries.setCurrentIndex(self.boundaries.count() - 1)
            self._check()

    def _stored_farm(self) -> Path | None:
        folder = Path(self.folder.filePath())
        return folder if os.path.isfile(folder / FARM_FILE) else None  # noqa: PTH113 (any text)

    def _follow_farm(self) -> None:
        """What is new, and what it is called, depends on what the farm holds."""
        is_typing = self.folder.lineEdit().hasFocus()
        if not (is_typing or self.runner.busy) and self._stored_farm() != self._checked_against:
            self._check()

    def _parameters(self) -> dict[str, object]:
        is_file = self.boundaries.currentText() in self.boundaries.additionalItems()
        fields = self.boundaries.currentText() if is_file else self.boundaries.currentLayer()
        plan = self._scratch / "plan.csv" if self.table.is_edited else None
        if plan:
            self.table.save(plan)
        farm = self.folder.filePath()
        return {"input": self._inputs, "farm": farm, "fields": fields, "plan": plan}

    def _run(self, table: str, doing: str, then: Callable[[Results], None]) -> None:
        self._checked_against = self._stored_farm()
        if not Path(self.folder.filePath()).is_absolute():
            self._show_fault("Choose a folder for the farm.")
            return
        self._table_file = self._scratch / f"{table}-{next(self._numbers)}.csv"
        parameters = self._parameters() | {table: self._table_file}
        self.details.clear()
        self.runner.run("add_harvests", doing, then, **parameters)

    def _check(self) -> None:
        self._run("preview", "Reading the files…", lambda _: self._show_table())

    def _add(self) -> None:
        expected = self.table.failures()

        def finish(results: Results) -> None:
            self._has_unsaved_edits = False
            self._show_table()
            rows, failed = self.table.rows, self.table.failures()
            seasons = list({row["season"]: 0 for row in rows if row["status"] == "added"})
            text = f"{counted(len(seasons), 'season')} added or updated."
            if failed:
                text += f" {counted(len({file for file, _ in failed}), 'file')} failed."
            self.added.emit(Path(results["FARM"]), seasons, text)
            # It stays open for a row that was changed and has failed all the same.
            if failed <= expected:
                self.accept()

        self._run("summary", "Adding the harvests…", finish)

    def _open_dialog(self) -> None:
        def finish(results: Results) -> None:
            if not results.get("PREVIEW"):
                text = f"{counted(results['COUNT'], 'season')} mapped from these files."
                self.added.emit(Path(results["FARM"]), [], text)
                self._has_unsaved_edits = False

        parameters = self._parameters()
        # The dialog takes one folder, or else files.
        if len(self._inputs) == 1 and self._inputs[0].is_dir():
            parameters["input"] = self._inputs[0]
        else:
            parameters["input_files"] = parameters.pop("input")
        self.runner.open_dialog("add_harvests", finish, **parameters)

    def _note_edit(self) -> None:
        self._has_unsaved_edits = True
        self._show_state()
        self._show_details()

    def _show_table(self) -> None:
        self._checked_against = self._stored_farm()
        self.table.load(self._table_file)
        self._show_state()
        self.view.selectRow(0)
        self.view.setFocus()

    def _show_fault(self, error: str) -> None:
        if self._table_file.is_file():  # The tool says why each file failed, even if all did.
            self._show_table()
        else:
            self.tally.setText(error or "Cancelled. Checking or adding again goes on from here.")

    def _show_state(self) -> None:
        counts, is_free = self.table.counts(), not self.runner.busy
        parts = [f"{counts[state]:,} {words}" for state, words in TALLIES.items() if counts[state]]
        can_add = any(counts[state] for state in ("changed", "new", "added", "unchanged"))
        text = " · ".join(parts)
        if counts["failed"]:
            text += ". Fill in the red cells, or go on without those rows."
        elif parts and not can_add:
            text += ". There is no harvest to add. For boundaries alone, use Add fields."
        self.tally.setText(text)
        self.tally.setVisible(is_free)
        for widget in (self.sources, self.view, self.more, self.check):
            widget.setEnabled(is_free)
        self.add.setEnabled(is_free and can_add)

    def _show_details(self) -> None:
        if (number := self.view.currentIndex().row()) >= 0:
            self.details.setText(f"{self.table.rows[number]['file']}\n{self.table.status(number)}")


def _button(text: str, run: Callable[[], None]) -> QPushButton:
    button = QPushButton(text, autoDefault=False)  # Enter ends a cell's editing, and no more.
    button.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # so that an open cell gives up its value
    button.clicked.connect(lambda: run())
    return button
