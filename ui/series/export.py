"""The time series as a CSV file and as a picture."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, QSizeF, Qt
from qgis.PyQt.QtGui import QFontMetricsF, QImage, QPainter

from ...core.common.covariates import WEATHER
from ...core.common.errors import OutputError
from ...core.common.files import atomic
from ...core.common.formats import guarded
from ..farm.listing import describe
from ..theme import LEFT, base_colour, small_font, text_colour
from .data import PERCENTILES, FieldSeries, Probe
from .strip import SceneStrip
from .timeline import TimeSeriesPlot

FIGURE_SIZE, SHARPNESS = (1000, 400), 2


def write_csv(path: Path, field: FieldSeries, probes: Sequence[Probe]) -> None:
    """One row for each day that has a scene or weather. What is unknown is an empty cell."""
    spread, season = field.spread, field.season
    columns = {"clear_share": (spread.dates, spread.clear_share)}
    for percentile, values in zip(PERCENTILES, spread.percentiles, strict=True):
        columns[f"{spread.variable}_p{percentile}"] = spread.dates, values
    for probe in probes:
        values, clear = probe.series(spread.variable)
        dates = probe.scenes.dates
        columns[f"{probe.name}_{spread.variable}"] = dates, values
        columns[f"{probe.name}_clear"] = dates, clear.astype(float)
        columns[f"{probe.name}_lon"] = dates, np.full(len(dates), probe.place.x())
        columns[f"{probe.name}_lat"] = dates, np.full(len(dates), probe.place.y())
    if field.weather:
        columns |= {name: (field.weather["date"], field.weather[name]) for name in WEATHER}

    cells = [dict(zip(dates, values, strict=True)) for dates, values in columns.values()]
    # With a byte order mark, Excel reads accents right.
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(["field", "crop", "date", *columns])
        for day in sorted(set().union(*cells)):
            numbers = [_number(column.get(day, np.nan)) for column in cells]
            table.writerow([guarded(season.field), season.crop, day, *numbers])


def write_png(
    path: Path, field: FieldSeries, probes: Sequence[Probe], period: list[float], strip: SceneStrip
) -> None:
    """A title, the plots over `period`, the strip's frames, and the data's credits."""
    timeline = _figure(field, probes, period)
    frames, cell = [*strip.scenes.frames, *strip.yields.frames], strip.scenes.cell
    width, line = timeline.width(), timeline.fontMetrics().height()
    per_row = max(1, width // cell.width())
    plots = QRectF(0, 2 * line, width, timeline.height())
    top = plots.bottom() + cell.height() * math.ceil(len(frames) / per_row) + line / 2
    small, wrapped, notes = small_font(timeline), Qt.TextFlag.TextWordWrap, _notes(field, probes)
    footer = QFontMetricsF(small).boundingRect(QRectF(8, top, width - 16, 0), wrapped, notes)

    size = width * SHARPNESS, round(footer.bottom() + line / 2) * SHARPNESS
    image = QImage(*size, QImage.Format.Format_RGB32)
    image.fill(base_colour())
    with QPainter(image) as painter:
        painter.scale(SHARPNESS, SHARPNESS)
        painter.setFont(timeline.font())
        painter.setPen(text_colour())
        painter.drawText(QRectF(8, 0, width, 2 * line), LEFT, describe(field.season))
        timeline.paint_sharp(painter, plots)
        for index, frame in enumerate(frames):
            row, column = divmod(index, per_row)
            corner = QPointF(column * cell.width(), plots.bottom() + row * cell.height())
            strip.scenes.paint_frame(painter, QRectF(corner, QSizeF(cell)), frame)
        painter.setFont(small)
        painter.setPen(text_colour(0.7))
        painter.drawText(footer.adjusted(0, 0, 4, line), wrapped, notes)
    timeline.deleteLater()
    with atomic(path) as temporary:
        if not image.save(str(temporary), "PNG"):
            raise OutputError(f"Cannot write {path}.")


def _figure(field: FieldSeries, probes: Sequence[Probe], period: list[float]) -> TimeSeriesPlot:
    """The plots at a size for a page, whatever room the dock has."""
    timeline = TimeSeriesPlot()
    timeline.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    timeline.resize(*FIGURE_SIZE)
    timeline.show()
    timeline.show_field(field)
    timeline.show_probes(probes)
    timeline.ci.layout.activate()
    timeline.values.setXRange(*period, padding=0)
    return timeline


def _notes(field: FieldSeries, probes: Sequence[Probe]) -> str:
    places = [
        f"{probe.name}: latitude {probe.place.y():.5f}, longitude {probe.place.x():.5f}"
        for probe in probes
    ]
    credits = (field.season.record(name).get("attribution") for name in ("sentinel2", "weather"))
    return "\n".join([*places, *dict.fromkeys(filter(None, credits))])


def _number(value: float) -> str:
    return np.format_float_positional(value, 6, trim="-") if np.isfinite(value) else ""
