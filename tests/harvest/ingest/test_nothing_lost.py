"""Whatever happens to a writer, the farm stays whole, labels survive and a rerun completes."""

import os
import random
import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import geopandas as gpd
import pytest
from support import mishaps
from support.harvests import (
    add,
    contents,
    drive,
    map_of,
    rectangle,
    save,
    save_polygons,
    seasons_of,
    write_times,
)

import yieldsat
from yieldsat import InputError
from yieldsat.core.common.errors import OutputError
from yieldsat.core.farm.season import Review, save_review

STEPS = 24  # of the run below, at least


@pytest.fixture(scope="module")
def harvest(tmp_path_factory):
    """A farm with a label, and logs that enlarge that season and add another."""
    folder = tmp_path_factory.mktemp("harvest")
    logs, before, after = folder / "logs", folder / "before", folder / "after"
    fields = save_polygons(folder / "f.gpkg", [rectangle(width=200), rectangle(500)], field=[*"AB"])
    add(save(logs / "a.csv", drive()), before, fields=fields)
    save_review(before / "A_wheat_2023", Review(label="good"))
    save(logs / "b.csv", drive(100, start="2023-07-19 10:00"), drive(500, level=6))
    add(logs, shutil.copytree(before, after), fields=fields)
    return SimpleNamespace(logs=logs, fields=fields, before=before, after=contents(after))


@pytest.fixture
def farm(farm, harvest):
    return shutil.copytree(harvest.before, farm)


def assert_whole_and_completable(farm, harvest):
    for season in seasons_of(farm).values():
        assert not season.has("yield") or (map_of(season) > 0).any()
        assert not season.has("points") or len(gpd.read_file(season.path("points"))) >= 1000
    assert seasons_of(farm)["A_wheat_2023"].review.label == "good"
    yieldsat.list_seasons(farm, output=farm.parent / "seasons.gpkg")
    add(harvest.logs, farm, fields=harvest.fields)
    assert contents(farm) == harvest.after


@pytest.mark.parametrize("step", sorted(random.Random(0).sample(range(STEPS), 6)))
def test_a_kill(farm, harvest, step):
    kill = partial(mishaps.kill_at_step, step)
    assert mishaps.start(kill, harvest.logs, farm, fields=harvest.fields)() == "killed"
    assert_whole_and_completable(farm, harvest)


@mishaps.needs_size_limit
@pytest.mark.parametrize("size", [100, 5000, 150_000])
def test_a_full_disk(farm, harvest, size):
    full = partial(mishaps.fill_disk, size)
    outcome = mishaps.start(full, harvest.logs, farm, fields=harvest.fields)()
    assert outcome.startswith("OutputError: Cannot write")
    assert not list(farm.rglob(".partial-*"))
    assert_whole_and_completable(farm, harvest)


def test_two_writers(farm, harvest):
    writers = [mishaps.start(None, harvest.logs, farm, fields=harvest.fields) for _ in range(2)]
    assert [outcome() for outcome in writers] == ["done", "done"]
    assert contents(farm) == harvest.after


@pytest.mark.skipif(mishaps.WINDOWS, reason="chmod does not protect a folder on Windows")
def test_a_read_only_farm(harvest):
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        farm = shutil.copytree(harvest.before, folder / "farm")
        logs = shutil.copytree(harvest.logs, folder / "logs")
        before = write_times(farm)
        for path in [folder, farm, *farm.rglob("*")]:
            path.chmod(0o555)
        outcome = mishaps.start(mishaps.obey_permissions, logs, farm)()
        assert outcome.startswith(f"OutputError: Cannot write {farm}")
        assert write_times(farm) == before


def test_points_that_are_being_edited(farm, harvest):
    with closing(sqlite3.connect(farm / "A_wheat_2023" / "points.gpkg")) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        editor.execute("SELECT count(*) FROM points")
        with pytest.raises(OutputError, match="gpkg is being edited"):
            add(harvest.logs, farm, fields=harvest.fields)
    assert_whole_and_completable(farm, harvest)


def test_a_farm_of_a_newer_format(farm, harvest):
    (farm / "farm.json").write_text('{"format": 3}')
    before = write_times(farm)
    for run in (
        partial(add, harvest.logs, farm),
        partial(yieldsat.add_fields, harvest.fields, farm=farm),
        partial(yieldsat.list_seasons, farm, output=farm.parent / "list.gpkg"),
        partial(yieldsat.assess_quality, farm),
    ):
        with pytest.raises(InputError, match=r"has format 3.*Update YieldSAT"):
            run()
    assert write_times(farm) == before


@pytest.mark.parametrize("name", ["season.json", "review.json", "harvest.json", "yield.json"])
@pytest.mark.parametrize("text", ['{"cut', "[1]"])
def test_a_damaged_file_is_named_and_left_alone(farm, name, text):
    (farm / "A_wheat_2023" / name).write_text(text)
    with pytest.raises(InputError, match="A_wheat_2023"):
        yieldsat.assess_quality(farm)
    assert (farm / "A_wheat_2023" / name).read_text() == text


def test_only_long_abandoned_work_is_swept_away(farm, harvest):
    old, recent = farm / "A_wheat_2023" / ".partial-old", farm / ".partial-recent"
    old.mkdir(), recent.mkdir()
    os.utime(old, (0, 0))
    add(harvest.logs, farm)
    assert (old.exists(), recent.exists()) == (False, True)
