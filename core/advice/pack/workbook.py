"""The pack's spreadsheet: the PDF's figures as numbers to work with."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from ...tables.writing import add_sheet, new_workbook
from .document import credits_of, remarks_on
from .sheets import FieldMap, Sheet

MAX_WIDTH_PIXELS = 420


def write_workbook(path: Path, sheets: Sequence[Sheet]) -> None:
    tables: dict[str, list[dict[str, object]]] = {
        "Fields": [_figures(sheet, shown) for sheet in sheets for shown in sheet.maps],
        "Season curves": [
            _key(sheet) | {"Date": day.item(), "NDVI": round(float(ndvi), 3)}
            for sheet in sheets
            if sheet.curve
            for day, ndvi in zip(sheet.curve.dates, sheet.curve.mean, strict=True)
        ],
        "Cleaning": [
            _key(sheet) | {"Rule": reason, "Points removed": count, "Points logged": sheet.points}
            for sheet in sheets
            for reason, count in sheet.removed
        ],
        "Data sources": [{"Credit": credit} for credit in credits_of(sheets)],
    }
    with new_workbook(path) as book:
        for name, rows in tables.items():
            if rows:
                _add_table(book, name, rows)


def _key(sheet: Sheet) -> dict[str, object]:
    return {"Field": sheet.field.name, "Crop": sheet.crop, "Year": sheet.year}


def _figures(sheet: Sheet, shown: FieldMap) -> dict[str, object]:
    units = shown.units
    ends = dict(zip((" lower", " upper"), shown.interval or (None, None), strict=True))
    tonnes = {"": shown.tonnes} | ends

    def shown_as(value: float | None, factor: float) -> float | None:
        return None if value is None else round(value * factor, 3)

    per_area = units.per_tonne_per_hectare
    return {
        **_key(sheet),
        "Map": shown.kind,
        "Moisture basis (%)": "as in the source map" if units.moisture is None else units.moisture,
        f"Area ({units.area_unit})": shown_as(shown.hectares, units.per_hectare),
        **{
            f"Yield{end} ({units.unit})": shown_as(value, per_area / shown.hectares)
            for end, value in tonnes.items()
        },
        **{
            f"Total{end} ({units.amount_unit})": shown_as(value, units.per_tonne)
            for end, value in tonnes.items()
        },
        "Interval level (%)": shown_as(shown.level if shown.interval else None, 100),
        f"Held-out field RMSE ({units.unit})": shown_as(shown.skill.get("field_rmse"), per_area),
        f"Held-out pixel RMSE ({units.unit})": shown_as(shown.skill.get("pixel_rmse"), per_area),
        "Notes": " ".join([*sheet.notices, *remarks_on(shown)]),
    }


def _add_table(book: pd.ExcelWriter, name: str, rows: Sequence[dict[str, object]]) -> None:
    header = [key for key in rows[0] if any(row[key] not in (None, "") for row in rows)]
    sheet = add_sheet(book, name)
    day = book.book.add_format({"num_format": "yyyy-mm-dd"})
    sheet.add_write_handler(date, lambda own, *cell: own.write_datetime(*cell[:3], day))
    style = book.book.add_format({"bold": True, "font_color": "white", "bg_color": "#14503a"})
    sheet.write_row(0, 0, header, style)
    for index, row in enumerate(rows, 1):
        sheet.write_row(index, 0, [row[key] for key in header])
    sheet.autofilter(0, 0, len(rows), len(header) - 1)
    sheet.freeze_panes(1, 1)
    sheet.autofit(MAX_WIDTH_PIXELS)
