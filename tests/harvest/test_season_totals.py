"""What levelling and the totals come to in a farm's maps."""

import numpy as np
import pandas as pd
import pytest
from support.harvests import add, drive, map_of, save, seasons_of


def record_of(farm):
    (season,) = seasons_of(farm).values()
    return season.record("yield")


@pytest.mark.parametrize(("levelling", "step"), [(None, 1), ("off", 0.85)])
def test_levelling_is_announced_and_can_be_switched_off(tmp_path, levelling, step):
    log = save(tmp_path / "a.csv", drive(Machine="A"), drive(100, level=6.8, Machine="B"))
    (result,) = add(log, tmp_path / "farm", rules="expert", levelling=levelling)["seasons"]
    (season,) = seasons_of(tmp_path / "farm").values()
    west, east = map(np.nanmean, np.array_split(map_of(season), 2, axis=1))
    assert east / west == pytest.approx(step, abs=0.02)
    factors = season.record("yield").get("levelling", {})
    assert len(factors) == (0 if levelling else 2)
    assert all(f"{name} × {by:.3f}" in " ".join(result["notes"]) for name, by in factors.items())


@pytest.mark.parametrize("weighed", [None, 17.6])
def test_a_grass_strip_in_a_traced_field_gives_no_grain(tmp_path, weighed):
    log = save(
        tmp_path / "a.csv", drive(Field="A"), drive(110, start="2023-07-20 11:00", Field="A")
    )
    tickets = weighed and save(
        tmp_path / "t.csv", pd.DataFrame({"field": ["A"], "tonnes": weighed})
    )
    add(log, tmp_path / "farm", rules="expert", tickets=tickets)
    record = record_of(tmp_path / "farm")
    assert record["mapped_over"] == "logged"
    assert record["mapped_ha"] == pytest.approx(2, rel=0.01)
    assert record["mapped_tonnes"] == pytest.approx(weighed or 16, rel=0.01)
    assert record["mean"] == pytest.approx((weighed or 16) / 2, rel=0.01)


def test_a_thinned_export_stands_for_its_whole_field(tmp_path):
    add(save(tmp_path / "a.csv", drive(length=200)[2::5]), tmp_path / "farm")
    assert record_of(tmp_path / "farm")["mapped_tonnes"] == pytest.approx(16, rel=0.03)


def test_every_other_pass_is_half_the_tonnes_and_says_so(tmp_path):
    log = drive(width=200)
    add(save(tmp_path / "a.csv", log[log.index // 50 % 2 == 0]), tmp_path / "farm")
    record = record_of(tmp_path / "farm")
    assert record["mapped_tonnes"] == pytest.approx(8, rel=0.05)
    assert "Swaths cover only 5" in record["notes"][0]


@pytest.mark.parametrize("year", [2007, 2008, 2009, 2010, 2012])
def test_a_traced_field_with_prairie_strips_maps_what_was_logged(shared_data, tmp_path, year):
    log = shared_data / "harvest" / "agleader-text-5-seasons" / f"{year}-basswood.txt"
    add(log, tmp_path / "farm", rules="expert")
    record = record_of(tmp_path / "farm")
    assert record["mapped_tonnes"] == pytest.approx(record["logged_tonnes"], rel=0.07)
