"""The pack's spreadsheet: the PDF's figures as numbers to work with."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from ...tables.writing import add_sheet, new_workbook
from .document import credits_of, remarks_on
from .field_summary import FieldSummary, FieldTotal

MAX_WIDTH_PIXELS = 420


def write_workbook(path: Path, summaries: Sequence[FieldSummary]) -> None:
    tables: dict[str, list[dict[str, object]]] = {
        "Fields": [_figures(summary, total) for summary in summaries for total in summary.totals],
        "Season curves": [
            _key(summary) | {"Date": day.item(), "NDVI": round(float(ndvi), 3)}
            for summary in summaries
            if summary.curve
            for day, ndvi in zip(summary.curve.dates, summary.curve.mean, strict=True)
        ],
        "Cleaning": [
            _key(summary)
            | {"Rule": reason, "Points removed": count, "Points logged": summary.points}
            for summary in summaries
            for reason, count in summary.removed
        ],
        "Data sources": [{"Credit": credit} for credit in credits_of(summaries)],
    }
    with new_workbook(path) as book:
        for name, rows in tables.items():
            if rows:
                _add_table(book, name, rows)


def _key(summary: FieldSummary) -> dict[str, object]:
    return {"Field": summary.field.name, "Crop": summary.crop, "Year": summary.year}


def _figures(summary: FieldSummary, total: FieldTotal) -> dict[str, object]:
    units = total.units
    ends = dict(zip((" lower", " upper"), total.interval or (None, None), strict=True))
    tonnes = {"": total.tonnes} | ends

    def shown_as(value: float | None, factor: float) -> float | None:
        return None if value is None else round(value * factor, 3)

    per_area = units.per_tonne_per_hectare
    return {
        **_key(summary),
        "Map": total.kind,
        "Moisture basis (%)": "as in the source map" if units.moisture is None else units.moisture,
        f"Area ({units.area_unit})": shown_as(total.hectares, units.per_hectare),
        **{
            f"Yield{end} ({units.unit})": shown_as(value, per_area / total.hectares)
            for end, value in tonnes.items()
        },
        **{
            f"Total{end} ({units.amount_unit})": shown_as(value, units.per_tonne)
            for end, value in tonnes.items()
        },
        "Total is": total.basis.lower(),
        f"Logged by the combine ({units.amount_unit})": shown_as(total.logged, units.per_tonne),
        "Interval level (%)": shown_as(total.level if total.interval else None, 100),
        f"Held-out field RMSE ({units.unit})": shown_as(total.skill.get("field_rmse"), per_area),
        f"Held-out pixel RMSE ({units.unit})": shown_as(total.skill.get("pixel_rmse"), per_area),
        "Notes": " ".join([*summary.notices, *remarks_on(total)]),
    }


def _add_table(book: pd.ExcelWriter, name: str, rows: Sequence[dict[str, object]]) -> None:
    header = [key for key in rows[0] if any(row[key] not in (None, "") for row in rows)]
    sheet = add_sheet(book, name)
    day = book.book.add_format({"num_format": "yyyy-mm-dd"})
    sheet.add_write_handler(date, lambda _, *cell: sheet.write_datetime(*cell[:3], day))
    style = book.book.add_format({"bold": True, "font_color": "white", "bg_color": "#14503a"})
    sheet.write_row(0, 0, header, style)
    for index, row in enumerate(rows, 1):
        sheet.write_row(index, 0, [row[key] for key in header])
    sheet.autofilter(0, 0, len(rows), len(header) - 1)
    sheet.freeze_panes(1, 1)
    sheet.autofit(MAX_WIDTH_PIXELS)
