from datetime import date, timedelta

import pytest

from yieldsat.core.common.crops import crops, find_crop, recognise_crop, stated_type
from yieldsat.core.common.display_units import DisplayUnits
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.season_types import season_type_of
from yieldsat.core.common.units import tonnes_per_hectare


@pytest.mark.parametrize(
    ("name", "moisture", "maximum", "bushel"),
    [
        ("wheat", 15, 20, 0.06725),
        ("rapeseed", 9, 10, 0.05604),
        ("soybean", 15, 15, 0.06725),
        ("corn", 16, 45, 0.06277),
    ],
)
def test_the_papers_crops(name, moisture, maximum, bushel):
    crop = find_crop(name)
    assert (crop.standard_moisture, crop.max_yield) == (moisture, maximum)
    assert tonnes_per_hectare("bu/ac", crop) == pytest.approx(bushel, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Barley - Winter", "barley"),
        ("2018_Winterweizen_D2", "wheat"),
        ("CORN_WET", "corn"),
        ("MAÍZ", "corn"),
        ("Blé tendre", "wheat"),
        ("Corn silage", "silage maize"),
        ("2023_Silomais_Nord", "silage maize"),
        ("Milho para silagem", "silage maize"),
        ("Durum wheat", "durum"),
        ("Wheat, Durum", "durum"),
        ("Sommerhartweizen", "durum"),
        ("Blé dur d'hiver", "durum"),
        ("Soy beans", "soybean"),
        ("Pois chiches", "chickpeas"),
        ("Winter beans", "faba beans"),
        ("Rye grass", "forage"),
        ("Cana-de-açúcar", "sugar cane"),
        ("Zuckerrüben", "sugar beet"),
        ("buckwheat", None),
        ("Buchweizen", None),
        ("Wheat silage", None),
        ("Sweet potatoes", None),
        ("Green beans", None),
        ("Grass seed", None),
        ("Forage sorghum", None),
        ("Blé noir", None),
        ("wheat after soybeans", None),
        ("Acorn field", None),
    ],
)
def test_names(text, name):
    assert getattr(recognise_crop(text), "name", None) == name


def test_the_calendar_crosses_new_year_in_both_hemispheres():
    assert find_crop("wheat").seeding_before(date(2018, 7, 27), lat=48) == date(2017, 10, 10)
    assert find_crop("soybean").seeding_before(date(2020, 4, 3), lat=-33) == date(2019, 11, 10)


def test_a_users_table_adds_and_corrects(tmp_path, monkeypatch):
    (path := tmp_path / "crops.csv").write_text(
        "Crop;Like;Standard moisture;Aliases\ntriticale;wheat;14;Tritical\nwheat;;14,5;\n"
    )
    monkeypatch.setenv("YIELDSAT_CROPS", str(path))
    added = find_crop("TRITICAL")
    assert (added.name, added.standard_moisture, added.max_yield) == ("triticale", 14, 20)
    assert find_crop("Weizen").standard_moisture == 14.5


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("crop,standard_moisture\nhemp,14", "needs 'max_yield'"),
        ("crop,standard_moisture\nwheat,140", "'140' is not a possible standard_moisture"),
        ("crop,moisture\nwheat,14", "no column 'moisture'"),
        ("crop,standard_mositure\nwheat,14", "Is it 'standard_moisture'"),
        ("name,max_yield\nwheat,14", "needs a column named 'crop'"),
        ("crop,type,max_yield\nwheat,spring,14", "only dates"),
    ],
)
def test_a_faulty_table_names_the_fault(table, cause, tmp_path, monkeypatch):
    (path := tmp_path / "crops.csv").write_text(table)
    monkeypatch.setenv("YIELDSAT_CROPS", str(path))
    with pytest.raises(InputError, match=cause):
        find_crop("wheat")


@pytest.mark.parametrize("name", ["wheat", "barley", "rapeseed", "soybean", "corn"])
@pytest.mark.parametrize("lat", [48, -33])
def test_an_assumed_seeding_does_not_follow_the_harvest_date(name, lat):
    crop = find_crop(name)
    seeding, usual = crop.usual_season(2022, lat=lat)
    for days in (-50, -20, 25):
        assert crop.seeding_before(usual + timedelta(days), lat=lat) == seeding


def test_every_alias_means_its_own_crop():
    for crop in crops().values():
        for alias in (crop.name, *crop.aliases):
            assert recognise_crop(f"2024 {alias} north") == crop, alias


def test_a_users_table_may_have_a_title_and_remarks(tmp_path, monkeypatch):
    (path := tmp_path / "crops.csv").write_text(
        "Our crops, as of 2024\n\ncrop,like,type,Max yield (t/ha),seeding_north,aliases,Remarks\n"
        'silage corn,corn,,120,,silomais,"ask Jo,\nfirst"\nwheat,,spring,,05-10,,\n,,,,,,to do\n'
    )
    monkeypatch.setenv("YIELDSAT_CROPS", str(path))
    assert (find_crop("Silomais").name, find_crop("corn silage").max_yield) == ("silage corn", 120)
    spring = find_crop("wheat").of_type("spring")
    assert spring.usual_season(2024, lat=52) == (date(2024, 5, 10), date(2024, 8, 20))


def test_potatoes_come_in_no_bushels():
    potato = find_crop("potato")
    units = DisplayUnits.for_stored("bu/ac", potato, None)
    assert (units.label, units.yield_text(44.834)) == ("ton/ac as weighed", "20.00")
    assert DisplayUnits.for_stored("bu/ac", find_crop("cotton"), None).unit == "lb/ac"
    with pytest.raises(InputError, match="no bushel"):
        tonnes_per_hectare("bu/ac", potato)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Spring wheat", "spring"),
        ("2023_Sommergerste_Nord", "spring"),
        ("Wheat, Hard Red Spring", "spring"),
        ("Orge de printemps", "spring"),
        ("Blé tendre d'hiver", "winter"),
        ("Winter beans", "winter"),
        ("Milho safrinha 2023", "second"),
        ("Soja 2da", "second"),
        ("Double crop soybeans", "second"),
        ("Spring Creek wheat", None),
        ("wheat_spring_creek", None),
        ("Sommerfeld Weizen", None),
        ("wheat", None),
    ],
)
def test_a_name_states_the_type(text, kind):
    assert stated_type(text) == kind


BAVARIA, SASKATCHEWAN = {"lon": 11.7, "lat": 48.4}, {"lon": -106, "lat": 51}
MATO_GROSSO, PAMPAS = {"lon": -55.7, "lat": -12.5}, {"lon": -62, "lat": -33}


@pytest.mark.parametrize(
    ("name", "place", "seeding", "harvest", "kind", "sown"),
    [
        ("wheat", BAVARIA, None, "2023-08-20", "winter", "2022-10-10"),
        ("Spring wheat", BAVARIA, None, "2023-08-10", "spring", "2023-04-15"),
        ("Sommergerste", BAVARIA, None, "2023-07-20", "spring", "2023-04-01"),
        ("barley", BAVARIA, None, "2023-09-05", "spring", "2023-04-01"),
        ("barley", BAVARIA, "2023-03-10", "2023-07-20", "spring", "2023-04-01"),
        ("Spring wheat", BAVARIA, "2022-11-05", "2023-07-20", "winter", "2022-10-10"),
        ("Winterhafer", BAVARIA, None, "2023-07-15", "winter", "2022-10-05"),
        ("soybean", BAVARIA, "2023-06-05", "2023-10-20", "spring", "2023-05-10"),
        ("soybean", BAVARIA, "2023-07-01", "2023-10-20", "second", "2023-06-25"),
        ("wheat", SASKATCHEWAN, None, "2023-09-01", "spring", "2023-04-15"),
        ("canola", SASKATCHEWAN, None, "2023-09-20", "spring", "2023-04-25"),
        ("Winter wheat", SASKATCHEWAN, None, "2023-08-10", "winter", "2022-10-10"),
        ("rye", SASKATCHEWAN, None, "2023-08-10", "winter", "2022-09-25"),
        ("corn", MATO_GROSSO, None, "2023-06-25", "second", "2023-02-10"),
        ("corn", MATO_GROSSO, None, "2023-03-01", "spring", "2022-10-10"),
        ("soybean", MATO_GROSSO, None, "2023-03-01", "spring", "2022-11-10"),
        ("corn", PAMPAS, None, "2023-06-15", "spring", "2022-10-10"),
        ("Spring wheat", PAMPAS, None, "2023-12-05", "spring", "2023-06-10"),
    ],
)
def test_the_type_chooses_the_calendar(name, place, seeding, harvest, kind, sown):
    crop, harvest = find_crop(name), date.fromisoformat(harvest)
    seeding = seeding and date.fromisoformat(seeding)
    found = season_type_of(
        crop, stated=stated_type(name), seeding=seeding, harvest=harvest, **place
    )
    assert found == kind
    assert str(crop.of_type(kind).seeding_before(harvest, lat=place["lat"])) == sown


@pytest.mark.parametrize(("seeding", "in_spring"), [("10-20", "04-15"), ("05-10", "05-10")])
def test_a_users_dates_replace_only_their_own_type(seeding, in_spring, tmp_path, monkeypatch):
    (path := tmp_path / "crops.csv").write_text(f"crop,seeding_north\nwheat,{seeding}")
    monkeypatch.setenv("YIELDSAT_CROPS", str(path))
    assert find_crop("wheat").of_type("spring").seeding_north == in_spring
