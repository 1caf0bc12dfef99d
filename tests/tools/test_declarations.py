"""What holds for every tool's declaration."""

import inspect
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from yieldsat.core.simulation import simulate_farm
from yieldsat.core.tools.catalogue import TOOLS

ROOT = Path(__file__).parents[2]
for_every_tool = pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)


def packages_after(code):
    code += "\nimport json, sys; print(json.dumps([*sys.modules]))"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    return {name.partition(".")[0] for name in json.loads(output.splitlines()[-1])}


@for_every_tool
def test_the_implementation_takes_exactly_what_is_declared(tool):
    names = [parameter.name for parameter in tool.parameters]
    assert len(names) == len(set(names))
    inspect.signature(tool.implementation()).bind(**dict.fromkeys(names))


@for_every_tool
def test_defaults_are_valid_and_help_names_only_its_own_parameters(tool):
    for parameter in tool.parameters:
        if not parameter.required:
            parameter.parse(None)
    texts = " ".join([tool.help, *(parameter.help for parameter in tool.parameters)])
    assert set(re.findall(r"`(\w+)`", texts)) <= {parameter.name for parameter in tool.parameters}


def test_help_loads_no_numerical_library():
    code = "from yieldsat.core.command import _parser; _parser().format_help()"
    assert not packages_after(code) & {"torch", "numpy", "pandas", "rasterio"}


def test_the_package_loads_no_numerical_library_until_the_api_is_used():
    code = "import yieldsat; yieldsat.train, yieldsat.__version__, dir(yieldsat)"
    assert not packages_after(code) & {"numpy", "pandas", "xarray"}
    assert "torch" not in packages_after("from yieldsat import harvest, load_model, open_farm")


def test_tools_without_a_model_do_not_load_torch():
    code = (
        "from yieldsat.core.tools.catalogue import TOOLS\n"
        "[tool.implementation() for tool in TOOLS.values() if tool.group != 'Model']"
    )
    packages = packages_after(code)
    assert "rasterio" in packages
    assert not packages & {"torch", "xarray"}


def test_a_forecast_without_a_model_does_not_load_torch(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=1, field_ha=1, years=(2023, 2024))
    given = {"farm": str(farm.folder), "output": str(tmp_path / "forecast.tif")}
    code = (
        "import yieldsat, yieldsat.core.learning.scouting.visits\n"
        f"assert yieldsat.predict(**{given!r})['seasons']"
    )
    assert "torch" not in packages_after(code)


def test_the_reference_page_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "tool_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), (
        "Run: python scripts/dev.py run python scripts/tool_reference.py"
    )


def test_each_name_in_a_condition_is_a_parameter_of_some_tool_that_has_the_condition():
    named, found = set(), set()
    for tool in TOOLS.values():
        names = {parameter.name for parameter in tool.parameters}
        for condition in (when for parameter in tool.parameters for when in parameter.when):
            named |= {(condition, name) for name in condition.names}
            found |= {(condition, name) for name in condition.names if name in names}
    assert named == found != set()


@for_every_tool
def test_no_two_parameters_share_a_label_and_a_region_is_called_a_client(tool):
    labels = {parameter.name: parameter.label.lower() for parameter in tool.parameters}
    assert len(set(labels.values())) == len(labels)
    for name, label in labels.items():
        assert "region" not in label
        assert ("client" in label) == (name in {"region", "regions", "client"})
