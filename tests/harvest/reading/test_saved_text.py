"""Text and workbooks as people save them give the clean file's result."""

import pandas as pd
import pytest
from support import logs

from yieldsat.core.common.errors import InputError


def with_lines(edit):
    return lambda table: "\n".join(edit(table.to_csv(index=False).splitlines())).encode()


def saved(encoding="utf-8", **options):
    return lambda table: table.to_csv(index=False, **options).encode(encoding)


SAVINGS = {
    "semicolons and decimal commas": saved("cp1252", sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "tabs in UTF-16": saved("utf-16", sep="\t", lineterminator="\r\n"),
    "spaces": saved(sep=" "),
    "bars": saved(sep="|"),
    "byte-order mark, all quoted": saved("utf-8-sig", quoting=1),
    "old Mac": saved(lineterminator="\r"),
    "US dates": saved(date_format="%m/%d/%Y %I:%M:%S %p"),
    "German dates": saved(date_format="%d.%m.%y %H:%M:%S"),
    "month names": saved(date_format="%d %b %Y %H:%M:%S"),
    "capitals": with_lines(lambda lines: [lines[0].upper(), *lines[1:]]),
    "titles": with_lines(lambda lines: ["sep=,", "Harvest 2023, Huber", "", *lines]),
    "empty rows": with_lines(lambda lines: [*lines[:9], "", ",,,,,,,,", *lines[9:], "", ""]),
    "header repeated": with_lines(lambda lines: [*lines[:9], lines[0], *lines[9:]]),
    "row of units": with_lines(lambda lines: [lines[0], "deg,deg,,t/ha,%,m,m,deg,", *lines[1:]]),
    "row of dashes": with_lines(lambda lines: [lines[0], "-,-,,-,-,-,-,-,", *lines[1:]]),
    "total": with_lines(lambda lines: [*lines, "Total,,,840.5,,,,,"]),
    "trailing commas": with_lines(lambda lines: [lines[0], *(f"{line}," for line in lines[1:])]),
    "R's row numbers": lambda table: table.to_csv(index_label=False).encode(),
    "padding": with_lines(lambda lines: [line.replace(",", " , ") for line in lines]),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_text(saving, truth, tmp_path, imported, matches):
    (path := tmp_path / "Ernte à l'été.csv").write_bytes(SAVINGS[saving](logs.plain(truth)))
    found = imported(path)
    matches(found.points, truth, "time", "moisture", "swath", "distance")
    assert found.result["fields"] == ["Mühle"]


def test_workbook_with_a_cover_sheet_and_a_title(truth, tmp_path, imported, matches):
    with pd.ExcelWriter(path := tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Note": ["From the combine"]}).to_excel(book, sheet_name="Cover")
        logs.plain(truth).to_excel(book, sheet_name="Log", index=False, startrow=3, startcol=1)
        book.sheets["Log"].write(0, 1, "Harvest 2023")
    matches(imported(path).points, truth, "time", "moisture", "distance")


def test_a_layer_whose_numbers_are_text(truth, tmp_path, imported, matches):
    columns = {"Yield (t/ha)": truth.wet, "Distance (m)": truth.distance, "Moist": truth.moisture}
    text = {name: [f"{v:g}".replace(".", ",") for v in values] for name, values in columns.items()}
    path = logs.save(tmp_path / "log.gpkg", logs.layer(truth, text | {"Swath (m)": "9,000"}))
    matches(imported(path).points, truth, "swath", "distance")


def test_grouped_digits_without_a_header(tmp_path, imported, matches):
    truth = logs.harvest(logs.IOWA)
    table = logs.advanced(truth)
    table[3] = [f"{seconds:,}".replace(",", ".") for seconds in table[3]]
    path = logs.save(tmp_path / "log.txt", table, header=False, sep=";", decimal=",")
    matches(imported(path).points, truth, "time")


def test_a_few_broken_cells_are_reported_and_many_refused(truth, tmp_path, imported):
    table = logs.plain(truth).astype({"wet_yield_t_ha": object})
    table.loc[5, "wet_yield_t_ha"] = "#DIV/0!"
    found = imported(logs.save(tmp_path / "log.csv", table))
    assert list(found.points.index[found.points["wet_yield"].isna()]) == [5]
    assert "#DIV/0!" in found.warnings
    table.loc[:50, "wet_yield_t_ha"] = "high"
    with pytest.raises(InputError, match="'wet_yield_t_ha' holds 'high'"):
        imported(logs.save(tmp_path / "log.csv", table))


def test_unquoted_decimal_commas_between_commas_are_refused(truth, tmp_path, imported):
    table = logs.plain(truth)[["time", "field", "lon", "lat", "wet_yield_t_ha"]]
    text = table.assign(a="a", b="b", c="c").to_csv(index=False).replace(".", ",")
    (path := tmp_path / "log.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match="out of place"):
        imported(path)
