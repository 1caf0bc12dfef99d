"""A total that a whole map contradicts sets no forecast's level."""

import pytest
from support.harvests import add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat.core.farm.season import Review, save_review


@pytest.mark.parametrize(
    ("logged_width", "weighed", "label", "average"),
    [(100, 3, None, 8), (100, 3, "bad", 3), (100, 9, None, 9), (70, 9, None, 9)],
)
def test_the_past_average(tmp_path, logged_width, weighed, label, average):
    """The field has one hectare, and its log shows 8 t/ha."""
    fields = save_polygons(tmp_path / "fields.gpkg", [rectangle()], field=["north"])
    (tickets := tmp_path / "tickets.csv").write_text(f"field,year,tonnes\nnorth,2023,{weighed}\n")
    log = save(tmp_path / "north.csv", drive(width=logged_width))
    add(log, farm := tmp_path / "farm", fields=fields, tickets=tickets)
    save_review(seasons_of(farm)["north_wheat_2023"].folder, Review(label=label))
    dates = {"seeding_date": "2023-10-05", "harvest_date": "2024-07-20"}
    yieldsat.add_fields(fields, farm=farm, crop="wheat", **dates)
    (row,) = yieldsat.predict(farm=farm, years=2024, output=tmp_path / "forecast.tif")["fields"]
    assert row["past_average"] == pytest.approx(average, rel=0.02)
