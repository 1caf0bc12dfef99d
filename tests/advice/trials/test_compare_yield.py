"""Simulated trials: 24 lanes of 6 m, with a true yield that is known everywhere."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from support.advice import pdf_text, warnings_given, write_polygons
from support.combine import CORNER, CRS, box, harvest, local, patchy, placed, together

import yieldsat
from yieldsat.core.common.errors import InputError, OutputError

ORDER = np.array([0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0])  # of strips that are two lanes wide
NAMES = np.array(["check", "=fungicide"])


def strip_of(place, width=12):
    return (place.imag // width).astype(int).clip(0, 144 // width - 1)


def with_effect(effect, ground=patchy):
    return lambda place: ground(place) + effect * ORDER[strip_of(place)]


def strips(path, values, width=12):
    shapes = [box(-20, n * width, 320, (n + 1) * width) for n in range(len(values))]
    return write_polygons(path, shapes, CRS, treatment=values)


@pytest.fixture
def compare(tmp_path):
    def compare(points, **parameters):
        points.to_file(tmp_path / "log.gpkg")
        parameters.setdefault("by", "treatment")
        if parameters["by"] == "treatment" and "treatments" not in parameters:
            parameters["treatments"] = strips(tmp_path / "strips.gpkg", NAMES[ORDER])
        return yieldsat.compare_yield(tmp_path / "log.gpkg", output=tmp_path / "out", **parameters)

    return compare


def log(truth, **settings):
    return harvest(truth, **{"lanes": range(24)} | settings)


def test_a_given_delay_is_used(compare):
    result = compare(log(patchy), delay=10, run_in=0)
    moved = gpd.read_file(result["points"])["dry_yield"]
    assert not moved.equals(gpd.read_file(compare(log(patchy), run_in=0)["points"])["dry_yield"])


def test_an_effect_is_found_in_a_raw_log_and_valued(compare):
    result = compare(log(with_effect(0.5), delay=10), price=200, costs="=fungicide=40")
    (effect,) = result["effects"]
    assert (result["control"], effect["treatment"]) == ("check", "=fungicide")
    assert result["is_experiment"]
    assert effect["difference"] == pytest.approx(0.5, abs=0.08)
    assert 0.2 < effect["lower"] < effect["difference"] < effect["upper"] < 0.8
    assert effect["value_lower"] == pytest.approx(200 * effect["lower"] - 40)
    assert effect["detectable"] > effect["upper"] - effect["difference"]
    (row,) = pd.read_excel(result["spreadsheet"]).to_dict("records")
    assert (row["Treatment"], row["Currency"]) == ("=fungicide", "EUR")


def test_a_price_is_for_the_crop_as_it_is_traded(compare):
    points = log(with_effect(0.5))
    usual, dry = (compare(points, price=200, trade_moisture=basis) for basis in (None, 10))
    assert dry["control_yield"] == pytest.approx(usual["control_yield"] * 85 / 90)
    assert dry["effects"][0]["value"] == pytest.approx(200 * dry["effects"][0]["difference"])
    assert "€200 per t at 10% moisture" in pdf_text(dry["pdf"])


def test_cleaning_keeps_single_passes_that_yield_far_less(compare, tmp_path):
    starved = np.arange(24) % 4 == 1
    points = log(lambda place: patchy(place) * np.where(starved[strip_of(place, 6)], 0.4, 1))
    treatments = strips(tmp_path / "n.gpkg", np.where(starved, "none", "full"), 6)
    result = compare(points, treatments=treatments, control="Full")
    (effect,) = result["effects"]
    assert effect["difference"] == pytest.approx(-0.6 * result["control_yield"], rel=0.03)
    assert gpd.read_file(result["points"])["treatment"].eq("none").sum() > 0.8 * 6 * 200


def test_machines_are_compared_and_not_levelled(compare):
    first, second = log(patchy, lanes=range(0, 24, 2)), log(patchy, lanes=range(1, 24, 2), gain=1.1)
    result = compare(together(first, second.assign(machine="B")), by="Machine", control="A")
    assert result["effects"][0]["difference"] == pytest.approx(0.8, abs=0.1)


def test_straddling_headers_and_the_run_in_are_left_out(compare, tmp_path):
    shapes = [box(-20, -9, 150, 75), box(150, -9, 320, 75), box(-20, 75, 320, 160)]
    treatments = write_polygons(tmp_path / "plots.gpkg", shapes, CRS, treatment=["a", "b", "c"])
    points = gpd.read_file(compare(log(patchy), treatments=treatments, clean=False)["points"])
    place, reason = local(points), points["left_out"].fillna("")
    inner = (place.real > 5) & (place.real < 295)
    assert set(reason[inner & (abs(place.imag - 75) < 1)]) == {"straddling"}
    assert set(reason[(abs(place.real - 150) < 14) & (place.imag < 70)]) == {"run-in"}
    assert set(reason[inner & (abs(place.real - 150) > 16) & (place.imag < 70)]) == {""}


def test_one_strip_is_an_observation_even_where_a_track_cuts_it(compare, tmp_path):
    points = log(patchy)
    treatments = write_polygons(
        tmp_path / "one.gpkg", [box(-20, 60, 320, 84)], CRS, treatment=["x"]
    )
    with warnings_given() as given:
        result = compare(points[abs(points["along"] - 150) > 20], treatments=treatments)
    assert (result["control"], result["effects"][0]["plots"]) == ("Outside", 1)
    assert not result["is_experiment"]
    assert any("observation" in text for text in given)
    assert "not an experiment" in pdf_text(result["pdf"])


def test_patches_that_follow_the_ground_are_an_observation(compare, tmp_path):
    centres = CORNER + np.array([50 + 40j, 150 + 100j, 250 + 45j])
    shapes = shapely.buffer(shapely.points(centres.real, centres.imag), 38)
    soils = write_polygons(tmp_path / "soils.gpkg", shapes, CRS, treatment=["clay"] * 3)
    assert compare(log(patchy), treatments=soils)["effects"][0]["doubt"] == "irregular"


def test_an_as_applied_file_gives_the_most_profitable_rate(compare, tmp_path):
    targets = np.array([0, 120, 60, 180, 120, 0, 180, 60, 0, 180, 120, 60])

    def truth(place):
        rate = targets[strip_of(place)]
        return patchy(place) + 0.03 * rate - 0.0001 * rate**2

    place = (np.arange(0, 300, 4) + 1j * np.arange(6, 144, 12)[:, None]).ravel()
    rates = targets[strip_of(place)] * np.random.default_rng(0).normal(1, 0.015, len(place))
    path = gpd.GeoSeries.from_xy((CORNER + place).real, (CORNER + place).imag, crs=CRS).to_crs(4326)
    applied = pd.DataFrame({"Longitude": path.x, "Latitude": path.y, "Applied Rate": rates})
    applied.to_csv(tmp_path / "spreader.csv", sep=";", decimal=",", index=False)
    given = {"treatments": tmp_path / "spreader.csv", "by": "applied rate"}
    result = compare(log(truth), price=200, input_price=1.2, **given)
    assert [effect["rate"] for effect in result["effects"]] == pytest.approx([60, 120, 180], abs=1)
    assert result["optimum"] == pytest.approx(120, abs=6)  # where 0.03 − 0.0002 × rate = 1.2 / 200
    assert 100 < result["response"]["lower"] < result["optimum"] < result["response"]["upper"] < 140


def test_rates_per_acre_are_paid_for_on_the_whole_hectare(compare, tmp_path):
    plots = gpd.read_file(strips(tmp_path / "n.gpkg", 100 * ORDER)).assign(unit="lb/ac")
    plots.to_file(tmp_path / "lb.gpkg")
    given = {"treatments": tmp_path / "lb.gpkg", "price": 200, "input_price": 0.5, "clean": False}
    (effect,) = compare(log(patchy), **given)["effects"]
    assert 200 * effect["difference"] - effect["value"] == pytest.approx(50 * 2.47105, rel=1e-4)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"control": "chek"}, "no 'chek' among =fungicide, check"),
        ({"by": "hybrid"}, "no column 'hybrid'"),
        ({"by": "machine"}, "have one 'machine': A"),
        ({"costs": "check=3"}, "need the crop's `price`"),
        ({"price": 200, "input_price": 1}, "needs rates"),
        ({"delay": 10}, "corrected by cleaning"),
        ({"run_in": 200}, "keep enough points"),
    ],
)
def test_bad_input_is_named(compare, tmp_path, parameters, message):
    with pytest.raises(InputError, match=message):
        compare(log(patchy), clean=False, **parameters)
    assert not (tmp_path / "out").exists()


def test_a_second_run_replaces_only_the_same_comparison(compare):
    points = log(patchy).assign(variety=lambda table: NAMES[table["lane"] % 2])
    compare(points, clean=False)
    assert compare(points, clean=False, control="=fungicide")["control"] == "=fungicide"
    with pytest.raises(OutputError, match="another field, year or column"):
        compare(points, clean=False, by="variety")


def streaky(place):
    """Ground whose lanes differ by the same amounts every year."""
    return patchy(place) + np.random.default_rng(3).normal(0, 0.6, 12)[strip_of(place)]


def farm_of(folder, last_year, this_year):
    folder.mkdir()
    for year, truth in ((2021, last_year), (2022, this_year)):
        points = log(truth, start=pd.Timestamp(f"{year}-07-20 10:00"), seed=year)
        points.assign(field="Trial").to_file(folder / f"{year}.gpkg")
    yieldsat.add_harvests(folder, farm=folder.with_name("farm"), region="Meyer")
    treatments = strips(folder.with_name("strips.gpkg"), NAMES[ORDER])
    return {"farm": folder.with_name("farm"), "treatments": treatments, "by": "treatment"}


def test_earlier_maps_narrow_the_interval_and_the_page_goes_to_its_client(tmp_path):
    given = farm_of(tmp_path / "logs", streaky, with_effect(0.4, streaky))
    with pytest.raises(InputError, match="one harvest"):
        yieldsat.compare_yield(**given, output=tmp_path / "a")
    result = yieldsat.compare_yield(**given, years=2022, output=tmp_path / "a")
    alone = given | {"farm": None, "input": tmp_path / "logs" / "2022.gpkg"}
    assert result["uses_past"]
    assert result["effects"][0]["lower"] < 0.4 < result["effects"][0]["upper"]
    assert (
        result["detectable"]
        < 0.8 * yieldsat.compare_yield(**alone, output=tmp_path / "b")["detectable"]
    )

    pages = {"farm": given["farm"], "comparisons": result["pdf"]}
    pack = yieldsat.field_report(**pages, unit="dt/ha", output=tmp_path / "pack")
    text = pdf_text(pack["pdf"])
    assert "Trial: yield by treatment" in text
    assert f"+{10 * result['effects'][0]['difference']:.1f}" in text
    german = yieldsat.field_report(**pages, language="de", output=tmp_path / "pack")
    (row,) = pd.read_excel(german["spreadsheet"], "Vergleiche").to_dict("records")
    difference = row["Unterschied (dt/ha)"]  # The pack keeps its unit.
    assert difference == pytest.approx(10 * result["effects"][0]["difference"], abs=1e-2)
    assert f"+{difference:.1f}".replace(".", ",") in pdf_text(german["pdf"])
    # 2021 goes to another client, so it may neither narrow Meyer's intervals nor be shown to him.
    yieldsat.edit_seasons(farm=given["farm"], years=2021, region="Rival")
    with pytest.raises(InputError, match=r"has changed since.*Run compare_yield again"):
        yieldsat.field_report(**pages, client="Meyer", output=tmp_path / "pack")
    of_log = pages | {"comparisons": tmp_path / "b"}
    with pytest.raises(InputError, match="not of this client's"):
        yieldsat.field_report(**of_log, client="Rival", output=tmp_path / "rival")
    yieldsat.edit_seasons(farm=given["farm"], fields="Trial", region="Rival")
    with pytest.raises(InputError, match="not of this client's"):
        yieldsat.field_report(**pages, output=tmp_path / "rival")


def test_last_years_map_of_the_same_trial_does_not_remove_the_effect(tmp_path):
    given = farm_of(tmp_path / "logs", with_effect(0.8), with_effect(0.8))
    result = yieldsat.compare_yield(**given, years=2022, output=tmp_path / "out")
    assert not result["uses_past"]
    assert result["effects"][0]["difference"] == pytest.approx(0.8, abs=0.1)


def test_a_control_called_none_is_no_missing_number(compare, tmp_path):
    treatments = strips(tmp_path / "n.gpkg", np.array(["None", "80"])[ORDER])
    result = compare(log(with_effect(0.5)), treatments=treatments, clean=False)
    assert (result["control"], result["effects"][0]["treatment"]) == ("None", "80")


def test_all_sections_of_a_straddling_header_are_left_out(compare, tmp_path):
    whole = log(patchy, turns=False)
    sections = together(*(placed(whole, local(whole) + side) for side in (-2j, 0, 2j)))
    sections = sections.assign(swath=2.0).sort_values("time", kind="stable")
    shapes = [box(-20, -9, 320, 76), box(-20, 76, 320, 160)]
    treatments = write_polygons(tmp_path / "halves.gpkg", shapes, CRS, treatment=["a", "b"])
    result = compare(sections, treatments=treatments, clean=False)
    assert result["left_out"]["straddling"] == pytest.approx(3 * 200, abs=6)


def test_a_log_of_only_the_treated_strips_is_compared_with_the_rest(compare, tmp_path):
    place = (CORNER + np.arange(0, 300, 4) + 1j * np.arange(6, 144, 12)[ORDER > 0, None]).ravel()
    columns = {"rate": np.random.default_rng(0).normal(150, 2, len(place)), "Swath (m)": 12}
    spread = gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(place.real, place.imag), crs=CRS)
    spread.to_file(path := tmp_path / "spreader.gpkg")
    given = {"treatments": path, "by": "rate", "clean": False}
    result = compare(log(with_effect(0.5)), **given)
    (effect,) = result["effects"]
    assert (result["control"], effect["treatment"]) == ("Outside", "150")
    assert effect["difference"] == pytest.approx(0.5, abs=0.08)
    pd.concat([spread.assign(Date=day) for day in ("2023-04-01", "2023-05-01")]).to_file(path)
    with pytest.raises(InputError, match="several applications"):
        compare(log(patchy), **given)


def test_a_treatment_that_one_combine_cut_alone_is_no_experiment(compare):
    treated = ORDER[np.arange(24) // 2] > 0
    first = log(patchy, lanes=np.flatnonzero(~treated))
    second = log(patchy, lanes=np.flatnonzero(treated), gain=1.06).assign(machine="B")
    result = compare(together(first, second), clean=False)
    assert (result["is_experiment"], result["effects"][0]["doubt"]) == (False, "confounded")
    assert "different machines" in pdf_text(result["pdf"])


@pytest.mark.parametrize(("by", "columns"), [("N", {"unit": "lb/ac"}), ("N (lb/ac)", {})])
def test_the_most_profitable_rate_has_the_unit_of_the_treatments(compare, tmp_path, by, columns):
    rates = np.array([0, 120, 60, 180, 120, 0, 180, 60, 0, 180, 120, 60])
    points = log(lambda place: 6 + np.polyval([-0.0001, 0.03, 0], rates[strip_of(place)]))
    plots = gpd.read_file(strips(tmp_path / "n.gpkg", rates))[["geometry"]]
    plots.assign(**{by: rates}, **columns).to_file(tmp_path / "lb.gpkg")
    given = {"treatments": tmp_path / "lb.gpkg", "by": by, "price": 200, "input_price": 0.5}
    result = compare(points, clean=False, **given)
    assert f"{result['optimum']:.3g} lb/ac" in pdf_text(result["pdf"])


@pytest.mark.parametrize(("fixed", "optimum"), [(50, 125), (400, 0)])
def test_the_optimum_is_net_of_fixed_costs(compare, tmp_path, caplog, fixed, optimum):
    rates = np.array([0, 120, 60, 180, 120, 0, 180, 60, 0, 180, 120, 60]) * 1.0000123
    points = log(lambda place: 6 + np.polyval([-0.0001, 0.03, 0], rates[strip_of(place)]))
    given = {"treatments": strips(tmp_path / "n.gpkg", rates), "price": 200, "input_price": 1}
    with caplog.at_level("INFO", "yieldsat"):
        costs = [f"{rate}={fixed}" for rate in (60, 120, 180)]
        result = compare(points, costs=costs, clean=False, **given)
    ends = [result["response"][name] for name in ("lower", "optimum", "upper")]
    assert ends == pytest.approx([optimum] * 3, abs=10)
    assert re.search(r"120 against 0: \+2\.\d+ t/ha \(90% interval: .+ net value", caplog.text)
    text = pdf_text(result["pdf"])
    assert f"60 = €{fixed}" in text
    assert ("lowest tested" in text.lower()) == (optimum == 0)
