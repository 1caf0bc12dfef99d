"""The right-click menu of seasons. Each entry asks what it needs, and runs a tool."""

from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from functools import partial
from pathlib import Path

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsGeometry
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...core.common.errors import YieldSatError
from ...core.common.files import read_json, safe_name
from ...core.common.grid import LON_LAT
from ...core.common.sorting import natural_key
from ...core.common.text import name_key, some
from ...core.farm.season import Season
from ...core.farm.store import LEDGER_FILE
from ..canvas import SeasonMap
from ..farm.coordinates import geometry_of
from ..farm.open_farm import OpenFarm
from ..farm.outlines import hectares, merged, save_outlines, sides_of, without_overlaps
from ..farm.reviews import UndoStep
from ..tool_runner import WAIT, Results, ToolRunner, chosen
from ..widgets import SUCCESS, arrange, ask, counted, plain_label, tell
from .next_crop import NextCropDialog, last_known_day, standing_on
from .sketch_tool import AREA, LINE, SketchTool, rubber_band


class SeasonMenu(QMenu):
    correction_wanted = pyqtSignal()
    download_wanted = pyqtSignal()
    forecast_wanted = pyqtSignal()
    sketched = pyqtSignal()  # The map no longer needs the keys.
    done = pyqtSignal(UndoStep)
    undone = pyqtSignal(UndoStep)

    def __init__(
        self,
        parent: QWidget,
        iface: QgisInterface,
        farm: OpenFarm,
        season_map: SeasonMap,
        runner: ToolRunner,
    ) -> None:
        super().__init__(parent)
        self._iface, self._farm, self._map, self._runner = iface, farm, season_map, runner
        self._seasons: list[Season] = []
        self._removals: dict[tuple[Path, int], UndoStep] = {}  # by farm and the tool's number
        self.line_tool = SketchTool(iface.mapCanvas(), LINE)
        self.outline_tool = SketchTool(iface.mapCanvas(), AREA)
        self.line_tool.drawn.connect(self._split)
        self.outline_tool.drawn.connect(self._redraw)
        for signal in (farm.chosen, farm.opened):  # A sketch is for the seasons that were chosen.
            signal.connect(self._put_tools_away)
        self.setToolTipsVisible(True)

    def offer(self, seasons: Sequence[Season], neighbour: str) -> None:
        """Fill the menu for these seasons. An entry that cannot be used says why.

        The season `neighbour` is shown once they are removed.
        """
        self._put_tools_away()
        self._seasons = list(seasons)
        one_field = "Select seasons of one field." * (_kinds(seasons, "field_id") > 1)
        split = partial(self._sketch, self.line_tool, "Click along the dividing line")
        redraw = partial(self._sketch, self.outline_tool, "Click the corners of the new boundary")
        self.clear()
        self._add("Next crop…", self._next_crop)
        self._add("Download imagery", self.download_wanted.emit)
        self._add("Forecast…", self.forecast_wanted.emit)
        self.addSeparator()
        self._add("Rename the field…", self._rename, one_field)
        self._add("Move to a client…", self._move)
        self._add("Correct crop or dates…", self.correction_wanted.emit)
        self.addSeparator()
        self._add("Split by a line", split, one_field)
        self._add("Merge…", self._merge, _merge_obstacle(seasons))
        self._add("Redraw the boundary", redraw, one_field)
        self.addSeparator()
        self._add("Export as a farm…", self._export)
        self._add("Remove", partial(self._remove, neighbour))
        self._add("Bring back the last removed", partial(self._restore, self._farm.destination))

    def _restore(self, folder: Path, removal: int | None = None) -> None:
        def done(results: Results) -> None:
            text = f"{counted(results['RESTORED_COUNT'], 'season')} back."
            self._show(folder, results["RESTORED"], text)
            if step := self._removals.pop((folder, results["REMOVAL"]), None):
                self.undone.emit(step)

        self._runner.run(
            "remove_seasons", "Restoring…", done, farm=folder, undo=True, removal=removal
        )

    def note_edit(self, name: str, folder: Path, results: Results) -> None:
        """Offer to undo a run of `edit_seasons`."""

        def undo() -> None:
            try:
                edits = read_json(folder / LEDGER_FILE).get("edits", [])
            except (YieldSatError, OSError) as error:
                tell(self._iface, str(error))
                return
            # The tool undoes the last edit, whoever made it.
            if [edit["orders"] for edit in edits[-1:]] == [results["ORDERS"]]:
                self._undo(step, folder, "edit_seasons", undo=True)
            else:
                tell(self._iface, f"The {name} stays: the farm has been edited elsewhere since.")
                self.undone.emit(step)

        step = UndoStep(name, run=undo)
        if folder == self._farm.destination:
            self.done.emit(step)

    def _undo(self, step: UndoStep, folder: Path, tool: str, **parameters: object) -> None:
        def done(results: Results) -> None:
            self._runner.warnings.clear()  # They only name what the step had made.
            self._show(folder, results["SEASONS"], f"The {step.name} is undone.")
            self.undone.emit(step)

        self._runner.run(tool, "Undoing…", done, farm=folder, **parameters)

    def _next_crop(self) -> None:
        seasons, folder = self._seasons, self._farm.destination
        outlines = without_overlaps(sorted(seasons, key=last_known_day, reverse=True))

        def add(crop: str, day: date) -> None:
            def done(results: Results) -> None:
                text = f"{counted(results['COUNT'], 'season')} added."
                self._show(folder, results["SEASONS"], text)
                step = UndoStep("next crop")
                # Removing the file, and not its seasons, brings back what they replaced.
                step.run = partial(self._undo, step, folder, "remove_seasons", files=layer.name)
                if folder == self._farm.destination:
                    self.done.emit(step)

            layer = save_outlines(outlines, f"next crop {datetime.now():%Y-%m-%d %H%M%S}")
            sown = {"crop": crop, "seeding_date": str(day)}
            self._runner.run("add_fields", "Adding…", done, input=layer, farm=folder, **sown)

        def check() -> None:
            crop, day = dialog.crop.currentText(), dialog.day
            farm = (entry.season for entry in self._farm.entries.values())
            if standing := standing_on(day, seasons, farm):
                question = f"On {day}, {_named(standing)} would still stand, and may be replaced."
                ask(self.parentWidget(), question, "Add", partial(add, crop, day))
            else:
                add(crop, day)

        dialog = NextCropDialog(self.parentWidget(), f"After {_named(seasons)}:", seasons)
        dialog.accepted.connect(check)
        dialog.open()

    def _add(self, text: str, run: Callable[[], object], obstacle: str = "") -> None:
        obstacle = WAIT if self._runner.busy else obstacle
        action = self.addAction(text)
        action.triggered.connect(lambda: run())
        action.setEnabled(not obstacle)
        action.setToolTip(obstacle)

    def _rename(self) -> None:
        self._ask_name("Rename the field", "field", [], with_other_years=True)

    def _move(self) -> None:
        clients = {entry.season.region for entry in self._farm.entries.values()} - {""}
        self._ask_name("Move to a client", "region", clients, with_other_years=False)

    def _ask_name(
        self, title: str, matter: str, choices: Collection[str], *, with_other_years: bool
    ) -> None:
        seasons = self._seasons
        selected = {season.id for season in seasons}
        alike = {(season.field_id, season.region) for season in seasons}
        others = [
            entry.season
            for key, entry in self._farm.entries.items()
            if (entry.season.field_id, entry.season.region) in alike and key not in selected
        ]
        dialog = NameDialog(self.parentWidget(), title, _named(seasons), choices)
        dialog.name.setCurrentText(getattr(seasons[0], matter))
        dialog.also.setText(f"Also {counted(len(others), 'other season')} on the same ground")
        dialog.also.setVisible(bool(others))
        dialog.also.setChecked(with_other_years)
        dialog.accepted.connect(
            lambda: self._edit(
                "renaming" if matter == "field" else "move",
                seasons + others * dialog.also.isChecked(),
                **{matter: dialog.text},
            )
        )
        dialog.open()

    def _merge(self) -> None:
        seasons = self._seasons
        text = f"{_named(seasons)} become one field, with this name:"
        dialog = NameDialog(
            self.parentWidget(), "Merge", text, [season.field for season in seasons]
        )
        dialog.accepted.connect(
            lambda: self._edit(
                "merge", seasons, field=dialog.text, boundary=save_outlines([merged(seasons)])
            )
        )
        dialog.open()

    def _sketch(self, tool: SketchTool, hint: str) -> None:
        self._map.zoom_to_season()
        self._map.canvas.setMapTool(tool)
        self._map.canvas.setFocus()
        tell(self._iface, f"{hint}, then right-click. Esc cancels.", Qgis.MessageLevel.Info)

    def _put_tools_away(self) -> None:
        for tool in (self.line_tool, self.outline_tool):
            self._map.canvas.unsetMapTool(tool)

    def _split(self, line: QgsGeometry) -> None:
        shown = self._farm.season if self._farm.season in self._seasons else self._seasons[0]
        if len(parts := sides_of(line, shown)) < 2:
            tell(self._iface, f"That line does not divide {shown.field}. Draw it again.")
        else:
            self._confirm(parts, f"Split {_named(self._seasons)} into", "Split")

    def _redraw(self, outline: QgsGeometry) -> None:
        if not outline.intersects(geometry_of(self._seasons[0].boundary)):
            tell(
                self._iface, f"That boundary lies outside {self._seasons[0].field}. Draw it again."
            )
        else:
            self._confirm([outline], f"Redraw {_named(self._seasons)} with", "Redraw")

    def _confirm(self, outlines: list[QgsGeometry], question: str, answer: str) -> None:
        """Show the new outlines on the map, and ask."""
        seasons, canvas = self._seasons, self._map.canvas
        self._put_tools_away()
        self.sketched.emit()
        band = rubber_band(canvas, AREA)
        for outline in outlines:
            band.addGeometry(outline, QgsCoordinateReferenceSystem(LON_LAT))
        areas = " and ".join(f"{hectares(outline, seasons[0]):.2f} ha" for outline in outlines)
        edit = partial(self._edit, answer.lower(), seasons, boundary=save_outlines(outlines))
        box = ask(self.parentWidget(), f"{question} {areas}?", answer, edit)
        box.finished.connect(lambda: canvas.scene().removeItem(band))

    def _edit(self, name: str, seasons: Sequence[Season], **changes: object) -> None:
        def done(results: Results) -> None:
            text = f"{counted(results['COUNT'], 'season')} changed."
            self._show(seasons[0].folder.parent, results["SEASONS"], text)
            self.note_edit(name, seasons[0].folder.parent, results)

        self._runner.run("edit_seasons", "Changing…", done, **chosen(seasons), **changes)

    def _remove(self, neighbour: str) -> None:
        text, folder = f"Removed {_named(self._seasons)}.", self._farm.destination

        def done(results: Results) -> None:
            if folder != self._farm.destination:
                self._show(folder, [], text)
                return
            self._farm.open(folder, neighbour)
            restore = partial(self._restore, folder, results["REMOVAL"])
            step = self._removals[folder, results["REMOVAL"]] = UndoStep("removal", run=restore)
            self.done.emit(step)
            bar, undo = self._iface.messageBar(), QPushButton("Undo")
            notice = tell(self._iface, text, SUCCESS, undo)
            undo.clicked.connect(lambda: restore())
            undo.clicked.connect(lambda: bar.popWidget(notice))

        self._runner.run("remove_seasons", "Removing…", done, **chosen(self._seasons))

    def _export(self) -> None:
        def done(results: Results) -> None:
            text = f"{counted(results['COUNT'], 'season')} exported to {results['OUTPUT']}."
            tell(self._iface, text, SUCCESS)

        first = self._seasons[0]
        name = first.region if _kinds(self._seasons, "region") == 1 else ""
        proposal = str(self._farm.beside(safe_name(name or "export")))
        if folder := QFileDialog.getSaveFileName(self.parentWidget(), "The new farm", proposal)[0]:
            seasons = chosen(self._seasons)
            self._runner.run("export_farm", "Exporting…", done, **seasons, output=folder)

    def _show(self, folder: Path, changed: Sequence[str], text: str) -> None:
        if folder == self._farm.destination:
            current = self._farm.season
            is_shown = current is not None and current.id in changed
            self._farm.open(folder, *([] if is_shown else changed))
        else:  # The user has opened another farm meanwhile.
            text = f"{folder.name}: {text}"
        tell(self._iface, " ".join([text, *self._runner.warnings[:2]]), SUCCESS)


class NameDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, about: str, choices: Collection[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.name, self.also = QComboBox(editable=True), QCheckBox()
        self.name.addItems(sorted(set(choices), key=natural_key))
        self.name.setMinimumWidth(22 * self.fontMetrics().height())
        completer = self.name.completer()  # A new name may be the start of a known one.
        completer.setCompletionMode(completer.CompletionMode.PopupCompletion)
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        rows = plain_label(about), self.name, self.also, buttons
        arrange(QVBoxLayout(self), *rows, margins=(9, 9, 9, 9))
        self.also.hide()

    @property
    def text(self) -> str:
        return self.name.currentText().strip()

    def open(self) -> None:
        super().open()
        self.name.lineEdit().selectAll()

    def accept(self) -> None:
        if self.text:
            super().accept()


def _named(seasons: Sequence[Season]) -> str:
    return some([f"“{season.field}” {season.year}" for season in seasons])


def _kinds(seasons: Sequence[Season], attribute: str) -> int:
    return len({name_key(getattr(season, attribute)) for season in seasons})


def _merge_obstacle(seasons: Sequence[Season]) -> str:
    if len(seasons) < 2 or _kinds(seasons, "crop") > 1 or _kinds(seasons, "year") > 1:
        return "Select several seasons of one crop and year."
    return "Move them to one client first." * (_kinds(seasons, "region") > 1)
