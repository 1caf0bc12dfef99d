"""Zones, prescriptions and packs as fields split, merge, overlap and change hands."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from support.advice import pdf_text, store_prediction, warnings_given
from support.changing_farm import draw, harvest, listed, overlay, sow
from support.harvests import add, drive, save, seasons_of

import yieldsat
from yieldsat import InputError
from yieldsat.core.command import main
from yieldsat.core.farm.history import History

WEST, EAST, WHOLE = ("West", "A", 0, 100), ("East", "A", 100, 100), ("Whole", "A", 0, 200)
RIVAL = ("Secret", "B", 200, 100)


@pytest.fixture
def farm(tmp_path):
    return tmp_path / "farm"


def zones_of(farm, **settings):
    return yieldsat.yield_zones(farm=farm, output=farm.parent / "zones.gpkg", **settings)


def seasons_by_field(zones):
    return {row["field"]: row["seasons"] for row in zones["summary"]}


def spread(farm, **settings):
    """150 kg/ha on the zones that were drawn last."""
    path = farm.parent / "zones.gpkg"
    rates = [f"{zone}=150" for zone in range(1, 10)]
    return yieldsat.prescription(zones=path, rates=rates, output=farm.parent / "rx", **settings)


def pack_of(farm, **settings):
    pack = yieldsat.field_report(farm, output=farm.parent / "pack", **settings)
    return pd.read_excel(pack["spreadsheet"]), pdf_text(pack["pdf"])


def test_two_fields_become_one(farm):
    harvest(farm, 2022, WEST, EAST)
    harvest(farm, 2023, WHOLE)
    assert seasons_by_field(zones_of(farm)) == {"Whole": 2}
    result = spread(farm)
    assert (result["area_ha"], result["product_total"]) == pytest.approx((2, 300), rel=1e-3)
    assert [path.name for path in result["output"].glob("Rx/*.shp")] == ["Whole.shp"]
    with pytest.raises(InputError, match=r"Its ground is now in Whole wheat 2023 \(A\)"):
        zones_of(farm, fields="East")

    seasons = seasons_of(farm)
    history, whole = History(list(seasons.values())), seasons["Whole_wheat_2023"]
    earlier = history.earlier(whole)
    assert {season.field for season in earlier} == {"West", "East"}
    (past,) = history.maps_on(history.holding(whole).outline, whole.grid, earlier)
    assert np.isfinite(past.values).sum() == 200


@pytest.mark.parametrize("filters", [{}, {"years": 2022}])
def test_one_field_becomes_two(farm, filters):
    harvest(farm, 2022, WHOLE)
    sow(farm, 2023, WEST, EAST)
    assert seasons_by_field(zones_of(farm, **filters)) == {"West": 1, "East": 1}
    assert [row["area_ha"] for row in spread(farm)["summary"]] == pytest.approx([1, 1], rel=1e-3)


def test_zones_follow_a_field_that_shrank_and_skip_one_long_given_up(farm):
    harvest(farm, 2021, WHOLE, ("Gone", "A", 400, 100))
    harvest(farm, 2022, ("Unsown", "A", 600, 100))
    sow(farm, 2023, ("Whole", "A", 0, 80))
    with warnings_given() as given:
        assert seasons_by_field(zones_of(farm)) == {"Whole": 1, "Unsown": 1}
    assert "Gone (2021)" in given[0]
    assert spread(farm)["area_ha"] == pytest.approx(1.8, rel=1e-3)
    assert seasons_by_field(zones_of(farm, fields="Gone")) == {"Gone": 1}


@pytest.mark.parametrize("change", [("West", "A", 0, 60), ("West", "B", 0, 100)])
def test_zones_are_refused_once_the_outline_or_the_client_has_changed(farm, change):
    harvest(farm, 2021, WEST)
    zones_of(farm)
    sow(farm, 2022, WEST)
    with warnings_given() as given:
        spread(farm)
    assert not given
    harvest(farm, 2022, WEST)
    with warnings_given() as given:
        spread(farm)
    assert "maps of West have changed" in given[0]
    sow(farm, 2023, change)
    with pytest.raises(InputError, match="Run yield_zones again"):
        spread(farm)


@pytest.mark.parametrize(
    ("mapped", "filters", "is_used"),
    [(WHOLE, {}, False), (WEST, {}, True), (WHOLE, {"years": 2022}, True)],
)
def test_a_new_forecast_outdates_only_zones_that_used_the_last(farm, mapped, filters, is_used):
    harvest(farm, 2021, mapped)
    sow(farm, 2022, WHOLE)
    store_prediction(standing := seasons_of(farm)["Whole_wheat_2022"])
    zones_of(farm, **filters)
    with warnings_given() as given:
        spread(farm)
        assert not given
        store_prediction(standing, mean=9)
        spread(farm)
    assert bool(given) == is_used


def test_a_prescription_holds_only_its_clients_fields(farm):
    harvest(farm, 2023, WEST, EAST, RIVAL)
    zones_of(farm)
    with pytest.raises(InputError, match="Set `client` to one of: A, B"):
        spread(farm)
    result = spread(farm, client="a")
    assert {row["field"] for row in result["summary"]} == {"West", "East"}
    for path in filter(lambda path: path.is_file(), result["output"].rglob("*")):
        assert b"Secret" not in path.read_bytes() + path.name.encode()
    zones_of(farm, regions="B")
    with pytest.raises(InputError, match="no field of `zones` is A's"):
        spread(farm, client="A")
    alone = yieldsat.prescription(
        zones=farm.parent / "zones.gpkg", total=9, output=farm.parent / "b"
    )
    assert '<CTR A="CTR1" B="B"' in (alone["output"] / "TASKDATA/TASKDATA.XML").read_text("utf-8")


def test_zones_do_not_say_where_the_farm_lies_on_this_computer(farm, monkeypatch):
    harvest(farm, 2022, WEST)
    assert farm.parent.name.encode() not in zones_of(farm)["output"].read_bytes()
    monkeypatch.setenv("YIELDSAT_DATA_HOME", str(farm.parent / "another computer"))
    assert spread(farm)["area_ha"] == pytest.approx(1, rel=1e-3)


def test_a_raster_of_several_clients_never_goes_out_under_one_name(farm, tmp_path):
    harvest(farm, 2023, EAST, RIVAL)
    raster = zones_of(farm, productivity=tmp_path / "all.tif")["productivity"]
    given = {"input": raster, "client": "A", "total": 100, "output": tmp_path / "cells"}
    for unclear in (given, given | {"client": None}):
        with pytest.raises(InputError, match="several clients"):
            yieldsat.prescription(**unclear)
    result = yieldsat.prescription(**given, boundaries=draw(farm, EAST, RIVAL))
    assert [row["field"] for row in result["summary"]] == ["East"]
    yieldsat.yield_zones(raster, output=tmp_path / "zones.gpkg")
    with pytest.raises(InputError, match="several clients"):
        spread(farm, client="A")
    with pytest.raises(InputError, match="picks the fields of B"):
        pack_of(farm, client="A", regions="B")


def test_a_name_may_hold_a_comma(farm):
    clients = ["Smith, John", "Smith", "John", "Meyer"]
    names = ["Top, left", "Top", "left", "Low"]
    sow(farm, 2023, *zip(names, clients, range(0, 800, 200), [100] * 4, strict=True))
    for typed, expected in {
        "smith,john": {"Smith, John"},
        "Smith, Meyer": {"Smith", "Meyer"},
        "Meyer, Smith, John": {"Meyer", "Smith, John"},
        ("Smith", "John"): {"Smith", "John"},
    }.items():
        assert set(listed(farm, regions=typed)["region"]) == expected
    assert list(listed(farm, fields="Top, left")["field"]) == ["Top, left"]
    (season,) = yieldsat.open_farm(farm).seasons(regions="Smith, John")
    assert season.field == "Top, left"
    output = str(farm.parent / "command.gpkg")
    main(["list_seasons", "--farm", str(farm), "--regions", "Smith, John", "--output", output])
    assert list(gpd.read_file(output)["region"]) == ["Smith, John"]


@pytest.mark.parametrize(
    ("newer", "hectares"),
    [
        ([("Whole", "A", 0, 90)], {"Whole": 0.9}),
        ([WEST, EAST], {"West": 1, "East": 1}),
        ([("Next", "A", 150, 100)], {"Whole": 1.5, "Next": 1}),
    ],
)
def test_an_old_farms_overlaps_are_reported_and_never_summed(farm, tmp_path, newer, hectares):
    harvest(farm, 2023, WHOLE)
    harvest(tmp_path / "later", 2023, *newer)
    overlay(farm, tmp_path / "later")
    flags = listed(farm)["flags"].fillna("")
    assert list(flags.index[flags.str.contains("shares its ground")]) == ["Whole_wheat_2023"]
    with warnings_given() as given:
        table, _ = pack_of(farm)
    assert "Whole wheat 2023 (A): It shares its ground" in given[0]
    assert dict(table[["Field", "Area (ha)"]].to_numpy()) == pytest.approx(hectares, rel=1e-2)
    assert table["Total (t)"].sum() == pytest.approx(8 * sum(hectares.values()), rel=0.02)
    assert set(seasons_by_field(zones_of(farm)).values()) == {1}
    assert spread(farm)["area_ha"] == pytest.approx(sum(hectares.values()), rel=1e-3)


def test_a_harvest_across_new_year_is_one_pack(farm, tmp_path):
    for index, day in enumerate(("2023-12-28", "2023-12-31", "2024-01-03")):
        log = drive(300 * index, start=f"{day} 10:00", Field=f"Lote {index}")
        save(tmp_path / "logs" / f"{index}.csv", log.assign(Latitude=-log["Latitude"]))
    add(tmp_path / "logs", farm)
    assert list(pack_of(farm)[0]["Year"]) == [2023] * 3

    path = seasons_of(farm)[max(seasons_of(farm))].folder / "season.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"year": 2024}))  # as 0.1.0 did
    assert list(pack_of(farm)[0]["Year"]) == [2023] * 3


def test_each_total_is_named_for_what_it_is(farm, tmp_path):
    unmapped, forecast = ("Bare", "A", 400, 100), ("Told", "A", 600, 100)
    harvest(farm, 2023, WEST, EAST)
    sow(farm, 2023, unmapped, forecast)
    tickets = tmp_path / "tickets.csv"
    tickets.write_text("field,year,tonnes,moisture\nEast,2023,9,\nBare,2023,8.5,20\nTold,2023,7,\n")
    yieldsat.add_totals(tickets, farm=farm)
    store_prediction(seasons_of(farm)["Told_wheat_2023"])

    assert listed(farm).loc["Bare_wheat_2023", "weighed_tonnes"] == pytest.approx(8)
    table, text = pack_of(farm)
    table = table[table["Map"] == "Harvested"].set_index("Field")
    assert dict(table["Total is"]) == dict.fromkeys(("Bare", "East", "Told"), "weighed") | {
        "West": "mapped"
    }
    assert list(table.loc[["Bare", "East", "Told"], "Total (t)"]) == pytest.approx([8, 9, 7])
    assert table.loc["East", "Logged by the combine (t)"] == pytest.approx(8, rel=0.01)
    for expected in ("mapped total", "weighed total", "the combine logged 8.0 t", "no yield map"):
        assert expected in text.lower()
    assert "own measurement" not in text
    assert text.count("July 2023") == 2  # Only the logs know their day.


def test_a_grass_strip_in_a_traced_field_gives_no_tonnes_in_the_pack(farm, tmp_path):
    halves = drive(width=100), drive(108, width=100, start="2023-07-20 12:00")
    add(save(tmp_path / "north.csv", *halves), farm)
    (season,) = listed(farm).itertuples()
    assert season.area_ha == pytest.approx(2.08, abs=0.02)
    assert pack_of(farm)[0]["Total (t)"][0] == pytest.approx(16, rel=0.02)
    assert season.mapped_tonnes == pytest.approx(16, rel=0.02)


def test_a_forecast_is_no_second_season_for_the_zones_of_a_mapped_field(farm, tmp_path):
    harvest(farm, 2023, WHOLE)
    yieldsat.list_seasons(farm, output=(outlines := tmp_path / "outlines.gpkg"))
    dates = {"seeding_date": "2023-10-05", "harvest_date": "2024-07-20"}
    yieldsat.add_fields(outlines, farm=farm, crop="wheat", **dates)
    assert yieldsat.predict(farm=farm, years=2024, output=tmp_path / "forecast.tif")["seasons"] == 1
    assert seasons_by_field(zones_of(farm)) == {"Whole": 1}
