"""Land changes hands or crops, and each year stays with those who farmed it."""

from datetime import date, timedelta

import pytest
from support.harvests import add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat import InputError
from yieldsat.core.farm.ledger import load_ledger, save_ledger
from yieldsat.core.farm.store import Farm

WHOLE, WEST, EAST = rectangle(width=200), rectangle(), rectangle(100)


@pytest.fixture
def log(tmp_path):
    def log(name, year, **labels):
        return save(tmp_path / "logs" / name, drive(start=f"{year}-07-20 10:00", **labels))

    return log


@pytest.fixture
def layer(tmp_path):
    def layer(shapes, name="fields", **columns):
        return save_polygons(tmp_path / f"{name}.gpkg", shapes, **columns)

    return layer


def clients(farm):
    return {season.year: season.region for season in seasons_of(farm).values()}


def holdings(farm):
    seasons = seasons_of(farm).values()
    return sorted((season.region, season.crop, round(season.area_ha, 1)) for season in seasons)


def test_a_new_tenant_gets_no_earlier_year(farm, log, tmp_path):
    log("Meier/2023/B.csv", 2023)
    log("Meier/2024/B.csv", 2024, level=7)
    add(tmp_path / "logs", farm)
    yieldsat.edit_seasons(farm, years=2024, region="Huber")
    assert clients(farm) == {2023: "Meier", 2024: "Huber"}


def test_a_layer_that_is_kept_up_to_date_does_not_rewrite_history(farm, log, layer, tmp_path):
    log("2023.csv", 2023)
    add(tmp_path / "logs", farm, fields=layer([WEST], client=["Meyer"]))
    add(tmp_path / "logs", farm, fields=layer([WEST], client=["Meier"]))
    log("2024.csv", 2024, level=7)
    for spelling in ("Hueber", "Huber"):
        add(tmp_path / "logs", farm, fields=layer([WEST], client=[spelling]))
        assert clients(farm) == {2023: "Meier", 2024: spelling}


@pytest.mark.parametrize("by_log", [True, False])
def test_an_old_layer_does_not_undo_a_change_of_tenant(farm, log, layer, by_log):
    fields = layer([WEST], client=["Meier"])
    for year, client in {2023: "Meier", 2024: "Huber", 2025: "Huber"}.items():
        add(log(f"{year}.csv", year, Client=client if by_log else None), farm, fields=fields)
        if year == 2024 and not by_log:
            yieldsat.edit_seasons(farm, years=year, region=client)
    assert clients(farm) == {2023: "Meier", 2024: "Huber", 2025: "Huber"}


@pytest.mark.parametrize("name", ["fields", "fields 2024"])
def test_a_layer_that_changes_before_the_new_logs_come_leaves_last_year_alone(
    farm, log, layer, tmp_path, caplog, name
):
    add(log("2023.csv", 2023), farm, fields=layer([WEST], client=["Meier"]))
    ledger = load_ledger(Farm.open(farm))
    ledger.harvests[0].added_on -= timedelta(days=60)
    save_ledger(Farm.open(farm), ledger)
    changed = layer([rectangle(width=80)], name, client=["Huber"])
    add(tmp_path / "logs", farm, fields=changed)
    assert holdings(farm) == [("Meier", "wheat", 1)]
    assert "keep their polygons" in caplog.text
    save(tmp_path / "logs" / "2024.csv", drive(width=80, start="2024-07-20 10:00"))
    add(tmp_path / "logs", farm, fields=changed)
    assert holdings(farm) == [("Huber", "wheat", 0.8), ("Meier", "wheat", 1)]
    add(tmp_path / "logs", farm, fields=layer([WEST], "dated", client=["Lang"], year=[2023]))
    assert clients(farm) == {2023: "Lang", 2024: "Huber"}


def test_an_edit_passes_to_the_seasons_that_come_later_and_to_no_others(farm, log, layer):
    fields = layer([WEST], field=["North"], client=["Meier"])
    add([log("2022.csv", 2022), log("2023.csv", 2023)], farm, fields=fields)
    yieldsat.edit_seasons(farm, years=2023, field="Nord", region="Huber")
    add(log("2024.csv", 2024), farm, fields=fields)
    yieldsat.edit_seasons(farm, years=2023, field="Old", region="Lang")
    add(log("2024.csv", 2024, level=7), farm, fields=fields)
    assert sorted((s.year, s.field, s.region) for s in seasons_of(farm).values()) == [
        (2022, "North", "Meier"),
        (2023, "Old", "Lang"),
        (2024, "Nord", "Huber"),
    ]


@pytest.mark.parametrize("is_drawn", [True, False])
def test_no_field_moves_to_a_client_who_has_one_of_its_name(farm, layer, tmp_path, is_drawn):
    for client, east in (("Huber", 0), ("Meier", 500)):
        save(tmp_path / "logs" / client / "North.csv", drive(east))
    fields = layer([WEST, rectangle(500)], field=["North"] * 2) if is_drawn else None
    add(tmp_path / "logs", farm, fields=fields)
    for chosen in ({"regions": "Meier"}, {"fields": "North"}):
        with pytest.raises(InputError, match="of Huber is called North"):
            yieldsat.edit_seasons(farm, region="Huber", **chosen)
    yieldsat.edit_seasons(farm, regions="Meier", region="Huber", field="Top")
    assert {(s.region, s.field) for s in seasons_of(farm).values()} == {
        ("Huber", "North"),
        ("Huber", "Top"),
    }


def test_a_split_takes_its_clients_and_a_merge_needs_one(farm, layer):
    sown = {"crop": "wheat", "seeding_date": "2024-10-10"}
    yieldsat.add_fields(layer([WHOLE], client=["Huber"], **sown), farm=farm)
    halves = layer([WEST, EAST], "halves", client=["Huber", "Meier"], crop=["wheat", "barley"])
    yieldsat.edit_seasons(farm, years=2025, boundary=halves)
    merged = layer([WHOLE], "merged")
    with pytest.raises(InputError, match="clients differ"):
        yieldsat.edit_seasons(farm, years=2025, crop="wheat", boundary=merged)
    with pytest.raises(InputError, match="crops differ"):
        yieldsat.edit_seasons(farm, years=2025, region="Huber", boundary=merged)
    assert holdings(farm) == [("Huber", "wheat", 1), ("Meier", "barley", 1)]


def test_a_new_drawing_keeps_its_client(farm, log, layer):
    add(log("a.csv", 2023), farm, fields=layer([WEST], field=["A"], client=["Huber"]))
    yieldsat.edit_seasons(farm, fields="A", boundary=layer([rectangle(length=60)], "drawn"))
    assert holdings(farm) == [("Huber", "wheat", 0.6)]


def test_two_years_cannot_be_given_one_date(farm, log):
    add([log("a.csv", 2023), log("b.csv", 2024, level=5)], farm)
    with pytest.raises(InputError, match="cannot share a date"):
        yieldsat.edit_seasons(farm, crops="wheat", harvest_date="2024-07-25")
    assert clients(farm).keys() == {2023, 2024}


@pytest.mark.parametrize(("width", "expected"), [(40, [0.4, 1.6]), (200, [2])])
def test_ground_that_was_sown_again_stays_so_when_the_logs_come(
    farm, layer, tmp_path, width, expected
):
    yieldsat.add_fields(layer([WHOLE], crop=["wheat"], sow_date="2024-10-10"), farm=farm)
    part = layer([rectangle(width=width)], "again", crop=["corn"], sow_date="2025-04-25")
    yieldsat.add_fields(part, farm=farm)
    logs = [drive(width=width, start="2025-10-10 10:00", Crop="corn")]
    logs += [drive(width, width=200 - width, start="2025-07-20 10:00")] if width < 200 else []
    for number, harvest in enumerate(reversed(logs)):
        add(save(tmp_path / f"{number}.csv", harvest), farm)
        assert [area for *_, area in holdings(farm)] == expected
    corn = next(season for season in seasons_of(farm).values() if season.crop == "corn")
    assert corn.seeding_date == date(2025, 4, 25)


def test_a_former_tenants_pack_does_not_show_the_only_client_that_is_left(farm, log, tmp_path):
    add(log("a.csv", 2023, Client="Huber"), farm)
    with pytest.raises(InputError, match="one of: Huber"):
        yieldsat.field_report(farm, client="Meier", output=tmp_path / "pack")


def test_a_split_passes_to_later_logs_under_the_old_layer(farm, layer, tmp_path):
    fields = layer([WHOLE], field=["North"], client=["Meier"], crop=["wheat"])

    def harvest(year):
        points = drive(width=200, start=f"{year}-07-20 10:00", Crop=None)
        add(save(tmp_path / "logs" / f"{year}.csv", points), farm, fields=fields)
        seasons = seasons_of(farm).values()
        return sorted((s.field, s.region, round(s.area_ha, 1)) for s in seasons if s.year == year)

    whole, parts = harvest(2023), [("East", "Huber", 1), ("West", "Meier", 1)]
    halves = layer([WEST, EAST], "halves", field=["West", "East"], client=["Meier", "Huber"])
    yieldsat.edit_seasons(farm, years=2023, boundary=halves)
    assert (harvest(2024), harvest(2022)) == (parts, whole)
    yieldsat.edit_seasons(farm, undo=True)
    assert harvest(2024) == whole
    yieldsat.edit_seasons(farm, years=2023, boundary=halves)  # Now 2024 shows that it did not last.
    assert (harvest(2024), harvest(2025)) == (whole, whole)
