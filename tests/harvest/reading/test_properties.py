"""Seeded properties, and fuzzing: a damaged file gives points or one plain message."""

import contextlib
import random
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import logs

from yieldsat.core.common.errors import InputError
from yieldsat.core.harvest.reading import Overrides, read_logs

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

# From the definitions of the units, not from the product's tables.
YIELDS = {"t/ha": 1, "kg/ha": 1e-3, "dt/ha": 0.1, "qq/ha": 0.1, "sc/ha": 0.06}
YIELDS |= {"lb/ac": logs.POUNDS_PER_ACRE, "bu/ac": 60 * logs.POUNDS_PER_ACRE}
LENGTHS = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": logs.FOOT, "in": logs.INCH}
FLOWS = {"kg/s": 1, "t/h": 1 / 3.6, "lb/s": logs.POUND}
SPLINTERS = [b"", b",", b";", b'"', b"\n", b"\0", b"-", b"9" * 25, b"1e308", b"\xff", b"<", b"/"]


def read_harvest(path, **overrides):
    return read_logs(path, Overrides(**overrides))[0][0].points().to_layer()


def one_of(units):
    return st.sampled_from(list(units))


@seeded
@given(one_of(YIELDS), one_of(LENGTHS), st.floats(0.5, 15), st.booleans())
def test_units_round_trip(tmp_path, matches, unit, length, mean, in_header):
    truth = logs.harvest(mean=mean)
    columns = {
        f"Yield ({unit})" if in_header else "Yield": truth.wet / YIELDS[unit],
        "Distance": truth.distance / LENGTHS[length],
        "Swath": truth.swath / LENGTHS[length],
    }
    path = logs.save(tmp_path / "log.csv", logs.table(truth, columns))
    points = read_harvest(path, crop="wheat", yield_unit=None if in_header else unit)
    matches(points, truth, "distance", "swath")


@seeded
@given(one_of(FLOWS), one_of(LENGTHS), st.integers(1, 4))
def test_mass_is_conserved(tmp_path, truth, flow, length, seconds):
    columns = {
        f"Flow ({flow})": truth.flow / seconds / FLOWS[flow],
        "Duration": seconds,
        "Distance": truth.distance / LENGTHS[length],
        "Swath": truth.swath / LENGTHS[length],
    }
    points = read_harvest(logs.save(tmp_path / "log.csv", logs.table(truth, columns)))
    kilograms = (points["wet_yield"] * points["swath"] * points["distance"]).sum() / 10
    assert kilograms == pytest.approx(truth.flow.sum())


@seeded
@given(st.integers(0, 10_000))
def test_row_order_does_not_matter_where_time_is_logged(tmp_path, matches, seed):
    truth = logs.harvest(logs.IOWA)
    shuffled = logs.advanced(truth).sample(frac=1, random_state=seed)
    matches(read_harvest(logs.save(tmp_path / "log.txt", shuffled, header=False)), truth, "time")


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 5, 30])):
        start = chance.randrange(min(len(content), chance.choice([200, 10**6])) + 1)
        splinter = chance.choice([*SPLINTERS, chance.randbytes(chance.choice([1, 4]))])
        content[start : start + chance.choice([0, 1, len(splinter), 40])] = splinter
    return content[: chance.randrange(len(content) + 1)] if chance.random() < 0.2 else content


def sample_file(name, folder):
    """The file to open, and the file to damage."""
    truth, path = logs.harvest(logs.IOWA, length=8), folder / name
    if name.startswith("T"):
        logged = [(87, "DET1", 1e6 * truth.flow), (67, "DET1", 9000), (99, "DET1", 150_000)]
        tasks = logs.task_set(folder / "tasks", truth, logged)
        return tasks, tasks.with_name(name)
    if name == "advanced.txt":
        logs.save(path, logs.advanced(truth), header=False)
    elif name == "log.zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("log.csv", logs.plain(truth).to_csv(index=False))
    else:
        logs.save(path, logs.plain(truth), sep=";", decimal=",", date_format="%d/%m/%Y %H:%M:%S")
    return path, path


@pytest.mark.parametrize(
    "name", ["log.csv", "advanced.txt", "log.zip", "TASKDATA.XML", "TLG00001.xml", "TLG00001.bin"]
)
def test_fuzz(name, tmp_path):
    path, part = sample_file(name, tmp_path)
    assert len(read_harvest(path)) == 32
    whole = part.read_bytes()
    for seed in range(40):
        part.write_bytes(damaged(whole, random.Random(seed)))
        with contextlib.suppress(InputError):
            points = read_harvest(path)
            assert points.crs.utm_zone
            assert not np.isinf(points.select_dtypes(float)).any(axis=None)


@pytest.mark.parametrize("name", ["worksheets/sheet1", "sharedStrings", "styles", "workbook"])
def test_fuzz_inside_a_workbook(name, tmp_path):
    path = tmp_path / "log.xlsx"
    logs.plain(logs.harvest(logs.IOWA, length=8)).to_excel(path, index=False, engine="xlsxwriter")
    assert len(read_harvest(path)) == 32
    with zipfile.ZipFile(path) as archive:
        parts = {member: archive.read(member) for member in archive.namelist()}
    for seed in range(20):
        with zipfile.ZipFile(path, "w") as archive:
            broken = damaged(parts[f"xl/{name}.xml"], random.Random(seed))
            for member, content in (parts | {f"xl/{name}.xml": broken}).items():
                archive.writestr(member, content)
        with contextlib.suppress(InputError):
            assert read_harvest(path).crs.utm_zone
