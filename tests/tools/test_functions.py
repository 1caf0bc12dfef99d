"""Tools as functions of the package, and the guards that every front end shares."""

import errno
import inspect
import logging
import os
from datetime import date

import numpy as np
import pandas as pd
import pytest
from support.probes import PROBES

import yieldsat
from yieldsat.core.common.errors import OutputError
from yieldsat.core.common.files import atomic_folder
from yieldsat.core.functions import as_function
from yieldsat.core.tools.catalogue import TOOLS

echo, _, misbehave = map(as_function, PROBES)


def test_a_tool_is_a_function_with_signature_and_help(log, caplog):
    with caplog.at_level(logging.INFO, "yieldsat"):
        results = yieldsat.import_harvest(log, output=log.with_suffix(".gpkg"))
    assert (results["output"], results["points"]) == (log.with_suffix(".gpkg"), 300)
    assert "wet_yield_t_ha" in caplog.text
    assert inspect.signature(yieldsat.clean_harvest).parameters["rules"].default == "expert"
    assert "\nrules\n    Cleaning rules. expert corrects" in yieldsat.clean_harvest.__doc__
    assert "``kept_count``" in yieldsat.clean_harvest.__doc__.partition("\nReturns\n")[2]
    assert set(TOOLS) <= set(dir(yieldsat))


def test_values_may_be_given_as_python_has_them():
    got = echo(years=np.array([2021, 2022]), number=np.float32(2.5), day=pd.Timestamp("2024-07-31"))
    assert (got["years"], got["number"], got["day"]) == ([2021, 2022], 2.5, date(2024, 7, 31))
    assert echo(years=range(2021, 2023), choice=1000, flag=False)["choice"] == "1000"


def test_wrong_calls_are_refused(log):
    with pytest.raises(TypeError, match="yeild_unit"):
        yieldsat.import_harvest(log, output="x.gpkg", yeild_unit="t/ha")
    with pytest.raises(yieldsat.InputError, match="`output` is required"):
        yieldsat.import_harvest(log)
    with pytest.raises(yieldsat.InputError, match="`input` must be a path, not 'DataFrame'"):
        yieldsat.clean_harvest(pd.DataFrame({"a": [1, 2]}), output="x.gpkg")
    with pytest.raises(yieldsat.InputError, match="`farm` must be a folder"):
        echo(farm=log)


def test_no_output_may_replace_an_input_or_another_output(log):
    before, alias = log.read_bytes(), log.parent / ".." / log.parent.name / log.name
    with pytest.raises(yieldsat.InputError, match="`output` would overwrite `input`"):
        yieldsat.import_harvest(log, output=alias)
    with pytest.raises(yieldsat.InputError, match="`removed` would overwrite `output`"):
        yieldsat.clean_harvest(log, output="same.gpkg", removed="same.gpkg")
    assert log.read_bytes() == before


def test_a_read_only_output_is_refused_before_the_work_and_a_rerun_completes(tmp_path):
    output = tmp_path / "out.txt"
    output.write_text("old")
    output.chmod(0o444)
    with pytest.raises(OutputError, match=r"out.txt is read-only"):
        misbehave("fail", output=output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    output.chmod(0o644)
    misbehave("finish", output=output)
    assert output.read_text() == "half"


def test_a_folder_with_a_layer_in_edit_mode_is_left_whole(tmp_path):
    for name in ("a.txt", "map.gpkg", "map.gpkg-wal"):
        (tmp_path / name).write_text("old")
    with pytest.raises(OutputError, match="being edited"), atomic_folder(tmp_path) as folder:
        for name in ("a.txt", "map.gpkg"):
            (folder / name).write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3


def test_an_output_that_has_no_place_is_refused_before_the_work(log, monkeypatch):
    with pytest.raises(OutputError, match=r"100%.csv is not a folder"):
        misbehave("fail", output=log / "below" / "out.txt")
    monkeypatch.setattr(os, "access", lambda path, mode: path != log.parent)  # also for root
    with pytest.raises(OutputError, match="año '23 is read-only"):
        misbehave("fail", output=log.parent / "new" / "out.txt")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (MemoryError(), "not enough memory"),
        (PermissionError(errno.EACCES, "Permission denied", "a.csv"), "a.csv: Permission denied"),
    ],
)
def test_the_systems_refusals_are_plain_messages(fault, message, monkeypatch):
    def refuse(**values):
        raise fault

    monkeypatch.setattr("support.probes.echo", refuse)
    with pytest.raises(yieldsat.YieldSatError, match=message):
        echo()


def test_a_moisture_given_as_a_fraction_is_refused(log):
    with pytest.raises(yieldsat.InputError, match="`weighed_moisture` must be in per cent"):
        yieldsat.calibrate_harvest(log, weighed_tonnes=9, weighed_moisture=0.17, output="x.gpkg")


@pytest.mark.parametrize(("column", "unit"), [("wet_yield", "t/ha"), ("moisture", None)])
def test_only_a_yield_is_mapped_in_tonnes_per_hectare(log, column, unit):
    raster = yieldsat.harvest.rasterize(yieldsat.harvest.read(log), column=column)
    assert raster["mean"].attrs.get("units") == unit
    assert np.isnan(raster["mean"].attrs["nodata"])
