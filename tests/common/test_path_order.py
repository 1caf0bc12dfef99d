"""Results that follow the order of file names are the same on every system."""

from pathlib import PurePosixPath, PureWindowsPath

import pytest

from yieldsat.core.common.files import fingerprint
from yieldsat.core.common.paths import sorted_paths
from yieldsat.core.farm.store import Farm
from yieldsat.core.harvest.ingest.source_files import RunOptions, triage
from yieldsat.core.harvest.reading import find_logs

# Ignoring case, as Windows does, would put "Zell" last.
NAMES = ["Zell", "_west", "acker"]


def write(paths):
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(path.name)
    return paths


@pytest.mark.parametrize("flavour", [PurePosixPath, PureWindowsPath])
def test_paths_sort_by_folder_with_capitals_first(flavour):
    paths = [flavour(name) for name in ("Z/b", "a/Z", "a/b", "a b/a", "aB/a")]
    assert sorted_paths(reversed(paths)) == paths


def test_seasons(tmp_path):
    write([tmp_path / name / "season.json" for name in NAMES])
    assert [folder.name for folder in Farm(tmp_path).season_folders()] == NAMES


def test_logs(tmp_path):
    logs = write([tmp_path / f"{name}.csv" for name in NAMES])
    assert find_logs([tmp_path]) == logs


def test_the_digest_by_which_a_farm_knows_a_task_set(tmp_path):
    members = write([tmp_path / name for name in ("TASKDATA.XML", "TLG00001.BIN", "notes.txt")])
    paths = {"set": members[0]}
    [file] = triage(paths, paths, RunOptions({}, {}, {}), None, []).to_read
    assert file.digest == fingerprint(*members)
