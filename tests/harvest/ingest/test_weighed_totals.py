"""A total is used whole or not at all, and only for the ground and crop that it came from."""

from contextlib import nullcontext

import pytest
from support.harvests import add, drive, rectangle, save, seasons_of
from support.invariants import assert_maps_are_current, state

import yieldsat
from yieldsat import InputError
from yieldsat.core.farm.weighed import weighed_tonnes

WHOLE, WEST = rectangle(width=200), rectangle()


@pytest.fixture
def weigh(farm, tmp_path):
    def weigh(*rows, header="field,date,tonnes", name="tickets"):
        (table := tmp_path / f"{name}.csv").write_text("\n".join([header, *rows]))
        return yieldsat.add_totals(table, farm=farm)

    return weigh


@pytest.fixture
def harvested(farm, layer):
    details = {"crop": "wheat", "harvest_date": "2023-07-20", "client": "Huber"}
    yieldsat.add_fields(layer({"North": WHOLE, "East": rectangle(500)}, **details), farm=farm)


def column(farm, name):
    return {row["what"][0]: row[name] for row in state(farm)}


@pytest.mark.parametrize(
    ("stray", "north"),
    [
        ("Nroth,2023-07-21,wheat,Huber", 0),
        ("North,2023-07-21,barley,Huber", 0),
        ("North,2023-07-21,wheat,Hubr", 0),
        ("North,2093-07-21,wheat,Huber", 0),
        ("West,2023-07-21,wheat,Huber", 9),
        ("Nroth,2021-07-21,wheat,Huber", 9),
        ("North,2023-07-21,wheat,Meier", 9),
    ],
)
def test_a_total_that_may_lack_a_load_is_not_used(farm, harvested, weigh, stray, north):
    rows = ["North,2023-07-20,wheat,Huber,9", "East,2023-07-20,wheat,Huber,7"]
    result = weigh(*rows, f"{stray},6", header="field,date,crop,client,tonnes")
    assert column(farm, "weighed") == {"North": north, "East": 7}
    assert ("may be one of its loads" in result["failed"][-1]) == (not north)


def test_the_loads_of_many_weeks_add_up_and_none_is_lost_unasked(farm, harvested, weigh):
    for day, tonnes in (("07-20", 4), ("07-30", 5), ("08-09", 6)):
        weigh(f"North,2023-{day},{tonnes}")
    for row, name in (("North,2023-07-30,2", "other buyer"), ("North,2023-09-10,2", "tickets")):
        with pytest.raises(InputError, match="in one table"):
            weigh(row, name=name)
    weigh("North,2023-07-20,3")
    assert column(farm, "weighed")["North"] == 14


def test_a_table_that_overlaps_the_last_does_not_drop_its_first_days(farm, harvested, weigh):
    weigh("North,2023-07-20,7", "North,2023-07-21,3")
    with pytest.raises(InputError, match="in one table"):
        weigh("North,2023-07-21,3", "North,2023-07-22,4")
    weigh("North,2023-07-20,7", "North,2023-07-21,3", "North,2023-07-22,4")
    assert column(farm, "weighed")["North"] == 14


def test_tickets_of_another_crop_scale_a_log_only_once_they_agree(farm, stick, layer, weigh):
    yieldsat.add_fields(layer({"A": WEST}, crop="rye", harvest_date="2021-07-20"), farm=farm)
    weigh("A,2023-07-20,barley,9", header="field,date,crop,tonnes")
    (result,) = add(save(stick / "A.csv", drive()), farm)["seasons"]
    assert result["mapped_tonnes"] == pytest.approx(8, rel=0.01)
    assert "tickets for barley, which were not used" in result["notes"][0]
    yieldsat.edit_seasons(farm, years=2023, crop="barley")
    assert state(farm)[-1]["tonnes"] == pytest.approx(9)


@pytest.mark.parametrize(
    ("logged", "drawn", "expected"), [(200, 180, 15.3), (200, 198, 17), (180, 180, 17)]
)
def test_a_trimmed_edge_takes_its_grain_with_it(farm, stick, layer, weigh, logged, drawn, expected):
    add(save(stick / "a.csv", drive(width=logged)), farm, fields=layer({"A": WHOLE}))
    weigh("A,2023-07-20,17")
    yieldsat.edit_seasons(farm, fields="A", boundary=layer({"A": rectangle(width=drawn)}, "new"))
    assert column(farm, "tonnes") == {"A": pytest.approx(expected, rel=0.005)}


def test_a_narrow_part_that_is_removed_keeps_its_share(farm, harvested, layer, weigh):
    weigh("North,2023-07-20,16")
    parts = layer({"Main": rectangle(width=180), "Edge": rectangle(180, width=20)}, "parts")
    yieldsat.edit_seasons(farm, fields="North", boundary=parts)
    yieldsat.remove_seasons(farm, fields="Edge")
    assert column(farm, "weighed")["Main"] == pytest.approx(14.4, rel=0.005)
    yieldsat.remove_seasons(farm, undo=True)
    weigh("Edge,2023-07-20,1", name="edge")
    assert column(farm, "weighed") == pytest.approx({"Main": 14.4, "Edge": 1, "East": 0}, rel=0.005)


@pytest.mark.parametrize("drawn", [["A", "B"], ["A"]])
def test_one_fields_tickets_do_not_scale_its_merger_with_another(farm, stick, layer, weigh, drawn):
    shapes = {"A": rectangle(width=140), "B": rectangle(140, width=60)}
    save(stick / "A.csv", drive(width=140))
    save(stick / "B.csv", drive(140, width=60, start="2023-07-21 10:00"))
    add(stick, farm, fields=layer({name: shapes[name] for name in drawn}))
    weigh("A,2023-07-20,11.2")
    yieldsat.edit_seasons(farm, years=2023, field="A", boundary=layer({"": WHOLE}, "both"))
    assert column(farm, "tonnes") == {"A": pytest.approx(16, rel=0.01)}


def test_a_traced_and_a_drawn_field_keep_their_tonnes_when_merged(farm, stick, layer, tmp_path):
    for name, east in (("A", 0), ("B", 200)):  # Each has an unlogged strip.
        start = f"2023-07-{20 + east // 100}"
        logs = drive(east, width=90, start=start), drive(east + 100, start=f"{start} 14:00")
        save(stick / f"{name}.csv", *logs)
    add(stick, farm, fields=layer({"A": WHOLE}))
    before = state(farm)
    assert column(farm, "tonnes") == pytest.approx({"A": 16, "B": 15.2}, rel=0.01)
    yieldsat.edit_seasons(farm, years=2023, boundary=layer({"M": rectangle(width=400)}, "both"))
    yieldsat.export_farm(farm, output=(copy := tmp_path / "copy"))
    for merged in (farm, copy):
        assert column(merged, "tonnes") == {"M": pytest.approx(31.2, rel=0.005)}
    assert_maps_are_current(farm)
    yieldsat.edit_seasons(farm, undo=True)
    assert (state(farm), len(seasons_of(farm))) == (before, 2)


def loads(text):
    """Rows from pairs such as "20:7.1": North's load of 7.1 t on 20 July."""
    return [f"North,2023-07-{pair.replace(':', ',')}" for pair in text.split()]


@pytest.mark.parametrize(
    ("second", "name", "expected"),
    [
        ("20:4 21:4.1 22:3.9", "week 2", 12),  # all loads so far
        ("20:4 21:5.1", "corrected", 9.1),
        ("20:4", "tickets", 4),
        ("20:3.8 21:3.9", "tickets", 7.7),
        ("21:7.9", "settlement", 7.9),
        ("22:4.2 23:3.9", "tickets", 16.2),
        ("22:4 22:3", "tickets", 15.1),  # A truck comes to the same weight again.
        ("22:4 22:3 23:4.1", "tickets", None),
        ("21:4.1 22:3.9", "tickets", None),  # an export of the last two days
        ("21:4.1", "tickets", None),
        ("20:4", "day 1", None),
        ("20:4.2 21:3.9", "other buyer", None),
        ("28:7.9", "settlement", None),
    ],
)
def test_a_second_table_loses_no_load_and_counts_none_twice(
    farm, harvested, weigh, second, name, expected
):
    weigh(*loads("20:4 21:4.1"))
    with nullcontext() if expected else pytest.raises(InputError, match="in one table"):
        weigh(*loads(second), name=name)
    assert column(farm, "weighed")["North"] == pytest.approx(expected or 8.1)


def test_a_replaced_table_stays_replaced_when_its_dates_are_corrected(farm, harvested, weigh):
    for name, rows in {"a": "12:4", "b": "12:4 21:3", "c": "20:4 21:3"}.items():
        weigh(*loads(rows), name=name)
    assert column(farm, "weighed")["North"] == 7


def test_another_fields_load_of_the_same_weight_corrects_nothing(farm, harvested, weigh):
    weigh("North,2023-07-20,7")
    weigh("East,2023-07-27,7")
    assert column(farm, "weighed") == {"North": 7, "East": 7}


def test_a_load_without_a_date_goes_with_the_dated_ones(farm, harvested, weigh):
    weigh("North,2023-07-20,4", "North,,3")
    weigh("North,2023-07-27,2", "North,,1", name="week 2")
    assert column(farm, "weighed")["North"] == 10


def test_a_late_load_does_not_replace_a_whole_total(farm, harvested, weigh):
    weigh("North,14", header="field,tonnes")
    with pytest.raises(InputError, match="in one table"):
        weigh("North,2023-07-27,2")


@pytest.mark.parametrize(("earlier", "expected"), [(4.1, [0]), (11, [11, 8])])
def test_a_load_with_a_slip_in_its_year_lowers_no_total(farm, harvested, weigh, earlier, expected):
    rows = [*loads("20:4 22:4"), f"North,2022-07-21,{earlier}", "East,2023-07-20,7"]
    weigh(*(f"{row},wheat" for row in rows), header="field,date,tonnes,crop")
    assert [row["weighed"] for row in state(farm) if row["what"][0] == "North"] == expected


def test_the_log_gives_weighed_tonnes_at_standard_moisture(harvested, weigh, caplog):
    with caplog.at_level("INFO"):
        weigh("North,2023-07-20,17,20", header="field,date,tonnes,moisture")
    assert "16.0 t weighed" in caplog.text


def test_a_first_weeks_loads_do_not_scale_a_map(farm, layer, weigh, tmp_path):
    add(save(tmp_path / "a.csv", drive(width=200)), farm, fields=layer({"North": WHOLE}))

    def mapped_after(*rows, **table):
        weigh(*rows, **table)
        return seasons_of(farm)["North_wheat_2023"].record("yield")["mapped_tonnes"]

    assert mapped_after("North,2023-07-20,9") == pytest.approx(16, rel=0.01)
    assert mapped_after("North,2023-07-24,6", name="second") == pytest.approx(15)
    assert mapped_after("North,2023,9", header="field,year,tonnes") == pytest.approx(9)


def test_the_same_tonnes_with_a_year_are_complete(farm, layer, weigh, tmp_path):
    add(save(tmp_path / "a.csv", drive(width=200)), farm, fields=layer({"North": WHOLE}))
    weigh("North,2023-07-20,9")
    weigh("North,2023,9", header="field,year,tonnes", name="total")
    assert seasons_of(farm)["North_wheat_2023"].record("yield")["mapped_tonnes"] == pytest.approx(9)
    weigh("North,2023-07-20,9")
    assert seasons_of(farm)["North_wheat_2023"].record("yield")["mapped_tonnes"] == pytest.approx(9)


def test_a_settlement_does_not_double_a_total_of_one_row(farm, harvested, weigh):
    weigh("North,2023-07-20,16")
    with pytest.raises(InputError, match="may add to the 16"):
        weigh("North,2023-07-28,15.7", name="settlement")
    assert column(farm, "weighed")["North"] == 16


@pytest.mark.parametrize(
    ("width", "is_logged", "first", "expected"),
    [
        (200, True, 8, 15.9),
        (200, True, 15, None),
        (2000, False, 25, 49.9),
        (5000, False, 75, None),  # a dry year's total, and too much for a truck
    ],
)
def test_a_like_load_is_added_to_one_that_cannot_be_the_harvest(
    farm, layer, weigh, tmp_path, width, is_logged, first, expected
):
    fields = layer({"North": rectangle(width=width)}, crop="wheat", harvest_date="2023-07-20")
    yieldsat.add_fields(fields, farm=farm)
    if is_logged:
        add(save(tmp_path / "a.csv", drive(width=width)), farm)
    weigh(f"North,2023-07-20,{first}")
    with nullcontext() if expected else pytest.raises(InputError, match="in one table"):
        weigh(f"North,2023-07-21,{first - 0.1}", name="day 2")
    assert column(farm, "weighed")["North"] == pytest.approx(expected or first)


@pytest.mark.parametrize(
    ("fields", "tickets", "expected"),
    [
        (["01", "2"], ["1", "1", "02"], {"01": 9, "2": 6}),
        (["01", "1"], ["1", "1", "01"], {"01": 6, "1": 9}),
        (["01", "2"], ["01", "1", "2"], {"01": 0, "2": 6}),  # "1" may be a field that it lacks.
        (["Top 01", "2"], ["Top-01", "Top-1", "2"], {"Top 01": 0, "2": 6}),
    ],
)
def test_zeros_count_where_farm_or_table_has_both_names(
    farm, layer, weigh, fields, tickets, expected
):
    shapes = dict(zip(fields, (WHOLE, rectangle(500)), strict=True))
    yieldsat.add_fields(layer(shapes, crop="wheat", harvest_date="2023-07-20"), farm=farm)
    weigh(*(f"{name},2023-07-20,{tonnes}" for tonnes, name in enumerate(tickets, 4)))
    assert column(farm, "weighed") == expected


def weighed_in(farm, year):
    seasons = (season for season in seasons_of(farm).values() if season.year == year)
    return {season.field: weighed_tonnes(season) for season in seasons}


@pytest.mark.parametrize(
    ("earlier", "north"),
    [
        (["North,2022-07-21,2"], None),
        (["North,2022-07-21,2"] * 3, 12),  # a poor year
        (["North,2022-09-21,2"], 12),
    ],
)
def test_a_slip_is_seen_in_a_table_of_several_years(farm, harvested, weigh, earlier, north):
    rows = [*loads("20:2 20:2.1 21:1.9 21:2 22:2.2 22:1.8"), *earlier]
    rows += ["East,2022-07-20,7", "East,2023-07-20,7"]
    weigh(*(f"{row},wheat" for row in rows), header="field,date,tonnes,crop")
    assert weighed_in(farm, 2023) == {"North": north and pytest.approx(north), "East": 7}
    assert weighed_in(farm, 2022).keys() == ({"North", "East"} if north else {"East"})


def test_the_last_loads_of_a_harvest_over_new_year_are_no_slip(farm, harvested, weigh):
    days = ["2020-12-29"] * 5 + ["2021-01-02"] + ["2022-01-03"] * 6
    rows = (f"North,{day},{2 + number / 100},corn" for number, day in enumerate(days))
    assert not weigh(*rows, header="field,date,tonnes,crop")["failed"]
