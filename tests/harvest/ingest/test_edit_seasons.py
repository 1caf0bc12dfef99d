"""Redrawing, renaming and undoing."""

import os

import geopandas as gpd
import numpy as np
import pytest
from shapely.geometry import shape
from support.harvests import UTM, add, drive, map_of, rectangle, save, save_polygons, seasons_of
from support.invariants import assert_maps_are_current, assert_no_ground_is_used_twice, state
from support.sharing import needs_sharing_rules, obey_windows_sharing

import yieldsat
from yieldsat import InputError
from yieldsat.core.common import publishing
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.gis.crs import LON_LAT, reproject
from yieldsat.core.harvest.ingest import season_maps
from yieldsat.core.tables.reading import read_table

WHOLE, HALVES = rectangle(width=200), (rectangle(), rectangle(100))
MIDDLE = rectangle(70, width=60)


@pytest.fixture(autouse=True)
def invariants_hold(farm):
    yield
    assert_no_ground_is_used_twice(farm)
    assert_maps_are_current(farm)


@pytest.fixture
def draw(farm, tmp_path):
    def draw(*shapes, seasons=None, **changes):
        layer = save_polygons(tmp_path / "drawn.gpkg", shapes, field=[""] * len(shapes))
        ids = seasons or list(seasons_of(farm))
        yieldsat.edit_seasons(farm, seasons=ids, boundary=layer, **changes)

    return draw


def fields(farm):
    return sorted((season.field, round(season.area_ha, 1)) for season in seasons_of(farm).values())


def tonnes(farm):
    return sum(row["tonnes"] for row in state(farm))


@pytest.mark.parametrize("source", ["traced", "drawn", "standing"])
def test_a_redraw_leaves_one_season_and_each_edit_can_be_undone(
    farm, stick, draw, source, tmp_path
):
    sown = {"crop": "wheat", "seeding_date": "2022-10-05"}
    layer = save_polygons(tmp_path / "fields.gpkg", [WHOLE], field=["A"], **sown)
    if source == "standing":
        yieldsat.add_fields(layer, farm=farm)
    else:
        add(
            save(stick / "A.csv", drive(width=200)),
            farm,
            fields=layer if source == "drawn" else None,
        )
    (tickets := tmp_path / "tickets.csv").write_text("field,year,tonnes\nA,2023,17\n")
    yieldsat.add_totals(tickets, farm=farm)
    save_review(farm / "A_wheat_2023", Review("good"))
    history = []
    for shapes, name in ((HALVES, None), ([WHOLE], "A"), ([MIDDLE], None)):
        history.append((state(farm), list(seasons_of(farm))))
        draw(*shapes, field=name)
    assert fields(farm) == [("A", 0.6)]
    # Logged ground takes its grain with it. Without a log, the field was only drawn too large.
    assert state(farm)[0]["weighed"] == pytest.approx(17 if source == "standing" else 5.1, rel=0.02)
    for earlier in reversed(history):
        yieldsat.edit_seasons(farm, undo=True)
        assert (state(farm), list(seasons_of(farm))) == earlier
    with pytest.raises(InputError, match="no edit to undo"):
        yieldsat.edit_seasons(farm, undo=True)


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_correction_in_the_layer_undoes_no_split(farm, stick, draw, tmp_path, is_logged):
    def enter(crop):
        sown = {"crop": crop, "seeding_date": "2022-10-05"}
        layer = save_polygons(tmp_path / "fields.gpkg", [WHOLE], field=["A"], **sown)
        if is_logged:
            add(save(stick / "A.csv", drive(width=200, Crop=None)), farm, fields=layer)
        else:
            yieldsat.add_fields(layer, farm=farm)
        assert {season.crop for season in seasons_of(farm).values()} == {crop}

    enter("wheat")
    draw(*HALVES)
    for crop in ("barley", "rye"):
        enter(crop)
        assert fields(farm) == [("A 1", 1), ("A 2", 1)]
    yieldsat.edit_seasons(farm, undo=True)
    assert [row["what"][:2] for row in state(farm)] == [("A", "rye")]


def test_ground_that_was_cut_off_stays_out_until_it_is_drawn_again(farm, stick, draw):
    add(save(stick / "A.csv", drive(width=200)), farm)
    draw(MIDDLE)
    add(stick, farm)
    assert fields(farm) == [("A", 0.6)]
    draw(WHOLE)
    assert (fields(farm), tonnes(farm)) == ([("A", 2)], pytest.approx(16, rel=0.01))


def test_a_traced_field_keeps_its_tonnes_when_it_is_split_merged_or_sown_again(
    farm, stick, draw, tmp_path
):
    add(save(stick / "A.csv", drive(width=90), drive(100, start="2023-07-20 14:00")), farm)
    (season,) = seasons_of(farm).values()
    logged, outline = tonnes(farm), reproject(shape(season.boundary), LON_LAT, UTM)
    assert season.record("yield")["mapped_ha"] < 0.97 * season.area_ha
    layer = save_polygons(tmp_path / "next.gpkg", [outline], field=["A"])
    added = yieldsat.add_fields(layer, farm=farm, crop="barley", seeding_date="2023-10-01")
    assert added["seasons"] == ["A_barley_2024"]
    assert tonnes(farm) == pytest.approx(logged, rel=0.002)
    for shapes in ((rectangle(width=140), rectangle(140, width=60)), [outline]):
        draw(*shapes, seasons=[name for name in seasons_of(farm) if "wheat" in name])
        assert tonnes(farm) == pytest.approx(logged, rel=0.005)


def test_a_split_is_not_undone_while_a_part_is_removed(farm, stick, draw):
    add(save(stick / "A.csv", drive(width=200)), farm)
    draw(*HALVES)
    yieldsat.remove_seasons(farm, fields="A 2")
    with pytest.raises(InputError, match="Bring it back first"):
        yieldsat.edit_seasons(farm, undo=True)


def test_one_of_two_files_of_a_path_is_removed_and_named_as_it_is_now(farm, stick, caplog):
    for year in (2022, 2023):
        add(save(stick / "A.csv", drive(level=year - 2015, start=f"{year}-07-20 10:00")), farm)
    yieldsat.edit_seasons(farm, fields="A", field="Top")
    with pytest.raises(InputError, match="Choose one with a filter"):
        yieldsat.remove_seasons(farm, files="A.csv")
    assert yieldsat.remove_seasons(farm, files="A.csv", years=2023)["seasons"] == ["A_wheat_2023"]
    assert "'retired': Top wheat 2023 as A_wheat_2023" in caplog.text
    assert yieldsat.remove_seasons(farm, files="A.csv")["seasons"] == ["A_wheat_2022"]


@needs_sharing_rules
def test_an_open_map_is_closed_and_goes_with_its_last_log(farm, stick, tmp_path, monkeypatch):
    add(save(stick / "A.csv", drive()), farm)
    fields = save_polygons(tmp_path / "fields.gpkg", [rectangle()], field=["A"])
    yieldsat.add_fields(fields, farm=farm, crop="wheat", harvest_date="2023-07-20")
    (path,) = farm.glob("*/yield.tif")
    obey_windows_sharing(monkeypatch, os.getpid())
    with path.open("rb") as layer:
        monkeypatch.setattr(publishing, "blocked_file_listeners", [lambda _: layer.close()])
        yieldsat.remove_seasons(farm, files="A.csv")
    assert path.parent.exists()
    assert not path.exists()


def test_no_field_takes_the_name_of_another(farm, stick, draw, tmp_path):
    save(stick / "A.csv", drive(width=200))
    save(stick / "A 2.csv", drive(1000))
    add(stick, farm, summary=(plan := tmp_path / "plan.csv"))
    with pytest.raises(InputError, match=r"called A 2: 1\.0 ha of wheat in 2023"):
        yieldsat.edit_seasons(farm, fields="A", field="a 2")
    rows = read_table(plan)
    rows.assign(field="A 2").to_csv(plan, index=False)
    with pytest.raises(InputError, match="called A 2"):
        add(stick, farm, plan=plan)
    draw(*HALVES, seasons="A_wheat_2023")
    assert fields(farm) == [("A 1", 1), ("A 2", 1), ("A 3", 1)]
    yieldsat.edit_seasons(farm, undo=True)
    rows.assign(field=rows["field"].to_numpy()[::-1]).to_csv(plan, index=False)
    add(stick, farm, plan=plan)
    assert fields(farm) == [("A", 1), ("A 2", 2)]


@pytest.mark.parametrize("has_own_layer", [False, True])
def test_new_settings_clean_once_and_lose_no_layer(farm, stick, monkeypatch, has_own_layer):
    add(save(stick / "a.csv", drive(), drive(100, level=12, start="2023-07-20 11:00")), farm)
    (season,) = seasons_of(farm).values()
    points, made, make = season.path("points"), [], season_maps.make_map
    if has_own_layer:
        gpd.GeoSeries([WHOLE], crs=UTM).to_file(points, layer="mine")
    monkeypatch.setattr(season_maps, "make_map", lambda *args: made.append(1) or make(*args))
    yieldsat.edit_seasons(farm, seasons=season.id, max_yield=10)
    assert season.record("yield")["mean"] == pytest.approx(8, rel=0.05)
    assert np.nanmax(map_of(season)) <= 10
    assert gpd.read_file(points, layer="points").query("wet_yield > 10")["reason"].notna().all()
    assert len(made) == len(gpd.list_layers(points)) == 1 + has_own_layer
