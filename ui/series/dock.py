"""The time-series dock: its parts put together, and what its buttons do."""

from pathlib import Path

import numpy as np
from qgis.core import Qgis, QgsCsException, QgsPointXY
from qgis.gui import QgisInterface, QgsMapMouseEvent, QgsMapTool
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtWidgets import QDockWidget, QFileDialog, QSplitter, QVBoxLayout

from ...core.common.colours import VISIT_COLOUR
from ...core.common.errors import YieldSatError
from ...core.farm.omitted_bands import omitted_bands
from ...core.farm.season import Product
from ...core.farm.selection import NO_CLIENT
from ...core.farm.visits import Visit
from ..background import BackgroundReader
from ..canvas import Marker, SeasonMap, to_map
from ..farm.coordinates import TO_LON_LAT
from ..farm.listing import render_key
from ..farm.open_farm import OpenFarm
from ..farm_dock import FarmDock
from ..rendering import MapImage, Outline
from ..units import display_units
from ..widgets import arrange, plain_label, tell
from .choosers import SeasonChooser, season_title, variable_box
from .data import FieldSeries, read_field, read_pictures
from .export import write_csv, write_png
from .pixel_picker import PixelPicker
from .scene_layers import arrange_scenes
from .strip import Frame, SceneStrip, scene_frame
from .timeline import TimeSeriesPlot
from .values_panel import ValuesPanel

DOWNLOADS: dict[str, Product] = {
    "imagery": "sentinel2",
    "weather": "weather",
    "soil": "soil",
    "terrain": "terrain",
}


class SeriesDock(FarmDock):
    def __init__(self, iface: QgisInterface, farm: OpenFarm, season_map: SeasonMap) -> None:
        super().__init__(iface, farm, season_map, "Time series")
        self.setObjectName("YieldSatSeries")
        self.field: FieldSeries | None = None
        self._pictures: dict[np.datetime64, QImage] | None = None
        self._shown: object = None
        self._pictured: object = None
        self._field_reader = BackgroundReader(self, self._fail)
        self._picture_reader = BackgroundReader(self, self.warn)

        self.pixels = PixelPicker(farm, self)
        self.chooser, self.variable = SeasonChooser(farm), variable_box()
        self.timeline, self.strip, self.values_panel = TimeSeriesPlot(), SceneStrip(), ValuesPanel()
        self.missing = plain_label()
        self._fill_toolbar()
        self._lay_out()
        self._connect()

    def showEvent(self, event: object) -> None:
        super().showEvent(event)
        self._follow_farm()
        self._show_pixels()

    def put_tools_away(self) -> None:
        super().put_tools_away()
        self.map.mark([])

    def _fill_toolbar(self) -> None:
        bar, add = self.toolbar, self.add_button
        self.chooser.setMinimumWidth(self.fontMetrics().height() * 4)  # It gives way to the rest.
        for box in (self.chooser, self.variable, self.strip.selection):
            bar.addWidget(box)
        bar.addSeparator()
        tool = PixelTool(self.iface, self.pixels)
        self.pick = self.add_tool(tool, "mActionIdentify", "Click a pixel; Shift+click adds one")
        self.pin = add("mActionPinLabels", "Pin this pixel", self.pixels.pin)
        self.clear = add("mActionDeselectAll", "Clear the pixels", self.pixels.clear)
        bar.addAction(self.map.switch)
        bar.addSeparator()
        self.png = add("mActionSaveMapAsImage", "Export as PNG…", lambda: self._export("png"))
        self.csv = add("mActionOpenTable", "Export as CSV…", lambda: self._export("csv"))
        self.layers = add(
            "mActionAddRasterLayer", "Add the scenes as dated layers…", self._add_layers
        )
        self.download = add(
            "downloading_svg", "Download imagery, weather, soil and terrain…", self._download
        )

    def _lay_out(self) -> None:
        self.panels = QSplitter()
        self.panels.addWidget(self.timeline)
        self.panels.addWidget(self.values_panel)
        self.panels.setSizes([6400, 3600])  # Wider than any screen, so they act as shares.
        rows = self.missing, self.panels, self.strip
        layout = arrange(QVBoxLayout(self.body), *rows, stretch=self.panels, margins=(4, 2, 4, 2))
        layout.setSpacing(3)

    def _connect(self) -> None:
        for signal in (self.farm.chosen, self.farm.updated, self.variable.currentIndexChanged):
            signal.connect(self._follow_farm)
        self.farm.opened.connect(self.pixels.clear)
        self.chooser.moved.connect(self.map.zoom_to_season)
        self.pixels.changed.connect(self._show_pixels)
        self.strip.chosen.connect(self._put_on_map)
        self.timeline.date_clicked.connect(self._choose_date)
        self.map.shown.connect(self._follow_map)
        self.pixels.failed.connect(self.warn)
        self.values_panel.forecasts.visit_chosen.connect(self._show_visit)

    def _follow_farm(self) -> None:
        if not self.isVisible():
            return
        season, variable = self.farm.season, self.variable.currentData()
        self.name_subject(season_title(season) if season else "")  # Its box may be too narrow.
        shown = season and ((render_key(season), display_units(season)), variable)
        if season and shown == self._shown:
            return
        self._shown, drawn_as = shown, shown and shown[0]
        if drawn_as != self._pictured:
            self._pictured, self._pictures = drawn_as, None
            self._picture_reader.cancel()
        if season is None:
            self._field_reader.cancel()
            self._show_field(None)
            return
        self.pixels.read()
        self._field_reader.request(lambda: read_field(season, variable), self._show_field)
        if self._pictures is None:
            self._picture_reader.request(lambda: read_pictures(season), self._take_pictures)

    def _fail(self, fault: str) -> None:
        self._show_field(None)
        self.missing.setText(fault)
        self.missing.show()

    def _show_field(self, field: FieldSeries | None) -> None:
        self.field = field
        self.timeline.show_field(field)
        self.values_panel.show_forecasts(field)
        self._show_pixels()
        self.missing.setText(_missing(field) if field else "")
        self.missing.setVisible(bool(self.missing.text()))
        for button in (self.png, self.csv):
            button.setEnabled(field is not None)
        self.layers.setEnabled(bool(field and field.season.has("sentinel2")))
        self.strip.display(field, self._pictures or {})
        if field and self.map.owner is None:
            frames = self.strip.yields.frames
            picture = frames[0].picture if frames else MapImage()
            self.map.show(Outline.of(field.season), picture, None)

    def _show_pixels(self) -> None:
        probes = self.pixels.probes
        self.timeline.show_probes(probes)
        self.values_panel.display(self.field, probes)
        if not self.isHidden():
            pixels = [Marker(probe.place, probe.name, probe.colour) for probe in probes]
            self.map.mark([*_visit_markers(self.field), *pixels])
        self.pin.setEnabled(self.pixels.loose is not None)
        self.clear.setEnabled(bool(self.pixels.places))

    def _take_pictures(self, pictures: dict[np.datetime64, QImage]) -> None:
        self._pictures = pictures
        if not self._field_reader.busy:
            self.strip.display(self.field, pictures)

    def _choose_date(self, day: np.datetime64) -> None:
        if self._pictures and day in self._pictures:
            self._put_on_map(scene_frame(day, self._pictures[day]))
            self.strip.point_at(day)

    def _show_visit(self, visit: Visit) -> None:
        """Its curve beside the field's, and the scene that shows it."""
        self.pixels.pick(QgsPointXY(visit.lon, visit.lat), pin=False)
        self._choose_date(np.datetime64(visit.seen))
        self.map.zoom_to_season()

    def _put_on_map(self, frame: Frame) -> None:
        if self.field and self.farm.season and self.field.season.id == self.farm.season.id:
            self.map.show(Outline.of(self.field.season), frame.picture, self)
            self.map.switch.setChecked(True)
            self.timeline.mark_date(frame.day)

    def _follow_map(self, owner: object) -> None:
        if owner is not self:
            self.strip.point_at(None)
            self.timeline.mark_date(None)

    def _download(self) -> None:
        import processing

        if store := self.farm.store:
            processing.execAlgorithmDialog("yieldsat:download_eo", {"FARM": str(store.folder)})
            self.farm.catch_up()

    def _add_layers(self) -> None:
        import processing

        if season := self.farm.season:
            farm = season.folder.parent
            parameters = {
                "FARM": str(farm),
                "OUTPUT": str(farm.with_name(f"{farm.name} scenes")),
                "FIELDS": season.field,
                "YEARS": str(season.year),
                "REGIONS": season.region or NO_CLIENT,
                "CROPS": season.crop,
            }
            if results := processing.execAlgorithmDialog("yieldsat:export_scenes", parameters):
                arrange_scenes(results["LAYERS"], self.iface.mapCanvas())
                if panel := self.iface.mainWindow().findChild(QDockWidget, "Temporal Controller"):
                    panel.show()
                self.map.switch.setChecked(False)  # The dock's own picture would hide them.

    def _export(self, kind: str) -> None:
        if not (field := self.field):
            return
        name = f"{field.season.id}_{field.spread.variable}.{kind}"
        dialog = QFileDialog(self, "Export the time series", name, f"{kind.upper()} (*.{kind})")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(kind)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(lambda path: self._write(Path(path), kind, field))
        dialog.open()

    def _write(self, path: Path, kind: str, field: FieldSeries) -> None:
        try:
            if kind == "csv":
                write_csv(path, field, self.pixels.probes)
            else:
                write_png(path, field, self.pixels.probes, self.timeline.period, self.strip)
        except YieldSatError as error:
            self.warn(str(error))
        else:
            tell(self.iface, f"Saved {path}", Qgis.MessageLevel.Success)


class PixelTool(QgsMapTool):
    def __init__(self, iface: QgisInterface, pixels: PixelPicker) -> None:
        super().__init__(iface.mapCanvas())
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._pixels = pixels

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        try:
            place = to_map(self.canvas()).transform(event.mapPoint(), TO_LON_LAT)
        except QgsCsException:
            return
        self._pixels.pick(place, pin=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))


def _visit_markers(field: FieldSeries | None) -> list[Marker]:
    visits = field.scouting.visits if field and field.scouting else ()
    return [
        Marker(QgsPointXY(visit.lon, visit.lat), str(number), VISIT_COLOUR, visit.outline)
        for number, visit in enumerate(visits, 1)
    ]


def _missing(field: FieldSeries) -> str:
    if field.withheld:
        return field.withheld
    absent = [name for name, product in DOWNLOADS.items() if not field.season.has(product)]
    absent += omitted_bands(field.season)
    if absent:
        return f"Not downloaded yet: {', '.join(absent)}."
    return "No scene shows this field clear of cloud." if field.spread.cloudy.all() else ""
