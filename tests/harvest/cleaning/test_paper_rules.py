import numpy as np
import pandas as pd
import pytest
from support.combine import box, cleaned, harvest, local, placed, reasons, uniform


@pytest.fixture
def log():
    points = harvest(uniform, lanes=range(4), turns=False)
    return points.assign(wet_yield=np.linspace(7, 9, len(points)))


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("time", pd.Timestamp("1970-01-01"), "time"),
        ("time", pd.Timestamp("2099-07-20"), "time"),
        ("moisture", -1, "moisture"),
        ("moisture", 95, "moisture"),
        ("moisture", 0, "kept"),
        ("header_on", False, "header_up"),
        ("speed", 0, "standing"),
        ("wet_yield", np.nan, "no_yield"),
        ("wet_yield", -2, "no_yield"),
        ("wet_yield", 0, "zero_yield"),
        ("wet_yield", 20.1, "crop_maximum"),
        ("wet_yield", 19.9, "three_sigma"),
    ],
)
def test_each_rule_removes_its_point_alone(log, column, value, reason):
    log.loc[100, column] = value
    found = reasons(log, rules="paper")
    assert found[100] == reason
    assert (found.drop(100) == "kept").all()


@pytest.mark.parametrize("where", [np.nan, 4000, -5_300_000j])
def test_an_impossible_position_is_removed(log, where):
    place = local(log)
    place[100] = where
    assert cleaned(placed(log, place), rules="paper").counts == {"position": 1}


def test_three_sigma_is_applied_once(log):
    log.loc[:19, "wet_yield"], log.loc[20, "wet_yield"] = 19, 11
    found = reasons(log, rules="paper")
    assert (found[:20] == "three_sigma").all()
    assert found[20] == "kept"
    assert reasons(log[20:], rules="paper")[20] == "three_sigma"


def test_dates_without_times_and_absent_columns_remove_nothing(log):
    bare = log.assign(time=log["time"].dt.floor("D"), moisture=np.nan, swath=np.nan, speed=0.0)
    assert cleaned(bare.assign(header_on=pd.NA), rules="paper").counts == {}


def test_nothing_is_clipped_to_a_boundary(log):
    assert cleaned(log, box(0, 0, 50, 50), rules="paper").counts == {}
