"""`update_farm`, week after week."""

import os
import re
import shutil
from dataclasses import replace
from datetime import date
from unittest.mock import Mock

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import typst
from support.advice import pdf_text
from support.canopy import cover, disc
from support.learning import change_yields, reviewed
from support.services import Services, season_of_scenes
from support.services_farm import add_seasons, days, plot
from support.sharing import needs_sharing_rules, obey_windows_sharing
from support.weekly import WEEKS, standing, statuses

import yieldsat
from yieldsat.core.common import publishing
from yieldsat.core.common.services import CROP_TABLE
from yieldsat.core.farm.cube import read_scenes, write_scenes
from yieldsat.core.farm.finished_map import store_finished_map
from yieldsat.core.farm.forecasts import (
    all_forecasts,
    forecast_content,
    forecast_series,
    withheld_note,
)
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import load_season, save_season
from yieldsat.core.farm.visits import scouting_of
from yieldsat.core.gis.crs import LON_LAT, reproject
from yieldsat.core.workflows import weekly, weekly_packs


def test_three_weeks_keep_three_forecasts_and_list_a_damaged_patch_but_no_cloud(
    farm, update, caplog
):
    caplog.set_level("INFO")
    damaged, clouded, hazy, _ = standing(farm)
    cover(damaged, "soil", 0.7, "2024-05-07", where=disc(damaged))
    cover(clouded, "cloud", 1, "2024-05-07", "2024-05-13")
    cover(clouded, "shadow", 0.5, "2024-05-14", where=disc(clouded))
    cover(hazy, "haze", 0.15, "2024-05-07", where=disc(hazy))
    listed = []
    for week in WEEKS:
        result = update(week)
        listed.append(list(gpd.read_file(result["visits"])["field"]))
    assert listed == [[], [damaged.field], [damaged.field]]
    assert f"hides a part of {clouded.field}" in caplog.text
    assert statuses(result) == ["updated"] * 2
    for season in standing(farm):
        assert tuple(str(forecast.as_of) for forecast in all_forecasts(season)) == WEEKS

    (visit,) = scouting_of(damaged).visits
    rows, columns = disc(damaged).nonzero()
    centre = shapely.Point(damaged.grid.x[columns].mean(), damaged.grid.y[rows].mean())
    outline = reproject(shapely.geometry.shape(visit.outline), LON_LAT, damaged.grid.crs)
    assert outline.centroid.distance(centre) < 10
    assert (visit.kind, visit.area_ha) == ("patch", pytest.approx(len(rows) / 100, abs=0.03))
    assert visit.since < date(2024, 5, 7) <= visit.seen
    assert not scouting_of(damaged, date(2024, 5, 7)).visits
    assert not scouting_of(reviewed(damaged, corrections={"crop": "barley"}))


def test_a_pack_is_made_again_only_after_a_change_and_keeps_what_a_person_changed(farm, update):
    only, season = {"regions": "Region 1"}, standing(farm)[0]
    cover(season, "soil", 0.7, "2024-05-01", where=disc(season))
    pack = update(**only)["clients"][0]["pack"]
    again = update(**only)["clients"][0]
    assert (again["status"], again["reused"], again["visits"]) == ("unchanged", 2, 1)

    notes = pd.DataFrame({"call": ["Monday"]})
    for name in ("fields.xlsx", "../visits.xlsx"):
        notes.to_excel(pack / name, index=False)
    (pack / "invoice.txt").write_text("mine")
    result = update(WEEKS[1], **only)
    assert statuses(result) == ["updated"]
    assert "13 May 2024" in pdf_text(pack / "report.pdf").replace("May 13,", "13 May")
    for folder, stem in ((pack, "fields"), (pack.parent, "visits")):
        (kept,) = folder.glob(f"{stem}_edited_*.xlsx")
        assert pd.read_excel(kept, engine="openpyxl").equals(notes)
        assert "call" not in pd.read_excel(folder / f"{stem}.xlsx", engine="openpyxl")
    assert (pack / "invoice.txt").read_text() == "mine"

    (pack / "report.pdf").unlink()
    assert statuses(update(WEEKS[1], **only)) == ["updated"]
    assert statuses(update(WEEKS[1], **only, author="Ana")) == ["updated"]


def test_one_failing_client_stops_no_other_and_like_names_get_their_own_folders(farm, update):
    for season in farm.seasons():
        names = {"Field 01": "A/B, C", "Field 02": "a b c", "Field 03": "..", "Field 04": ""}
        save_season(replace(season, region=names[season.field]))
    (farm.folder / "Field-03_wheat_2023" / "sentinel2.nc").write_text("cut short")
    shutil.rmtree(farm.folder / "Field-04_wheat_2023")
    first = update(regions="a b c")["clients"][0]["pack"]
    rows = {row["client"]: row for row in update()["clients"]}
    assert (rows["a b c"]["status"], rows["a b c"]["pack"]) == ("unchanged", first)
    assert (first.name, rows["A/B, C"]["pack"].name) == ("a-b-c", "A-B-C-2")
    assert "Field 01" in pdf_text(rows["A/B, C"]["pack"] / "report.pdf")
    assert (rows[".."]["status"], rows[""]["status"]) == ("failed", "no_forecast")
    assert "is damaged" in rows[".."]["error"]
    with pytest.raises(yieldsat.InputError, match=r"No client could be updated.*is damaged"):
        update(regions="..")


def test_packs_from_other_processes_report_and_fail_as_any(farm, update, monkeypatch, caplog):
    monkeypatch.setattr(weekly_packs, "_PAGES_FOR_PROCESSES", 1)
    here = Mock(wraps=weekly_packs.field_report)
    monkeypatch.setattr(weekly_packs, "field_report", here)  # only in this process
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    (blocked := farm.folder.with_name("out") / "Region-2").mkdir(parents=True)
    (blocked / "report.pdf").write_text("mine")
    first, second = update(author="\U0010fffd")["clients"]  # No font has that character.
    assert (first["status"], second["status"]) == ("updated", "failed")
    assert "Field 01" in pdf_text(first["pack"] / "report.pdf")
    assert "would be lost" in second["error"]
    assert [call.kwargs["client"] for call in here.call_args_list] == ["Region 2"]
    assert "shows boxes for some characters" in caplog.text
    assert statuses(update(author="\U0010fffd", regions="Region 1")) == ["unchanged"]


@pytest.mark.parametrize("fault", ["is killed", "finds a file open"])
def test_a_pack_that_another_process_does_not_finish_is_written_here(update, monkeypatch, fault):
    here, write = os.getpid(), weekly_packs._write

    def write_only_here(task):
        if os.getpid() == here:
            return write(task)
        if fault == "is killed":
            typst.Compiler = lambda *_, **__: os._exit(1)  # with the pack half staged
            write(task)
        return "It is open in QGIS, which only this process can ask to close it."

    monkeypatch.setattr(weekly_packs, "_PAGES_FOR_PROCESSES", 1)
    monkeypatch.setattr(weekly_packs, "_write", write_only_here)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    result = update()
    assert statuses(result) == ["updated", "updated"]
    assert "Field 01" in pdf_text(result["clients"][0]["pack"] / "report.pdf")
    assert statuses(update()) == ["unchanged", "unchanged"]


def test_boundaries_alone_give_visits_and_with_a_typical_yield_a_pack(farm, update):
    for name in ("Field-02", "Field-04", "Field-03"):
        shutil.rmtree(farm.folder / f"{name}_wheat_2023")
    _, damaged, new_field, _ = standing(farm)
    cover(damaged, "soil", 0.7, "2024-05-01", where=disc(damaged))
    result = update(regions=damaged.region)
    assert (statuses(result), result["no_forecast"], result["failed"]) == (["no_forecast"], 1, 0)
    assert list(gpd.read_file(result["visits"])["field"]) == [damaged.field]
    assert "typical_yield" in result["clients"][0]["refused"][damaged.id]

    assert statuses(update(typical_yield="Weizen=3")) == ["updated"] * 2
    assert damaged.record("prediction")["mean"] == pytest.approx(3, rel=0.2)
    assert new_field.record("prediction")["level_from"] == "other_fields"
    reviewed(new_field, corrections={"crop": "barley"})
    with pytest.raises(yieldsat.InputError, match="names no crop"):
        update(typical_yield="3")


def test_a_later_day_adds_a_forecast_only_if_it_knows_more(farm, update, monkeypatch):
    monkeypatch.setattr(weekly_packs, "field_report", lambda **_: None)
    season = standing(farm)[0]
    cover(season, "soil", 0.7, "2024-05-01", where=disc(season))
    for other in standing(farm):
        scenes = read_scenes(other.path("sentinel2"), other.grid, before=date(2024, 5, 7))
        write_scenes(other.path("sentinel2"), scenes, other.grid)
    rows = [update(day, regions=season.region)["clients"][0] for day in (*WEEKS, "2024-06-10")]
    assert [row["reused"] for row in rows] == [0, 2, 2, 0]
    assert [row["status"] for row in rows] == ["updated", "unchanged", "unchanged", "updated"]
    assert [row["visits"] for row in rows] == [1, 1, 1, 0]  # Its last view has grown too old.
    first, last = all_forecasts(season)
    assert "long gap" in " ".join(last.record["flags"])

    # `predict` gives the day that was asked for, and that says the same.
    output = farm.folder.with_suffix(".tif")
    for day in WEEKS:
        yieldsat.predict(farm=farm.folder, years=2024, as_of=day, output=output)
    fresh = all_forecasts(season)[-1]
    assert str(fresh.as_of) == WEEKS[-1]
    assert forecast_content(fresh.record) == forecast_content(first.record)


def test_a_past_map_that_moves_only_the_pattern_renews_the_pack(farm, update, monkeypatch):
    monkeypatch.setattr(weekly_packs, "field_report", lambda **_: None)
    monkeypatch.setattr(weekly, "forecast_content", lambda _: "the same figures")
    update()
    change_yields(load_season(farm.folder / "Field-01_wheat_2023"), np.flipud)
    assert statuses(update()) == ["updated", "unchanged"]


def test_a_field_that_changes_hands_shows_no_forecast_from_its_former_clients_harvests(
    farm, update, tmp_path, monkeypatch
):
    monkeypatch.setattr(weekly_packs, "field_report", lambda **_: None)
    update()
    moved = standing(farm)[0]
    yieldsat.edit_seasons(farm.folder, fields=moved.field, years=2024, region="Region 2")
    assert "The client has changed" in withheld_note(load_season(moved.folder))
    update(WEEKS[1])
    series = forecast_series(load_season(moved.folder))
    assert [str(forecast.as_of) for forecast, _ in series] == [WEEKS[1]]
    yieldsat.export_farm(farm.folder, seasons=[moved.id], output=tmp_path / "export")
    (exported,) = all_forecasts(load_season(tmp_path / "export" / moved.id))
    assert str(exported.as_of) == WEEKS[1]


def test_a_run_for_one_client_or_an_earlier_day_takes_nothing_away(
    farm, update, tmp_path, monkeypatch
):
    monkeypatch.setattr(weekly_packs, "field_report", lambda **_: None)
    for season in standing(farm)[:2]:
        cover(season, "soil", 0.7, "2024-05-01", where=disc(season))

    def listed(result):
        return list(gpd.read_file(result["visits"])["client"])

    assert listed(update()) == ["Region 1", "Region 2"]
    assert listed(update(WEEKS[1], regions="Region 2")) == ["Region 1", "Region 2"]
    apart = {"as_of": WEEKS[1], "regions": "Region 2", "output": tmp_path / "apart"}
    assert listed(yieldsat.update_farm(farm.folder, **apart)) == ["Region 2"]
    with pytest.raises(yieldsat.InputError, match="packs of 2024-05-13, which a look back"):
        update()


def test_no_outdated_pack_looks_current_and_the_harvest_gets_one(farm, update, tmp_path):
    def fields_in(pack):
        return sorted(set(re.findall(r"Field \d+", pdf_text(pack / "report.pdf"))))

    first, second = (row["pack"] for row in update()["clients"])
    (second / "invoice.txt").write_text("mine")
    yieldsat.edit_seasons(farm.folder, regions="Region 2", region="Berg")
    yieldsat.edit_seasons(farm.folder, regions="Region 1", years=2024, region="Berg")
    assert statuses(update(regions="Region 1")) == ["updated"]
    assert "May 2024" not in pdf_text(first / "report.pdf")
    assert not [path for path in first.rglob("*.tif") if "2024" in path.name]
    (kept,) = second.parent.glob(f"{second.name}*")
    assert "_outdated_" in kept.name
    assert (kept / "invoice.txt").read_text() == "mine"

    totals = tmp_path / "totals.csv"
    totals.write_text(
        "field,date,tonnes\n" + "".join(f"Field 0{n},2024-07-25,21\n" for n in "1234")
    )
    yieldsat.add_totals(totals, farm=farm.folder)
    result = update("2024-09-15", typical_yield="7")
    assert statuses(result) == ["updated", "no_crop"]
    berg = result["clients"][0]["pack"]
    assert "The harvest was weighed" in pdf_text(berg / "report.pdf")
    assert (len(fields_in(berg)), first.exists()) == (4, False)
    assert statuses(update("2024-09-22")) == ["unchanged", "no_crop"]
    with pytest.raises(yieldsat.InputError, match="No crop is standing on 2025-09-15") as refusal:
        update("2025-09-15")
    suggested = str(refusal.value)[-11:-1]
    earlier = {"as_of": suggested, "typical_yield": "7", "output": tmp_path / "earlier"}
    assert yieldsat.update_farm(farm.folder, **earlier)["forecasts"]


def test_a_bad_crop_table_is_named_and_no_season_is_blamed(farm, update, monkeypatch, caplog):
    (table := farm.folder.with_name("crops.csv")).write_text("crop,max_yield\nwheat,much\n")
    reviewed(standing(farm)[0], corrections={"crop": "barley"})
    monkeypatch.setenv(CROP_TABLE.variable, str(table))
    for read in (update, lambda: load_season(farm.folder / "Field-01_wheat_2024")):
        with pytest.raises(yieldsat.InputError, match=r"^The crop 'wheat' in .*crops.csv"):
            read()
    assert "left out" not in caplog.text


def test_earlier_years_are_fetched_once_and_an_outage_still_gives_a_pack(tmp_path, monkeypatch):
    folder = tmp_path / "farm"
    (past,) = add_seasons(folder, plot(), seeding=date(2022, 4, 1), harvest=date(2022, 7, 20))
    yields = 8.0 * field_mask(past)
    store_finished_map(past, {"mean": yields, "count": yields, "std": yields}, 15, {})
    (season,) = add_seasons(folder, plot(), seeding=date(2023, 4, 1), harvest=None)
    scenes = [season_of_scenes(date(year, 5, 20), 3) for year in (2022, 2023)]

    def update(as_of):
        result = yieldsat.update_farm(folder, as_of=as_of, output=tmp_path / "out")
        return result["clients"][0]

    with Services([*scenes[0], *scenes[1]]) as services, monkeypatch.context() as patch:
        for name, address in services.variables.items():
            patch.setenv(name, address)
        assert update("2023-06-01")["status"] == "updated"
        assert (len(days(past)), len(days(season))) == (3, 2)
        assert not {"soil", "power", "meteo", "srtm"} & set(services.counted())
        assert update("2023-06-02")["status"] == "unchanged"
        assert update("2023-06-10")["status"] == "updated"
        files = [request.path for request in services.requests if request.service == "cogs"]
        assert files
        assert all("20230609" in path and "B09" not in path for path in files)
    (season.folder / "review.json").write_text('{"notes": "a change"}')
    offline = update("2023-06-17")
    assert (offline["status"], bool(offline["missing"])) == ("updated", True)
    assert str(all_forecasts(load_season(season.folder))[-1].as_of) == "2023-06-10"


def test_clients_of_one_name_in_two_countries_keep_their_own_packs(farm, update):
    for season in farm.seasons():
        country = "Germany" if season.region == "Region 1" else "Austria"
        save_season(replace(season, region="Berg", country=country))
    (row,) = update(countries="Austria")["clients"]
    assert row["pack"].name == "Berg-Austria"
    text = pdf_text(row["pack"] / "report.pdf")
    assert ("Field 02" in text, "Field 01" in text) == (True, False)

    # Another spelling in an earlier year is no other client.
    save_season(replace(load_season(farm.folder / "Field-02_wheat_2023"), country="AT"))
    shutil.rmtree(farm.folder / "Field-04_wheat_2023")
    assert update(countries="Austria")["forecasts"] == 2
    shutil.rmtree(farm.folder / "Field-02_wheat_2023")
    assert statuses(update(countries="Austria")) == ["no_forecast"]


@needs_sharing_rules
def test_an_open_list_of_visits_stays_and_the_new_one_gets_another_name(
    farm, update, monkeypatch, caplog
):
    monkeypatch.setattr(weekly_packs, "field_report", lambda **_: None)
    monkeypatch.setattr(publishing, "PATIENCE_SECONDS", 0)
    obey_windows_sharing(monkeypatch, os.getpid())
    season = standing(farm)[0]
    cover(season, "soil", 0.7, "2024-05-07", where=disc(season))

    def listed(table):
        return list(pd.read_excel(table, engine="openpyxl")["field"])

    usual = update()["visit_table"]
    with usual.open("rb"):
        first, second = (update(WEEKS[1]) for _ in range(2))
    assert first["visit_table"].name == "visits_2024-05-13.xlsx"
    assert second["visits"].name == "visits_2024-05-13_2.gpkg"
    assert (listed(usual), listed(first["visit_table"])) == ([], [season.field])
    assert "open in another program" in caplog.text
    with pytest.raises(yieldsat.InputError, match="packs of 2024-05-13"):
        update()
    assert update(WEEKS[2])["visit_table"] == usual
    assert listed(usual) == [season.field]
    assert not list(usual.parent.glob("*edited*"))
