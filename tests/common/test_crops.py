from datetime import date, timedelta

import pytest

from yieldsat.core.common.crops import find_crop, recognise_crop
from yieldsat.core.common.errors import InputError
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
        ("Corn silage", None),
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
        ("crop,standard_moisture\npeas,14", "needs 'max_yield'"),
        ("crop,standard_moisture\nwheat,140", "'140' is not a possible standard_moisture"),
        ("crop,moisture\nwheat,14", "no column 'moisture'"),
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
