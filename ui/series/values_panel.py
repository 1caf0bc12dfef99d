"""Yield, terrain and soil for the field and each pixel side by side, and the forecasts."""

from collections.abc import Sequence

import numpy as np
from qgis.PyQt.QtGui import QTextOption
from qgis.PyQt.QtWidgets import QComboBox, QTabWidget, QTextBrowser, QVBoxLayout, QWidget

from ...core.common.covariates import SOIL_DEPTHS, SOIL_PROPERTIES
from ...core.common.display_units import DisplayUnits
from ..theme import small_font
from ..units import display_units
from ..widgets import arrange
from .charts import FIELD_COLOUR, PROBE_COLOURS, Chart, dotted_line
from .data import FieldSeries, Probe, SiteValues
from .forecast_panel import ForecastPanel, flag_list

UNKNOWN = "–"
COLOURS = {"Field": FIELD_COLOUR, **PROBE_COLOURS}
TERRAIN_ROWS = {
    "dem": ("Elevation, m", 1),
    "slope": ("Slope, °", 1),
    "aspect": ("Aspect, °", 0),
    "curvature": ("Curvature", 2),
    "twi": ("Wetness index", 1),
}
SOIL_NAMES = {
    "clay": "Clay",
    "silt": "Silt",
    "sand": "Sand",
    "soc": "Organic carbon",
    "nitrogen": "Nitrogen",
    "cec": "Cation exchange capacity",
    "phh2o": "Acidity in water",
    "cfvo": "Coarse fragments",
}
# The middle of each soil layer, in cm.
DEPTHS = np.array([np.mean([float(end) for end in depth.split("-")]) for depth in SOIL_DEPTHS])


class ValuesPanel(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self.table, self.soil = QTextBrowser(), SoilProfile()
        self.table.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.table.setWordWrapMode(QTextOption.WrapMode.WordWrap)  # Never within a number.
        self.table.setFont(small_font(self))
        self.setDocumentMode(True)
        self.setUsesScrollButtons(False)
        self.addTab(self.table, "Values")
        self.addTab(self.soil, "Soil")
        self.forecasts, self._is_chosen = ForecastPanel(), False
        self.addTab(self.forecasts, "Forecast")
        self.tabBarClicked.connect(self._keep_tab)

    def show_forecasts(self, field: FieldSeries | None) -> None:
        """A standing crop opens on them, until the user has chosen a tab."""
        tab, has_any = (
            self.indexOf(self.forecasts),
            bool(field and (field.forecasts or field.scouting)),
        )
        if field and has_any:
            self.forecasts.display(field)
        if not self._is_chosen and (has_any or self.currentIndex() == tab):
            self.setTabEnabled(tab, True)
            self.setCurrentIndex(tab if field and has_any and not field.season.harvest_date else 0)
        self.setTabEnabled(tab, has_any)

    def _keep_tab(self) -> None:
        self._is_chosen = True

    def display(self, field: FieldSeries | None, probes: Sequence[Probe]) -> None:
        columns = {probe.name: probe.site_values for probe in probes}
        columns = {"Field": field.site_values, **columns} if field else {}
        self.soil.display(columns)
        self.setTabEnabled(1, bool(field and field.site_values.soil))
        self.table.setHtml(_page(field, columns) if field else "")


class SoilProfile(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._columns: dict[str, SiteValues] = {}
        self.lines = {name: dotted_line(colour) for name, colour in COLOURS.items()}
        self.property_box = QComboBox()
        for name, title in SOIL_NAMES.items():
            self.property_box.addItem(f"{title}, {SOIL_PROPERTIES[name]}", name)
        self.property_box.setMinimumWidth(1)  # Or its longest name would crowd out the timeline.
        self.property_box.currentIndexChanged.connect(self._draw)
        chart = Chart()
        self.plot = chart.new_plot(0)
        self.plot.invertY()
        self.plot.setMouseEnabled(x=False, y=False)
        self.plot.setLabel("left", "depth, cm")
        self.plot.setYRange(0, DEPTHS[-1])
        for line in self.lines.values():
            self.plot.addItem(line)
        arrange(QVBoxLayout(self), self.property_box, chart, margins=(0, 2, 0, 0))

    def display(self, columns: dict[str, SiteValues]) -> None:
        self._columns = columns
        if self.isVisible():
            self._draw()

    def showEvent(self, event: object) -> None:
        self._draw()

    def _draw(self) -> None:
        layers = [f"{self.property_box.currentData()}_{depth}" for depth in SOIL_DEPTHS]
        for name, line in self.lines.items():
            soil = self._columns[name].soil if name in self._columns else {}
            values = np.array([soil.get(layer, np.nan) for layer in layers])
            known = np.isfinite(values)
            line.setData(values[known], DEPTHS[known])


def _page(field: FieldSeries, columns: dict[str, SiteValues]) -> str:
    # Pixels of other crops too are in this unit, so that the columns compare.
    units = [display_units(field.season, basis) for basis in field.moisture_bases.values()]
    unit, level = units[0].unit, field.prediction.get("level")
    interval = f"{level:.0%} interval" if level else "Interval"
    titles = [f"Measured, {unit}", f"Predicted, {unit}", f"{interval} from", "    to"]
    titles += [title for title, _ in TERRAIN_ROWS.values()]
    rows = [["", *(f"<b style='color: {COLOURS[name]}'>{name}</b>" for name in columns)]]
    cells = zip(titles, *(_cells(column, *units) for column in columns.values()), strict=True)
    rows += [list(row) for row in cells if set(row[1:]) != {UNKNOWN}]
    table = "".join(
        f"<tr><td style='white-space: pre'>{title}</td>"
        + "".join(f"<td align='right'>{cell}</td>" for cell in row)
        + "</tr>"
        for title, *row in rows
    )
    return f"{flag_list(field)}<table width='99%' cellspacing='0' cellpadding='1'>{table}</table>"


def _cells(site_values: SiteValues, measured: DisplayUnits, predicted: DisplayUnits) -> list[str]:
    cells = [(site_values.measured, measured.yield_text(site_values.measured))]
    cells += [(value, predicted.yield_text(value)) for value in site_values.predicted]
    for name, (_, decimals) in TERRAIN_ROWS.items():
        number = site_values.terrain.get(name, np.nan)
        cells.append((number, f"{number:z.{decimals}f}"))
    return [text if np.isfinite(number) else UNKNOWN for number, text in cells]
