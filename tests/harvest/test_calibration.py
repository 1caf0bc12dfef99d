import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from support.combine import CRS, START, box, cleaned, harvest, patchy, together, uniform

import yieldsat
from yieldsat.core.harvest.boundary import logged_area
from yieldsat.core.harvest.calibration import traced_field
from yieldsat.core.harvest.point_table import PointTable
from yieldsat.core.harvest.points import read_points
from yieldsat.harvest import calibrate as level
from yieldsat.harvest import clean, field_boundary

NEXT_DAY = START + pd.Timedelta(days=1)
HECTARES = 300 * 180 / 1e4


def two_combines(block, *, truth=patchy, delay=0, gain=1.15, **second):
    """They take turns every `block` lanes, and the second reads `gain` times too high."""
    lanes, others = ([n for n in range(30) if n // block % 2 == turn] for turn in (0, 1))
    first = harvest(truth, lanes=lanes, delay=delay, turns=False).assign(second=False)
    other = harvest(truth, lanes=others, delay=delay, turns=False, gain=gain, seed=1, **second)
    return together(first, other.assign(second=True))


def step(points):
    sums = points.groupby("second")[["wet_yield", "truth"]].sum()
    first, second = sums["wet_yield"] / sums["truth"]
    return second / first


@pytest.mark.parametrize(
    ("block", "second"),
    [(block, {"machine": "B"}) for block in (1, 4, 15)]
    + [(block, {"start": NEXT_DAY}) for block in (1, 4)],
)
def test_combines_and_days_15_percent_apart_are_levelled_within_2(block, second):
    points = cleaned(two_combines(block, **second)).kept
    levelled = level(points)
    assert step(points) == pytest.approx(1.15, abs=0.005)
    assert step(levelled) == pytest.approx(1, abs=0.02)
    assert levelled["wet_yield"].sum() == pytest.approx(points["wet_yield"].sum())


@pytest.mark.parametrize("block", [10, 15], ids=["in the middle", "at the side"])
def test_a_block_that_was_cut_on_another_day_keeps_its_yield(block):
    points = two_combines(block, truth=uniform, gain=0.88, start=NEXT_DAY)
    assert step(level(points)) == pytest.approx(0.88, abs=0.005)


def test_nor_is_it_levelled_where_two_combines_cut_it():
    shifts = [(START, 0, 1), (NEXT_DAY, 16, 0.88)]
    logs = [
        harvest(uniform, lanes=range(lane + n, lane + 16, 2), machine=name, start=day, gain=gain)
        for day, lane, gain in shifts
        for n, name in enumerate("AB")
    ]
    points = together(*logs).query("header_on")
    levelled = level(points.assign(second=points["lane"] >= 16))
    assert step(levelled) == pytest.approx(0.88, abs=0.01)


@pytest.mark.parametrize("column", ["variety", "product"])
@pytest.mark.parametrize("second", [{"machine": "B"}, {"start": NEXT_DAY}])
@pytest.mark.parametrize(("name", "expected"), [("Kerubino", 0.88), ("RGT-REFORM", 1)])
def test_varieties_are_never_levelled(column, second, name, expected):
    points = two_combines(2, gain=0.88, **second)
    points[column] = points["second"].map({False: "RGT Reform", True: name})
    assert step(level(points)) == pytest.approx(expected, abs=0.01)


def test_a_day_is_levelled_beside_a_second_combine():
    shifts = [("A", START, 1), ("B", START, 1.15), ("A", NEXT_DAY, 0.9), ("B", NEXT_DAY, 1.15)]
    logs = [
        harvest(lanes=range(n, 32, 4), machine=name, start=start, gain=gain, turns=False, seed=n)
        for n, (name, start, gain) in enumerate(shifts)
    ]
    points = level(together(*logs))
    gains = (points["wet_yield"] / points["truth"]).groupby(points["lane"] % 4).mean()
    assert gains.max() / gains.min() < 1.02


def test_passes_of_half_a_swath_neither_hide_a_step_nor_make_one():
    for gain in (1, 1.15):
        points = two_combines(4, gain=gain, machine="B")
        points.loc[points["lane"].isin([4, 10, 21]), ["wet_yield", "truth"]] *= 0.6
        assert step(level(points)) == pytest.approx(1, abs=0.02)


def test_a_day_that_ends_on_half_a_swath_is_not_levelled():
    points = two_combines(15, gain=1, start=NEXT_DAY)
    points.loc[points["lane"] == 14, "wet_yield"] *= 0.7
    assert list(level(points).attrs["factors"].values()) == [1, 1]


def test_better_ground_is_not_mistaken_for_a_better_combine():
    points = two_combines(15, truth=lambda place: 6 + place.imag / 60, gain=1, machine="B")
    assert list(level(points).attrs["factors"].values()) == [1, 1]


def test_wetter_grain_is_not_mistaken_for_a_higher_reading():
    points = two_combines(4, gain=85 / 75, start=NEXT_DAY)
    points.loc[points["second"], "moisture"] = 25
    assert list(level(points).attrs["factors"].values()) == [1, 1]


def test_a_log_without_machines_or_times_stays_as_it_is():
    points = harvest(machine=None).assign(time=pd.NaT)
    assert level(points)["wet_yield"].equals(points["wet_yield"])


@pytest.fixture
def calibrate(saved, tmp_path):
    def run(points, boundary=True, **parameters):
        if boundary:
            parameters["boundary"] = saved(
                gpd.GeoDataFrame(geometry=[box(0, 0, 300, 180)], crs=CRS)
            )
        output = tmp_path / "calibrated.gpkg"
        results = yieldsat.calibrate_harvest(input=saved(points), output=output, **parameters)
        return read_points(output), results

    return run


@pytest.mark.parametrize("boundary", [True, False])
def test_the_map_adds_up_to_the_weighed_total(calibrate, boundary):
    log = harvest(uniform, turns=False, noise=0)
    points, results = calibrate(log, boundary, weighed_tonnes=50, weighed_moisture=20)
    standard = 50 * 80 / 85
    assert points["dry_yield"].mean() * HECTARES == pytest.approx(standard, rel=0.01)
    assert results["logged_tonnes"] == pytest.approx(8 * HECTARES)
    assert results["mapped_tonnes"] == results["standard_tonnes"] == pytest.approx(standard)


@pytest.mark.parametrize("lanes", [range(18), range(0, 30, 2)])
def test_a_total_is_not_spread_over_a_partly_logged_field(calibrate, caplog, lanes):
    log = harvest(uniform, lanes=lanes, turns=False)
    points, results = calibrate(log, weighed_tonnes=8 * HECTARES)
    assert points["wet_yield"].equals(log["wet_yield"])
    assert results["logged_share"] == pytest.approx(len(lanes) / 30, abs=0.04)
    assert "the log covers only" in caplog.text


def test_nor_where_no_boundary_shows_that_part_is_missing(calibrate, caplog):
    log = harvest(uniform, lanes=range(18), turns=False)
    assert not calibrate(log, False, weighed_tonnes=8 * HECTARES)[1]["applied"]
    assert "may be unlogged" in caplog.text


def test_a_total_in_kilograms_is_not_applied(calibrate, caplog):
    assert not calibrate(harvest(uniform), weighed_tonnes=43_000)[1]["applied"]
    assert "Check the total's unit" in caplog.text


def test_logged_tonnes_need_no_logged_distance(calibrate):
    log = harvest(uniform, turns=False).assign(distance=float("nan"))
    results = calibrate(log, weighed_tonnes=45)[1]
    assert results["logged_tonnes"] == pytest.approx(8 * HECTARES, rel=0.01)


def test_removed_points_count_as_logged(calibrate, saved):
    result = cleaned(harvest(uniform, turns=False, noise=0), start_trim=25, end_trim=25)
    points, results = calibrate(result.kept, removed=saved(result.removed), weighed_tonnes=45)
    assert len(points) == len(result.kept)
    assert results["logged_share"] > 0.98
    assert results["logged_tonnes"] == pytest.approx(8 * HECTARES)
    assert results["factor"] == pytest.approx(45 / 8 / HECTARES)


DRIVING = [
    {"delay": 11},
    {"delay": 11, "turns": False},
    {"delay": 11, "turns": False, "one_way": True},
    {"delay": -6, "turns": False},
]


@pytest.mark.parametrize("driving", DRIVING, ids=str)
@pytest.mark.parametrize("keep_removed", [False, True])
@pytest.mark.parametrize("trim", [None, 20])
def test_the_ends_of_passes_stay_in_the_weighed_area(driving, keep_removed, trim):
    settings = {"delay": driving["delay"], "start_trim": trim, "end_trim": trim}
    log = harvest(uniform, lanes=range(10), **driving)
    points = clean(log, keep_removed=keep_removed, **settings)
    for again in (points, clean(points, keep_removed=keep_removed, delay=0)):
        factor = level(again, weighed_tonnes=8 * HECTARES / 3).attrs["factor"]
        assert factor == pytest.approx(1, abs=0.012)


@pytest.mark.parametrize("keep_removed", [None, False, True], ids=["raw", "kept", "all"])
@pytest.mark.parametrize(("delay", "stubble"), [(11, 0), (0, 15)])
def test_an_unproven_delay_is_told_from_stubble_at_both_ends(keep_removed, delay, stubble):
    def truth(place):
        return 8.0 * (np.abs(place.real - 150) < 150 - stubble)

    points = harvest(truth, lanes=range(10), delay=delay, turns=False, one_way=True)
    tonnes = points["truth"].sum() * 1.5 * 6 / 1e4
    if keep_removed is not None:
        points = clean(points, keep_removed=keep_removed)
        assert points.attrs["applied_delay"] == 0
    traced = traced_field(PointTable.from_layer(points))
    assert 8 * traced.area / 1e4 == pytest.approx(tonnes, rel=0.012)


def test_a_short_field_without_turns_is_wholly_logged():
    kept = clean(harvest(uniform, length=90, delay=11, turns=False), delay=11)
    field = gpd.GeoSeries([box(0, 0, 90, 180)], crs=CRS)
    results = level(kept, weighed_tonnes=8 * 1.62 * 1.1, boundary=field).attrs
    assert results["logged_share"] > 0.97
    assert results["factor"] == pytest.approx(1.1, abs=0.01)


def test_kept_points_alone_tell_a_grass_strip_from_removed_ground():
    log = harvest(uniform, lanes=[lane for lane in range(30) if lane % 10 != 5], turns=False)
    log.loc[log["along"].between(100, 125), "moisture"] = 99
    factor = level(clean(log), weighed_tonnes=8 * 0.9 * HECTARES).attrs["factor"]
    assert factor == pytest.approx(1, abs=0.012)


def test_a_lowered_header_on_bare_ground_lengthens_no_pass():
    log = harvest(lambda place: 8.0 * (place.real < 240), turns=False, one_way=True, delay=11)
    points = clean(log, delay=11, end_trim=60)
    assert field_boundary(points)["area_ha"].item() < 0.82 * HECTARES


def test_one_total_for_two_fields_is_refused(calibrate):
    log = harvest(turns=False)
    with pytest.raises(yieldsat.InputError, match="holds 2: North; South"):
        calibrate(log.assign(field=["South", "North"] * (len(log) // 2)), weighed_tonnes=40)


def test_cleaning_changes_no_weighed_area_of_a_real_field_with_prairie_strips(shared_data):
    file = shared_data / "harvest" / "agleader-text-5-seasons" / "2007-basswood.txt"
    log = yieldsat.harvest.read(file)
    logged = logged_area(PointTable.from_layer(log)).area
    for keep_removed in (True, False):
        points = PointTable.from_layer(clean(log, keep_removed=keep_removed))
        assert traced_field(points).area == pytest.approx(logged, rel=0.02)


def test_moving_points_of_uneven_intervals_opens_no_holes(shared_data):
    file = shared_data / "harvest" / "agleader-text-5-seasons" / "2010-basswood.txt"
    log = yieldsat.harvest.read(file)
    moved = clean(log, keep_removed=True)
    assert moved.attrs["applied_delay"]
    before, after = (logged_area(PointTable.from_layer(points)) for points in (log, moved))
    assert before.buffer(-8).difference(after).area < 50  # m², about one swath by one record
