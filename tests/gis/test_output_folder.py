import os
from itertools import count
from pathlib import Path

import pytest
import shapely
from support.harvests import add, drive, save
from support.sharing import needs_sharing_rules, obey_windows_sharing

import yieldsat
from yieldsat.core.common import publishing
from yieldsat.core.common.errors import OutputError
from yieldsat.core.common.files import fingerprint, read_json, write_json
from yieldsat.core.gis.output_folder import output_folder, set_aside_changes

FIELDS = [("North", shapely.box(11, 48, 11.01, 48.01))]


def hand_over(folder, files, subject="Meyer"):
    with output_folder(folder, "tool", subject, FIELDS, "another's files") as temporary:
        for name, text in files.items():
            (temporary / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_rerun_cut_off_at_any_step_leaves_the_folder_whole(tmp_path, monkeypatch):
    old, new = {"a": "1", "b": "1", "stale": "1"}, {"a": "2", "b": "2", "c": "2"}
    rename, outcomes = Path.replace, []
    for step in count():
        hand_over(tmp_path, old)
        steps = count()

        def rename_until_stopped(source, target, steps=steps, step=step):
            if next(steps) == step:
                raise KeyboardInterrupt
            return rename(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", rename_until_stopped)
            try:
                hand_over(tmp_path, new)
                break
            except KeyboardInterrupt:
                outcomes.append([old, new].index(contents(tmp_path)))
    assert set(outcomes) == {0, 1}


@needs_sharing_rules
@pytest.mark.parametrize("held", ["fields.xlsx", "report.pdf"])
def test_an_open_file_is_named_and_no_edited_file_is_renamed(tmp_path, monkeypatch, held):
    hand_over(tmp_path, {"fields.xlsx": "1", "report.pdf": "1"})
    (tmp_path / "fields.xlsx").write_text("mine")
    obey_windows_sharing(monkeypatch, os.getpid())
    monkeypatch.setattr(publishing, "PATIENCE_SECONDS", 0.1)
    with (tmp_path / held).open("rb"):
        with pytest.raises(OutputError, match=f"{held}: it is open"):
            set_aside_changes(tmp_path, "tool")
        with pytest.raises(OutputError, match=f"{held}: it is open"):
            hand_over(tmp_path, {"fields.xlsx": "2", "report.pdf": "2"})
    assert contents(tmp_path) == {"fields.xlsx": "mine", "report.pdf": "1"}


def test_a_folder_of_the_first_release_is_replaced(tmp_path):
    hand_over(tmp_path, {"a": "1"})
    record = read_json(tmp_path / ".tool.json")
    write_json(tmp_path / ".tool.json", {"subject": fingerprint("Meyer"), "files": record["files"]})
    hand_over(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "2"}


@pytest.mark.parametrize("client", [None, "Smith"])
def test_one_farms_pack_never_replaces_another_of_the_same_names(tmp_path, client):
    pack = {"output": tmp_path / "pack", "client": client}
    for name, east in (("a", 0), ("b", 3000)):
        add(save(tmp_path / f"logs-{name}" / "North.csv", drive(east)), tmp_path / name)
    yieldsat.field_report(tmp_path / "a", **pack)
    report = (tmp_path / "pack" / "report.pdf").read_bytes()
    with pytest.raises(OutputError, match="another client's pack"):
        yieldsat.field_report(tmp_path / "b", **pack)
    assert (tmp_path / "pack" / "report.pdf").read_bytes() == report
    add(save(tmp_path / "South.csv", drive(500, start="2024-07-20 10:00")), tmp_path / "a")
    yieldsat.field_report(tmp_path / "a", **pack)
    assert (tmp_path / "pack" / "report.pdf").read_bytes() != report


def test_of_two_writers_for_two_clients_the_later_is_refused(tmp_path):
    with (
        pytest.raises(OutputError, match="another's files"),
        output_folder(tmp_path, "tool", "Rival", FIELDS, "another's files") as temporary,
    ):
        (temporary / "rival").write_text("1")
        hand_over(tmp_path, {"meyer": "1"})
    assert contents(tmp_path) == {"meyer": "1"}


@pytest.mark.parametrize("record", ["[]", '{"files": 1}'])
def test_a_damaged_record_replaces_nothing(tmp_path, record):
    hand_over(tmp_path, {"a": "1"})
    (tmp_path / ".tool.json").write_text(record)
    with pytest.raises(OutputError, match="would be lost"):
        hand_over(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "1"}
