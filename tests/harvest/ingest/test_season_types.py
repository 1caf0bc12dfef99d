"""Spring and second crops get their own calendars, wherever their type was stated."""

from datetime import date

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from support.harvests import add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat import InputError
from yieldsat.core.common.files import read_json, write_json
from yieldsat.core.farm.season import Review, end_of, save_review
from yieldsat.core.gis.crs import LON_LAT
from yieldsat.core.learning.data.crop_calendar import CropCalendar, SeasonType

SPRING = ("wheat", "spring", date(2023, 4, 15))
WINTER = ("wheat", "winter", date(2022, 10, 10))


def only(farm):
    (season,) = seasons_of(farm).values()
    return season


def described(farm):
    return [(season.crop, season.season_type, season.seeding_date) for season in seasons(farm)]


def seasons(farm):
    return sorted(seasons_of(farm).values(), key=lambda season: (season.field, season.year))


@pytest.mark.parametrize(
    ("name", "in_log", "given"),
    [
        ("log.csv", "Spring wheat", {}),
        ("2023_Sommerweizen.csv", None, {}),
        ("2023_Sommerweizen.csv", "wheat", {}),
        ("log.csv", None, {"crop": "spring wheat"}),
        ("log.csv", "Winter wheat", {"crop": "spring wheat"}),
    ],
)
def test_a_log_states_the_type(tmp_path, farm, name, in_log, given):
    add(save(tmp_path / name, drive(Crop=in_log)), farm, **given)
    assert described(farm) == [SPRING]


def test_each_field_of_a_log_has_its_type_and_the_fallback_fills_in(tmp_path, farm):
    save(
        tmp_path / "logs/both.csv",
        drive(Field="A", Crop="Spring wheat"),
        drive(500, start="2023-07-21 10:00", Field="B", Crop="Winter wheat"),
    )
    save(tmp_path / "logs/bare.csv", drive(1000, start="2023-07-22 10:00", Field="C", Crop=None))
    add(tmp_path / "logs", farm, crop="Sommerweizen")
    assert described(farm) == [SPRING, WINTER, SPRING]


def test_a_layer_states_the_type_and_corrects_it(tmp_path, farm):
    log = save(tmp_path / "log.csv", drive())
    for crop, expected in (("Blé de printemps", SPRING), ("Blé d'hiver", WINTER)):
        fields = save_polygons(tmp_path / "f.gpkg", [rectangle()], field=["A"], crop=[crop])
        add(log, farm, fields=fields)
        assert described(farm) == [expected]


def test_the_latest_decision_holds(tmp_path, farm):
    log, plan = save(tmp_path / "log.csv", drive(Field="A")), tmp_path / "plan.csv"
    add(log, farm, preview=plan)
    pd.read_csv(plan).assign(crop="Spring wheat").to_csv(plan, index=False)
    add(log, farm, plan=plan)
    assert described(farm) == [SPRING]
    yieldsat.edit_seasons(farm, fields=["A"], crop="barley")
    assert described(farm) == [("barley", "winter", date(2022, 9, 25))]
    save_review(only(farm).folder, Review(corrections={"crop": "wheat, spring"}))
    assert described(farm) == [SPRING]
    add(log, farm)
    assert described(farm) == [SPRING]
    listed = gpd.read_file(yieldsat.list_seasons(farm, output=tmp_path / "list.gpkg")["output"])
    assert listed[["crop", "season_type"]].to_numpy().tolist() == [["wheat", "spring"]]
    yieldsat.export_farm(farm, output=tmp_path / "copy")
    assert described(tmp_path / "copy") == [SPRING]
    yieldsat.edit_seasons(farm, fields=["A"], crop="Winterweizen")
    assert described(farm) == [WINTER]


def test_a_ticket_makes_a_spring_season(tmp_path, farm):
    add(save(tmp_path / "log.csv", drive(Field="A")), farm)
    (tickets := tmp_path / "t.csv").write_text("field,year,crop,tonnes\nA,2022,Sommergerste,6")
    yieldsat.add_totals(tickets, farm=farm)
    assert described(farm) == [("barley", "spring", date(2022, 4, 1)), WINTER]


@pytest.mark.parametrize("column", ["sow_date", "plant_date", "PlantDate", "Date planted"])
def test_a_standing_crop_is_expected_by_its_seeding(tmp_path, farm, column):
    shapes, columns = [shapely.box(-55.7, -12.5, -55.69, -12.49)], {column: ["2023-02-15"]}
    fields = save_polygons(tmp_path / "f.gpkg", shapes, LON_LAT, crop=["milho"], **columns)
    yieldsat.add_fields(fields, farm=farm)
    assert (only(farm).season_type, end_of(only(farm))) == ("second", date(2023, 7, 10))


def test_wheat_in_saskatchewan_is_no_winter_wheat_even_if_stored_as_such(tmp_path, farm):
    shapes = [shapely.box(-106, 51, -105.99, 51.01)]
    fields = save_polygons(tmp_path / "f.gpkg", shapes, LON_LAT)
    yieldsat.add_fields(fields, farm=farm, crop="wheat", harvest_date="2023-09-01")
    assert described(farm) == [SPRING]
    path = only(farm).folder / "season.json"
    write_json(path, read_json(path) | {"seeding_date": "2022-10-10"})  # as in format 1
    assert described(farm) == [SPRING]
    winter_model = CropCalendar([SeasonType("wheat", False, 283, 290, 0.85)])
    assert winter_model.is_off_season("wheat", only(farm).seeding_date, southern=False)


@pytest.mark.parametrize("moisture", [None, 15.0])
def test_potatoes_count_as_weighed(tmp_path, farm, moisture):
    log = drive(level=45, Field="A", Crop="Kartoffeln", **{"Moisture (%)": moisture})
    add(save(tmp_path / "log.csv", log), farm)
    assert only(farm).record("yield")["mean"] == pytest.approx(45, rel=0.01)
    (tickets := tmp_path / "t.csv").write_text("field,net kg,DM %\nA,48.000,24")
    yieldsat.add_totals(tickets, farm=farm)
    assert only(farm).record("yield")["mapped_tonnes"] == pytest.approx(48, rel=0.01)


def test_bushels_cannot_become_potatoes(tmp_path, farm):
    log = drive(level=120, Crop="potato").rename(columns={"Wet yield (t/ha)": "Wet yield (bu/ac)"})
    with pytest.raises(InputError, match="depends on the crop"):
        add(save(tmp_path / "log.csv", log), farm)
