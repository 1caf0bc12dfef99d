"""Real exports, against values that were worked out independently."""

import json

import numpy as np
import pandas as pd
import pytest

from yieldsat.core.common.errors import InputError

CASES = [
    "deere-soy-sections",
    "deere-corn-polygons",
    "deere-raw-display-log",
    "deere-metric-argentina",
    "agleader-text-5-seasons",
    "agleader-shp-no-prj",
    "sms-shp-soy",
    "agleader-text-16col-soy",
    "agleader-text-raw-corn",
    "agleader-csv-header-corn",
    "sms-csv-metric-australia",
    "yield-editor-output-utm",
    "argentina-barley-xy",
    "argentina-corn-quintals",
    "isoxml-forage-19-tasks",
]
TWINS = {
    "2018_Gerste_Radarstation": ("Radarstation", "barley"),
    "2018_Weizen_D2": ("D2", "wheat"),
    "2018_Weizen_Dichtlacker": ("Dichtlacker", "wheat"),
    "2018_Weizen_Feldhof1": ("Feldhof1", "wheat"),
}
# The manifest describes two values in words.
SPELLED = {"inch": "in", "any small grain; the file does not say": "wheat"}


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "harvest"


@pytest.fixture(scope="module")
def manifest(folder):
    return {case["name"]: case for case in json.loads((folder / "manifest.json").read_bytes())}


def supplied(case, names):
    given = {name: case["may_supply"][name] for name in names}
    return {name.replace(" ", "_"): SPELLED.get(value, value) for name, value in given.items()}


def check(found, expected):
    points = found.points
    assert len(points) == expected["record_count"]
    median = points["wet_yield"][points["wet_yield"] > 0].median()
    assert median == pytest.approx(expected["median_yield_t_ha"], rel=0.01)
    centre = points.to_crs(4326).get_coordinates().mean()
    assert list(centre) == pytest.approx(expected["centroid_lon_lat"], abs=1e-4)
    if expected["median_moisture_pct"]:
        assert points["moisture"].median() == pytest.approx(expected["median_moisture_pct"], 0.01)
    if expected["harvest_date"]:
        assert found.result["harvest_date"] == expected["harvest_date"]
    if "header_off_records" in expected:
        assert (~points["header_on"]).sum() == expected["header_off_records"]


def test_every_case_is_tested(manifest):
    assert sorted(manifest) == sorted(CASES)


@pytest.mark.parametrize("name", CASES)
def test_case(name, manifest, folder, imported):
    case = manifest[name]
    path = folder / case["main_file"]
    if case["must_refuse"]:
        with pytest.raises(InputError, match="export the harvest as a shapefile"):
            imported(path)
        return
    for needed in case["must_refuse_without"]:
        with pytest.raises(InputError, match=f"Set `{needed.replace(' ', '_')}`"):
            imported(path, **supplied(case, case["may_supply"].keys() - {needed}))
    least = imported(path, **supplied(case, case["must_refuse_without"]))
    check(least, case["expected"])
    if case["crop"]:
        assert least.result["crop"] == case["crop"]
    if case["may_supply"]:
        check(imported(path, **supplied(case, case["may_supply"])), case["expected"])
    for other in case.get("other_files", []):
        check(imported(folder / other["file"]), other["expected"])


def test_each_season_of_one_table(manifest, folder, imported):
    case = manifest["argentina-corn-quintals"]
    for year, expected in case["expected"]["by_year"].items():
        result = imported(folder / case["main_file"], yield_unit="qq/ha", year=year).result
        assert result["points"] == expected["record_count"]
        assert result["median_yield"] == pytest.approx(expected["median_yield_t_ha"], rel=0.01)


def test_a_status_code_is_not_taken_for_two_combines(manifest, folder, imported):
    found = imported(folder / manifest["agleader-text-raw-corn"]["main_file"])
    assert found.points["machine"].isna().all()


@pytest.mark.parametrize("name", TWINS)
def test_german_log_matches_its_twin(name, shared_data, imported):
    field, crop = TWINS[name]
    found = imported(shared_data / "freising" / "raw_logs" / f"{name}.txt")
    twin = pd.read_csv(shared_data / "freising" / "yield_points" / f"{field}.csv")
    points = found.points
    assert found.result["crop"] == crop
    assert list(points["time"].dt.strftime("%Y-%m-%d")) == list(twin["date"])
    places = points.to_crs(4326).get_coordinates()
    np.testing.assert_allclose(places, twin[["lon", "lat"]], rtol=0, atol=1e-7)
    ours = points[["wet_yield", "moisture", "swath", "distance", "speed"]]
    theirs = twin[["wet_yield_t_ha", "moisture_pct", "swath_m", "distance_m", "speed_kmh"]]
    np.testing.assert_allclose(ours, theirs)
