"""What a person enters, and how the maps and the list follow it."""

import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
from shapely.geometry import mapping
from support.harvests import (
    UTM,
    YIELD,
    add,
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
from yieldsat.core.farm.geometry import outline
from yieldsat.core.farm.season import Review, load_season, save_review
from yieldsat.core.gis.crs import LON_LAT, reproject
from yieldsat.core.harvest.ingest.map_refresh import refresh_yield_maps
from yieldsat.core.simulation import simulate_farm

CORNER = [mapping(reproject(rectangle(width=30, length=100), UTM, LON_LAT))]


def reviewed(folder, **entries):
    save_review(folder, Review(**entries))
    refresh_yield_maps([season := load_season(folder)])
    return season


def listed(farm, **filters):
    output = yieldsat.list_seasons(farm, output=farm.parent / "seasons.gpkg", **filters)["output"]
    return gpd.read_file(output).set_index("season")


def test_a_review_survives_every_tool(stick, farm):
    add(save(stick / "a.csv", drive()), farm)
    folder = farm / "a_wheat_2023"
    corrections = {"crop": "rye", "region": "Huber"}
    save_review(folder, Review("bad", "hail", corrections=corrections, excluded=CORNER))
    entered = (folder / "review.json").read_bytes()
    save(stick / "b.csv", drive(100, start="2023-07-21 10:00"))
    add(stick, farm, max_yield=15)
    yieldsat.assess_quality(farm)
    assert (folder / "review.json").read_bytes() == entered
    (season,) = seasons_of(farm).values()
    assert (season.crop, season.region) == ("rye", "Huber")
    assert season.record("yield")["removed"] == {"excluded": 300}


def test_a_discarded_correction_uncovers_the_client_of_the_folder(stick, farm):
    (stick / "Huber").mkdir(parents=True)
    save(stick / "Huber" / "a.csv", drive())
    add(stick, farm)
    reviewed(folder := farm / "a_wheat_2023", corrections={"region": "Maier"})
    yieldsat.edit_seasons(farm, fields="a", field="b")
    assert reviewed(folder).region == "Huber"


def test_an_excluded_area_leaves_the_map_and_returns_without_the_source_files(stick, farm):
    add(save(stick / "a.csv", drive()), farm)
    shutil.rmtree(stick)
    whole = map_of(seasons_of(farm)["a_wheat_2023"])
    season = reviewed(farm / "a_wheat_2023", excluded=CORNER)
    assert np.isfinite(map_of(season)).sum() == 70
    assert season.record("yield")["mapped_tonnes"] == pytest.approx(5.6, rel=0.02)
    np.testing.assert_array_equal(map_of(reviewed(season.folder)), whole)


def test_a_corrected_crop_changes_bushel_weight_and_moisture(stick, farm):
    log = drive(level=100).rename(columns={YIELD: "Wet yield (bu/ac)"})
    add(save(stick / "a.csv", log), farm)
    season = reviewed(farm / "a_wheat_2023", corrections={"crop": "corn"})
    assert season.record("yield")["mean"] == pytest.approx(6.277 * 85 / 84, rel=1e-3)


def test_a_map_without_logs_is_edited_and_restored(farm):
    (season,) = simulate_farm(farm, fields=1, regions=1, years=[2023], products=["yield"]).seasons()
    whole = map_of(season)
    area = [mapping(reproject(outline(season).centroid.buffer(50), season.grid.crs, LON_LAT))]
    edited = map_of(reviewed(season.folder, excluded=area, corrections={"crop": "corn"}))
    assert np.isnan(edited).sum() - np.isnan(whole).sum() == pytest.approx(78, abs=4)
    assert np.nanmedian(edited / whole) == pytest.approx(85 / 84)
    np.testing.assert_array_equal(map_of(reviewed(season.folder)), whole)


def test_the_list_shows_status_and_labels_and_writes_nothing(stick, farm, tmp_path):
    save(stick / "a.csv", drive())
    save(stick / "b.csv", drive(500, level=6))
    add(stick, farm)
    fields = save_polygons(tmp_path / "f.gpkg", [rectangle()], crop=["rye"])
    yieldsat.add_fields(fields, farm=farm, seeding_date="2023-10-01")
    save_review(farm / "b_wheat_2023", Review("bad", excluded=CORNER))
    before = write_times(farm)
    table = listed(farm)
    assert table["status"].to_dict() == {
        "a_rye_2024": "standing",
        "a_wheat_2023": "mapped",
        "b_wheat_2023": "stale",
    }
    assert table["label"].dropna().to_dict() == {"b_wheat_2023": "bad"}
    assert table["mean_yield"].tolist() == pytest.approx([np.nan, 8, 6], rel=1e-3, nan_ok=True)
    assert table.to_crs(UTM).area.tolist() == pytest.approx([10_000] * 3, rel=0.02)
    assert list(listed(farm, labels="unlabelled", crops="Weizen").index) == ["a_wheat_2023"]
    with pytest.raises(InputError, match=r"no season has '1999'. There are: 2023, 2024"):
        listed(farm, years=1999)
    assert write_times(farm) == before


def test_a_suggestion_is_never_a_label(stick, farm, tmp_path):
    fields = save_polygons(tmp_path / "f.gpkg", [rectangle(0, 0, 200, 200), rectangle(500, 0, 200)])
    add(save(stick / "a.csv", drive(0, 0, 200, 200), drive(500)), farm, fields=fields)
    result = yieldsat.assess_quality(farm, output=tmp_path / "assessed.gpkg")
    assert (result["good"], result["average"], result["bad"]) == (1, 0, 1)
    table = gpd.read_file(result["output"])
    assert table["reasons"][1] == "50% of the field has no yield."
    assert table["label"].isna().all()
    assert not list(farm.glob("*/review.json"))


def test_a_farm_of_format_1_opens_and_rebuilds(farm):
    """The archive holds a simulated season, made by add_harvests and labelled."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), farm)
    (row,) = listed(farm).itertuples()
    assert (row.label, row.mean_yield) == ("good", pytest.approx(9, rel=0.02))
    season = reviewed(farm / row.Index, excluded=CORNER)
    assert season.record("yield")["removed"] == {"excluded": 150}
    assert season.record("yield")["mean"] == pytest.approx(row.mean_yield)
