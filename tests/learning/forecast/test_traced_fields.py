"""A traced outline spans grass strips, which give no tonnes in a forecast either."""

import pytest
from shapely.geometry import mapping
from support.harvests import UTM, add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.gis.crs import LON_LAT, reproject


@pytest.fixture
def stick(tmp_path):
    """Two hectares of 8 t/ha with a strip of 8 m between them."""
    halves = drive(width=100), drive(108, width=100, start="2023-07-20 12:00")
    return save(tmp_path / "north.csv", *halves)


def next_year(farm, folder, drawn=None):
    outlines = folder / "outlines.gpkg"
    if drawn is None:
        yieldsat.list_seasons(farm, output=outlines)
    else:
        save_polygons(outlines, [drawn], field=["north"], year=[2024])
    dates = {"seeding_date": "2023-10-05", "harvest_date": "2024-07-20"}
    yieldsat.add_fields(outlines, farm=farm, crop="wheat", columns=["harvest_date="], **dates)
    (row,) = yieldsat.predict(farm=farm, years=2024, output=folder / "forecast.tif")["fields"]
    return row


@pytest.mark.parametrize("weighed", [None, 18])
def test_a_forecast_counts_the_ground_that_past_harvests_did(stick, tmp_path, weighed):
    (tickets := tmp_path / "tickets.csv").write_text(f"field,year,tonnes\nnorth,2023,{weighed}\n")
    add(stick, farm := tmp_path / "farm", tickets=weighed and tickets)
    row = next_year(farm, tmp_path)
    assert row["area_ha"] == pytest.approx(2, abs=0.02)
    assert row["past_average"] * row["area_ha"] == pytest.approx(weighed or 16, rel=0.01)
    assert row["tonnes"] == pytest.approx(row["mean"] * row["area_ha"])


@pytest.mark.parametrize("outlined", [True, False])
def test_advice_from_the_bare_raster_counts_no_strips_either(stick, tmp_path, outlined):
    add([stick, save(tmp_path / "east.csv", drive(600))], farm := tmp_path / "farm")
    yieldsat.list_seasons(farm, output=(outlines := tmp_path / "outlines.gpkg"))
    dates = {"seeding_date": "2023-10-05", "harvest_date": "2024-07-20"}
    yieldsat.add_fields(outlines, farm=farm, crop="wheat", columns=["harvest_date="], **dates)
    forecast = yieldsat.predict(farm=farm, years=2024, output=tmp_path / "forecast.tif")
    money = {"price": "200", "costs": "1", "trade_moisture": "15", "output": tmp_path / "p.tif"}
    boundaries = outlines if outlined else None
    result = yieldsat.profit_map(forecast["output"], boundaries=boundaries, **money)
    areas = sorted(row["area_ha"] for row in result["summary"])
    assert areas == pytest.approx([1, 2], abs=0.025)


def test_an_area_whose_log_was_excluded_still_bears_a_crop(stick, tmp_path):
    add(stick, farm := tmp_path / "farm")
    (season,) = seasons_of(farm).values()
    unsound = mapping(reproject(rectangle(width=15), UTM, LON_LAT))
    save_review(season.folder, Review(excluded=[unsound]))
    assert next_year(farm, tmp_path)["area_ha"] == pytest.approx(2, abs=0.02)


def test_new_ground_has_no_strips_of_the_old(stick, tmp_path):
    add(stick, farm := tmp_path / "farm")
    row = next_year(farm, tmp_path, rectangle(width=708))
    assert row["area_ha"] == pytest.approx(7, abs=0.02)
