"""Writing CSV files and workbooks in which a user's text can never act as a formula."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError

from ..common.errors import InputError, OutputError
from ..common.files import atomic, write_bytes
from ..common.formats import SPREADSHEET_SUFFIXES, guarded

MAX_ROWS = 2**20  # of a sheet, with its header


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in SPREADSHEET_SUFFIXES:
        raise InputError(f"A table is written as .csv or .xlsx, not as {path.name}.")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a workbook or a CSV file, in which no text can act as a formula."""
    check_table_name(path)
    if path.exists() and path.stat().st_size:
        _refuse_other_tables(path, table.columns)
    if path.suffix.lower() == ".csv":
        safe = table.apply(_guarded_column).rename(columns=guarded)
        with atomic(path) as temporary:
            # Without the byte-order mark, Excel garbles accents.
            safe.to_csv(temporary, index=False, encoding="utf-8-sig")
        return
    if len(table) >= MAX_ROWS:
        raise InputError(f"{len(table):,} rows are too many for a workbook. Write a .csv file.")
    with new_workbook(path) as book:
        sheet = add_sheet(book, "Sheet1")
        table.to_excel(book, index=False, freeze_panes=(1, 0))
        sheet.autofit()


@contextmanager
def new_workbook(path: Path) -> Iterator[pd.ExcelWriter]:
    # Made in memory, because only Python says plainly that a disk is full.
    content, options = io.BytesIO(), {"options": {"in_memory": True}}
    with pd.ExcelWriter(content, "xlsxwriter", engine_kwargs=options) as book:
        yield book
    write_bytes(path, content.getbuffer())


def add_sheet(book: pd.ExcelWriter, name: str) -> Any:
    """An xlsxwriter sheet that makes no formula and no link of any text."""
    sheet = book.book.add_worksheet(name)
    sheet.add_write_handler(str, lambda target, *cell: target.write_string(*cell))
    return sheet


def _refuse_other_tables(path: Path, columns: Collection[str]) -> None:
    """Refuse to replace a file unless it is one table with mostly the same columns."""
    try:
        if path.suffix.lower() == ".csv":
            tables = [pd.read_csv(path, nrows=0)]
        else:
            tables = list(pd.read_excel(path, None, nrows=0, engine="calamine").values())
    except (ValueError, CalamineError):
        tables = []
    if len(tables) != 1 or (
        len(tables[0].columns) and tables[0].columns.isin(columns).mean() < 0.75
    ):
        raise OutputError(
            f"{path} holds another table, which would be lost. Delete it, or write to a new file."
        )


def _guarded_column(column: pd.Series) -> pd.Series:
    return column.map(guarded) if column.dtype.kind == "O" else column
