"""The numbers, dates and texts of tables, as read and as written."""

from datetime import date

import pandas as pd
import pytest
from support import logs

from yieldsat.core.common.errors import InputError
from yieldsat.core.gis.layer_writer import write_layer
from yieldsat.core.tables.columns import find_column
from yieldsat.core.tables.reading import read_table
from yieldsat.core.tables.timestamps import dates
from yieldsat.core.tables.values import numbers, texts
from yieldsat.core.tables.writing import write_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t;u\n1.234,5;1\n980;1", [1234.5, 980]),
        ('t,u\n"1,234.5",1\n980,1', [1234.5, 980]),
        ("t;u\n1\u202f234,5;1\n−2;1", [1234.5, -2]),
        ("t;u\n1.234;14,5\n980;15", [1234, 980]),
        ("t,u\n1.234,1\n980,1", [1.234, 980]),
        ("t;u\n-5,852e-05;1\n2;1", [-5.852e-05, 2]),
    ],
)
def test_numbers(text, expected, tmp_path):
    (path := tmp_path / "table.csv").write_text(text, "utf-8")
    assert list(numbers(read_table(path), "t")) == expected


def test_ambiguous_numbers_and_dates_are_refused(tmp_path):
    (path := tmp_path / "table.csv").write_text("t;a;b\n1.234;01/02/2024;25/07/2023\n9;;1/8/23")
    table = read_table(path)
    with pytest.raises(InputError, match="decimals or thousands"):
        numbers(table, "t")
    with pytest.raises(InputError, match="day or the month first"):
        dates(table, "a")
    assert dates(table, "b") == [date(2023, 7, 25), date(2023, 8, 1)]


def test_a_year_of_two_digits_may_come_first(tmp_path):
    def read(*days):
        (path := tmp_path / "table.csv").write_text(
            "\n".join(["field;day", *map("A;{}".format, days)])
        )
        return dates(read_table(path), "day")

    for days in (["24-10-15", "24-10-16"], ["23-08-17", "24-08-17"]):
        with pytest.raises(InputError, match="day or the year first"):
            read(*days)
    assert read("15-10-24", "15-10-99") == [date(2024, 10, 15), date(1999, 10, 15)]
    assert read("24-10-15", "99-10-15") == [date(2024, 10, 15), date(1999, 10, 15)]
    assert read("15.10.24") == read("10-15-24") == [date(2024, 10, 15)]
    with pytest.raises(InputError, match="'15-10-69', which is not a date"):
        read("15-10-69")


def test_a_hidden_sheet_is_not_the_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "loads.xlsx", "xlsxwriter") as book:
        for name, tonnes in (("last year", 1), ("this year", 2)):
            pd.DataFrame({"tonnes": [tonnes]}).to_excel(book, sheet_name=name, index=False)
        book.sheets["this year"].activate()
        book.sheets["last year"].hide()
    assert texts(read_table(path), "tonnes") == ["2"]


def write_as_layer(path, table):
    write_layer(path, logs.layer(logs.harvest()[: len(table)], table))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("write", [write_table, write_as_layer])
def test_written_text_stays_text(write, suffix, tmp_path):
    names = ["=1+1", "{=A1}", "-north", "'=quoted", "007", "Mühle"]
    path = tmp_path / f"table{suffix}"
    write(path, pd.DataFrame({"Schlag": names, "tonnes": 1.5}))
    table = read_table(path)
    assert texts(table, find_column(table, "field")) == names
    if suffix == ".csv":
        assert not any(line[0] in "=-" for line in path.read_text("utf-8").splitlines())
