"""Advice on a field of one hectare, whose log shows 8 t/ha on a part of it."""

import pandas as pd
import pytest
from support.advice import pdf_text
from support.harvests import add, drive, rectangle, save, save_polygons

import yieldsat


@pytest.mark.parametrize(
    ("weighed", "hectares", "tonnes"), [(9, 1, 9), (3, 0.6, 4.8), (30, 0.6, 4.8)]
)
def test_a_plausible_weighed_total_stands_for_the_whole_field(tmp_path, weighed, hectares, tonnes):
    fields = save_polygons(tmp_path / "fields.gpkg", [rectangle()], field=["north"])
    (tickets := tmp_path / "tickets.csv").write_text(f"field,year,tonnes\nnorth,2023,{weighed}\n")
    log = save(tmp_path / "north.csv", drive(width=60))
    add(log, farm := tmp_path / "farm", fields=fields, tickets=tickets)

    yieldsat.field_report(farm=farm, trade_moisture="15", output=tmp_path / "pack")
    row = pd.read_excel(tmp_path / "pack" / "fields.xlsx", engine="calamine").iloc[0]
    assert (row["Area (ha)"], row["Total (t)"]) == pytest.approx((hectares, tonnes), rel=0.03)
    text = pdf_text(tmp_path / "pack" / "report.pdf")
    assert ("The total is for all of it" in text) == (tonnes == weighed)
    assert ("was not used" in text) == (tonnes != weighed)
    assert "is scaled" not in text

    money = {"price": "200", "costs": "1000", "trade_moisture": "15"}
    profit = yieldsat.profit_map(farm=farm, **money, output=tmp_path / "profit.tif")["profit"]
    assert profit == pytest.approx(200 * tonnes - 1000 * hectares, rel=0.05)
