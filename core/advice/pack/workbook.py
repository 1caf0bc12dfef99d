"""The pack's spreadsheet: the PDF's figures as numbers to work with."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from ...reporting.language import tr
from ...tables.writing import add_sheet, new_workbook
from .annex import Annex, Row
from .field_summary import FieldSummary, credits_of
from .field_total import FieldTotal

MAX_WIDTH_PIXELS = 420
SHORT_DATE = 14  # Excel's built-in format, which follows the reader's own settings


def write_workbook(path: Path, summaries: Sequence[FieldSummary], annexes: Sequence[Annex]) -> None:
    tables: dict[str, list[Row]] = defaultdict(list)
    for summary in summaries:
        key: Row = {
            tr("Field"): summary.field.name,
            tr("Crop"): summary.crop,
            tr("Year"): summary.year,
            tr("Season"): summary.season if summary.field.southern else None,
        }
        tables[tr("Fields")] += [key | _figures(summary, total) for total in summary.totals]
        tables[tr("Predictions")] += [key | row for row in _forecasts(summary)]
        curve = zip(summary.curve.dates, summary.curve.mean, strict=True) if summary.curve else ()
        tables[tr("Season curves")] += [
            key | {tr("Date"): day.item(), "NDVI": float(ndvi)} for day, ndvi in curve
        ]
        tables[tr("Cleaning")] += [
            key
            | {tr("Rule"): reason, tr("Points removed"): count, tr("Points logged"): summary.points}
            for reason, count in summary.removed
        ]
    for annex in annexes:
        for name, rows in annex.sheets.items():
            tables[name] += rows
    tables[tr("Data sources")] += [{tr("Credit"): credit} for credit in credits_of(summaries)]
    with new_workbook(path) as book:
        for name, rows in tables.items():
            if rows:
                _add_table(book, name, rows)


def with_ends(name: str, unit: str, values: Sequence[float | None], factor: float) -> Row:
    """The columns of a figure and of its interval's two ends, with `values` times `factor`."""
    names = name, tr("{name} lower", name=name), tr("{name} upper", name=name)
    return {
        f"{heading} ({unit})": None if value is None else value * factor
        for heading, value in zip(names, values, strict=True)
    }


def _figures(summary: FieldSummary, total: FieldTotal) -> Row:
    units = total.units
    tonnes = [total.tonnes, *(total.interval or (None, None))]
    per_area = units.per_tonne_per_hectare

    def times(value: float | None, factor: float) -> float | None:
        return None if value is None else value * factor

    return {
        tr("Map"): tr(total.kind),
        tr("Moisture basis (%)"): tr("as in the source map")
        if units.moisture is None
        else units.moisture,
        f"{tr('Area')} ({units.area_unit})": total.hectares * units.per_hectare,
        **with_ends(tr("Yield"), units.unit, tonnes, per_area / total.hectares),
        **with_ends(tr("Total"), units.amount_unit, tonnes, units.per_tonne),
        tr("Total is"): tr(total.basis).lower(),
        f"{tr('Logged by the combine')} ({units.amount_unit})": times(
            total.logged, units.per_tonne
        ),
        tr("Interval level (%)"): times(total.level if total.interval else None, 100),
        f"{tr('Typical error of a field')} ({units.unit})": times(total.field_error, per_area),
        f"{tr('Typical error of a spot')} ({units.unit})": times(total.pixel_error, per_area),
        tr("Notes"): " ".join([*summary.notices, *total.remarks]),
    }


def _forecasts(summary: FieldSummary) -> list[Row]:
    units = summary.totals[-1].units
    return [
        {tr("Date"): item.day}
        | with_ends(
            tr("Yield"),
            units.unit,
            (item.mean, item.lower, item.upper),
            units.per_tonne_per_hectare,
        )
        for item in summary.forecasts
    ]


def _add_table(book: pd.ExcelWriter, name: str, rows: Sequence[Row]) -> None:
    # Rows differ in their columns where crops differ in their units.
    cells = [{key: _cell(value) for key, value in row.items()} for row in rows]
    keys = dict.fromkeys(key for row in cells for key in row)
    header = [key for key in keys if any(row.get(key) is not None for row in cells)]
    sheet = add_sheet(book, name)
    day = book.book.add_format({"num_format": SHORT_DATE})
    sheet.add_write_handler(date, lambda _, *cell: sheet.write_datetime(*cell[:3], day))
    style = book.book.add_format({"bold": True, "font_color": "white", "bg_color": "#14503a"})
    sheet.write_row(0, 0, header, style)
    for index, row in enumerate(cells, 1):
        sheet.write_row(index, 0, [row.get(key) for key in header])
    sheet.autofilter(0, 0, len(rows), len(header) - 1)
    sheet.freeze_panes(1, 1)
    sheet.autofit(MAX_WIDTH_PIXELS)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 3) if math.isfinite(value) else None
    return None if value == "" else value
