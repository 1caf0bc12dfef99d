"""Finding the table in a text file or a workbook. Every cell is read as text."""

import csv
import locale
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, starmap
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import python_calamine

from ..common import progress
from ..common.errors import InputError
from ..common.formats import FORMULA, SUM_LABEL
from ..common.text import some
from .values import DECIMAL_MARKS, NUMBER, cell_text, decimal_marks

# Takes the names of all columns, and returns those that are to be read.
ColumnFilter = Callable[[list[str]], Sequence[str]]

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
MAX_CELLS = 40_000_000
# A key of `DataFrame.attrs`: the lines above the header, with tabs between their cells.
TITLE = "title"
_UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
_WESTERN = ["cp1252", "latin_1"]
_DELIMITERS = "\t;|, "  # comma and space come last: they also occur within cells
_HEAD_LINES = 200
_FEWEST_EVEN_ROWS = 10
_VISIBLE = python_calamine.SheetVisibleEnum.Visible
_TEXT = pa.large_string()  # what pandas holds, so that it need not copy


@dataclass(frozen=True)
class _Header:
    names: list[str]  # "1", "2" and so on where a column has no name
    first_row: int  # of the data


def read_table(path: Path) -> pd.DataFrame:
    """The table in a text file or a workbook's first sheet. Each cell is text or null."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return read_delimited(path).replace(f"^'({FORMULA})", r"\1", regex=True)
    for _, table in read_workbook(path):
        return table
    raise InputError("It is empty.", file=path.name)


def read_delimited(path: Path, choose: ColumnFilter = list) -> pd.DataFrame:
    # Excel saves a CSV file in the code page of the user's Windows.
    local = locale.getencoding()
    legacy = [local] if re.fullmatch("cp125[013-8]", local) else _WESTERN
    guess = charset_normalizer.from_path(path, cp_isolation=_UNICODE + legacy, threshold=10).best()
    encoding = "utf-8-sig" if guess is None or guess.encoding == "utf_8" else guess.encoding
    del guess  # it holds the whole file
    try:
        with path.open(encoding=encoding) as stream:
            lines = list(islice(iter(lambda: stream.readline(100_000), ""), _HEAD_LINES))
        if encoding in _WESTERN:
            _show_letters("".join(lines), path.name, is_guess=local != "cp1252")
        delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(_split(lines, candidate)))
        head = _split(lines, delimiter)
        header = _find_header(head, path)
        cells = _parse(path, encoding, delimiter, header, choose(header.names))
    except InputError:
        raise
    except (ValueError, csv.Error) as error:
        cause = str(error).strip()[:200]
        raise InputError(f"It is not a table: {cause}", file=path.name) from error
    marks = decimal_marks(cell for row in head[header.first_row :] for cell in row)
    # Semicolons hint at a locale where a point groups thousands.
    return _tidy(cells, marks or ("" if delimiter == ";" else None), head[: header.first_row][:-1])


def _show_letters(text: str, file: str, *, is_guess: bool) -> None:
    """Any bytes pass for Western text, so only the user can tell whether its letters are right."""
    words = [
        word
        for word in dict.fromkeys(re.findall(r"[A-Za-z\xa1-\u017f]{3,}", text))
        if not word.isascii()
    ]
    message = (
        f"It is not Unicode, and reads as '{some(words)}' in Windows-1252. If those letters are "
        "wrong, save it as UTF-8, which Excel calls 'CSV UTF-8'."
    )
    if any(re.search("[À-ÿ]{5}", word) for word in words):  # another alphabet
        raise InputError(message, file=file)
    if words:
        (progress.warn if is_guess else progress.info)(f"{file}: {message}")


def read_workbook(path: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """The name and table of each sheet that is neither hidden nor empty."""
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == _VISIBLE]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (python_calamine.CalamineError, OSError) as error:
        raise InputError(f"It is not a readable workbook: {error}", file=path.name) from error
    for title, sheet in sheets.items():
        if sheet.height * sheet.width > MAX_CELLS:
            raise InputError(f"A sheet is above the limit of {MAX_CELLS:,} cells.", file=path.name)
        rows = sheet.to_python()
        head = [[cell_text(cell) or "" for cell in row] for row in rows[:_HEAD_LINES]]
        if not any(map(any, head)):
            continue
        header = _find_header(head, path)
        body = rows[header.first_row :]
        cells = {
            name: pa.array([_workbook_text(row[index]) for row in body], _TEXT)
            for index, name in enumerate(header.names)
        }
        typed = (cell for row in body[:_HEAD_LINES] for cell in row if isinstance(cell, str))
        yield (
            title,
            _tidy(pa.table(cells), decimal_marks(typed) or None, head[: header.first_row][:-1]),
        )


def _workbook_text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal keeps a stored 1.234 from being taken for thousands.
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    return str(cell)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    rows = (
        next(csv.reader([line.strip(" \r\n")], delimiter=delimiter, skipinitialspace=True), [])
        for line in lines
    )
    return [[cell.strip() for cell in row] for row in rows]


def _regularity(rows: list[list[str]]) -> float:
    """How well a delimiter explains the lines: 1 if nearly all have as many cells as the last."""
    widths = [len(row) for row in rows if any(row)]
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0.0
    start = widths.index(split.most_common(1)[0][0])
    share = sum(width > 1 for width in widths[start:]) / len(widths[start:])
    return min(share, 0.8) * min(split.total() / len(widths), 0.5)


def _find_header(rows: list[list[str]], path: Path) -> _Header:
    """The first row that is about as full as the data; titles above it have a cell or two."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise InputError("It is empty.", file=path.name)
    counts = sorted(count for count in filled if count > 1) or [1]
    usual = counts[len(counts) // 2]
    start = next(
        index
        for index, count in enumerate(filled)
        if count == max(filled)
        or (count > max(0.7 * usual, 2 * (usual > 2)) and not rows[index][0].startswith("#"))
    )
    if start and _is_short_header(rows[start - 1], rows[start]):
        start -= 1
    top, *below = (row for row in rows[start:] if any(row))
    width = max(len(top), Counter(map(len, below)).most_common(1)[0][0] if below else 0)
    figures = [cell for cell in top if re.match(NUMBER, cell)]
    # Years can be the names of columns, but decimals cannot.
    nameless = re.match(NUMBER, next(filter(None, top))) or decimal_marks(figures)
    if 2 * len(figures) > filled[start] and nameless:
        return _Header([str(number + 1) for number in range(width)], start)
    if any(any(row[len(top) :]) for row in below):
        # R writes no name above its row numbers. Other surplus cells are for `_parse` to refuse.
        row_numbers = {row[0] for row in below if row[0].isdigit()}
        numbered = len(row_numbers) == len(below) > 1
        if numbered and width == len(top) + 1:
            top = ["", *top]
        elif not _has_unnamed_columns(below, width, len(top)):
            width = len(top)
    names: list[str] = []
    for number, cell in enumerate(top + [""] * (width - len(top)), 1):
        name = " ".join(cell.split()) or str(number)
        while name in names:
            name = f"{name} ({number})"
        names.append(name)
    return _Header(names, start + 1)


def _is_short_header(row: list[str], following: list[str]) -> bool:
    """Whether a row of words names the first columns of the numbers under it."""
    words = [cell for cell in row if cell and not re.match(f"#|{NUMBER}", cell)]
    named = following[: len(row)]
    figures = [cell for cell in named if re.match(NUMBER, cell)]
    return len(words) == len(row) > max(2, len(following) / 3) and 2 * len(figures) > len(named)


def _has_unnamed_columns(rows: list[list[str]], width: int, named: int) -> bool:
    """Whether the cells beyond the header are columns, and not the halves of split cells."""
    rows = rows[:-1]  # It may be a total, or be cut short.
    if len(rows) < _FEWEST_EVEN_ROWS or any(len(row) != width for row in rows):
        return False
    columns = list(zip(*rows, strict=True))

    def is_all(pattern: str, column: Sequence[str]) -> bool:
        return all(re.fullmatch(pattern, cell) for cell in column)

    def is_split(left: Sequence[str], right: Sequence[str]) -> bool:
        if is_all(r"-?\d+", left) and is_all(r"\d+", right):
            # Decimals jump about, while flags, counters and clocks move in even steps.
            steps = Counter(int(after) - int(before) for before, after in pairwise(right))
            if 2 * max(steps.values()) < len(right):
                return True
        at_thousands = is_all(r"-?[1-9]\d{0,2}", left) and is_all(r"\d{3}([.,]\d+)?", right)
        return at_thousands or (is_all(r"\d+[-./]\d+[-./]\d+", left) and is_all(r"\d+:.*", right))

    # Without a single decimal mark, it is probably those that were taken for delimiters.
    has_decimals = bool(decimal_marks(cell for row in rows for cell in row))
    return has_decimals and not any(starmap(is_split, pairwise(columns[: named + 1])))


def _parse(
    path: Path, encoding: str, delimiter: str, header: _Header, chosen: Sequence[str]
) -> pa.Table:
    if not chosen:
        return pa.table({})

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f"{delimiter} \t\x1a") else "skip"

    try:
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=header.names,
                skip_rows=header.first_row,
                encoding="utf8" if encoding in ("ascii", "utf-8-sig") else encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(chosen, _TEXT), include_columns=chosen
            ),
        )
    except pa.ArrowInvalid:
        # Arrow is several times faster, but only takes rows of one length.
        return _parse_uneven(path, encoding, delimiter, header, chosen)


def _parse_uneven(
    path: Path, encoding: str, delimiter: str, header: _Header, chosen: Sequence[str]
) -> pa.Table:
    width = len(header.names)
    schema = pa.schema(dict.fromkeys(chosen, _TEXT))
    indices = [header.names.index(name) for name in chosen]
    batches = []
    with path.open(encoding=encoding) as stream:
        lines = (line.lstrip(" ") for line in islice(stream, header.first_row, None))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        while rows := list(islice(reader, 20_000)):
            for row in rows:
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"A row of {path.name} has {len(row)} cells, but the table has {width} "
                        f"columns: '{delimiter.join(row)[:80]}'. Is a '{delimiter}' out of place?"
                    )
                row.extend([""] * (width - len(row)))
            columns = [[row[index] for row in rows] for index in indices]
            batches.append(pa.record_batch(columns, schema=schema))
    return pa.Table.from_batches(batches, schema)


def _tidy(cells: pa.Table, marks: str | None, title: list[list[str]]) -> pd.DataFrame:
    """Trim the cells, and drop empty rows, repeated headers and a closing total or note."""
    if not cells.num_columns:
        return pd.DataFrame()
    filled = pa.scalar(False)
    for index, name in enumerate(cells.column_names):
        column = pc.utf8_trim(cells[name], " \t\r\n\0\xa0\x1a\ufeff")
        if column.equals(cells[name]):
            column = cells[name]  # not a second copy of the whole file
        present = pc.not_equal(column, "")
        if not pc.all(present, min_count=0).as_py():
            column = pc.if_else(present, column, None)
        cells, filled = cells.set_column(index, name, column), pc.or_(filled, present)
    repeated = pa.scalar(True)
    for name in cells.column_names[:2]:
        repeated = pc.and_(repeated, pc.equal(cells[name], name).fill_null(False))
    wanted = pc.and_not(filled, repeated)
    if not pc.all(wanted, min_count=0).as_py():
        cells = cells.filter(wanted)
    while len(cells) > 1 and _is_footer(cells[-1:].to_pylist()[0]):
        cells = cells[:-1]
    table = cells.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    table.attrs[DECIMAL_MARKS] = marks
    table.attrs[TITLE] = "\n".join("\t".join(filter(None, row)) for row in title).strip()
    return table


def _is_footer(row: dict[str, str | None]) -> bool:
    first, *others = filter(None, row.values())
    return bool(SUM_LABEL.match(first)) or (not others and len(row) > 2 and " " in first)
