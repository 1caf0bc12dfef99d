"""The re-cleaning window: its parts put together, and what its buttons do."""

from pathlib import Path
from typing import Any

from qgis.PyQt import sip
from qgis.PyQt.QtCore import QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QHideEvent, QShowEvent
from qgis.PyQt.QtWidgets import (
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from ...bridge.settings import yield_ramp
from ...core.common.display_units import DisplayUnits
from ...core.common.errors import YieldSatError
from ...core.common.text import some
from ...core.farm.cleaning_preview import CleaningPreview
from ...core.farm.manifest import load_manifest
from ...core.farm.season import Season
from ...core.tools.harvest import CLEANING_PARAMETERS
from ..farm.listing import describe
from ..farm.open_farm import OpenFarm
from ..tasks import start_algorithm
from ..theme import CENTRE
from ..units import display_units
from ..widgets import arrange, ask, plain_label, scroll_area
from .controls import Controls, FilterTable, Settings
from .previewer import Previewer, cleaning_parameters
from .results import Results, totals

DEFAULTS = {parameter.name: parameter.default for parameter in CLEANING_PARAMETERS}


class CleaningWindow(QDialog):
    """Shows the season that is chosen in the docks."""

    edited = pyqtSignal(object, object)  # the farm's folder, and the results of edit_seasons
    kept = pyqtSignal(Season)

    def __init__(self, parent: QWidget, farm: OpenFarm) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Re-clean a season")
        self.farm = farm
        self.preview: CleaningPreview | None = None  # None unless it is of the present settings
        self.is_keeping = False
        self._season: Season | None = None
        self._inputs: object = None
        self._stored: Settings = {}
        self._tried: dict[Path, Settings] = {}  # not kept yet, by season
        self._units = DisplayUnits("t/ha", None, None)

        self.controls, self.previewer = Controls(self), Previewer(self)
        self.filters, self.results = FilterTable(self.controls), Results(self.controls)
        self.status, self.notice, self.stored_totals = plain_label(), plain_label(), QLabel()
        self.heading, self.notes = plain_label(bold=True), plain_label()
        self.defaults, self.revert = QPushButton("Reset to defaults"), QPushButton("Revert")
        self.keep = QPushButton("Keep")
        self.revert.setToolTip("Go back to the settings that the season has.")
        self.keep.setToolTip("Store these settings and this map with the season.")
        for button in (self.defaults, self.revert, self.keep):
            button.setAutoDefault(False)  # Enter only ends a number.
        self._lay_out()

        self.controls.changed.connect(self._try)
        self.filters.picked.connect(self._draw)
        self.previewer.ready.connect(self._take)
        self.previewer.failed.connect(self.status.setText)
        self.defaults.clicked.connect(lambda: self._replace({}))
        self.revert.clicked.connect(lambda: self._replace(self._stored))
        self.keep.clicked.connect(self._keep)
        for signal in (farm.chosen, farm.updated):
            signal.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()

    def hideEvent(self, event: QHideEvent) -> None:
        self.previewer.cancel()
        self._inputs = None

    def reject(self) -> None:
        """Esc, and the window's own button."""
        tried = (entry.season for entry in self.farm.entries.values())
        names = [
            f"{season.field} {season.year}" for season in tried if season.folder in self._tried
        ]
        if names and not self.is_keeping:
            question = f"Close without keeping your changes to {some(names)}?"
            ask(self, question, "Discard", self._discard)
        else:
            super().reject()

    def _discard(self) -> None:
        self._tried.clear()
        super().reject()

    def _lay_out(self) -> None:
        side, form = QWidget(), QFormLayout()
        for box in self.controls.boxes.values():
            if box.parent() is None:  # It belongs to no filter, and to none of the findings.
                form.addRow(box.parameter.label, box)
        column = arrange(
            QVBoxLayout(side), self.filters, self.results.levelling, margins=(0, 0, 6, 0)
        )
        column.insertLayout(0, form)
        column.insertWidget(0, self.heading)
        column.addWidget(self.notes)
        column.addStretch()
        scrolling = scroll_area(side)
        scrolling.setVerticalOnly(True)
        self._body = QWidget()
        row = QHBoxLayout()
        arrange(row, scrolling, self.results, stretch=self.results)
        buttons = self.status, self.stored_totals, self.defaults, self.revert, self.keep
        layout = arrange(QVBoxLayout(self._body))
        layout.addLayout(row, 1)
        layout.addLayout(arrange(QHBoxLayout(), *buttons, stretch=self.status))
        self.status.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.notice.setAlignment(CENTRE)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.notice)
        self._pages.addWidget(self._body)
        arrange(QVBoxLayout(self), self._pages, margins=(8, 8, 8, 6))
        wanted = QSize(86, 50) * self.fontMetrics().height()
        self.resize(wanted.boundedTo(self.screen().availableSize() * 0.92))

    def _follow(self) -> None:
        """Start again if the season, or anything that its map is made from, has changed."""
        if not self.isVisible():
            return
        if (season := self.farm.season) is None:
            self._decline("Choose a season in the list.")
            return
        self.heading.setText(describe(season))
        try:
            manifest, record = load_manifest(season), season.record("yield")
        except (YieldSatError, OSError) as error:
            self._decline(str(error))
            return
        if not manifest.parts:
            self._decline(f"{describe(season)} has no harvester's log, and so no points to clean.")
            return
        self._pages.setCurrentWidget(self._body)
        units, review = display_units(season), season.review
        stored = display_units(season, record.get("moisture_basis"))
        self.stored_totals.setText(f"Stored map: {totals(record, stored)}  ")
        ground = season.folder, season.boundary, season.crop, review.excluded, review.corrections
        if (inputs := (*ground, manifest, units, yield_ramp())) != self._inputs:
            self._season, self._inputs, self._units = season, inputs, units
            self._stored = _without_defaults(manifest.settings)
            self.results.clear(season)
            self._replace(self._tried.get(season.folder, self._stored))

    def _decline(self, text: str) -> None:
        self.previewer.cancel()
        self._season = self._inputs = self.preview = None
        self.notice.setText(text)
        self._pages.setCurrentWidget(self.notice)

    def _replace(self, settings: Settings) -> None:
        self.controls.display(settings, self._units)
        self._try()

    def _try(self) -> None:
        if self._season is None:
            return
        settings = _without_defaults(self.controls.settings)
        self._tried[self._season.folder] = settings
        if settings == self._stored:
            del self._tried[self._season.folder]
        self.preview = None
        self.results.outdate()
        self.filters.blank()
        self.notes.clear()
        self.status.setText("Cleaning…")
        self.defaults.setEnabled(bool(settings))
        self.revert.setEnabled(settings != self._stored)
        self.keep.setEnabled(False)
        self.previewer.request(self._season, settings)

    def _take(self, preview: CleaningPreview) -> None:
        self.preview = preview
        self.controls.display_used(preview.used)
        self.filters.display(preview.counts)
        self._draw()
        self.keep.setEnabled(self.revert.isEnabled())
        self.status.setText("Not kept yet." if self.revert.isEnabled() else "")
        self.notes.setText("\n\n".join(preview.record["notes"]).replace("`", ""))

    def _draw(self) -> None:
        if self.preview:
            self.results.display(self.preview, self._units, self.filters.shown_reason)

    def _keep(self) -> None:
        if (season := self._season) is None:
            return

        def finish(results: dict[str, Any] | None, error: str) -> None:
            if sip.isdeleted(self):
                return
            self.is_keeping = False
            self._body.setEnabled(True)
            if results is None:
                self.status.setText(f"Not kept. {error}")
            else:
                self._tried.pop(season.folder, None)
                self.kept.emit(season)  # First, so that undo brings the map back before its label.
                self.edited.emit(season.folder.parent, results)

        self.is_keeping = True
        self._body.setEnabled(False)
        self.status.setText("Keeping…")
        parameters = cleaning_parameters(season, self._tried[season.folder])
        start_algorithm("edit_seasons", parameters | {"SEASONS": season.id}, finish)


def _without_defaults(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if value != DEFAULTS.get(name)}
