"""A season's forecasts day by day, and the places in it to visit."""

from datetime import date
from html import escape

import numpy as np
import pyqtgraph as pg
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QBoxLayout, QSizePolicy, QTextBrowser, QWidget

from ...core.common.colours import VISIT_COLOUR
from ...core.farm.forecasts import Forecast
from ...core.farm.visits import Visit
from ..theme import LABEL_COLOURS, small_font
from ..units import display_units
from ..widgets import arrange
from .charts import FIELD_COLOUR, Chart, RangeBand, dotted_line, rings
from .data import FieldSeries
from .timeline import DAY, GREY, seconds

MARGIN_DAYS, WIDE_LINES = 3, 20


class ForecastPanel(QWidget):
    visit_chosen = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._visits: list[Visit] = []
        self.chart, self.text = Chart(), QTextBrowser()
        self.text.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.text.setFont(small_font(self))
        self.text.setOpenLinks(False)
        self.text.anchorClicked.connect(
            lambda link: self.visit_chosen.emit(self._visits[int(link.fragment())])
        )
        self.plot = self.chart.new_plot(0)
        self.plot.setMouseEnabled(x=False, y=False)
        self.line, self._withheld = dotted_line(FIELD_COLOUR, 2.2), rings(GREY)
        self._band, self.bars = RangeBand(FIELD_COLOUR), pg.PlotCurveItem(pen=FIELD_COLOUR)
        self.plot.getAxis("bottom").setStyle(hideOverlappingLabels=False)
        self._average = pg.InfiniteLine(angle=0, pen=pg.mkPen(GREY, style=Qt.PenStyle.DashLine))
        for item in (self._average, self._band, self.bars, self.line, self._withheld):
            self.plot.addItem(item)
        self.chart.setToolTip(
            "Each forecast with its interval. Dashed: the field's past average. "
            "Rings: forecasts that are withheld, since what they rest on has changed."
        )
        self._layout = QBoxLayout(QBoxLayout.Direction.TopToBottom, self)
        arrange(self._layout, self.text, self.chart).setSpacing(0)
        for part in (self.text, self.chart):
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def resizeEvent(self, event: object) -> None:
        """Side by side only where both have room: beside the farm's dock, this one is narrow."""
        is_wide, ways = (
            self.width() > WIDE_LINES * self.fontMetrics().height(),
            QBoxLayout.Direction,
        )
        self._layout.setDirection(ways.RightToLeft if is_wide else ways.TopToBottom)

    def display(self, field: FieldSeries) -> None:
        self._visits = list(field.scouting.visits) if field.scouting else []
        self.chart.setVisible(bool(field.forecasts))
        if field.forecasts:
            self._draw(field)
        self.text.setHtml(_latest(field) + _visit_list(field) + flag_list(field))

    def _draw(self, field: FieldSeries) -> None:
        forecasts, holds = zip(*field.forecasts, strict=True)
        days, held = [forecast.as_of for forecast in forecasts], np.array(holds)
        names = ("mean", "mean_lower", "mean_upper", "past_average")
        values = np.array([[_value(field, row, name) for row in forecasts] for name in names])
        x, (mean, low, high, average) = seconds(np.array(days)), values
        self.line.setData(x[held], mean[held])
        self._withheld.setData(x[~held], mean[~held])
        self._band.set_edges(x[held], low[held], high[held])
        bounded = held & np.isfinite(low + high)
        bounds = np.column_stack([low, high])[bounded]
        self.bars.setData(x[bounded].repeat(2), bounds.ravel(), connect="pairs")
        self._average.setVisible(bool(np.isfinite(average[-1])))
        self._average.setValue(np.nan_to_num(average[-1]))
        self.plot.setLabel("left", display_units(field.season).unit)
        margin = max(MARGIN_DAYS * DAY, np.ptp(x) / 3)  # room for the labels
        self.plot.setXRange(x[0] - margin, x[-1] + margin, padding=0)
        self.plot.setYRange(np.nanmin(values), np.nanmax(values), padding=0.08)
        ends = {x[row]: _day(days[row]) for row in (0, -1)}
        self.plot.getAxis("bottom").setTicks([[*ends.items()]])


def flag_list(field: FieldSeries) -> str:
    """What to know before quoting the forecast."""
    sign = f"<b style='color: {LABEL_COLOURS['average']}'>⚠</b>"
    flags = field.prediction.get("flags") or []
    return "".join(_paragraph(f"{sign} {escape(flag)}") for flag in flags)


def _value(field: FieldSeries, forecast: Forecast, name: str) -> float:
    """In the user's unit, or NaN."""
    units = display_units(field.season, forecast.record.get("moisture_basis"))
    value = forecast.record.get(name)
    return np.nan if value is None else value * units.per_tonne_per_hectare


def _latest(field: FieldSeries) -> str:
    if not field.forecasts:
        return "<div>No forecast yet.</div>"
    (*earlier, (last, holds)), units = field.forecasts, display_units(field.season)
    if not holds:
        return f"<div>The forecast of {_day(last.as_of)} is withheld.</div>"
    mean, low, high = (_value(field, last, name) for name in ("mean", "mean_lower", "mean_upper"))
    number = f",.{units.decimals}f"
    lines = [f"<b>{mean:{number}} {units.unit}</b> on {_day(last.as_of)}"]
    if np.isfinite(low + high):
        lines.append(f"{low:{number}}–{high:{number}} ({last.record['level']:.0%})")
    if earlier:
        previous, _ = earlier[-1]
        change = f"{mean - _value(field, previous, 'mean'):+z{number}}".replace("-", "−")
        change = change if change.strip("+0.") else "No change"
        lines.append(f"{change} since {_day(previous.as_of)}")
    about = escape(f"In {units.label}. {last.record.get('basis', '')}")
    return f'<div title="{about}">{"<br>".join(lines)}</div>'


def _visit_list(field: FieldSeries) -> str:
    if (scouting := field.scouting) is None:
        return ""
    units, hidden = display_units(field.season), ""
    if scouting.hidden_ha:
        area = f"{units.area_text(scouting.hidden_ha)} {units.area_unit}"
        hidden = _paragraph(f"<b>{area} not checked</b>: shadow, haze or standing water.")
    if not scouting.seen:
        return hidden or _paragraph("Too few recent clear views to look for damage.")
    if scouting.is_ripening:
        return _paragraph("Ripening or due to be cut, so damage cannot be told.")
    if not scouting.visits:
        verdict = "No damage in the rest" if hidden else "Nothing to visit"
        return hidden + _paragraph(f"{verdict}, as seen on {_day(scouting.seen)}.")
    return hidden + "".join(
        _paragraph(
            f"<a href='#{number}' style='color: {VISIT_COLOUR}'><b>Visit "
            f"{'the field' if visit.kind == 'field' else f'patch {number + 1}'}</b></a>, "
            f"{units.area_text(visit.area_ha)} {units.area_unit}: NDVI {visit.ndvi_before:.2f} on "
            f"{_day(visit.since)}, {visit.ndvi:.2f} on {_day(visit.seen)}"
        )
        for number, visit in enumerate(scouting.visits)
    )


def _paragraph(text: str) -> str:
    return f"<div style='margin-top: 4px'>{text}</div>"


def _day(day: date | None) -> str:
    return f"{day.day}\N{NO-BREAK SPACE}{day:%b}" if day else ""
