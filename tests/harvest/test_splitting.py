import pandas as pd
import pytest
from support.harvests import drive, save

import yieldsat
from yieldsat.core.harvest.point_table import PointTable
from yieldsat.core.harvest.splitting import split_fields


def sizes(tmp_path, *logs):
    points = yieldsat.harvest.read(save(tmp_path / "a.csv", *logs))
    return sorted(len(rows) for rows, _ in split_fields(PointTable.from_layer(points), []))


@pytest.mark.parametrize("width", [5, 10, 15])
@pytest.mark.parametrize("east", [160, 2500])
def test_a_narrow_strip_is_a_field_of_its_own(tmp_path, width, east):
    strip = drive(east, width=width, length=300, level=5, start="2023-07-20 14:00")
    assert sizes(tmp_path, drive(), strip) == [len(strip), len(drive())]


def test_also_in_a_log_of_strips_alone(tmp_path):
    second = drive(500, width=10, length=400, start="2023-07-20 14:00")
    assert sizes(tmp_path, drive(width=10, length=300), second) == [300, 400]


def test_a_road_is_no_field(tmp_path):
    road = drive(500, width=5, length=1000, start="2023-07-20 14:00")
    emptying = drive(500, width=5, length=1000, start="2023-07-20 14:00", level=0.3)
    fast = road[::3].assign(**{"Distance (m)": 6.0})
    fast["Time"] = pd.date_range("2023-07-20 14:00", periods=len(fast), freq="s")
    for way in (emptying, fast):
        assert len(sizes(tmp_path, drive(), way)) == 1
