"""A total that a whole map contradicts sets no forecast's level, and is not spread or exported."""

import pytest
from support.harvests import add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat.core.advice.distribution import stored_totals
from yieldsat.core.dataset.fields_writer import metadata_of
from yieldsat.core.dataset.layout import UNKNOWN
from yieldsat.core.dataset.naming import NamedSeason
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


@pytest.mark.parametrize(("weighed", "counts"), [(3, False), (9, True)])
def test_spreading_and_exporting(tmp_path, weighed, counts):
    (tickets := tmp_path / "tickets.csv").write_text(f"field,year,tonnes\nnorth,2023,{weighed}\n")
    add(save(tmp_path / "north.csv", drive()), farm := tmp_path / "farm", tickets=tickets)
    (season,) = seasons_of(farm).values()
    assert stored_totals([season]) == ({season.id: weighed} if counts else {})
    named = NamedSeason(season, "north", "Germany", "provider", "farm")
    truth = metadata_of(named)["yield_ground_truth"]
    assert truth == (pytest.approx(weighed, rel=0.02) if counts else UNKNOWN)
