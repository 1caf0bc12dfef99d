"""Outputs change whole or not at all, whatever holds them open or stops their writer."""

import os
import re
import shutil
import threading
from itertools import count

import pytest
from support.advice import stripes, write_map
from support.probes import PROBES
from support.sharing import needs_sharing_rules, obey_max_path, obey_windows_sharing

import yieldsat
from yieldsat.core.common import publishing
from yieldsat.core.common.errors import OutputError
from yieldsat.core.common.files import atomic_folder, write_bytes
from yieldsat.core.functions import as_function

misbehave = as_function(PROBES[2])
OLD = {"a.shp": "1", "a.dbf": "1", "a.qix": "1", "sub/b": "1", "obsolete": "1", "notes": "mine"}
NEW = {"a.shp": "2", "a.dbf": "2", "sub/b": "2", "new/c": "2"}


@pytest.fixture
def windows(monkeypatch):
    obey_windows_sharing(monkeypatch, os.getpid())


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(publishing, "PATIENCE_SECONDS", 0.1)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def texts_in(folder):
    files = files_in(folder).items()
    return {name: content.decode() for name, content in files if not name.startswith(".")}


def write(folder, texts):
    with atomic_folder(folder, ["obsolete"]) as staging:
        for name, text in texts.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


@needs_sharing_rules
def test_with_any_file_held_open_a_prescription_stays_wholly_old(tmp_path, windows, impatient):
    source, output = write_map(tmp_path / "north.tif", stripes(6, 8, 10)), tmp_path / "out"
    yieldsat.prescription(input=source, removal=20, output=output)
    old = files_in(output)
    assert {"Rx/north.shp", "Rx/north.dbf", "TASKDATA/TASKDATA.XML"} <= old.keys()
    for name in old:
        message = re.escape(f"{output / name}: it is open")
        with (output / name).open("rb"), pytest.raises(OutputError, match=message):
            yieldsat.prescription(input=source, removal=30, output=output)
        assert files_in(output) == old
    yieldsat.prescription(input=source, removal=30, output=output)
    assert files_in(output)["Rx/north.dbf"] != old["Rx/north.dbf"]


@needs_sharing_rules
def test_a_file_that_a_scanner_holds_for_a_moment_is_replaced(tmp_path, windows):
    write_bytes(tmp_path / "map.tif", b"old")
    threading.Timer(0.2, (tmp_path / "map.tif").open("rb").close).start()
    write_bytes(tmp_path / "map.tif", b"new")
    assert files_in(tmp_path) == {"map.tif": b"new"}


@needs_sharing_rules
def test_an_open_output_is_refused_before_the_work(tmp_path, windows, impatient):
    write_bytes(path := tmp_path / "map.tif", b"old")
    with path.open("rb"), pytest.raises(OutputError, match=r"map\.tif: it is open"):
        misbehave("fail", output=path)


@pytest.mark.parametrize(
    ("length", "name"), [(240, "a.json"), (220, "a-rather-long-name.json"), (220, "fields-2.gpkg")]
)
def test_a_path_too_long_for_windows_is_named_as_the_cause(tmp_path, monkeypatch, length, name):
    (folder := tmp_path / "x".ljust(length - len(str(tmp_path)) - 1, "x")).mkdir()
    obey_max_path(monkeypatch)
    with pytest.raises(OutputError, match=f"{name}: its path is too long"):
        write_bytes(folder / name, b"")
    assert not any(folder.iterdir())


def test_a_move_that_fails_at_any_step_is_undone(tmp_path, monkeypatch, impatient):
    replace = os.replace
    write(tmp_path, OLD)
    for step in count():
        moves = []

        def refuse_one(source, target, moves=moves, step=step):
            if (source, target) not in moves:
                moves.append((source, target))
            if moves.index((source, target)) == step:
                raise PermissionError(13, "Access is denied")
            replace(source, target)

        monkeypatch.setattr(os, "replace", refuse_one)
        try:
            write(tmp_path, NEW)
        except OutputError:
            assert files_in(tmp_path).keys() == OLD.keys()
            assert texts_in(tmp_path) == OLD
        else:
            break
    assert step > len(OLD) + len(NEW)
    assert texts_in(tmp_path) == NEW | {"notes": "mine"}


def test_a_kill_at_any_step_mixes_nothing_and_the_next_write_completes_it(
    tmp_path, monkeypatch, impatient
):
    """A copy taken before each move is what a kill at that moment would leave."""
    replace, folder, copies = os.replace, tmp_path / "out", []
    write(folder, OLD)

    def copy_and_replace(source, target):
        copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_replace)
        write(folder, NEW)
    outcomes = []
    for copy in copies:
        assert not {"1", "2"} <= set(texts_in(copy).values())
        with atomic_folder(copy):
            outcomes.append([OLD, NEW | {"notes": "mine"}].index(texts_in(copy)))
    assert set(outcomes) == {0, 1}
