"""The line that gives a season's mapped and weighed tonnes."""

import pytest
from support.docks import FIRST, change, stored
from support.plain_log import write_plain_log

from yieldsat.bridge import settings


@pytest.fixture
def weigh(dock, run, tmp_path, wait_until):
    """Gives a farm of one log a table of tickets, and returns the dock's line."""
    farm, tickets = tmp_path / "weighed", tmp_path / "tickets.csv"

    def weigh(tonnes=None):
        if tonnes:
            season = dock.farm.season
            tickets.write_text(f"field,year,tonnes\n{season.field},{season.year},{tonnes}\n")
            run("add_totals", INPUT=str(tickets), FARM=str(farm))
        dock.farm.open(farm)
        wait_until(lambda: not dock.farm.busy)
        return dock.preview.tonnes.text()

    run("add_harvests", INPUT=str(write_plain_log(tmp_path / "log.csv")), FARM=str(farm))
    return weigh


def test_the_line_says_whether_the_total_scaled_the_map(dock, weigh):
    line, record = weigh(), dock.farm.season.record("yield")
    tonnes, area = record["mapped_tonnes"], f"{record['mapped_ha']:.2f} ha"
    mapped = f"Map: {tonnes:.1f} t on {area}."
    assert line == f"{mapped} Not weighed."

    less = f"{tonnes * 0.9:.1f} t"
    scaled = f"Map: {less} on {area}. Weighed: {less}, which scaled the map × 0.900."
    assert weigh(tonnes * 0.9) == scaled
    refused = f"{mapped} Weighed: {tonnes / 3:.1f} t, not used: it is too far from the map."
    assert weigh(tonnes / 3) == refused


def test_a_total_without_a_map_shows_in_the_unit_and_moisture_of_the_yields(dock, farm):
    standing = "Field-01_wheat_2024"
    dock.farm.choose(standing)
    assert dock.preview.tonnes.isHidden()
    change(farm, standing, "harvest", weighed={"tonnes": 34, "moisture": 20, "field": None})
    dock.farm.refresh([standing])
    assert dock.preview.tonnes.text() == "Weighed: 32.0 t."

    settings.DISPLAY_UNIT.set("bu/ac")
    settings.changes.applied.emit()
    assert dock.preview.tonnes.text() == "Weighed: 1,155 bu."  # at 13.5%, and 60 lb each


def test_a_ready_made_map_of_half_a_field_gives_its_own_area(dock, farm):
    change(farm, FIRST, "yield", mean=8, mapped_tonnes=4, pixels=50)
    dock.farm.refresh([FIRST])
    assert dock.preview.tonnes.text() == "Map: 4.0 t on 0.50 ha. Not weighed."


def test_a_total_that_came_after_a_map_without_logs_did_not_scale_it(dock, farm):
    tonnes = stored(farm, FIRST, "yield")["mean"] * dock.farm.season.area_ha
    for share, ending in ((1.1, "but did not scale the map."), (3, "does not fit the map.")):
        weighed = {"tonnes": tonnes * share, "moisture": None, "field": None}
        change(farm, FIRST, "harvest", weighed=weighed)
        dock.farm.refresh([FIRST])
        assert dock.preview.tonnes.text().endswith(ending)
