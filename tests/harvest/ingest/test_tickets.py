"""Scaling maps to the weighbridge."""

import numpy as np
import pytest
from support.harvests import add, drive, map_of, rectangle, save, save_polygons, seasons_of


@pytest.fixture
def tickets(tmp_path):
    def write(text):
        (tmp_path / "tickets.csv").write_text(text, "utf-8")
        return tmp_path / "tickets.csv"

    return write


def test_loads_add_up_at_standard_moisture_and_the_map_holds_them(stick, farm, tickets):
    table = tickets("field,tonnes,moisture\nA,6,20\nA,3,14\n")
    (result,) = add(save(stick / "A.csv", drive()), farm, tickets=table)["seasons"]
    weighed = (6 * 80 + 3 * 86) / 85
    assert result["weighed_tonnes"] == pytest.approx(weighed)
    assert result["mapped_tonnes"] == pytest.approx(weighed)
    assert result["logged_tonnes"] == pytest.approx(8, rel=1e-3)
    season = seasons_of(farm)["A_wheat_2023"]
    assert np.nanmean(map_of(season)) * season.area_ha == pytest.approx(weighed, rel=1e-4)
    assert add(stick, farm)["seasons"][0]["mapped_tonnes"] == pytest.approx(weighed)


def test_a_total_is_not_spread_over_a_partly_logged_field(stick, farm, tickets, tmp_path):
    fields = save_polygons(tmp_path / "f.gpkg", [rectangle()], field=["Süd"])
    save(stick / "a.csv", drive(width=70))
    (result,) = add(stick, farm, fields=fields, tickets=tickets("field,t\nSU\u0308D,9"))["seasons"]
    assert result["mean"] == pytest.approx(8, rel=1e-3)
    assert result["logged_share"] == pytest.approx(0.7, abs=0.02)
    assert (result["mapped_tonnes"], result["weighed_tonnes"]) == pytest.approx((5.6, 9), abs=0.15)
    assert "covers only" in result["notes"][0]

    save(stick / "b.csv", drive(70, width=30, start="2023-07-21 10:00"))
    assert add(stick, farm)["seasons"][0]["mean"] == pytest.approx(9, rel=1e-3)


def test_another_year_shows_that_a_traced_field_was_partly_logged(stick, farm, tickets):
    save(stick / "A.csv", drive(start="2022-07-20 10:00"), drive(width=80))
    add(stick, farm, tickets=tickets("field,date,tonnes\nA,2022-07-21,9\nA,2023-07-21,7.5"))
    means = [season.record("yield")["mean"] for season in seasons_of(farm).values()]
    assert means == pytest.approx([9, 8], rel=0.02)


def test_tickets_that_fit_no_season_or_several_are_reported(stick, farm, tickets, caplog):
    save(stick / "A.csv", drive(start="2022-07-20 10:00"), drive())
    result = add(stick, farm, tickets=tickets("field,tonnes\nA,9\nB,9"))
    assert [season["weighed_tonnes"] for season in result["seasons"]] == [None, None]
    assert "A was not used: it fits A wheat 2022, A wheat 2023" in caplog.text
    assert "B was not used: the farm has no field of that name" in caplog.text
