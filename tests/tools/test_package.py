"""The plugin's ZIP."""

import runpy
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

package = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/package.py")))


@pytest.fixture(scope="module")
def files():
    return package.contents()


def test_the_zip_meets_the_sites_rules(files, tmp_path):
    assert list(package.objections(files)) == []
    with zipfile.ZipFile(package.write_zip(files, tmp_path)) as archive:
        names = archive.namelist()
        pins = archive.read("yieldsat/constraints.txt").decode().split()
    assert {name.partition("/")[0] for name in names} == {"yieldsat"}
    assert "yieldsat/resources/models/harvest_to_raster.model3" in names
    assert not [name for name in names if "/tests/" in name or name.endswith(".pyc")]
    assert "torch==2.13.0" in pins


def test_each_rule_can_refuse_a_zip():
    found = "\n".join(
        package.objections(
            {
                "metadata.txt": b"[general]\nname=YieldSAT\n",
                "library.so": bytes(package.MAX_BYTES),
                "plugin.py": b"import pickle\n",
            }
        )
    )
    for objection in ("lacks tracker", "library.so is binary", "larger than", "plugin.py:1: B403"):
        assert objection in found
