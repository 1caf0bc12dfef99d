"""The unit and the moisture of the yields that the farm dock shows."""

from dataclasses import replace

import pytest
from qgis.PyQt.QtCore import Qt
from support.docks import FIRST, change, column, stored

from yieldsat.bridge import settings
from yieldsat.ui.units import display_units


def test_bushels_are_at_us_moisture_as_in_the_pack(dock, farm):
    settings.DISPLAY_UNIT.set("bu/ac")
    settings.changes.applied.emit()
    record = stored(farm, FIRST, "yield")
    bushels = record["mean"] * 14.8697 * (100 - record["moisture_basis"]) / (100 - 13.5)

    assert float(column(dock, 4)[0]) == pytest.approx(bushels, abs=0.06)


@pytest.mark.parametrize(
    ("country", "corner", "basis"),
    [("Brasil", (11, 48), 13), ("", (-61, -33), 14), ("Paraguay", (-61, -33), 15)],
)
def test_yields_are_at_the_moisture_of_the_trade(dock, farm, country, corner, basis):
    boundary = {"type": "Polygon", "coordinates": [[corner]]}
    units = display_units(replace(dock.farm.season, country=country, boundary=boundary))

    assert units.label == f"t/ha at {basis}% moisture"
    assert units.yield_text(10) == f"{850 / (100 - basis):.2f}"


def test_a_field_has_one_yield_in_the_dock_and_in_the_pack(dock, farm, backend, run_dialog, opened):
    change(farm, FIRST, "season", country="Argentina")  # which also gives its client a namesake
    (farm / FIRST / "prediction.tif").unlink()
    (farm / FIRST / "prediction.json").unlink()
    dock.farm.refresh([FIRST])
    dock.pack.trigger()
    run_dialog()
    pack = backend(
        f"import pypdf; print(ascii(pypdf.PdfReader({opened[0]!r}).pages[1].extract_text()))"
    )

    shown, mean = column(dock, 4)[0].strip(), stored(farm, FIRST, "yield")["mean"]
    assert shown == f"{mean * 85 / 86:.2f}"
    assert shown in pack
    about = dock.seasons.table.index(0, 4).data(Qt.ItemDataRole.ToolTipRole)
    assert f"{shown} t/ha at 14% moisture" in about and f"{mean:.2f} t/ha at 15%" in about


def test_yields_follow_the_display_unit(dock, farm):
    settings.DISPLAY_UNIT.set("dt/ha")
    settings.changes.applied.emit()

    assert column(dock, 4)[0].strip() == f"{stored(farm, FIRST, 'yield')['mean'] * 10:.1f}"
    assert float(dock.preview.tiles["mean"].picture.ends[1]) > 40
