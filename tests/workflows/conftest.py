"""A simulated farm, and its weekly update."""

import pytest
from support.learning import copied
from support.weekly import WEEKS

import yieldsat
from yieldsat.core.simulation import simulate_farm


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Two clients with two fields each, under a clear sky."""
    size = {"fields": 4, "field_ha": 3, "years": [2023], "standing_year": 2024, "cloudiness": 0}
    folder = tmp_path_factory.mktemp("weekly") / "farm"
    return simulate_farm(folder, products=("yield", "sentinel2"), **size)


@pytest.fixture
def farm(simulated, tmp_path):
    return copied(simulated, tmp_path / "farm")


@pytest.fixture
def update(farm, tmp_path):
    def run(as_of=WEEKS[0], **settings):
        return yieldsat.update_farm(farm.folder, as_of=as_of, output=tmp_path / "out", **settings)

    return run
