"""A farm of format 1 opens whole, and moves to the ledger at its first change.

Release 0.1.0 made the archive from simulated logs. It has a traced season of two files with a
label, notes, corrections and an exclusion; a drawn one with a ticket; and two standing ones that
overlap, each with a made-up forecast.
"""

import json
import shutil
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import shapely
from support import mishaps
from support.harvests import add, drive, rectangle, save, save_polygons, seasons_of, write_times
from support.invariants import assert_no_ground_is_used_twice, state

import yieldsat
from yieldsat.core.harvest.ingest import placement
from yieldsat.core.harvest.ingest.add_fields import add_fields


def unpacked(folder):
    shutil.unpack_archive(Path(__file__).with_name("format_1_edited.zip"), folder)
    return folder


def kept_files(farm):
    names = ("review.json", "prediction.json", "prediction.tif")
    return {
        path.relative_to(farm): content_of(path)
        for name in names
        for path in farm.glob(f"*/{name}")
    }


def content_of(path):
    """A forecast gains a note of what it was made from."""
    if path.name == "prediction.json":
        return json.loads(path.read_bytes()) | {"made_from": None}
    return path.read_bytes()


@pytest.fixture
def unrelated(tmp_path):
    details = {"field": ["Far"], "crop": "oats", "seeding_date": "2024-03-20"}
    return save_polygons(tmp_path / "far.gpkg", [rectangle(5000)], **details)


def test_it_opens_without_being_changed(farm, tmp_path):
    before = write_times(unpacked(farm))
    assert yieldsat.list_seasons(farm, output=tmp_path / "list.gpkg")["count"] == 4
    assert write_times(farm) == before


@pytest.mark.parametrize("on_another_system", [False, True])
def test_its_first_change_keeps_everything(farm, unrelated, monkeypatch, on_another_system):
    def with_other_last_digits(folder, outline, make=placement.make_season, **details):
        return make(folder, shapely.transform(outline, lambda xy: np.nextafter(xy, 0)), **details)

    if on_another_system:
        monkeypatch.setattr(placement, "make_season", with_other_last_digits)
    seasons, figures, files = seasons_of(unpacked(farm)), state(farm), kept_files(farm)
    yieldsat.add_fields(unrelated, farm=farm)
    assert json.loads((farm / "farm.json").read_bytes()) == {"format": 2}
    assert {name: seasons_of(farm)[name] for name in seasons} == seasons
    assert [row for row in state(farm) if row["what"][0] != "Far"] == figures
    assert kept_files(farm) == files
    assert not (farm / "retired").exists()


def test_its_sources_and_decisions_live_on(farm, stick, tmp_path):
    unpacked(farm)
    add(save(stick / "c.csv", drive(300, width=50, length=50, level=7)), farm)
    drawn = seasons_of(farm)["Drawn_wheat_2023"]
    assert (str(drawn.seeding_date), drawn.record("yield")["points"]) == ("2022-10-07", 250)
    assert drawn.record("yield")["logged_tonnes"] == pytest.approx(1.75, rel=0.01)
    assert drawn.record("yield")["mapped_tonnes"] == pytest.approx(1.7 * 82 / 85)

    halves = [rectangle(east, width=50, length=50) for east in (0, 50)]
    yieldsat.edit_seasons(
        farm, labels="bad", boundary=save_polygons(tmp_path / "halves.gpkg", halves)
    )
    yieldsat.remove_seasons(farm, fields="Old")
    parts = [season for season in seasons_of(farm).values() if season.review.label == "bad"]
    assert [(part.crop, part.region, part.review.notes) for part in parts] == [
        ("rye", "Huber", "Hail")
    ] * 2
    assert sorted(len(part.review.excluded) for part in parts) == [0, 1]
    assert_no_ground_is_used_twice(farm)


def test_a_kill_at_any_step_of_the_migration_loses_nothing(unrelated, tmp_path):
    yieldsat.add_fields(unrelated, farm=unpacked(tmp_path / "whole"))
    expected = (
        state(tmp_path / "whole"),
        kept_files(tmp_path / "whole"),
        list(seasons_of(tmp_path / "whole")),
    )
    for step in count():
        farm = unpacked(tmp_path / str(step))
        kill = partial(mishaps.kill_at_step, step)
        if mishaps.start(kill, tool=add_fields, input=unrelated, farm=farm)() == "done":
            break
        assert [row for row in state(farm) if row["what"][0] != "Far"] == [
            row for row in expected[0] if row["what"][0] != "Far"
        ]
        yieldsat.add_fields(unrelated, farm=farm)
        assert (state(farm), kept_files(farm), list(seasons_of(farm))) == expected
    assert step > 10
