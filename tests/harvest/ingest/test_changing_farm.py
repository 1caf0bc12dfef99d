"""The second year: fields, clients and files change, and the farm stays true."""

import shutil
from datetime import date
from functools import partial
from itertools import permutations

import geopandas as gpd
import numpy as np
import pytest
from shapely.geometry import mapping
from support.harvests import (
    UTM,
    add,
    drive,
    map_of,
    rectangle,
    save,
    seasons_of,
    write_times,
)
from support.invariants import assert_maps_are_current, assert_no_ground_is_used_twice, state

import yieldsat
from yieldsat import InputError
from yieldsat.core.common.scenes import Scenes
from yieldsat.core.farm.cube import read_scenes, write_scenes
from yieldsat.core.farm.manifest import load_manifest
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.gis.crs import LON_LAT, reproject
from yieldsat.core.tables.reading import read_table

SOWN = {"crop": "wheat", "seeding_date": "2023-10-05"}
WHOLE, WEST, EAST = rectangle(width=200), rectangle(), rectangle(100)


@pytest.fixture(autouse=True)
def invariants_hold(farm):
    yield
    assert_no_ground_is_used_twice(farm)
    assert_maps_are_current(farm)


def table(farm, *names):
    """These attributes or figures of each season, rounded, in order."""

    def cell(season, name):
        value = getattr(season, name) if hasattr(season, name) else season.record("yield").get(name)
        return round(value, 1) if isinstance(value, float) else value

    rows = [tuple(cell(season, name) for name in names) for season in seasons_of(farm).values()]
    return sorted(rows, key=str)


def only(farm):
    (season,) = seasons_of(farm).values()
    return season


def area(rectangle):
    return mapping(reproject(rectangle, UTM, LON_LAT))


def edited(path, column, value, row=0):
    cells = read_table(path)
    cells.loc[row, column] = value
    cells.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["fields", "another"])
@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"A": rectangle(width=92)}, [("A", 0.9)]),
        ({"West": WEST, "East": EAST}, [("East", 1.0), ("West", 1.0)]),
        ({"A": rectangle(2, 1, width=200)}, [("A", 2.0)]),
    ],
    ids=["redrawn", "split", "shifted"],
)
def test_a_new_drawing_of_a_standing_field_replaces_the_old(farm, layer, name, shapes, expected):
    yieldsat.add_fields(layer({"A": WHOLE}, **SOWN), farm=farm)
    yieldsat.add_fields(layer(shapes, name, **SOWN), farm=farm)
    assert table(farm, "field", "area_ha") == expected


def test_a_part_that_is_sown_again_is_taken_from_the_rest(farm, layer, caplog):
    yieldsat.add_fields(layer({"A": WHOLE}, **SOWN), farm=farm)
    part = layer({"B": rectangle(width=60)}, "spring", crop="barley", seeding_date="2024-03-20")
    yieldsat.add_fields(part, farm=farm)
    assert table(farm, "field", "crop", "area_ha") == [("A", "wheat", 1.4), ("B", "barley", 0.6)]
    assert "from 2.00 to 1.40 ha" in caplog.text


@pytest.mark.parametrize(
    ("shape", "change"),
    [
        (WHOLE, {"crop": "corn", "seeding_date": "2024-04-25"}),
        (WHOLE, {"crop": "barley"}),
        (WHOLE, {"seeding_date": "2024-10-05"}),
        (rectangle(3000, width=200), {}),
    ],
    ids=["re-sown", "crop", "year", "coordinates"],
)
def test_a_corrected_layer_leaves_one_season(farm, layer, shape, change):
    yieldsat.add_fields(layer({"A": WHOLE}, **SOWN), farm=farm)
    yieldsat.add_fields(layer({"A": shape}, **SOWN | change), farm=farm)
    season = only(farm)
    assert {"crop": season.crop, "seeding_date": str(season.seeding_date)} == SOWN | change
    assert season.grid.left == pytest.approx(shape.bounds[0], abs=40)


def test_a_layer_that_is_renewed_each_year_keeps_the_past(farm, layer, stick):
    yieldsat.add_fields(layer({"A": WEST}, crop="wheat", seeding_date="2022-10-05"), farm=farm)
    add(save(stick / "a.csv", drive()), farm)
    yieldsat.add_fields(layer({"A": WEST}, **SOWN), farm=farm)
    yieldsat.add_fields(layer({"A": WEST}, crop="soybean", seeding_date="2024-07-01"), farm=farm)
    assert table(farm, "year", "crop") == [(2023, "wheat"), (2024, "soybean"), (2024, "wheat")]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (drive(Crop="rye"), ("rye", 2023, 7.9)),
        (drive(start="2022-07-20 10:00"), ("wheat", 2022, 8)),
        (drive(3000), ("wheat", 2023, 8)),
        (drive(level=9), ("wheat", 2023, 9)),
    ],
    ids=["crop", "year", "coordinates", "calibration"],
)
def test_a_corrected_export_leaves_one_season(farm, stick, log, expected):
    add(save(stick / "a.csv", drive()), farm)
    add(save(stick / "a.csv", log), farm)
    assert table(farm, "crop", "year", "mean") == [expected]
    assert len(list((farm / "sources").iterdir())) == 1


@pytest.mark.parametrize("drawn", [False, True])
def test_an_export_under_another_name_with_another_crop_takes_the_ground(farm, stick, layer, drawn):
    fields = layer({"A": WEST}) if drawn else None
    add(save(stick / "a.csv", drive()), farm, fields=fields)
    save(stick / "b.csv", drive(Crop="rye"))
    result = add(stick, farm, fields=fields)
    assert table(farm, "crop", "area_ha") == [("rye", 1.0)]
    assert result["skipped"] == [{"file": "a.csv", "cause": "A newer log has taken its ground."}]


def test_two_crops_in_one_polygon_share_it(farm, stick, layer):
    add(
        save(stick / "a.csv", drive(), drive(100, Crop="rye", start="2023-07-25")),
        farm,
        fields=layer({"A": WHOLE}),
    )
    assert table(farm, "crop", "area_ha", "mapped_tonnes") == [
        ("rye", 1.0, 7.9),
        ("wheat", 1.0, 8.0),
    ]


def test_a_name_that_the_stick_has_again_next_year_replaces_nothing(farm, stick):
    add(save(stick / "log.csv", drive()), farm)
    add(save(stick / "log.csv", drive(level=7, start="2024-07-22 09:00")), farm)
    add(save(stick / "log.csv", drive(900, level=6, start="2024-07-22 09:00")), farm)
    assert table(farm, "year", "mean") == [(2023, 8), (2024, 6), (2024, 7)]


def test_a_recalibrated_export_stays_when_other_things_are_added(farm, stick, layer):
    add(save(stick / "z old.csv", drive()), farm)
    add(save(stick / "a new.csv", drive(level=9)), farm)
    add(stick, farm, fields=layer({"Far": rectangle(5000)}))
    add(stick, farm, fields=layer({"Here": WEST}))
    assert table(farm, "mean") == [(9,)]


def test_a_good_file_that_is_restored_replaces_the_bad_one(farm, stick):
    for level in (8, 3, 8):
        add(save(stick / "a.csv", drive(level=level)), farm)
        assert table(farm, "mean") == [(level,)]


def test_a_plan_removes_a_file_and_brings_it_back(farm, stick, tmp_path):
    add(save(stick / "a.csv", drive()), farm)
    save(stick / "b.csv", drive(level=3))
    add(stick, farm, summary=(plan := tmp_path / "plan.csv"))
    add(stick, farm, plan=edited(plan, "add", "no", row=1))
    add(stick, farm)
    assert table(farm, "mean") == [(8,)]
    add(stick, farm, plan=edited(plan, "add", "yes", row=1))
    assert table(farm, "mean") == [(3,)]


@pytest.mark.parametrize("through", ["add_harvests", "edit_seasons"])
def test_tuned_cleaning_survives_the_stick(farm, stick, through):
    save(stick / "a.csv", drive())
    add(save(stick / "b.csv", drive(500)).parent, farm)
    if through == "add_harvests":
        add(stick / "a.csv", farm, max_yield=8)
    else:
        yieldsat.edit_seasons(farm, fields="a", max_yield=8)
    yieldsat.add_harvests(stick, farm=farm)
    assert table(farm, "field", "rules", "removed") == [
        ("a", "paper", {"crop_maximum": 500}),
        ("b", "paper", {}),
    ]
    yieldsat.edit_seasons(farm, fields="a", reset_cleaning=True, rules="paper")
    assert table(farm, "removed") == [({},), ({},)]


def test_splitting_a_weighed_field_shares_its_ticket_label_and_exclusions(
    farm, stick, layer, tmp_path
):
    (tickets := tmp_path / "tickets.csv").write_text("field,year,tonnes\nA,2023,15.6\n")
    save(stick / "a.csv", drive(level=9), drive(100, level=6, start="2023-07-20 14:00"))
    add(stick, farm, fields=layer({"A": WHOLE}), tickets=tickets)
    save_review(only(farm).folder, Review("bad", "hail", excluded=[area(rectangle(180, width=20))]))
    add(stick, farm, fields=layer({"West": WEST, "East": EAST}))
    assert table(farm, "field", "mean") == [("East", 6.2), ("West", 9.4)]
    seasons = sorted(seasons_of(farm).values(), key=lambda season: season.field)
    assert sum(season.record("yield")["weighed_tonnes"] for season in seasons) == pytest.approx(
        15.6
    )
    reviews = [(s.review.label, s.review.notes, len(s.review.excluded)) for s in seasons]
    assert reviews == [("bad", "hail", 1), ("bad", "hail", 0)]


def test_merging_adds_up_tickets_and_keeps_the_worst_label(farm, stick, layer, tmp_path):
    (tickets := tmp_path / "tickets.csv").write_text(
        "field,year,tonnes\nWest,2023,9\nEast,2023,8\n"
    )
    add(
        save(stick / "a.csv", drive(width=200)),
        farm,
        fields=layer({"West": WEST, "East": EAST}),
        tickets=tickets,
    )
    for season, label in zip(seasons_of(farm).values(), ("bad", "good"), strict=True):
        save_review(season.folder, Review(label, season.field))
    yieldsat.edit_seasons(farm, years=2023, boundary=layer({"": WHOLE}, "merged"), field="Both")
    assert table(farm, "field", "area_ha", "mapped_tonnes") == [("Both", 2.0, 17.0)]
    assert (only(farm).review.label, only(farm).review.notes) == ("bad", "East\nWest")


@pytest.mark.parametrize(
    ("later", "areas"),
    [({"A": rectangle(width=240)}, [1.0, 1.0]), ({"A": rectangle(width=50)}, [1.0, 1.0])],
    ids=["merged", "shrunk"],
)
def test_next_years_boundaries_do_not_rewrite_the_past(farm, stick, layer, later, areas):
    save(stick / "a.csv", drive())
    add(save(stick / "b.csv", drive(140)).parent, farm)
    before = write_times(farm / "a_wheat_2023")
    yieldsat.add_fields(layer(later, crop="wheat", seeding_date="2023-10-05"), farm=farm)
    assert [hectares for year, hectares in table(farm, "year", "area_ha") if year == 2023] == areas
    assert (
        write_times(farm / "a_wheat_2023")[farm / "a_wheat_2023/yield.tif"]
        == before[farm / "a_wheat_2023/yield.tif"]
    )


def test_this_years_boundaries_divide_older_logs_that_bear_them_out(farm, stick, layer):
    yieldsat.add_fields(layer({"West": WEST, "East": EAST}, **SOWN), farm=farm)
    add(save(stick / "all.csv", drive(width=200, start="2021-07-20 10:00")), farm)
    assert table(farm, "year", "field")[:2] == [(2021, "East"), (2021, "West")]


def test_parts_of_a_split_field_keep_its_imagery(farm, layer):
    yieldsat.add_fields(layer({"A": WHOLE}, **SOWN), farm=farm)
    whole = only(farm)
    scenes = Scenes.blank(np.array(["2024-05-01"]), whole.grid.shape)
    scenes.reflectance[:], scenes.scl[:] = whole.grid.x - whole.grid.left, 4
    write_scenes(whole.path("sentinel2"), scenes, whole.grid)
    yieldsat.edit_seasons(farm, fields="A", boundary=layer({"West": WEST, "East": EAST}, "parts"))
    assert table(farm, "field", "seeding_date") == [
        (name, date(2023, 10, 5)) for name in ("East", "West")
    ]
    for part in seasons_of(farm).values():
        values = read_scenes(part.path("sentinel2"), part.grid).reflectance[0, 0, 5]
        np.testing.assert_array_equal(values, part.grid.x - whole.grid.left)


def test_the_latest_word_on_a_matter_holds_wherever_it_was_said(farm, stick, layer, tmp_path):
    log = save(stick / "a.csv", drive(Crop=None))
    said = {"crop": "wheat", "seeding_date": "2022-10-05", "harvest_date": "2023-07-10"}
    add(log, farm, fields=layer({"A": WEST}, **said))
    add(log, farm, fields=layer({"A": WEST}, **said | {"harvest_date": "2023-07-19"}))
    assert only(farm).harvest_date == date(2023, 7, 19)

    save_review(
        only(farm).folder, Review(corrections={"crop": "rye", "seeding_date": "2022-09-20"})
    )
    add(log, farm, fields=layer({"A": WEST}, **said), summary=(plan := tmp_path / "plan.csv"))
    assert table(farm, "crop", "seeding_date") == [("rye", date(2022, 9, 20))]
    assert read_table(plan)["crop"].tolist() == ["rye"]

    (result,) = add(log, farm, plan=edited(plan, "crop", "barley"))["seasons"]
    assert result["crop"] == only(farm).crop == "barley"
    add(log, farm, fields=layer({"A": WEST}, **said | {"seeding_date": "2022-10-12"}))
    assert table(farm, "crop", "seeding_date") == [("barley", date(2022, 10, 12))]


def test_a_discarded_correction_gives_way_again(farm, stick):
    add(save(stick / "a.csv", drive()), farm)
    for corrections, crop in (({"crop": "rye"}, "rye"), ({}, "wheat")):
        save_review(only(farm).folder, Review(corrections=corrections))
        add(stick, farm)
        assert only(farm).crop == crop


def test_a_new_tenant_in_the_log_gets_the_harvest_but_a_renamed_client_stays(farm, stick):
    def log(year, client):
        return save(stick / f"{year}.csv", drive(start=f"{year}-07-20 10:00", Client=client))

    add(log(2022, "HUBER"), farm)
    yieldsat.edit_seasons(farm, regions="HUBER", region="Huber GmbH")
    add(log(2023, "HUBER"), farm)
    (result,) = add(log(2024, "Maier"), farm)["seasons"]
    assert table(farm, "year", "region") == [
        (2022, "Huber GmbH"),
        (2023, "Huber GmbH"),
        (2024, "Maier"),
    ]
    assert "Its client is Maier; in 2023 it was Huber GmbH." in result["notes"]


def test_a_crop_year_does_not_break_at_new_year(farm, stick):
    for index, day in enumerate(("2022-12-28", "2023-01-01", "2023-01-03")):
        log = drive(500 * index, start=f"{day} 10:00")
        save(stick / f"{index}.csv", log.assign(Latitude=-log["Latitude"]))
    add(stick, farm)
    assert table(farm, "year") == [(2022,)] * 3


@pytest.mark.parametrize("stated", ["2024-07-20", "2023-08-25"])
def test_a_clock_that_contradicts_fields_is_reported(farm, stick, layer, stated):
    fields = layer({"A": WEST}, harvest_date=stated)
    (result,) = add(save(stick / "a.csv", drive()), farm, fields=fields)["seasons"]
    assert any("The clock says 2023-07-20" in note and stated in note for note in result["notes"])


def test_last_years_undated_tickets_do_not_scale_this_year(farm, stick, tmp_path, caplog):
    (tickets := tmp_path / "tickets.csv").write_text("field,tonnes\nA,9\n")
    add(save(stick / "A.csv", drive()), farm, tickets=tickets)
    add(save(stick / "new.csv", drive(level=7, start="2024-07-20 10:00")), farm, tickets=tickets)
    assert table(farm, "year", "mean") == [(2023, 9), (2024, 7)]
    assert "it fits A wheat 2023, A wheat 2024" in caplog.text


def test_totals_are_stored_without_a_map_and_scale_one_that_comes_later(
    farm, stick, layer, tmp_path
):
    yieldsat.add_fields(layer({"A": WEST}, **SOWN), farm=farm)
    totals = tmp_path / "totals.csv"
    totals.write_text(
        "field,year,crop,tonnes\nA,2022,rye,6\nA,2023,wheat,4\nA,2023,wheat,5\nB,2023,rye,1\n"
    )
    result = yieldsat.add_totals(totals, farm=farm)
    assert (result["seasons"], result["failed_count"]) == (["A_rye_2022", "A_wheat_2023"], 1)
    weighed = [load_manifest(season).weighed for season in seasons_of(farm).values()]
    assert [total and total["tonnes"] for total in weighed] == [6, 9, None]
    before = write_times(farm)
    yieldsat.add_totals(totals, farm=farm)
    assert write_times(farm) == before

    add(save(stick / "a.csv", drive()), farm)
    assert np.nanmean(map_of(seasons_of(farm)["A_wheat_2023"])) == pytest.approx(9, rel=0.01)
    totals.write_text("field,year,tonnes\nA,2023,8.5\n")
    yieldsat.add_totals(totals, farm=farm)
    assert seasons_of(farm)["A_wheat_2023"].record("yield")["mapped_tonnes"] == pytest.approx(8.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,2022,,6", "add a crop column"),
        ("A,2022,rye,6000", "more than rye yields"),
        ("A,soon,rye,6", "not a year"),
    ],
)
def test_a_total_that_cannot_be_placed_is_refused(farm, layer, tmp_path, text, message):
    yieldsat.add_fields(layer({"A": WEST}, **SOWN), farm=farm)
    (totals := tmp_path / "totals.csv").write_text(f"field,year,crop,tonnes\n{text}\n")
    with pytest.raises(InputError, match=message):
        yieldsat.add_totals(totals, farm=farm)
    assert len(seasons_of(farm)) == 1


def test_a_removal_holds_against_the_same_files_and_can_be_undone(farm, stick, layer):
    fields = layer({"West": WEST, "East": EAST}, crop="wheat", seeding_date="2022-10-05")
    yieldsat.add_fields(fields, farm=farm)
    add(save(stick / "a.csv", drive(width=200)), farm)
    save_review(farm / "East_wheat_2023", Review("good"))
    before = state(farm)
    assert yieldsat.remove_seasons(farm, fields="East")["seasons"] == ["East_wheat_2023"]
    add(stick, farm)
    yieldsat.add_fields(fields, farm=farm)
    assert table(farm, "field", "area_ha") == [("West", 1.0)]
    assert yieldsat.remove_seasons(farm, undo=True)["restored"] == ["East_wheat_2023"]
    assert state(farm) == before


def test_removing_a_file_brings_back_what_it_replaced(farm, stick):
    add(save(stick / "a.csv", drive()), farm)
    add(save(stick / "b.csv", drive(level=3)), farm)
    yieldsat.remove_seasons(farm, files=str(stick / "b.csv"))
    assert table(farm, "mean") == [(8,)]
    for wrong in ({}, {"files": "c.csv"}, {"undo": True, "years": 2023}):
        with pytest.raises(InputError):
            yieldsat.remove_seasons(farm, **wrong)


def test_a_deleted_folder_stays_away_until_its_file_is_added_again(farm, stick):
    add(save(stick / "a.csv", drive()), farm)
    shutil.rmtree(farm / "a_wheat_2023")
    add(save(stick / "b.csv", drive(500)), farm)
    assert list(seasons_of(farm)) == ["b_wheat_2023"]
    add(stick, farm)
    assert list(seasons_of(farm)) == ["a_wheat_2023", "b_wheat_2023"]


def test_edits_hold_when_the_files_come_again(farm, stick, layer):
    fields = layer({"A": WHOLE}, region="Huber")
    add(save(stick / "a.csv", drive()), farm, fields=fields)
    changes = {"field": "Top", "region": "Maier", "crop": "rye", "harvest_date": "2021-07-22"}
    yieldsat.edit_seasons(farm, fields="A", **changes)
    yieldsat.edit_seasons(farm, fields="Top", boundary=layer({"": WEST}, "drawn"))
    add(stick, farm, fields=fields)
    assert table(farm, "id", "field", "region", "crop", "year", "area_ha") == [
        ("A_wheat_2023", "Top", "Maier", "rye", 2021, 1.0)
    ]
    with pytest.raises(InputError, match="does not fit harvest"):
        yieldsat.edit_seasons(farm, fields="Top", seeding_date="2021-10-01")


def test_a_damaged_review_stops_no_import_and_is_left_alone(farm, stick):
    add(save(stick / "a.csv", drive()), farm)
    (review := farm / "a_wheat_2023" / "review.json").write_text('{"cut')
    assert add(save(stick / "b.csv", drive(500)).parent, farm)["seasons"][1][
        "mean"
    ] == pytest.approx(8, rel=0.01)
    assert review.read_text() == '{"cut'
    review.unlink()


def test_an_export_holds_one_clients_data_alone(farm, stick, layer, tmp_path):
    (tickets := tmp_path / "tickets.csv").write_text("field,year,tonnes\nMine,2023,9\n")
    fields = layer({"Mine": WEST, "Secret": EAST}, region=["Huber", "Rival"])
    logs = drive(), drive(100, level=5, start="2023-07-21", Field="Secret")
    add(save(stick / "Rival" / "both.csv", *logs).parents[1], farm, fields=fields, tickets=tickets)
    save_review(farm / "Mine_wheat_2023", Review("good", corrections={"country": "DE"}))
    yieldsat.export_farm(farm, regions="Huber", output=(copy := tmp_path / "copy"))
    assert state(copy) == [row for row in state(farm) if row["what"][0] == "Mine"]
    for path in filter(lambda path: path.is_file(), copy.rglob("*")):
        assert not any(word in path.read_bytes() for word in (b"Rival", b"Secret")), path
    (points,) = (gpd.read_parquet(path) for path in (copy / "sources").iterdir())
    assert (len(points), points["wet_yield"].min() > 7) == (1000, True)


def test_the_order_of_runs_does_not_matter(farm, stick, layer, tmp_path):
    standing = layer({"West": WEST, "East": EAST}, **SOWN)
    first = save(stick / "a.csv", drive(width=200, Client="Huber"))
    second = save(stick / "b.csv", drive(start="2024-07-20 10:00"), drive(900, start="2024-07-21"))
    steps = (partial(yieldsat.add_fields, standing), partial(add, first), partial(add, second))
    yieldsat.add_fields(standing, farm=farm)
    add(stick, farm)
    assert len(expected := state(farm)) == 5
    for number, order in enumerate(permutations(steps)):
        for step in order:
            step(farm=tmp_path / str(number))
        assert state(tmp_path / str(number)) == expected


def test_a_copy_of_the_layer_undoes_no_correction(farm, stick, layer):
    add(save(stick / "a.csv", drive()), farm, fields=layer({"A": WEST}, region="Huber"))
    save_review(only(farm).folder, Review(corrections={"region": "Maier"}))
    add(stick, farm, fields=layer({"A": WEST}, "copy", region="Huber"))
    assert only(farm).region == "Maier"
