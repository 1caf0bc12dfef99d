"""Forecasts from a field's past, through the tools, on simulated farms."""

import shutil
from dataclasses import replace
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from shapely.affinity import translate
from shapely.geometry import mapping, shape
from support.advice import pdf_text
from support.learning import change_scenes, change_yields, copied, metrics_in, reviewed

import yieldsat
from yieldsat import InputError
from yieldsat.core.farm.forecasts import usable_forecast, withheld_note
from yieldsat.core.farm.season import load_season, save_season
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning.data.dataset import as_history
from yieldsat.core.learning.forecast.records import record_of
from yieldsat.core.learning.forecast.track_record import TrackRecord
from yieldsat.core.learning.prediction import past_of
from yieldsat.core.simulation import simulate_farm, true_yield
from yieldsat.core.simulation.imagery import LEAVES

JUNE = date(2024, 6, 20)
SCENARIO = {"fields": 8, "regions": 1, "field_ha": 1.5, "standing_year": 2024, "seed": 5}
SCENARIO |= {"lasting_effect": 0.15, "crops": ("wheat", "barley"), "rotation_gain": 0.05}
SCENARIO |= {"products": ("yield", "truth", "sentinel2"), "hidden_stress": 0}


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    return simulate_farm(tmp_path_factory.mktemp("history") / "farm", **SCENARIO)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """Boundaries and imagery alone."""
    products = {"products": ("truth", "sentinel2")}
    return simulate_farm(tmp_path_factory.mktemp("history") / "farm", **SCENARIO | products)


@pytest.fixture(scope="module")
def weighed(bare, tmp_path_factory):
    farm = copied(bare, tmp_path_factory.mktemp("history") / "farm")
    past = [season for season in farm.seasons() if season.year < 2024]
    weigh(farm, {season.id: np.nanmean(true_yield(season)) for season in past})
    return farm


def weigh(farm, yields):
    seasons = [load_season(farm.folder / name) for name in yields]
    rows = [(row.field, row.year, yields[row.id] * row.area_ha) for row in seasons]
    table = farm.folder.with_name("totals.csv")
    pd.DataFrame(rows, columns=["field", "year", "tonnes"]).round(2).to_csv(table, index=False)
    yieldsat.add_totals(table, farm=farm.folder)


def forecast(farm, model=None, **settings):
    settings = {"as_of": JUNE, "years": 2024, "output": farm.folder.with_suffix(".tif")} | settings
    rows = yieldsat.predict(model, farm=farm.folder, **settings)["fields"]
    return pd.DataFrame(rows).set_index("season")


def seasons_of(farm, year):
    return [season for season in farm.seasons() if season.year == year]


def pattern_correlation(farm):
    pairs = [
        np.array([read_raster(season.path("prediction")).first, true_yield(season)])
        for season in seasons_of(farm, 2024)
    ]
    return np.mean([np.corrcoef(pair[:, np.isfinite(pair).all(0)])[0, 1] for pair in pairs])


def test_totals_alone_forecast_a_rotation_better_than_the_crop_average(weighed, tmp_path):
    farm = copied(weighed, tmp_path / "farm")
    table = forecast(farm)
    table["true"] = [np.nanmean(true_yield(season)) for season in seasons_of(farm, 2024)]
    average = table.groupby("crop")["past_average"].transform("mean")
    assert (table["mean"] - table["true"]).std() < 0.6 * (average - table["true"]).std()
    assert table["basis"].str.contains("3 past harvests of this field").all()
    assert table["basis"].str.contains("imagery of 3 past seasons").all()
    assert table["true"].between(table["mean_lower"], table["mean_upper"]).mean() >= 0.75


def test_past_maps_show_what_imagery_cannot(mapped, weighed, tmp_path):
    farms = copied(mapped, tmp_path / "mapped"), copied(weighed, tmp_path / "weighed")
    assert "yield maps of 3 past seasons" in forecast(farms[0])["basis"].iloc[0]
    forecast(farms[1])
    assert pattern_correlation(farms[0]) > pattern_correlation(farms[1]) + 0.15 > 0.35


def test_a_poor_year_lowers_the_forecast_and_a_late_one_hardly_does(tmp_path):
    def mean(name, **year):
        settings = SCENARIO | {"fields": 4, "crops": ("wheat",), "cloudiness": 0.2} | year
        return forecast(simulate_farm(tmp_path / name, **settings), as_of="2024-06-05")[
            "mean"
        ].mean()

    usual = mean("usual")
    assert mean("poor", year_vigour={2024: -0.3}) < 0.88 * usual
    for days in (-14, 14):
        assert mean(str(days), late_days={2024: days}) == pytest.approx(usual, rel=0.04)


@pytest.mark.parametrize("trained", [False, True])
def test_nothing_after_the_day_changes_a_forecast(mapped, tmp_path, trained):
    farm, model = copied(mapped, tmp_path / "farm"), None
    if trained:
        model = yieldsat.train(farm.folder, output=tmp_path / "m.safetensors")["output"]

    def look_back():
        forecast(farm, model, years=2022, as_of="2022-06-01")
        return np.array([*read_raster(farm.folder.with_suffix(".tif")).bands.values()])

    def spoil(scenes):
        scenes.reflectance[scenes.dates > np.datetime64("2022-06-01")] //= np.uint16(
            [1] * 7 + [2] * 5
        )[:, None, None]

    before = look_back()
    for season in (*seasons_of(farm, 2022), *seasons_of(farm, 2023)):
        change_yields(season, lambda yields: yields[::-1] / 2)
        change_scenes(season, spoil)
    weigh(farm, {season.id: 3 for season in seasons_of(farm, 2022)})
    np.testing.assert_array_equal(look_back(), before)
    change_yields(seasons_of(farm, 2021)[0], lambda yields: yields[::-1] / 2)
    assert not np.allclose(look_back(), before, equal_nan=True)


def train(farm, **settings):
    output = farm.folder.with_suffix(".safetensors")
    return yieldsat.train(farm.folder, output=output, **settings)["output"]


def test_the_later_harvests_of_a_model_do_not_reach_a_look_back(weighed, tmp_path):
    farm, day = copied(weighed, tmp_path / "farm"), {"years": 2023, "as_of": "2023-06-01"}
    for season in farm.seasons():
        if season.field > "Field 05":
            save_season(replace(season, region="Rival"))
    before = forecast(farm, train(farm), regions="Region 1", **day)["mean_upper"]
    weigh(farm, {season.id: 2 for season in seasons_of(farm, 2023)})
    assert forecast(farm, train(farm), regions="Region 1", **day)["mean_upper"].equals(before)


def test_a_harvest_under_way_is_no_final_yield(weighed, tmp_path):
    farm = copied(weighed, tmp_path / "farm")
    started = seasons_of(farm, 2024)[0]
    save_season(replace(started, harvest_date=date(2024, 6, 18)))
    before = forecast(farm)["mean"]
    weigh(farm, {started.id: 2})
    assert forecast(farm)["mean"].equals(before)


def test_a_new_tenant_gets_nothing_of_the_former_one(mapped, weighed, tmp_path):
    for name, source in (("mapped", mapped), ("weighed", weighed)):
        farm = copied(source, tmp_path / name)
        model = train(farm) if source is weighed else None
        save_season(replace(seasons_of(farm, 2024)[0], region="Tenant"))
        (row,) = forecast(farm, model, regions="Tenant", typical_yield=5).itertuples()
        assert np.isnan(row.past_average)
        assert "past" not in row.basis
        assert "typical yield of 5" in row.basis


@pytest.mark.parametrize("removed", [False, True])
def test_a_model_forgets_a_bad_or_removed_season(mapped, tmp_path, removed):
    farm = copied(mapped, tmp_path / "farm")
    wrong, season = seasons_of(farm, 2022)[0], seasons_of(farm, 2024)[0]
    change_yields(wrong, lambda yields: yields / 3)
    learnt = [record_of(as_history(other)) for other in farm.seasons() if other.year < 2024]
    shutil.rmtree(wrong.folder) if removed else reviewed(wrong, label="bad")
    pasts = [past_of(farm.seasons(), model) for model in (None, TrackRecord(learnt, [], True))]
    alone, with_model = (past.level(past.seasons[season.id], JUNE).level.mean for past in pasts)
    assert with_model == pytest.approx(alone)


def test_without_earlier_imagery_the_year_is_said_to_be_unseen(weighed, tmp_path, monkeypatch):
    farm = copied(weighed, tmp_path / "farm")
    seeing = forecast(farm)
    for season in farm.seasons():
        if season.year < 2024:
            season.path("sentinel2").unlink()
    blind = forecast(farm)
    assert blind["flags"].str.contains("crop's earlier years").all()
    assert not seeing["flags"].str.contains("download_eo").any()
    assert not blind["basis"].str.contains("season's canopy").any()
    monkeypatch.setattr("yieldsat.core.learning.forecast.level.UNSEEN_YEAR_SD", 0)
    monkeypatch.setattr("yieldsat.core.common.release.version", lambda: "with that prior")
    assert (
        min((blind["mean_upper"] - blind["mean"]) / (forecast(farm)["mean_upper"] - blind["mean"]))
        > 1.2
    )


def test_a_year_seen_on_other_clients_does_not_override_a_fields_past(mapped, tmp_path):
    farm = copied(mapped, tmp_path / "farm")
    for season in farm.seasons():
        if season.field == "Field 01" and season.has("yield"):
            change_yields(season, lambda yields: yields / 2)
            save_season(replace(season, region="Poor"))
    model = train(farm, regions="Region 1", years=2023)
    chosen = {"years": 2023, "regions": "Poor", "as_of": "2023-06-20"}
    (row,) = forecast(farm, model, **chosen).itertuples()
    assert "2 past harvests of this field" in row.basis
    assert row.mean == pytest.approx(forecast(farm, **chosen)["mean"].item(), rel=0.1)


def test_a_meadow_is_flagged_without_a_model(weighed, tmp_path):
    farm = copied(weighed, tmp_path / "farm")
    meadow, leaves = seasons_of(farm, 2024)[0], 100 * np.array(LEAVES)[:, None, None]
    change_scenes(meadow, lambda scenes: np.copyto(scenes.reflectance, leaves, "unsafe"))
    flags = forecast(farm)["flags"]
    assert flags.index[flags.str.contains("does not fit")].tolist() == [meadow.id]


def test_a_field_far_from_a_models_harvests_needs_a_typical_yield(weighed, tmp_path):
    farm = copied(weighed, tmp_path / "farm")
    model, season = train(farm), seasons_of(farm, 2024)[0]
    moved = mapping(translate(shape(season.boundary), 5))
    save_season(replace(season, region="Far", boundary=moved))
    season.path("sentinel2").unlink()
    with pytest.raises(InputError, match="Set `typical_yield`"):
        forecast(farm, model, regions="Far")


def test_another_client_changes_no_forecast_without_a_model(mapped, tmp_path):
    farm = copied(mapped, tmp_path / "farm")
    others = [season for season in farm.seasons() if season.field > "Field 05"]
    for season in others:
        save_season(replace(season, region="Rival"))
    before = forecast(farm, regions="Region 1")["mean"]
    for season in filter(lambda season: season.has("yield"), others):
        change_yields(season, lambda yields: yields / 2)
    assert forecast(farm, regions="Region 1")["mean"].equals(before)


def test_a_forecast_is_withheld_once_its_history_changes(weighed, tmp_path):
    farm = copied(weighed, tmp_path / "farm")
    before = forecast(farm)["mean"]
    season, neighbour, *_ = seasons_of(farm, 2024)
    weigh(farm, {neighbour.id: 5})  # a later harvest, which it never saw
    assert usable_forecast(season)
    weigh(farm, {seasons_of(farm, 2022)[0].id: 3})  # poor, but no lost harvest
    assert "field's history has changed" in withheld_note(season)
    assert "client's history has changed" in withheld_note(neighbour)
    assert forecast(farm)["mean"][season.id] < before[season.id] - 0.3
    assert usable_forecast(season)


def test_a_lost_harvest_is_flagged_and_counts_in_no_average(weighed, tmp_path):
    farm = copied(weighed, tmp_path / "farm")
    season, neighbour, *_ = seasons_of(farm, 2024)
    (lost,) = (row for row in seasons_of(farm, 2022) if row.field == season.field)
    assert forecast(farm)["past_average"].notna().all()
    weigh(farm, {lost.id: 0.6})  # its only earlier harvest of this crop
    table = forecast(farm)
    assert list(table.index[table["flags"].str.contains("2022 is left out as lost")]) == [season.id]
    assert list(table.index[table["past_average"].isna()]) == [season.id]
    assert "2 past harvests" in table["basis"][season.id]
    assert "3 past harvests" in table["basis"][neighbour.id]
    pack = yieldsat.field_report(farm.folder, fields=season.field, output=tmp_path / "pack")
    assert "The harvest of 2022 was so small" in pdf_text(pack["pdf"])


def test_a_map_labelled_bad_is_no_history(mapped, tmp_path):
    farm = copied(mapped, tmp_path / "farm")
    forecast(farm)
    reviewed(seasons_of(farm, 2023)[0], label="bad")
    assert not usable_forecast(seasons_of(farm, 2024)[0])
    assert forecast(farm)["basis"].iloc[0].count(" 2 past ") == 2


def test_a_typical_yield_stands_in_for_a_past(bare, tmp_path):
    farm = copied(bare, tmp_path / "farm")
    with pytest.raises(InputError, match="Set `typical_yield`"):
        forecast(farm)
    with pytest.raises(InputError, match="one number, but fields with no past grow barley, wheat"):
        forecast(farm, typical_yield=7)
    with pytest.raises(InputError, match="Give it in t/ha"):
        forecast(farm, crops="wheat", typical_yield=75)
    table = forecast(farm, crops="wheat", typical_yield=7)
    assert table["mean"].mean() == pytest.approx(7, rel=0.15)
    assert table["mean"].std() > 0.05
    assert table["flags"].str.contains("stated prior").all()
    assert forecast(farm, crops="wheat", typical_yield=3.5)["tonnes"].to_numpy() == pytest.approx(
        table["tonnes"] / 2
    )
    chosen = {"crops": "wheat", "years": 2024, "fields": table["field"].iloc[0]}
    assert yieldsat.yield_zones(farm=farm.folder, **chosen, output=tmp_path / "z.gpkg")["count"]
    pack = yieldsat.field_report(farm=farm.folder, **chosen, output=tmp_path / "pack")
    assert "typical yield of 3.50 t/ha" in " ".join(pdf_text(pack["pdf"]).split())


def test_a_boundary_states_its_own_typical_yield(bare, tmp_path):
    farm, seasons = Farm(tmp_path / "farm"), seasons_of(bare, 2024)[:2]

    def add(*yields):
        columns = {
            name: [str(getattr(row, name)) for row in seasons]
            for name in ("field", "crop", "seeding_date")
        }
        outlines = [shape(season.boundary) for season in seasons]
        layer = gpd.GeoDataFrame(columns | {"Typical yield": yields}, geometry=outlines, crs=4326)
        layer.to_file(tmp_path / "fields.gpkg")
        yieldsat.add_fields(tmp_path / "fields.gpkg", farm=farm.folder)

    add(6.5, None)
    table = forecast(farm, typical_yield=4)
    assert table["mean"].tolist() == pytest.approx([6.5, 4])
    assert table["flags"].str.contains("no clear scene").all()
    add(7.5, None)
    assert "typical yield has changed" in withheld_note(farm.seasons()[0])
    with pytest.raises(InputError, match="Field 02: `typical_yield` is 80"):
        add(7.5, 80)


def test_a_model_of_totals_serves_another_farm_and_the_api(weighed, bare, tmp_path):
    result = yieldsat.train(weighed.folder, output=tmp_path / "totals.safetensors")
    assert "totals of 24 simulated seasons" in result["summary"]
    assert "the field's own past average" in result["summary"]
    model, farm = yieldsat.load_model(result["output"]), yieldsat.open_farm(weighed.folder)
    assert (model.crops, model.summary) == (["barley", "wheat"], result["summary"])
    assert "barley" in repr(model)
    season = farm.seasons(years=2024)[0]
    at_home = model.predict(season, as_of=JUNE)
    assert at_home.attrs["mean"] == pytest.approx(season.forecast(as_of=JUNE).attrs["mean"])
    assert at_home.past_average > 0
    table = forecast(copied(bare, tmp_path / "farm"), result["output"])
    assert table["mean"][season.id] > 0
    for wrong in (farm, [season], season.id):
        with pytest.raises(InputError, match="must be one Season"):
            model.predict(wrong)


def test_far_from_its_training_data_a_model_gives_way_to_history(mapped, tmp_path):
    farm = copied(mapped, tmp_path / "farm")
    model = yieldsat.train(farm.folder, years=2023, output=tmp_path / "m.safetensors")["output"]
    season = seasons_of(farm, 2023)[0]

    def of_another_sensor(scenes):
        scenes.reflectance[:, [4, 5, 10, 11]] //= 2

    change_scenes(season, of_another_sensor)
    settings = {"years": 2023, "fields": season.field, "as_of": None}
    (row,) = forecast(farm, model, **settings).itertuples()
    assert "far from the training data" in row.flags
    assert "model of yield maps" not in row.basis
    assert row.mean == pytest.approx(forecast(farm, **settings)["mean"].item(), rel=0.05)


def test_zones_come_from_several_years_of_imagery(bare, tmp_path):
    paths = {"output": tmp_path / "zones.gpkg", "productivity": tmp_path / "productivity.tif"}
    result = yieldsat.yield_zones(farm=bare.folder, fields="Field 01", **paths)
    assert result["summary"][0]["seasons"] == 4
    season = bare.seasons()[0]
    pair = np.array([read_raster(paths["productivity"], season.grid).first, true_yield(season)])
    assert np.corrcoef(pair[:, np.isfinite(pair).all(0)])[0, 1] > 0.2


def test_a_short_season_is_not_forecast_before_it_is_sown(tmp_path):
    settings = {"fields": 3, "field_ha": 0.3, "crops": ("soybean",), "years": (2021, 2022)}
    farm = simulate_farm(tmp_path / "farm", products=("truth", "sentinel2"), **settings)
    weigh(farm, {season.id: np.nanmean(true_yield(season)) for season in farm.seasons()})
    yieldsat.evaluate(farm.folder, split="forward", output=tmp_path / "scores")
    assert metrics_in(tmp_path / "scores")["results"][0]["through_season"][0]["seasons_seen"] == 3
    season = yieldsat.open_farm(farm.folder).seasons(years=2022)[0]
    with pytest.raises(InputError, match="had not been sown"):
        season.forecast(as_of="2022-01-01")


@pytest.mark.parametrize("name", ["mapped", "weighed"])
def test_forward_folds_see_only_earlier_years(name, request, tmp_path):
    farm = copied(request.getfixturevalue(name), tmp_path / "farm")

    def evaluate():
        settings = {"split": "forward", "through_season": False, "output": tmp_path / "scores"}
        yieldsat.evaluate(farm.folder, **settings)
        return pd.read_parquet(tmp_path / "scores" / "predictions.parquet")

    before = evaluate()
    assert set(before["fold"]) == {"2022", "2023"}
    past = metrics_in(tmp_path / "scores")["results"][0]["past_average"]
    assert past["seasons"] == 8  # In a rotation of two, a crop returns in the third year.
    assert "own past average" in (tmp_path / "scores" / "report.html").read_text("utf-8")
    weigh(farm, {season.id: 3 for season in seasons_of(farm, 2023)})
    assert evaluate()["predicted"].equals(before["predicted"])
