"""A kill or a full disk leaves whole seasons and whole exports, and a rerun completes."""

import shutil
from functools import partial

import numpy as np
import pytest
from support import dataset, mishaps

import yieldsat
from yieldsat.core.dataset.importing import import_yieldsat
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.farm.store import Farm
from yieldsat.core.workflows.dataset import export_yieldsat

NEW = "Germany_DUP3_farm1_field7_wheat_2020"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A farm with a labelled season, and a dataset in which that has changed and one is new."""
    root = tmp_path_factory.mktemp("mishaps")
    folder = dataset.field_folder(root / "raw", days=["20190402"])
    yieldsat.import_yieldsat(root / "raw", farm=root / "farm")
    save_review(root / "farm" / dataset.NAME, Review(label="bad"))
    mean = np.full(dataset.SHAPE, 5, "float32")
    dataset.write_tiff(folder / dataset.YIELD_FILE.format("mean"), mean, -1)
    dataset.field_folder(root / "raw", NEW, days=["20200402"])
    return root


@pytest.mark.parametrize(
    ("mishap", "outcome"),
    [
        *((partial(mishaps.kill_at_step, step), "killed") for step in (9, 55, 70)),
        pytest.param(
            partial(mishaps.fill_disk, 4000),
            "OutputError: Cannot write",
            marks=mishaps.needs_size_limit,
        ),
    ],
)
def test_an_import(root, tmp_path, mishap, outcome):
    farm = shutil.copytree(root / "farm", tmp_path / "farm")
    started = mishaps.start(mishap, tool=import_yieldsat, input=root / "raw", farm=farm)
    assert started().startswith(outcome)
    for season in Farm.open(farm).seasons():
        assert all(map(season.has, ("yield", "sentinel2", "weather", "soil", "terrain")))
    yieldsat.import_yieldsat(root / "raw", farm=farm)
    new, changed = Farm.open(farm).seasons()
    assert (new.id, changed.record("yield")["mean"], changed.review.label) == (NEW, 5, "bad")


@mishaps.needs_size_limit
@pytest.mark.parametrize(
    ("format", "room"), [("fields", 2000), ("steps", 2000), ("steps", 500_000)]
)
def test_an_export_to_a_full_disk(root, tmp_path, format, room):
    settings = {"farm": root / "farm", "format": format, "output": tmp_path, "provider": "OWN"}
    outcome = mishaps.start(partial(mishaps.fill_disk, room), tool=export_yieldsat, **settings)()
    assert outcome.startswith("OutputError: Cannot write")
    assert not list(tmp_path.iterdir())
