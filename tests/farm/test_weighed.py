"""Level, pack, profit and export agree on whether a total counts. The log shows 8 t/ha on 1 ha."""

import shutil

import numpy as np
import pytest
from shapely.geometry import mapping
from support.harvests import UTM, add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat.core.advice.pack.display import Display
from yieldsat.core.advice.pack.field_summary import summarise_season
from yieldsat.core.dataset.fields_writer import metadata_of
from yieldsat.core.dataset.layout import UNKNOWN
from yieldsat.core.dataset.naming import NamedSeason
from yieldsat.core.farm.history import History
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.farm.weighed import credible_tonnes
from yieldsat.core.gis.crs import LON_LAT, reproject


@pytest.fixture
def farm(tmp_path):
    return tmp_path / "farm"


def harvest(farm, *logs, drawn=True):
    fields = save_polygons(farm.parent / "fields.gpkg", [rectangle()], field=["north"])
    add(save(farm.parent / "north.csv", *logs), farm, fields=fields if drawn else None)


def weigh(farm, *rows, when="date"):
    table = farm.parent / "tickets.csv"
    table.write_text("\n".join([f"field,{when},tonnes", *(f"north,{row}" for row in rows)]))
    yieldsat.add_totals(table, farm=farm)
    return season_of(farm)


def season_of(farm):
    (season,) = seasons_of(farm).values()
    return season


def in_pack(season):
    holding = History([season]).holding(season)
    (total,) = summarise_season(holding, Display("t/ha", "", {"wheat": 15}), None).maps
    return total


def tonnes_in_profit(farm):
    money = {"price": "200", "costs": "1", "trade_moisture": "15"}
    (row,) = yieldsat.profit_map(farm=farm, **money, output=farm.parent / "p.tif")["summary"]
    return row["tonnes"]


@pytest.mark.parametrize(
    ("width", "drawn", "weighed", "label", "counts"),
    [
        (100, True, 3, None, False),
        (100, True, 3, "bad", True),
        (100, True, 3000, "bad", False),
        (60, True, 9, None, True),
        (60, True, 3, None, False),
        (100, False, 12, "bad", False),  # It may be of more ground than was traced.
    ],
)
def test_all_readers_agree(farm, width, drawn, weighed, label, counts):
    harvest(farm, drive(width=width), drawn=drawn)
    save_review(weigh(farm, f"2023,{weighed}", when="year").folder, Review(label=label))
    season, expected = season_of(farm), weighed if counts else 0.08 * width
    assert credible_tonnes(season) == (weighed if counts else None)
    assert in_pack(season).tonnes == pytest.approx(expected, rel=0.03)
    exported = metadata_of(NamedSeason(season, "north", "Germany", "provider", "farm"))
    assert exported["yield_ground_truth"] == (pytest.approx(weighed, 0.02) if counts else UNKNOWN)
    assert tonnes_in_profit(farm) == pytest.approx(expected, rel=0.03)

    earlier = {key: value for key, value in season.record("yield").items() if key != "weighing"}
    season.write_record("yield", earlier)  # as releases stored it that kept no verdict
    assert credible_tonnes(season) == (weighed if counts else None)


def test_first_loads_in_an_earlier_farm_do_not_count(farm):
    harvest(farm, drive())
    season = weigh(farm, "2023-07-20,5")
    weighed = {"tonnes": 5, "moisture": None, "field": None, "may_lack_loads": True}
    season.write_record("harvest", season.record("harvest") | {"weighed": weighed})
    assert credible_tonnes(season) is None


def test_a_pack_shows_a_bad_map_at_the_weighed_level(farm):
    harvest(farm, drive())
    save_review(weigh(farm, "2023,3", when="year").folder, Review(label="bad"))
    assert in_pack(season_of(farm)).spread == pytest.approx([2.7, 3.3], rel=0.03)


@pytest.mark.parametrize("width", [100, 60])
def test_an_excluded_area_changes_neither_the_total_nor_its_hectares(farm, width):
    harvest(farm, drive(width=width))
    excluded = [mapping(reproject(rectangle(width=35), UTM, LON_LAT))]
    save_review(season_of(farm).folder, Review(excluded=excluded))
    total = in_pack(weigh(farm, "2023,9", when="year"))
    assert (total.tonnes, total.hectares) == pytest.approx((9, 1), rel=0.01)
    assert tonnes_in_profit(farm) == pytest.approx(9, rel=0.01)


TWO_DAYS = drive(width=80), drive(80, width=20, start="2023-07-21 10:00")


@pytest.mark.parametrize(
    ("loads", "mapped"),
    [
        (["2023-07-20,3.3", "2023-07-20,3.2"], 8),  # The second day's load is yet to come.
        (["2023-07-20,3.3", "2023-07-21,3.2"], 6.5),
        (["2023-07-20,7.6"], 7.6),  # a total, under the harvest's first day
    ],
)
def test_loads_that_end_before_the_log_does(farm, loads, mapped):
    harvest(farm, *TWO_DAYS)
    season = weigh(farm, *loads)
    assert season.record("yield")["mapped_tonnes"] == pytest.approx(mapped, rel=0.01)
    assert in_pack(season).tonnes == pytest.approx(mapped, rel=0.01)


@pytest.mark.parametrize(
    ("logs", "weighed"),
    [
        ([drive(start="2023-07-20 23:41")], 6.8),  # past midnight, or an evening in Iowa in UTC
        ([drive(length=92), drive(0, 92, length=8, start="2023-07-21 10:00")], 7.4),
        ([drive(start="2023-07-21 01:00", width=80), drive(80, 0, 20, start="2023-07-22")], 6.8),
    ],
)
def test_complete_loads_scale_a_map_that_ends_a_little_later(farm, logs, weighed):
    harvest(farm, *logs)
    season = weigh(farm, f"2023-07-20,{weighed}")
    assert season.record("yield")["mapped_tonnes"] == pytest.approx(weighed)


def test_a_morning_in_the_far_east_is_a_new_day_on_a_utc_clock(farm):
    logs = drive(width=80, start="2023-07-20 02:00"), drive(80, width=20, start="2023-07-20 23:59")
    harvest(farm, *(log.assign(Longitude=log["Longitude"] + 132) for log in logs), drawn=False)
    unweighed = season_of(farm).record("yield")["mapped_tonnes"]
    assert weigh(farm, "2023-07-20,6.5").record("yield")["mapped_tonnes"] == unweighed


@pytest.mark.parametrize("first", [3, 6.5])
def test_a_copied_season_still_waits_for_its_loads(farm, tmp_path, first):
    harvest(farm, *TWO_DAYS)
    season = weigh(farm, f"2023-07-20,{first}")
    (other := tmp_path / "other").mkdir()
    shutil.copy(farm / "farm.json", other)
    shutil.copytree(season.folder, other / season.id)
    yieldsat.edit_seasons(other, fields="north", region="Huber")
    assert in_pack(season_of(other)).tonnes == pytest.approx(8, rel=0.01)
    total = in_pack(weigh(other, f"2023-07-22,{9 - first}"))
    assert (total.tonnes, np.nanmean(total.shown)) == pytest.approx((9, 9), rel=0.01)
