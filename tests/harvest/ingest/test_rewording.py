"""What `add_harvests` does depends on the data of errors and warnings, never on their words."""

import pytest
from support.harvests import YIELD, add, drive, save

from yieldsat.core.common.errors import InputError, InputWarning
from yieldsat.core.tables.reading import read_table

MOISTURE = "Moisture (%)"


def reword(monkeypatch, kind, wording):
    original = kind.__init__

    def reworded(self, message, *others, **keywords):
        original(self, wording, *others, **keywords)

    monkeypatch.setattr(kind, "__init__", reworded)


@pytest.mark.parametrize("wording", [None, "No.", "Set `date`, `crs` or `flow_unit`."])
def test_rewording_every_message_changes_nothing(stick, farm, tmp_path, monkeypatch, wording):
    save(stick / "clock.csv", drive(start="1970-01-01 10:00"))
    save(stick / "dry.csv", drive(500).rename(columns={YIELD: "Dry yield (t/ha)"}))
    save(stick / "moisture.csv", drive(1000).drop(columns=MOISTURE))
    save(stick / "unit.csv", drive(1500, level=60).rename(columns={YIELD: "Wet yield"}))
    save(stick / "vague.csv", drive(2000).rename(columns={YIELD: "Yield (t/ha)"}))
    if wording:
        reword(monkeypatch, InputError, wording)
        reword(monkeypatch, InputWarning, wording)

    add(stick, farm, preview=tmp_path / "plan.csv", yield_unit="dt/ha", date="2023-07-01")
    plan = read_table(tmp_path / "plan.csv").fillna("")

    assert list(plan["status"]) == ["new", "failed", "failed", "new", "new"]
    assert list(plan["yield_unit"]) == ["t/ha", "", "", "dt/ha", "t/ha"]
    # The warning about the clock is dropped, since `date` has answered it.
    assert list(plan["note"] != "") == [False, True, True, False, True]
    added = plan.loc[:, "yield_unit":"area_ha"].columns[1:-1]
    assert list(added) == ["moisture_basis", "moisture", "already_standard"]
    assert not wording or plan["note"][4] == wording.replace("`date`", "harvest_date").replace(
        "`", ""
    )
