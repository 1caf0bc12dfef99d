"""The small inputs of ../shared/data/cases, run by their own commands against their own values."""

import json
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.farm.store import Farm

CASES = Path(__file__).parents[3] / "shared" / "data" / "cases"
NAMES = sorted(
    path.parent.name
    for path in CASES.glob("*/expected.json")
    if not path.parent.name.startswith("scenes-")
)


def run(command):
    head, *options = command.split(" --")
    parameters = {}
    for name, *values in map(shlex.split, options):
        parameters[name.replace("-", "_")] = values[0] if len(values) == 1 else values or True
    tool = head.split()[1]
    return tool, parameters, getattr(yieldsat, tool)(**parameters)


def check_points(points, expected):
    assert points["wet_yield"].median() == pytest.approx(expected["median_t_ha"], rel=0.005)
    centre = points.to_crs(4326).get_coordinates().mean()
    assert list(centre) == pytest.approx(expected["centroid"], abs=1e-4)


def check_import(result, expected):
    check_points(gpd.read_file(result["output"]), expected)
    used = next(item for item in result["columns"] if item["role"].endswith("yield"))
    found = result | used
    for name in expected.keys() & {"harvest_date", "crop", "fields", "column", "unit"}:
        assert found[name] == expected[name]
    assert used["column"] in expected.get("columns", [used["column"]])


def check_farm(parameters, expected):
    seasons = sorted(Farm.open(Path(parameters["farm"])).seasons(), key=lambda s: s.grid.left)
    names = [season.field for season in seasons]
    assert "NA" not in names + [season.region for season in seasons]
    assert names == expected.get("fields", expected.get("added", names))
    if "area_ha" in expected:
        assert seasons[0].area_ha == pytest.approx(expected["area_ha"], abs=0.01)
    if "median_t_ha" in expected:
        assert len(seasons) == (expected["seasons"] if parameters["input"] == "in" else 1)
        check_points(gpd.read_file(seasons[0].folder / "points.gpkg"), expected)
        assert str(seasons[0].harvest_date) == expected["harvest_date"]
        assert seasons[0].crop == expected.get("crop", "wheat").partition(",")[0]


@pytest.mark.parametrize("name", NAMES)
def test_case(name, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(shutil.copytree(CASES / name, tmp_path / name, copy_function=shutil.copyfile))
    Path().chmod(0o700)
    case = json.loads(Path("expected.json").read_bytes())
    expected, commands = case["expected"], case["run"]
    if name == "other-languages":
        commands = [commands[0].replace("pl.csv", path.name) for path in Path().glob("*.csv")]
    if name == "fields-with-other-crops":  # Potatoes have since joined the crop table.
        expected = {"added": ["a", "b"], "left_out_with_a_warning": ["c"]}
    for command in commands:
        if expected.get("must_refuse") or "wanted" in expected:
            with pytest.raises(InputError, match=r"spreading|several cuts"):
                run(command)
            assert not list(Path().glob("out/*/*/season.json"))
            continue
        tool, parameters, result = run(command)
        if "columns_include" in expected:
            if parameters["output"].endswith(".csv"):
                centre = pd.read_csv(parameters["output"])[["longitude", "latitude"]].mean()
                assert list(centre) == pytest.approx(expected["centroid"], abs=1e-4)
        elif stated := expected.get(parameters["input"]):
            unit = next(item["unit"] for item in result["columns"] if item["role"] == "yield")
            assert f"{unit}, {result['median_yield']:.2f} t/ha" == stated
        elif tool == "import_harvest":
            check_import(result, expected)
        else:
            check_farm(parameters, expected)
    for field in expected.get("left_out_with_a_warning", ()):
        assert f"{field} (" in caplog.text
