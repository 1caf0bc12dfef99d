"""Which seasons a folder of logs becomes."""

import shutil
import zipfile
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from support.harvests import (
    YIELD,
    add,
    contents,
    drive,
    map_of,
    rectangle,
    save,
    save_polygons,
    seasons_of,
    write_times,
)

import yieldsat
from yieldsat import InputError
from yieldsat.core.gis.rasters import read_raster


def figures(farm, name):
    return {key: season.record("yield")[name] for key, season in seasons_of(farm).items()}


def test_a_log_becomes_a_season_at_standard_moisture(stick, farm):
    save(stick / "North.csv", drive(**{"Moisture (%)": 20.0}))
    result = add(stick, farm)
    season = seasons_of(farm)["North_wheat_2023"]
    assert (season.harvest_date, season.seeding_assumed) == (date(2023, 7, 20), True)
    assert season.area_ha == pytest.approx(1, rel=0.02)
    assert np.nanmean(map_of(season)) == pytest.approx(8 * 80 / 85, rel=1e-3)
    assert result["seasons"][0]["logged_tonnes"] == pytest.approx(8 * 80 / 85, rel=1e-3)


def test_the_default_rules_level_two_combines_and_fill_every_pixel(stick, farm):
    for index in range(4):
        log = drive(50 * index, width=50, length=200, level=(7.5, 8.5)[index % 2])
        later = log.assign(Time=log["Time"] + pd.Timedelta(hours=index // 2))
        save(stick / f"{index}.csv", later.assign(Machine="AB"[index % 2]))
    yieldsat.add_harvests(stick, farm=farm)
    (season,) = seasons_of(farm).values()
    values = map_of(season)
    values = values[:, np.isfinite(values).sum(axis=0) > 10]
    assert values.shape[1] == 20
    assert np.nanmean(values, axis=0) == pytest.approx(8, rel=0.02)


def test_one_file_is_split_by_field_crop_and_harvest_before_cleaning(stick, farm):
    # Cleaned together, the small poor field would lie beyond three sigma.
    logs = [
        drive(width=300, length=200, level=10),
        drive(500, width=50, length=60, level=3, start="2023-07-21"),
        drive(level=4, start="2023-08-02", east=300, Crop="rapeseed"),
        drive(width=300, length=200, level=6, start="2024-07-15"),
    ]
    add(save(stick / "all.csv", *logs), farm)
    found = [
        (
            season.crop,
            season.year,
            round(season.record("yield")["mean"]),
            season.record("yield")["removed"],
        )
        for season in seasons_of(farm).values()
    ]
    assert sorted(found, key=lambda row: row[:3]) == [
        ("rapeseed", 2023, 4, {}),
        ("wheat", 2023, 3, {}),
        ("wheat", 2023, 10, {}),
        ("wheat", 2024, 6, {}),
    ]


def test_polygons_split_neighbours_and_name_them(stick, farm, tmp_path):
    shapes = [rectangle(), rectangle(100), rectangle(5000)]
    details = {"Schlag": ["West", "Ost", "Far"], "Kultur": ["Weizen", "Gerste", "Mais"]}
    fields = save_polygons(tmp_path / "fields.gpkg", shapes, Kunde="Huber", **details)
    logs = drive(Crop=None), drive(100, level=6, start="2023-07-21", Crop=None)
    add(save(stick / "a.csv", *logs), farm, fields=fields)
    assert figures(farm, "points") == {"Ost_barley_2023": 1000, "West_wheat_2023": 1000}
    assert {season.region for season in seasons_of(farm).values()} == {"Huber"}


@pytest.mark.parametrize("together", [True, False])
def test_partial_files_merge_and_no_stretch_counts_twice(stick, farm, together):
    whole = drive(width=150)
    for name, rows in {"a": slice(600), "c": slice(400, 1000), "b": slice(1000, None)}.items():
        save(stick / f"{name}.csv", whole[rows])
        if not together:
            add(stick, farm)
    shutil.copy(stick / "a.csv", stick / "a - Copy.csv")
    result = add(stick, farm)
    assert result["skipped"] == [{"file": "a - Copy.csv", "cause": "A duplicate of a.csv."}]
    (season,) = seasons_of(farm).values()
    assert season.record("yield")["points"] == len(whole)
    assert season.record("yield")["logged_tonnes"] == pytest.approx(12, rel=1e-3)
    assert season.area_ha == pytest.approx(1.5, rel=0.02)


def test_a_corrected_export_replaces_the_earlier_one(stick, farm):
    add(save(stick / "a.csv", drive()), farm)
    add(save(stick / "a.csv", drive(level=9)), farm)
    assert figures(farm, "mean") == {"a_wheat_2023": pytest.approx(9, rel=1e-3)}


def test_a_field_is_known_by_its_ground_and_not_by_its_name(stick, farm):
    add(save(stick / "1.csv", drive(Field="Home")), farm)
    save(stick / "2.csv", drive(3, 2, start="2024-07-20", Field="Typo"))
    save(stick / "3.csv", drive(900, start="2024-07-20", Field="Home"))
    add(stick, farm)
    grounds = {name: season.field_id for name, season in seasons_of(farm).items()}
    assert grounds == {
        "Home_wheat_2023": "Home_wheat_2023",
        "Home_wheat_2024": "Home_wheat_2023",
        "Home-2_wheat_2024": "Home-2_wheat_2024",
    }


def test_logs_complete_a_standing_season(stick, farm, tmp_path):
    fields = save_polygons(tmp_path / "f.gpkg", [rectangle()], field=["Top"], crop=["wheat"])
    yieldsat.add_fields(fields, farm=farm, seeding_date="2022-10-05")
    add(save(stick / "x.csv", drive(width=50, Crop=None)), farm)
    (season,) = seasons_of(farm).values()
    assert (season.seeding_date, season.harvest_date) == (date(2022, 10, 5), date(2023, 7, 20))
    assert season.record("yield")["logged_share"] == pytest.approx(0.5, abs=0.02)


def test_a_harvest_across_new_year_is_one_season(stick, farm):
    save(stick / "a.csv", drive(start="2022-12-31 23:50"))
    save(stick / "b.csv", drive(100, start="2023-01-03 09:00"))
    add(stick, farm)
    (season,) = seasons_of(farm).values()
    assert (season.year, season.harvest_date) == (2022, date(2022, 12, 31))
    assert season.record("yield")["points"] == 2000


def test_regions_come_from_the_clients_folders_also_within_an_archive(stick, farm, tmp_path):
    folders = ["Huber/2023", "Ernte 2023/Maier", "Wheat", "Exports"]
    for index, folder in enumerate(folders):
        save(stick / folder / f"f{index}.csv", drive(500 * index))
    (stick / "Huber" / "broken.shp").write_bytes(b"nonsense")
    result = add(shutil.make_archive(tmp_path / "stick", "zip", stick), farm)
    assert [season.region for season in seasons_of(farm).values()] == ["Huber", "Maier", "", ""]
    assert [entry["file"] for entry in result["failed"]] == ["stick.zip/Huber/broken.shp"]


def test_bad_files_are_listed_with_their_causes_and_stop_nothing(stick, farm, tmp_path):
    save(stick / "good.csv", drive())
    save(stick / "1970.csv", drive(500, start="1970-01-01 10:00"))
    save(stick / "future.csv", drive(1000, start="2092-07-01 10:00"))
    save(stick / "either.csv", drive(3500, Time="07/08/2023"))
    save(stick / "nameless.csv", drive(1500, Crop=None))
    save(stick / "dry.csv", drive(2000).drop(columns="Moisture (%)"))
    save(stick / "zeros.csv", drive(2500, level=0))
    (stick / "torn.zip").write_bytes(b"PK\3\4")
    (stick / "invoice.csv").write_text("item,price\nseed,100\n")
    with pd.ExcelWriter(stick / "book.xlsx") as book:
        drive(3000).to_excel(book, sheet_name="fine", index=False)
        drive().assign(Longitude=500_000.5).to_excel(book, sheet_name="lost", index=False)
    result = add(stick, farm, summary=tmp_path / "summary.csv")
    assert list(seasons_of(farm)) == ["book_wheat_2023", "good_wheat_2023"]
    summary = pd.read_csv(tmp_path / "summary.csv")
    causes = summary[summary["status"] == "failed"].set_index("file")["note"]
    expected = {
        "1970.csv": "does not say when",
        "book.xlsx": "lost",
        "dry.csv": "moisture",
        "either.csv": "2023-08-07 or on 2023-07-08",
        "future.csv": "2092-07-01, cannot be true",
        "nameless.csv": "crop",
        "torn.zip": "ZIP",
        "zeros.csv": "yield",
    }
    assert list(causes.index) == list(expected)
    assert all(expected[name] in cause for name, cause in causes.items())
    assert (result["count"], result["failed_count"]) == (2, 8)
    assert [entry["file"] for entry in result["skipped"]] == ["invoice.csv"]


def test_when_nothing_can_be_added_the_cause_is_the_error(stick, farm):
    with pytest.raises(InputError, match="Set `crop`"):
        add(save(stick / "a.csv", drive(Crop=None)), farm)
    assert not seasons_of(farm)
    (empty := stick / "empty").mkdir()
    with pytest.raises(InputError, match="no file that could be"):
        add(empty, farm)


def test_settings_fill_gaps_in_a_folder_and_overrule_a_single_file(stick, farm):
    save(stick / "a.csv", drive())
    save(stick / "b.csv", drive(500, start="1970-01-01 10:00", Crop=None))
    add(stick, farm, crop="barley", date="2022-07-03")
    assert list(seasons_of(farm)) == ["a_wheat_2023", "b_barley_2022"]
    add(stick / "a.csv", farm, crop="rye")
    assert [season.crop for season in seasons_of(farm).values()] == ["rye", "barley"]
    before = contents(farm)
    assert add(stick, farm)["failed"] == []
    assert contents(farm) == before


def test_a_season_from_before_sentinel_2_is_kept_and_flagged(stick, farm):
    result = add(save(stick / "a.csv", drive(start="2009-07-20 10:00")), farm)
    assert "before Sentinel-2" in result["seasons"][0]["notes"][0]


def test_stray_fixes_stretch_no_grid(stick, farm):
    log = drive()
    log.loc[[0, 1], ["Longitude", "Latitude"]] = 0
    log.loc[500, "Latitude"] += 2
    log.loc[700, "Longitude"] += 0.02
    add(save(stick / "a.csv", log), farm)
    (season,) = seasons_of(farm).values()
    assert max(season.grid.shape) <= 16
    assert season.record("yield")["removed"] == {"position": 4}
    assert len(gpd.read_file(season.path("points"))) == len(log)


def test_a_second_run_writes_nothing_even_after_the_farm_has_moved(stick, farm, tmp_path):
    save(stick / "a.csv", drive(), drive(500))
    add(stick, farm)
    moved = farm.rename(tmp_path / "moved")
    before = write_times(tmp_path)
    result = add(stick, moved)
    assert write_times(tmp_path) == before
    assert [season["changed"] for season in result["seasons"]] == [False, False]


def test_other_settings_remake_the_map(stick, farm, caplog):
    add(save(stick / "a.csv", drive()), farm)
    add(stick, farm, max_yield=8)
    assert figures(farm, "removed") == {"a_wheat_2023": {"crop_maximum": 500}}
    assert "replace earlier ones for a wheat 2023" in caplog.text


def test_what_the_reader_doubts_stays_with_the_season(stick, farm):
    with zipfile.ZipFile(stick.with_suffix(".zip"), "w") as archive:
        archive.writestr("a.csv", drive().rename(columns={YIELD: "Yield (t/ha)"}).to_csv())
    add(stick.with_suffix(".zip"), farm)
    (season,) = add(stick.with_suffix(".zip"), farm)["seasons"]
    assert "wet or dry" in season["notes"][0]


@pytest.mark.parametrize("seed", range(3))
def test_how_a_log_is_cut_into_files_does_not_change_its_map(stick, farm, tmp_path, seed):
    random, whole = np.random.default_rng(seed), drive(width=200)
    cuts = np.arange(0, len(whole), 400) + np.r_[0, random.integers(-120, 120, 4)]
    for name, start, end in zip(random.permutation(5), cuts, [*cuts[1:], len(whole)], strict=True):
        save(stick / f"{name}.csv", whole[start : end + random.integers(0, 2) * 60])
    add(stick, farm)
    add(save(tmp_path / "whole.csv", whole), tmp_path / "whole")
    (cut,), (uncut,) = (seasons_of(folder).values() for folder in (farm, tmp_path / "whole"))
    assert cut.record("yield")["points"] == len(whole)
    np.testing.assert_allclose(read_raster(cut.path("yield"), uncut.grid).first, map_of(uncut))


def test_a_layer_of_several_years_gives_each_its_own_crop(stick, farm, tmp_path):
    columns = {"field": "A", "year": ["2021/22", "2023.0"], "crop": ["rye", "oats"]}
    fields = save_polygons(tmp_path / "f.gpkg", [rectangle()] * 2, **columns)
    logs = (drive(start=f"{year}-07-20 10:00", Crop=None) for year in (2022, 2023))
    add(save(stick / "a.csv", *logs), farm, fields=fields)
    assert list(seasons_of(farm)) == ["A_oats_2023", "A_rye_2022"]
