"""Advice on a field of one hectare, whose log shows 8 t/ha on a part of it."""

import pandas as pd
import pytest
from support.advice import pdf_text
from support.harvests import add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat.core.farm.forecast_history import harvest_stamp

MONEY = {"price": "200", "costs": "1000", "trade_moisture": "15"}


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
    assert "Within the mapped part" in text
    assert "0.18 ha 0.12 ha 0.12 ha 0.18 ha" in " ".join(text.split())  # the areas by yield

    profit = yieldsat.profit_map(farm=farm, **MONEY, output=tmp_path / "profit.tif")["profit"]
    assert profit == pytest.approx(200 * tonnes - 1000 * hectares, rel=0.05)
    pack = yieldsat.field_report(farm=farm, profit=tmp_path / "profit.tif", output=tmp_path / "2")
    assert ("2023: 40% of the field has no yield map" in pdf_text(pack["pdf"])) == (
        tonnes == weighed
    )


def test_loads_of_the_logged_part_alone_are_not_spread_over_the_field(tmp_path):
    fields = save_polygons(tmp_path / "fields.gpkg", [rectangle()], field=["north"])
    add(save(tmp_path / "north.csv", drive(width=60)), farm := tmp_path / "farm", fields=fields)

    def weigh(name, table):
        (tickets := tmp_path / f"{name}.csv").write_text(table)
        yieldsat.add_totals(tickets, farm=farm)
        profit = yieldsat.profit_map(farm=farm, **MONEY, output=tmp_path / "profit.tif")["profit"]
        return profit, harvest_stamp(seasons_of(farm)["north_wheat_2023"])

    profit, stamp = weigh("loads", "field,date,tonnes\nnorth,2023-07-20,4.7\n")
    assert profit == pytest.approx(0.6 * (200 * 8 - 1000), rel=0.05)
    profit, later_stamp = weigh("total", "field,year,tonnes\nnorth,2023,4.7\n")
    assert profit == pytest.approx(200 * 4.7 - 1000, rel=0.05)
    assert later_stamp != stamp


def test_a_weighed_year_counts_for_the_whole_field_in_a_mean_of_years(tmp_path):
    fields = save_polygons(tmp_path / "fields.gpkg", [rectangle()], field=["north"])
    (tickets := tmp_path / "tickets.csv").write_text("field,year,tonnes\nnorth,2023,9\n")
    earlier = save(tmp_path / "earlier.csv", drive(start="2022-07-20 10:00"))
    logs = [earlier, save(tmp_path / "north.csv", drive(width=60))]
    add(logs, farm := tmp_path / "farm", fields=fields, tickets=tickets)
    result = yieldsat.profit_map(farm=farm, years=[2022, 2023], **MONEY, output=tmp_path / "p.tif")
    assert result["profit"] == pytest.approx(200 * (8 + 9) / 2 - 1000, rel=0.02)
