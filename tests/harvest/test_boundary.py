import numpy as np
import pytest
from support.combine import box, harvest, local, placed, together, uniform

from yieldsat.harvest import field_boundary

FIELD = box(0, 0, 300, 180)


def harvested_area(points):
    return field_boundary(points).geometry.item()


def mismatch(area):
    return area.symmetric_difference(FIELD).area / FIELD.area


def test_the_outline_is_the_ground_under_the_swaths():
    assert mismatch(harvested_area(harvest())) < 0.015


def test_a_log_without_a_swath_has_nearly_the_same_outline():
    assert mismatch(harvested_area(harvest().assign(swath=np.nan))) < 0.03


def test_stray_fixes_a_missed_pass_and_the_way_to_the_field_leave_no_trace():
    log = harvest(lanes=[lane for lane in range(30) if lane != 12])
    place = local(log)
    place[[50, 900, 2000]] = -5_300_000j, 40_000, 150 + 260j
    road = harvest(uniform, lanes=[3], length=400, machine="B")
    assert (
        mismatch(harvested_area(together(placed(log, place), placed(road, local(road) + 300))))
        < 0.02
    )


def test_a_pond_stays_a_hole():
    log = harvest()
    area = harvested_area(log[np.abs(local(log) - (150 + 90j)) > 30])
    assert len(area.interiors) == 1
    assert area.area == pytest.approx(FIELD.area - np.pi * 30**2, rel=0.02)


def test_a_field_of_one_pass_has_an_outline():
    assert harvested_area(harvest(lanes=[0])).area == pytest.approx(300 * 6, rel=0.1)
