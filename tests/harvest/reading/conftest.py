from types import SimpleNamespace

import numpy as np
import pytest
from support import logs

import yieldsat
from yieldsat.core.harvest.points import read_points


@pytest.fixture
def truth():
    return logs.harvest()


@pytest.fixture
def imported(tmp_path, caplog):
    """Runs import_harvest, and gives its results, points, warnings and evidence by role."""

    def run(path, **parameters):
        caplog.clear()
        result = yieldsat.import_harvest(path, output=tmp_path / "imported.gpkg", **parameters)
        return SimpleNamespace(
            result=result,
            points=read_points(result["output"]),
            warnings=" ".join(
                record.message for record in caplog.records if record.name == "yieldsat"
            ),
            evidence={item["role"]: item for item in result["columns"]},
        )

    return run


@pytest.fixture
def matches():
    """Asserts that points are the simulated harvest: place, wet yield and the named columns."""

    def check(points, truth, *columns):
        places = points.to_crs(4326).get_coordinates()
        np.testing.assert_allclose(places, truth[["lon", "lat"]], rtol=0, atol=2e-7)
        np.testing.assert_allclose(points["wet_yield"], truth["wet"], rtol=2e-3)
        for name in columns:
            if name == "time":
                assert list(points["time"]) == list(truth["time"])
            else:
                np.testing.assert_allclose(points[name], truth[name], rtol=2e-3)

    return check


@pytest.fixture
def tasks(truth, tmp_path):
    logged = [(84, "DET1", 1e5 * truth.wet), (99, "DET1", 1e4 * truth.moisture), (67, "DET1", 9000)]
    return logs.task_set(tmp_path / "stick" / "TASKDATA", truth, logged)
