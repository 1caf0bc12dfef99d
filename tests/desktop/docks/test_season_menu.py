"""The right-click menu, the next step and the columns of the farm dock."""

import html
import shutil
from datetime import date
from pathlib import Path

import processing
import pytest
from processing.gui.AlgorithmDialog import AlgorithmDialog
from qgis.PyQt.QtGui import QContextMenuEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox
from support.docks import (
    CONTROL,
    FIRST,
    LEFT,
    RIGHT,
    SECOND,
    THIRD,
    change,
    choose_in_next_dialog,
    click_button,
    click_pixel,
    click_row,
    messages,
    press,
    stored,
    visible,
)

from yieldsat.ui.quality.next_crop import NextCropDialog
from yieldsat.ui.quality.season_menu import NameDialog

STANDING = "Field-01_wheat_2024"


@pytest.fixture
def dock(docks, provider, wait_until):
    docks.show_quality()
    wait_until(docks.quality.seasons.view.hasFocus)
    return docks.quality


@pytest.fixture
def finish(dock, wait_until):
    def finish():
        assert dock.runner.busy
        wait_until(lambda: not (dock.runner.busy or dock.farm.busy))

    return finish


def select(dock, first, *others):
    ids = dock.seasons.table.ids
    click_row(dock.seasons.view, ids.index(first))
    for other in others:
        click_row(dock.seasons.view, ids.index(other), CONTROL)


def entries(dock):
    viewport = dock.seasons.view.viewport()
    right_click = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, viewport.rect().center())
    QApplication.sendEvent(viewport, right_click)
    return {action.text(): action for action in dock.menu.actions()}


def choose(dock, text):
    action = entries(dock)[text]
    QTest.mouseClick(dock.menu, LEFT, pos=dock.menu.actionGeometry(action).center())


def enter_name(dock, text):
    dialog = visible(dock, NameDialog)
    QTest.keyClicks(dialog.name, text)
    click_button(dialog, "OK")


def draw(docks, *corners):
    for corner in corners:
        click_pixel(docks, *corner)
    click_pixel(docks, *corners[-1], RIGHT)


def seasons(dock, **like):
    found = (entry.season for entry in dock.farm.entries.values())
    return [season for season in found if like.items() <= vars(season).items()]


def test_a_name_goes_to_all_years_and_a_client_only_to_those_selected(dock, finish):
    select(dock, SECOND)
    choose(dock, "Rename the field…")
    enter_name(dock, "Au, west")
    finish()
    assert [season.year for season in seasons(dock, field="Au, west")] == [2022, 2023, 2024]

    select(dock, STANDING)
    choose(dock, "Move to a client…")
    enter_name(dock, "Region")  # the start of two known names
    finish()
    assert [season.id for season in seasons(dock, region="Region")] == [STANDING]


def test_a_field_is_split_by_a_line_merged_again_and_redrawn(dock, docks, iface, finish):
    press("g")
    select(dock, FIRST)
    whole = dock.farm.season
    row, column = whole.grid.height // 2, whole.grid.width // 2
    choose(dock, "Split by a line")
    draw(docks, (0, 0), (0, 1))
    assert "does not divide" in messages(iface)
    draw(docks, (row - 3, column), (row + 3, column))
    click_button(visible(dock, QMessageBox), "Split")
    finish()
    parts = [seasons(dock, field=f"Field 01 {number}", year=2022)[0] for number in (1, 2)]
    assert sum(part.area_ha for part in parts) == pytest.approx(whole.area_ha, rel=1e-3)
    assert parts[0].grid.left < parts[1].grid.left
    assert dock.farm.entries[SECOND].season.area_ha == whole.area_ha

    select(dock, *(part.id for part in parts))
    choose(dock, "Merge…")
    enter_name(dock, "Whole")
    finish()
    (merged,) = seasons(dock, field="Whole", year=2022)
    assert merged.area_ha == pytest.approx(whole.area_ha, rel=1e-3)
    assert len(dock.farm.entries) == 9

    select(dock, STANDING)
    choose(dock, "Redraw the boundary")
    draw(
        docks,
        *((row + down, column + right) for down, right in ((-4, -5), (-4, 5), (4, 5), (4, -5))),
    )
    click_button(visible(dock, QMessageBox), "Redraw")
    finish()
    assert dock.farm.entries[STANDING].season.area_ha == pytest.approx(0.8, abs=0.02)
    assert docks.map.canvas.mapTool() is None
    assert iface.mainWindow().focusWidget() is dock.seasons.view  # for Ctrl+Z
    assert "right-click" not in messages(iface)

    for name in ("redraw", "merge", "split"):
        assert dock.undo.text() == f"Undo the {name}"
        dock.undo.trigger()
        finish()
    restored = dock.farm.entries[FIRST].season
    assert (restored.field, restored.area_ha) == (whole.field, pytest.approx(whole.area_ha))
    assert restored.review.label == "good"
    dock.undo.trigger()
    assert dock.farm.entries[FIRST].season.review.label is None


def test_the_next_crop_stands_once_on_each_selected_field(dock, finish):
    everything = set(dock.farm.entries)
    select(dock, "Field-03_wheat_2022")
    choose(dock, "Remove")
    finish()
    before = set(dock.farm.entries)
    dock.seasons.search.setText("wheat")  # which must not hide the barley
    select(dock, FIRST, SECOND, THIRD)
    choose(dock, "Next crop…")
    dialog = visible(dock, NextCropDialog)
    dialog.crop.setCurrentText("barley")
    faults = {"": "missing", "1/10/2024": "may be", "24-10-15": "may be", "2023-03-01": "too early"}
    for text, fault in faults.items():
        QTest.keyClicks(dialog.seeding, text)
        click_button(dialog, "OK")
        assert fault in dialog.fault.text()
        dialog.seeding.selectAll()
    QTest.keyClicks(dialog.seeding, "1.10.2024")
    click_button(dialog, "OK")
    finish()
    selected = [entry.season.seeding_date for entry in dock.seasons.selected()]
    assert selected == [date(2024, 10, 1)] * 2
    sown = [(season.field, season.region) for season in seasons(dock, crop="barley", year=2025)]
    assert sorted(sown) == [("Field 01", "Region 1"), ("Field 02", "Region 2")]

    dock.undo.trigger()
    finish()
    assert set(dock.farm.entries) == before
    dock.undo.trigger()  # The next crop is now the farm's last removal, and must stay out.
    finish()
    assert set(dock.farm.entries) == everything


def test_a_next_crop_asks_before_it_replaces_a_standing_one(dock, finish):
    select(dock, SECOND)
    choose(dock, "Next crop…")
    dialog = visible(dock, NextCropDialog)
    dialog.crop.setCurrentText("corn")
    QTest.keyClicks(dialog.seeding, "2024-04-20\r")
    assert "“Field 01” 2024 would still stand" in visible(dock, QMessageBox).text()
    assert not dock.runner.busy
    click_button(visible(dock, QMessageBox), "Add")
    finish()

    assert [season.crop for season in seasons(dock, field="Field 01", year=2024)] == ["corn"]


def test_undo_leaves_alone_an_edit_that_was_made_elsewhere(dock, farm, iface, finish):
    choose(dock, "Move to a client…")
    enter_name(dock, "Huber")
    finish()
    processing.run("yieldsat:edit_seasons", {"FARM": str(farm), "SEASONS": THIRD, "FIELD": "Au"})
    dock.undo.trigger()

    assert "edited elsewhere" in messages(iface)
    assert not (dock.runner.busy or dock.undo.isEnabled())


def test_undo_leaves_alone_a_removal_that_was_made_elsewhere(dock, farm, finish):
    choose(dock, "Remove")
    finish()
    processing.run("yieldsat:remove_seasons", {"FARM": str(farm), "SEASONS": THIRD})
    dock.undo.trigger()
    finish()

    assert dock.farm.entries.keys() & {FIRST, THIRD} == {FIRST}
    assert not dock.undo.isEnabled()


def test_what_does_not_suit_the_selection_says_why(dock):
    select(dock, FIRST, THIRD)
    reasons = {
        text: action.toolTip() for text, action in entries(dock).items() if not action.isEnabled()
    }
    dock.menu.close()

    assert reasons == {
        "Merge…": "Move them to one client first.",
        **dict.fromkeys(
            ("Rename the field…", "Split by a line", "Redraw the boundary"),
            "Select seasons of one field.",
        ),
    }


def test_undo_takes_back_a_removal_before_the_label_that_came_first(dock, farm, iface, finish):
    press("g")
    for undo in (dock.undo.trigger, lambda: click_button(iface.messageBar(), "Undo")):
        select(dock, FIRST, THIRD)
        choose(dock, "Remove")
        finish()
        assert len(dock.farm.entries) == 7
        assert dock.farm.season.id == "Field-02_wheat_2023"
        undo()
        finish()
        assert len(dock.farm.entries) == 9
        assert stored(farm, FIRST)["label"] == "good"

    dock.undo.trigger()
    assert stored(farm, FIRST)["label"] is None


@pytest.mark.parametrize("entry", ["Remove", "Move to a client…"])
def test_an_edit_leaves_alone_a_farm_that_was_opened_meanwhile(dock, farm, iface, finish, entry):
    other = shutil.copytree(farm, farm.with_name("Other"))
    select(dock, THIRD)
    choose(dock, entry)
    if visible(dock, NameDialog):
        enter_name(dock, "Huber")
    dock.farm.open(other)
    finish()

    assert (dock.farm.store.folder, dock.farm.season.id) == (other, FIRST)
    assert f"{farm.name}: " in html.unescape(messages(iface))
    assert not dock.undo.isEnabled()


def test_an_edit_does_not_start_beside_a_running_tool(dock, farm, iface, wait_until):
    choose(dock, "Move to a client…")
    dock.assess.trigger()
    enter_name(dock, "Huber")
    assert "Wait for the running tool" in messages(iface)
    dock.runner.cancel()  # A task that is still queued ends at once.
    wait_until(lambda: not (dock.runner.busy or dock.farm.busy))

    assert not seasons(dock, region="Huber")


def test_an_export_holds_the_selected_seasons_and_no_other_of_their_years(dock, tmp_path, finish):
    select(dock, SECOND, THIRD)
    choose_in_next_dialog(tmp_path / "part")
    choose(dock, "Export as a farm…")
    finish()

    exported = (tmp_path / "part").glob("*/season.json")
    assert sorted(path.parent.name for path in exported) == [SECOND, THIRD]


def test_the_next_step_leads_from_imagery_to_the_pack(dock, farm, run_dialog, wait_until):
    def reads(text):
        dock.farm.reload()
        wait_until(lambda: not dock.farm.busy and text in dock.next_step.text.text())
        wait_until(lambda: not dock.next_step.busy)

    select(dock, STANDING, FIRST, SECOND)
    reads("No label yet: 2 of 3 seasons.")
    click_button(dock, "Go to the first")
    assert [entry.season.id for entry in dock.seasons.selected()] == [FIRST]

    select(dock, STANDING)
    reads("No forecast yet.")
    click_button(dock, "Forecast…")
    run_dialog(AS_OF="2024-06-15")
    reads("Ready for the client.")
    assert [path.parent.name for path in farm.glob("*2024/prediction.tif")] == [STANDING]

    change(farm, STANDING, "review", corrections={"seeding_date": "2023-09-01"})
    reads("The forecast is withheld")
    change(farm, STANDING, "season", simulated=False)
    (farm / STANDING / "sentinel2.nc").unlink()
    reads("No imagery yet.")


def test_a_forecast_takes_only_the_selected_seasons(dock, farm, run_dialog):
    """Their fields and years would also give Field 01 in 2024 and Field 02 in 2023."""
    wanted = [SECOND, "Field-02_wheat_2024"]
    select(dock, *wanted)
    choose(dock, "Forecast…")
    run_dialog()

    assert sorted(path.parent.name for path in farm.glob("*/prediction.tif")) == [FIRST, *wanted]
    last_day = min(
        path.read_text().splitlines()[-1][:10] for path in farm.glob("*2024/weather.csv")
    )
    assert stored(farm, wanted[1], "prediction")["as_of"] == last_day


def test_a_dialog_holds_thousands_of_season_ids(dock, iface, run_dialog):
    ids = [f"Field-{number}_wheat_2024" for number in range(3000)]
    dock.runner.open_dialog("predict", print, farm=dock.farm.destination, seasons=ids)
    dialog = visible(iface.mainWindow(), AlgorithmDialog)

    assert dialog.mainWidget().wrappers["SEASONS"].parameterValue().split(", ") == ids
    dialog.close()


def test_a_download_takes_only_the_selected_seasons(dock, finish):
    said = []
    select(dock, SECOND, THIRD)
    choose(dock, "Download imagery")
    dock.runner._job.feedback.said.connect(said.append)
    finish()

    assert "2 simulated seasons keep their simulated data." in said


def test_update_writes_beside_the_farm_in_the_clients_language(
    dock, farm, iface, run_dialog, opened, backend
):
    select(dock, THIRD)
    click_button(dock, "Client PDF")
    run_dialog(LANGUAGE="de")
    opened.clear()
    click_button(dock, "Update")
    run_dialog(REGIONS="Region 2")

    assert "1 pack written." in messages(iface)
    click_button(iface.messageBar(), "Open its folder")
    assert list(map(Path, opened)) == [farm.with_name(f"{farm.name} updates")]
    pdf = Path(opened[0], "Region-2", "report.pdf")
    assert "Ertragsbericht" in backend(
        f"import pypdf; print(pypdf.PdfReader({str(pdf)!r}).metadata.title)"
    )


@pytest.mark.parametrize("labelled", [False, True])
def test_names_are_not_cut_for_empty_or_repeated_columns(dock, farm, iface, wait_until, labelled):
    name, view = "Hinter der alten Mühle", dock.seasons.view
    change(farm, FIRST, "season", field=name, region="Gut Hohenkammer")
    change(farm, FIRST, "review", label="average" if labelled else None)
    dock.farm.reload()
    wait_until(lambda: not dock.farm.busy)
    QApplication.processEvents()

    assert (
        view.columnWidth(0)
        >= view.sizeHintForColumn(0)
        > view.fontMetrics().horizontalAdvance(name)
    )
    assert view.columnWidth(3) >= view.sizeHintForColumn(3)
    assert view.horizontalHeader().length() <= view.viewport().width()
