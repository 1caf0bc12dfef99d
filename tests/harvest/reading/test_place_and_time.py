import numpy as np
import pandas as pd
import pytest
from support import logs

from yieldsat.core.common.errors import InputError


def with_time(truth, path, columns):
    return logs.save(path, logs.table(truth, {"Yield (t/ha)": truth.wet, **columns}))


@pytest.mark.parametrize(
    ("place", "crs"), [(logs.BAVARIA, 32632), (logs.PAMPAS, 32720), ((179.9999, -17), 32701)]
)
def test_points_come_in_their_utm_zone(place, crs, tmp_path, imported, matches):
    truth = logs.harvest(place)
    found = imported(logs.save(tmp_path / "log.csv", logs.plain(truth)))
    assert found.points.crs.to_epsg() == crs
    matches(found.points, truth)


def test_metres_need_a_crs(truth, tmp_path, imported, matches):
    table = logs.layer(truth, {}).to_crs(31468).get_coordinates().assign(wet_yield=truth.wet)
    path = logs.save(tmp_path / "log.csv", table)
    with pytest.raises(InputError, match="Set `crs`"):
        imported(path)
    with pytest.raises(InputError, match="`crs` must be a CRS"):
        imported(path, crs="Gauss")
    matches(imported(path, crs="EPSG:31468").points, truth)


def test_degrees_under_a_projected_crs(truth, tmp_path, imported, matches):
    layer = logs.layer(truth, {"wet_yield": truth.wet}).set_crs(32632, allow_override=True)
    found = imported(logs.save(tmp_path / "log.gpkg", layer))
    matches(found.points, truth)
    assert "is read as WGS 84" in found.warnings


def test_swapped_coordinates(truth, tmp_path, imported, matches):
    swap = {"lon": "lat", "lat": "lon"}
    iowa = logs.harvest(logs.IOWA)
    found = imported(logs.save(tmp_path / "iowa.csv", logs.plain(iowa).rename(columns=swap)))
    matches(found.points, iowa)
    assert "swapped" in found.warnings
    path = logs.save(tmp_path / "bavaria.csv", logs.plain(truth).rename(columns=swap))
    with pytest.raises(InputError, match="seem swapped"):
        imported(path)
    matches(imported(path, columns="x=lat,y=lon").points, truth)


def test_lost_fixes_keep_their_rows_but_get_no_place(truth, tmp_path, imported):
    table = logs.plain(truth)
    table.loc[:69, ["lon", "lat"]] = 0
    table.loc[70, "lat"] = 214.7
    points = imported(logs.save(tmp_path / "log.csv", table)).points
    assert points.crs.to_epsg() == 32632
    assert list(points.geometry.isna()) == [row <= 70 for row in range(len(truth))]
    with pytest.raises(InputError, match="None of its points has a position"):
        imported(logs.save(tmp_path / "log.csv", table[:70]))


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".parquet"])
def test_an_empty_layer(suffix, truth, tmp_path, imported):
    path = logs.save(tmp_path / f"log{suffix}", logs.layer(truth, {"wet_yield": truth.wet})[:0])
    with pytest.raises(InputError, match="has no points"):
        imported(path)


def test_fields_are_not_swaths(truth, tmp_path, imported):
    layer = logs.layer(truth, {"yield": truth.wet}).to_crs(32632)[:3]
    layer.geometry = layer.buffer(100)
    with pytest.raises(InputError, match="fields or zones"):
        imported(logs.save(tmp_path / "fields.gpkg", layer.to_crs(4326)))


DAY = pd.Timedelta(days=1)
CLOCKS = {
    "seconds": lambda time: {"Time": (time - pd.Timestamp(0)).dt.total_seconds()},
    "milliseconds": lambda time: {"Time": 1000 * (time - pd.Timestamp(0)).dt.total_seconds()},
    "days": lambda time: {"Time": ((time - pd.Timestamp("1899-12-30")) / DAY).round(5)},
    "digits": lambda time: {"Time": time.dt.strftime("%Y%m%d%H%M%S")},
    "offset": lambda time: {"Time": time.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00")},
    "apart": lambda time: {"Hora": time.dt.time, "Fecha": time.dt.strftime("%d/%m/%Y")},
    "hhmmss": lambda time: {"Date": time.dt.date, "UTC": time.dt.strftime("%H%M%S")},
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_clocks(clock, tmp_path, imported, matches):
    truth = logs.harvest(length=50)
    path = with_time(truth, tmp_path / "log.csv", CLOCKS[clock](truth.time))
    matches(imported(path).points, truth, "time")


@pytest.mark.parametrize("wrong", ["1970-01-01", "2082-11-27"])
def test_impossible_dates_are_not_believed(wrong, truth, tmp_path, imported, matches):
    time = truth.time + (pd.Timestamp(wrong) - pd.Timestamp("2023-07-25"))
    path = with_time(truth, tmp_path / "log.csv", {"Time": time})
    found = imported(path)
    assert found.result["harvest_date"] is None
    assert "Set `date`" in found.warnings
    matches(imported(path, date="2023-07-25").points, truth, "time")


def test_a_day_that_could_be_a_month_is_left_open(truth, tmp_path, imported):
    path = with_time(truth, tmp_path / "log.csv", {"Date": "07/08/2023"})
    found = imported(path)
    assert found.result["harvest_date"] is None
    assert "2023-08-07 or on 2023-07-08" in found.warnings
    assert imported(path, date="2023-08-07").result["harvest_date"] == "2023-08-07"


def test_what_settles_day_and_month(truth, tmp_path, imported):
    two_days = np.where(truth.index < 50, "07/08/2023", "08/08/2023")
    path = with_time(truth, tmp_path / "log.csv", {"Date": two_days})
    assert imported(path).result["harvest_date"] == "2023-08-07"
    iowa = logs.harvest(logs.IOWA)
    columns = {"Yield (bu/ac)": 25 * iowa.wet, "Date": "10/09/2023"}
    path = logs.save(tmp_path / "corn.csv", logs.table(iowa, columns))
    assert imported(path).result["harvest_date"] == "2023-10-09"


@pytest.mark.parametrize(
    "days", [("23-08-17", "23-08-18"), ("17-08-23", "18-08-23"), ("17-08-23", "05-09-23")]
)
def test_a_year_of_two_digits_is_the_figure_that_stays(days, truth, tmp_path, imported):
    path = with_time(truth, tmp_path / "log.csv", {"Date": np.where(truth.index < 50, *days)})
    assert imported(path).result["harvest_date"] == "2023-08-17"
    one_day = imported(with_time(truth, tmp_path / "day.csv", {"Date": days[0]}))
    assert "2023-08-17" in one_day.warnings and "2017-08-23" in one_day.warnings


@pytest.mark.parametrize("first", ["24-10-03", "01-01-01"])
def test_no_year_is_made_up_for_days_that_lie_far_apart(first, truth, tmp_path, imported):
    days = np.where(truth.index < 10, first, "24-10-25")
    found = imported(with_time(truth, tmp_path / "log.csv", {"Date": days}))
    years = set(found.points["time"].dropna().dt.year)
    assert years == {2024} if first == "24-10-03" else not years


@pytest.mark.parametrize("unset", ["80-01-06", "70-01-01", "00-01-01"])
def test_a_row_from_an_unset_clock_does_not_move_the_year(unset, truth, tmp_path, imported):
    days = np.where(truth.index == 0, unset, "24-10-15")
    path = with_time(truth, tmp_path / "log.csv", {"Date": days})
    assert imported(path).result["harvest_date"] == "2024-10-15"


def test_two_combines_at_once_are_kept_apart(truth, tmp_path, imported):
    first, second = (logs.plain(truth).assign(machine=name) for name in "AB")
    both = pd.concat([first, second.assign(lat=second.lat + 0.001)]).sort_values("time")
    points = imported(logs.save(tmp_path / "log.csv", both)).points
    assert list(points["machine"]) == ["A"] * len(truth) + ["B"] * len(truth)
