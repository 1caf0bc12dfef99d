"""Rows, logs and ground that occur twice."""

import numpy as np
import pandas as pd
import pytest
from support.combine import START, harvest, together, uniform
from support.harvests import YIELD, add, drive, save

import yieldsat
from yieldsat.core.harvest.merging import merge_logs

REPEATS = {
    "appended": lambda log: pd.concat([log, log]),
    "row by row": lambda log: log.iloc[np.repeat(np.arange(len(log)), 2)],
    "in part": lambda log: pd.concat([log, log.iloc[100:400]]),
}


@pytest.mark.parametrize("repeat", REPEATS.values(), ids=REPEATS)
@pytest.mark.parametrize("dropped", [[], ["Time", "Distance (m)"]], ids=["timed", "bare"])
def test_repeated_rows_count_once(tmp_path, repeat, dropped):
    log = drive().drop(columns=dropped)
    (single,), (season,) = (
        add(save(tmp_path / f"{n}.csv", rows), tmp_path / f"{n}", date="2023-07-20")["seasons"]
        for n, rows in enumerate([log, repeat(log)])
    )
    assert season["logged_tonnes"] == single["logged_tonnes"]
    assert "repeat an earlier row" in " ".join(season["notes"])


@pytest.mark.parametrize("repeat", REPEATS.values(), ids=REPEATS)
def test_and_in_the_step_tools(saved, tmp_path, repeat):
    points = saved(repeat(harvest(uniform, turns=False, noise=0)).reset_index(drop=True))
    result = yieldsat.calibrate_harvest(points, weighed_tonnes=45, output=tmp_path / "out.gpkg")
    assert result["logged_tonnes"] == pytest.approx(8 * 5.4)


def test_a_monitor_that_logs_faster_than_its_receiver_loses_no_row(tmp_path):
    log = REPEATS["row by row"](drive()).assign(**{"Distance (m)": 1.0})
    assert len(yieldsat.harvest.read(save(tmp_path / "a.csv", log))) == len(log)


def test_of_many_overlapping_logs_each_stretch_comes_from_the_last():
    whole = harvest(turns=False)
    logs = [(f"{n}", whole[400 * n : 400 * n + 1200].assign(pass_id=n)) for n in range(13)]
    merged, repeats = merge_logs(logs)
    assert merged["time"].equals(whole["time"])
    assert list(merged["pass_id"]) == list(np.minimum(np.arange(6000) // 400, 12))
    assert repeats == 13 * 1200 - 6000


def cuts(**labels):
    """Three harvests of one hectare, at 2, 3 and 4 t/ha, on lanes that drift by 0.7 m."""
    logs = [
        drive(0.7 * n, level=2 + n, **{name: values[n] for name, values in labels.items()})
        for n in range(3)
    ]
    return pd.concat(logs)


def medians(points):
    return [round(part["wet_yield"].median()) for part in yieldsat.harvest.split(points)]


def test_cuts_are_split_by_their_dates(tmp_path):
    log = cuts(start=["2023-05-10 10:00", "2023-06-12 10:00", "2023-07-20 10:00"])
    assert medians(yieldsat.harvest.read(save(tmp_path / "a.csv", log))) == [2, 3, 4]


def test_or_by_a_column_that_names_them(tmp_path):
    log = save(tmp_path / "a.csv", cuts(Cut=["H1", "H2", "H3"]).drop(columns="Time"))
    assert medians(yieldsat.harvest.read(log)) == [2, 3, 4]
    assert medians(yieldsat.harvest.read(log, field="H2")) == [3]


@pytest.mark.parametrize("dropped", [["Time"], ["Time", "Swath (m)", "Distance (m)"]])
def test_cuts_that_nothing_tells_apart_make_no_map(tmp_path, dropped):
    points = yieldsat.harvest.read(save(tmp_path / "a.csv", cuts().drop(columns=dropped)))
    with pytest.raises(yieldsat.InputError, match="harvested more than once"):
        yieldsat.harvest.clean(points)
    with pytest.raises(yieldsat.InputError, match="harvested more than once"):
        yieldsat.harvest.rasterize(points, column="wet_yield")


def test_a_field_finished_weeks_later_is_one_harvest():
    later = harvest(lanes=range(1, 30, 2), start=START + pd.Timedelta(days=20))
    assert len(yieldsat.harvest.split(together(harvest(lanes=range(0, 30, 2)), later))) == 1


def test_a_swath_set_far_too_wide_is_no_second_harvest(tmp_path):
    log = drive(width=200).assign(**{"Swath (m)": 16.0})
    kept = yieldsat.harvest.clean(yieldsat.harvest.read(save(tmp_path / "a.csv", log)))
    assert kept["wet_yield"].median() == pytest.approx(log[YIELD].median(), rel=0.05)


def test_the_shared_case_of_four_cuts(shared_data):
    points = yieldsat.harvest.read(shared_data / "cases" / "several-cuts-one-file" / "cuts.txt")
    found = sorted(part["wet_yield"].median() for part in yieldsat.harvest.split(points))
    assert found == pytest.approx([2.15, 2.37, 2.8, 3.88], abs=0.01)
