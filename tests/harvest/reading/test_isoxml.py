"""ISOXML task sets and their time logs."""

import numpy as np
import pytest
from support import logs

from yieldsat.core.common.errors import InputError


def test_a_task_set_gives_its_harvest(tasks, truth, imported, matches):
    found = imported(tasks)
    matches(found.points, truth, "time", "moisture", "swath")
    assert (found.result["fields"], found.result["crop"]) == (["Am Bach"], "wheat")
    assert found.evidence["region"]["unit"] == "Huber"


@pytest.mark.parametrize("width_is_logged", [True, False])
def test_flow_over_the_sum_of_sections(width_is_logged, truth, tmp_path, imported, matches):
    device = '<DET A="DET1" C="1" E="0"/><DPT A="9" B="0043" C="4500"/>' + "".join(
        f'<DET A="DET{n}" C="4" E="{n}"><DOR A="9"/></DET>' for n in (2, 3)
    )
    logged = [(87, "DET1", 1e6 * truth.flow), (397, "DET1", 1000 * truth.distance)]
    logged += [(67, "DET2", 4500), (67, "DET3", 4500)] if width_is_logged else []
    path = logs.task_set(tmp_path / "TASKDATA", truth, logged, device)
    matches(imported(path).points, truth, "swath", "speed")


def test_a_log_cut_off_by_a_pulled_stick(tasks, truth, imported):
    binary = tasks.with_name("TLG00001.bin")
    binary.write_bytes(binary.read_bytes()[:-3])
    found = imported(tasks)
    np.testing.assert_allclose(found.points["wet_yield"], truth.wet[:-1])
    assert "ends within a record" in found.warnings


def test_a_task_set_reads_only_its_folder(tasks, imported):
    for part in list(tasks.parent.glob("TLG*")):
        part.rename(tasks.parents[1] / part.name)
    tasks.write_text(tasks.read_text().replace('"TLG00001"', '"../TLG00001"'))
    with pytest.raises(InputError, match="not in its folder"):
        imported(tasks)


def test_entities_are_not_expanded(tasks, imported):
    tasks.write_text('<!DOCTYPE a [<!ENTITY b "c">]>' + tasks.read_text())
    with pytest.raises(InputError, match="DTD"):
        imported(tasks)


@pytest.mark.parametrize("task", ["</TSK><TSK A='TSK2'>", ""])
def test_a_missing_time_log_costs_only_itself(tmp_path, imported, matches, truth, task):
    path = logs.task_set(tmp_path / "set", truth, [(84, "DET1", truth.wet * 1e5)])
    path.write_text(path.read_text().replace("</TSK>", f"{task}<TLG A='TLG00002'/></TSK>"))
    found = imported(path)
    matches(found.points, truth)
    assert "TLG00002" in found.warnings


def test_a_task_named_after_its_crop(tmp_path, imported, truth):
    path = logs.task_set(tmp_path / "set", truth, [(84, "DET1", truth.wet * 1e5)])
    path.write_text(
        path.read_text().replace('B="Weizen"', 'B="NA"').replace("<TSK", '<TSK B="Gerste 23"')
    )
    assert imported(path).result["crop"] == "barley"
