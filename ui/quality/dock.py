"""The farm dock: its parts put together, and what its buttons and keys do."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from qgis.core import QgsApplication, QgsGeometry, QgsMimeDataUtils
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QMimeData, QPoint, Qt
from qgis.PyQt.QtGui import QDragEnterEvent, QDropEvent
from qgis.PyQt.QtWidgets import (
    QAction,
    QHBoxLayout,
    QMenu,
    QScrollArea,
    QSplitter,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ...core.common.errors import YieldSatError
from ...core.farm.season import Season, load_review
from ...resources import icon
from ..canvas import SeasonMap
from ..cleaning.window import CleaningWindow
from ..farm.coordinates import geometry_of
from ..farm.listing import describe
from ..farm.next_step import NextStep
from ..farm.open_farm import OpenFarm
from ..farm.reviews import ReviewEditor, UndoStep
from ..farm_dock import FarmDock
from ..tool_runner import ToolRunner
from ..widgets import arrange, debounce_timer, plain_label, scroll_area
from .corrections import CorrectionDialog
from .counts import LabelCounts
from .farm_actions import FarmActions
from .guideline import guideline
from .label_panel import LabelPanel
from .layers import add_to_project
from .next_step_bar import NextStepBar
from .preview import Preview
from .season_list import SeasonList
from .season_menu import SeasonMenu
from .sketch_tool import AREA, SketchTool


class QualityDock(FarmDock):
    WELCOME = (
        "Drop a folder of harvester files here, as it came from the combine or the portal. "
        "You see what was found before anything is stored."
    )

    def __init__(
        self,
        iface: QgisInterface,
        farm: OpenFarm,
        season_map: SeasonMap,
        show_setup: Callable[[], None],
    ) -> None:
        super().__init__(iface, farm, season_map, "Farm")
        self.setObjectName("YieldSatQuality")
        self.reviews = ReviewEditor(QgsApplication.userFullName() or QgsApplication.userLoginName())
        self.runner = ToolRunner(show_setup)
        self.work = FarmActions(self, iface, farm, self.runner)
        self.menu = SeasonMenu(self, iface, farm, season_map, self.runner)
        self.cleaning: CleaningWindow | None = None

        self.seasons, self.label_panel = SeasonList(farm), LabelPanel()
        self.preview, self.counts = Preview(season_map), LabelCounts()
        self.heading, self.progress = plain_label(bold=True), plain_label()
        self.next_step = NextStepBar()
        self.area_tool = SketchTool(iface.mapCanvas(), AREA)
        self._tools += [self.menu.line_tool, self.menu.outline_tool]
        self._fill_farm_bar()
        self._fill_toolbar()
        self._lay_out()
        self._connect()
        self._show_season()

    def shut_down(self) -> None:
        self.label_panel.notes.save()
        for runner in self.findChildren(ToolRunner):
            runner.abandon()
        if self.cleaning:
            self.cleaning.hide()
        super().shut_down()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _paths_in(event.mimeData()):
            # A move would let the source delete them.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        self.dragEnterEvent(event)
        if paths := _paths_in(event.mimeData()):
            # The file manager waits for this call to return.
            debounce_timer(self, 0, lambda: self.work.take(paths)).start()

    def _fill_farm_bar(self) -> None:
        self.farm_bar, work = self.toolbar, self.work
        self.add_button("mActionRefresh", "Read the farm again", self.farm.reload)

        def add(picture: str, text: str, about: str, run: Callable[[], object]) -> QAction:
            action = self.farm_bar.addAction(icon(picture), text)
            action.setToolTip(about)
            action.triggered.connect(lambda: run())
            button = self.farm_bar.widgetForAction(action)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            return action

        about = "From a folder of harvester files, which you can also drop here"
        self.add_harvests = add("harvest", "Add harvests", about, work.add_folder)
        about = "From boundaries with a crop and a date, to forecast them"
        self.add_fields = add("farm", "Add fields", about, work.add_fields)
        about = "New imagery, forecasts, and a pack for each client"
        self.update_farm = add("imagery", "Update", about, work.update)
        about = "A report on the fields of the chosen season's client"
        self.pack = add("advice", "Client PDF", about, lambda: work.pack(self._selected()))

        others = QMenu(self)
        others.addAction("From a folder…", work.add_folder)
        others.addAction("From files…", work.add_files)
        others.addAction("From weigh tickets…", work.add_totals)
        button = self.farm_bar.widgetForAction(self.add_harvests)
        button.setMenu(others)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.add_first_step("Add fields…", work.add_fields).setIcon(icon("farm"))
        self.add_first_step("Add harvests…", work.add_folder).setIcon(icon("harvest"))

    def _fill_toolbar(self) -> None:
        """The tools for the chosen season stand beside its name."""
        self.toolbar, add = self.new_toolbar(), self.add_button
        self.assess = add("processingAlgorithm", "Assess quality", self.work.assess)
        self.reclean = add("mActionFilter2", "Re-clean the season…", self._reclean)
        self.toolbar.addSeparator()
        self.correct = add("mActionToggleEditing", "Correct crop or dates…", self._correct)
        self.exclude = self.add_tool(
            self.area_tool, "mActionAddRing", "Exclude an area: click its corners, then right-click"
        )
        self.restore = add("mActionDeleteRing", "Restore excluded areas", self._restore)
        self.undo = add("mActionUndo", "Undo", self._undo)
        self.toolbar.addSeparator()
        self.toolbar.addAction(self.map.switch)
        self.add_layers = add("mActionAddLayer", "Add to the project", self._add_layers)

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.setDocumentMode(True)
        self.tabs.addTab(_scrolling(self.preview), "Season")
        self.tabs.addTab(guideline(), "Guideline")
        self.tabs.addTab(_scrolling(self.counts), "Counts")
        self.progress.setWordWrap(False)
        self.tabs.setCornerWidget(self.progress)
        # Wherever the user clicks, the keys go on labelling.
        for widget in (self, self.tabs.tabBar(), *map(self.tabs.widget, range(self.tabs.count()))):
            widget.setFocusProxy(self.seasons)

        lower = QWidget()
        layout = arrange(QVBoxLayout(lower), self.tabs, self.label_panel, stretch=self.tabs)
        title = arrange(QHBoxLayout(), self.heading, self.toolbar, stretch=self.heading)
        layout.insertLayout(0, title)
        layout.setSpacing(2)
        upper = QWidget()
        layout = arrange(QVBoxLayout(upper), self.seasons, self.next_step, stretch=self.seasons)
        layout.setSpacing(3)
        splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.setChildrenCollapsible(False)
        splitter.addWidget(upper)
        splitter.addWidget(lower)
        is_low = self.iface.mainWindow().height() < 50 * self.fontMetrics().height()
        # Taller than any screen, so they act as shares. A low window needs more for a useful list.
        splitter.setSizes([4400, 5600] if is_low else [3500, 6500])
        arrange(QVBoxLayout(self.body), splitter, margins=(4, 2, 4, 4))
        self.rows.insertWidget(1, self.runner)
        self.runner.setContentsMargins(4, 2, 4, 2)
        self.setAcceptDrops(True)
        for editor in (self.seasons.search, self.label_panel.notes):
            editor.setAcceptDrops(False)  # They would take a folder's address for text.

    def _connect(self) -> None:
        farm, notes = self.farm, self.label_panel.notes
        for signal in (farm.chosen, farm.updated, farm.listed):
            signal.connect(self._show_season)
        farm.opened.connect(self._start_afresh)
        self.tabs.currentChanged.connect(self._show_counts)
        self.seasons.moved.connect(self.map.zoom_to_season)
        self.seasons.label_pressed.connect(self._label)
        self.seasons.undo_pressed.connect(self.undo.trigger)
        self.seasons.notes_pressed.connect(notes.setFocus)
        self.label_panel.label_pressed.connect(self._label)
        notes.saved.connect(lambda season_id: farm.refresh([season_id]))
        notes.finished.connect(self.seasons.setFocus)
        notes.failed.connect(self.warn)
        self.preview.failed.connect(self.warn)
        self.area_tool.drawn.connect(self._exclude)
        self.seasons.view.selectionModel().selectionChanged.connect(self._show_next_step)
        self.seasons.view.customContextMenuRequested.connect(self._show_menu)
        self.next_step.taken.connect(self._take_step)
        self.runner.changed.connect(self._show_season)
        self.runner.failed.connect(self._show_fault)
        self.menu.correction_wanted.connect(self._correct)
        self.menu.download_wanted.connect(lambda: self.work.download(self._selected()))
        self.menu.forecast_wanted.connect(lambda: self.work.forecast(self._selected()))
        self.menu.sketched.connect(self.setFocus)
        self.menu.done.connect(self._note_step)
        self.menu.undone.connect(self._forget_step)
        self.work.added.connect(self.setFocus)

    def _selected(self) -> list[Season]:
        return [entry.season for entry in self.seasons.selected()]

    def _show_menu(self, position: QPoint) -> None:
        if seasons := self._selected():
            self.menu.offer(seasons, self.seasons.neighbour())
            self.menu.popup(self.seasons.view.viewport().mapToGlobal(position))

    def _show_next_step(self) -> None:
        self.next_step.display(self.seasons.selected())

    def _take_step(self, step: NextStep) -> None:
        if step.action == "label":
            self.seasons.select(step.seasons[0].id)
        else:
            getattr(self.work, step.action)(step.seasons)

    def _show_fault(self, error: str) -> None:
        self.farm.catch_up()  # The tool may have done a part.
        if error:
            self.warn(error)

    def _note_step(self, step: UndoStep) -> None:
        self.reviews.history.append(step)
        self._show_season()

    def _forget_step(self, step: UndoStep) -> None:
        self.reviews.history[:] = [other for other in self.reviews.history if other is not step]
        self._show_season()

    def _start_afresh(self) -> None:
        self.reviews.history.clear()
        self._show_season()

    def _show_season(self) -> None:
        entry, history = self.farm.current, self.reviews.history
        self.heading.setText(describe(entry.season) if entry else "")
        self.preview.display(entry)
        self.label_panel.display(entry)
        is_free = not self.runner.busy
        for button in (self.assess, self.update_farm):
            button.setEnabled(bool(self.farm.entries) and is_free)
        self.pack.setEnabled(entry is not None)
        self.next_step.setEnabled(is_free)
        self._show_next_step()
        self.correct.setEnabled(entry is not None)
        self.reclean.setEnabled(entry is not None)
        for button in (self.exclude, self.add_layers):
            button.setEnabled(bool(entry and entry.mapped))
        self.restore.setEnabled(bool(entry and entry.season.review.excluded))
        self.undo.setEnabled(bool(history) and (is_free or history[-1].run is None))
        self.undo.setText(f"Undo the {history[-1].name}" if history else "Undo")
        self._show_counts()

    def _show_counts(self) -> None:
        maps = [entry for entry in self.farm.entries.values() if entry.mapped]
        done = sum(entry.season.review.label is not None for entry in maps)
        self.progress.setText(f"{done:,} of {len(maps):,} labelled ")
        self.progress.adjustSize()
        if self.tabs.currentWidget().isAncestorOf(self.counts):
            self.counts.display(maps)

    @contextmanager
    def _changing(self, seasons: Sequence[Season]) -> Iterator[None]:
        try:
            yield
        except (YieldSatError, OSError) as error:
            self.warn(str(error))
        finally:
            self.farm.refresh(season.id for season in seasons)

    def _label(self, label: str | None) -> None:
        seasons = [entry.season for entry in self.seasons.selected() if entry.mapped]
        saved = False
        with self._changing(seasons):
            self.reviews.label(seasons, label)
            saved = True
        self.seasons.setFocus()
        if saved and label and len(seasons) == 1:
            self.seasons.advance()

    def _undo(self) -> None:
        step = self.reviews.history[-1]
        if step.run:
            step.run()
            return
        entries = (self.farm.entries.get(folder.name) for folder in step.changes)
        seasons = [entry.season for entry in entries if entry]
        with self._changing(seasons):
            if kept := self.reviews.undo():
                self.warn(
                    f"Not undone where someone has changed it since: {kept:,} of {len(seasons):,}."
                )
        if step.name != "label":
            self.work.rebuild(seasons)
        if len(seasons) == 1:
            self.farm.choose(seasons[0].id)
            self.map.zoom_to_season()

    def _correct(self) -> None:
        seasons = self._selected()
        everything = [entry.season for entry in self.farm.entries.values()]
        dialog = CorrectionDialog(self, self.reviews, seasons, everything)
        dialog.finished.connect(lambda: self.farm.refresh(season.id for season in seasons))
        dialog.accepted.connect(lambda: self.work.rebuild(seasons))
        dialog.open()

    def _reclean(self) -> None:
        if self.cleaning is None:
            self.cleaning = CleaningWindow(self, self.farm)
            self.cleaning.edited.connect(partial(self.menu.note_edit, "re-cleaning"))
            self.cleaning.kept.connect(self._unlabel)
        self.cleaning.showNormal()
        self.cleaning.activateWindow()

    def _unlabel(self, season: Season) -> None:
        """Its label judged the former map. Only a person lets a bad one into forecasts."""
        with self._changing([season]):
            if load_review(season.folder).label == "bad":
                name = f"“{season.field}” {season.year}"
                self.warn(f"{name} is still labelled bad. G or A changes that.")
            else:
                self.reviews.label([season], None)

    def _exclude(self, area: QgsGeometry) -> None:
        season = self.farm.season
        if season is None or not area.intersects(geometry_of(season.boundary)):
            self.warn("That area lies outside the chosen season's field.")
            return
        with self._changing([season]):
            self.reviews.exclude(season, json.loads(area.asJson(8)))
            self.work.rebuild([season])
        self.seasons.setFocus()

    def _restore(self) -> None:
        if season := self.farm.season:
            with self._changing([season]):
                self.reviews.restore_areas(season)
                self.work.rebuild([season])

    def _add_layers(self) -> None:
        if season := self.farm.season:
            with self._changing([]):
                add_to_project(season)
                self.map.switch.setChecked(False)  # Or it would hide them.


def _paths_in(dropped: QMimeData) -> list[Path]:
    """From a file manager, or from QGIS's browser."""
    names = [url.toLocalFile() for url in dropped.urls()]
    names = names or [
        item.uri.partition("|")[0] for item in QgsMimeDataUtils.decodeUriList(dropped)
    ]
    return [Path(name) for name in names if os.path.exists(name)]  # noqa: PTH110 (any address)


def _scrolling(widget: QWidget) -> QScrollArea:
    area = scroll_area(widget)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area
