"""From an empty QGIS and a folder of exports to a farm, by clicks and through the real worker."""

import pytest
from qgis.core import QgsCoordinateReferenceSystem, QgsVectorLayer
from qgis.gui import QgsProjectionSelectionDialog
from qgis.PyQt.QtCore import QStandardPaths, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox
from support.docks import (
    ImportTable,
    choose_in_next_dialog,
    click_button,
    drop,
    messages,
    visible,
)
from support.plain_log import write_plain_log

from yieldsat.bridge import settings
from yieldsat.core.common.files import write_json
from yieldsat.ui import tasks
from yieldsat.ui.docks import Docks
from yieldsat.ui.importing.plan import PlanTable
from yieldsat.ui.importing.window import ImportWindow


@pytest.fixture
def dock(provider, iface, tmp_path, monkeypatch):
    """The farm dock of someone who has never had a farm."""
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda _: str(tmp_path / "Documents"))
    setups = []
    docks = Docks(iface, lambda: setups.append(True))
    docks.show_quality()
    docks.quality.setups = setups
    yield docks.quality
    docks.unload()
    settings.LAST_FARM.set("")


@pytest.fixture
def table_of(dock, wait_until):
    def table_of():
        window = visible(dock, ImportWindow)
        wait_until(lambda: not window.runner.busy)
        window.activateWindow()
        wait_until(window.isActiveWindow)
        return ImportTable(window)

    return table_of


@pytest.fixture
def add(dock, wait_until):
    def add(table):
        click_button(table.window, "Add to the farm")
        runner, ended = table.window.runner, []
        runner.changed.connect(lambda: ended.append(True))
        wait_until(lambda: ended)
        wait_until(lambda: not dock.farm.busy)

    return add


@pytest.fixture
def stick(tmp_path):
    (folder := tmp_path / "stick").mkdir()
    write_plain_log(folder / "=North.csv")
    return folder


def seasons_of(dock):
    seasons = (entry.season for entry in dock.farm.entries.values())
    return sorted((season.region, season.field, season.crop, season.year) for season in seasons)


def test_a_second_import_adds_what_is_new_and_leaves_out_what_was_removed(
    dock, stick, table_of, add, run, wait_until
):
    drop(dock, stick)
    table = table_of()
    table.fill("North", "region", "=Huber")
    add(table)
    (first,) = dock.farm.entries
    assert dock.farm.season.region == "=Huber"

    run("remove_seasons", FARM=str(dock.farm.store.folder), SEASONS=first)
    log = (stick / "=North.csv").read_text()
    (stick / "next.csv").write_text(log.replace("2023-", "2024-"))
    drop(dock, *sorted(stick.iterdir()))
    table = table_of()
    assert table.read("North", "note") == ["Left out. Tick it to add it."]
    table.fill("next", "crop", "barley")
    add(table)
    assert [season[2:] for season in seasons_of(dock)] == [("barley", 2024)]

    drop(dock, stick)
    table = table_of()
    assert table.read("next", "note")[0].startswith("In the farm already.")
    table.open("next", "file")  # where a tick would be
    table.open("North", "file")
    add(table)
    assert [season[2:] for season in seasons_of(dock)] == [("barley", 2024), ("wheat", 2023)]
    assert dock.farm.season.id == first


def test_cancelling_and_looking_into_cells_change_nothing(dock, stick, table_of, tmp_path):
    drop(dock, stick)
    click_button(visible(dock, ImportWindow), "Cancel")
    table = table_of()
    assert table.window.tally.text().startswith("Cancelled")
    assert not table.window.add.isEnabled()

    click_button(table.window, "Check again")
    table = table_of()
    for name in ("region", "crop", "harvest_date"):
        table.open("North", name)
        if popup := QApplication.activePopupWidget():
            popup.close()
    for text, reason in (
        ("2023-07", "is not a date"),
        ("2999-01-01", "in the future"),
        ("2023-02-30", "is not a date"),
        ("01/07/2023", "2023-01-07 or 2023-07-01"),
    ):
        table.fill("North", "harvest_date", text)
        assert reason in table.window.tally.text()
    table.click(0, "note")
    assert not table.model.is_edited

    for text, day in (("2022-08-03", "03"), ("4.8.2022", "04"), ("8/15/22", "15")):
        table.fill("North", "harvest_date", text)
        assert table.column("harvest_date") == [f"2022-08-{day}"]
    click_button(table.window, "Close")
    click_button(visible(table.window, QMessageBox), "Close")
    assert not visible(dock, ImportWindow)
    assert not (tmp_path / "Documents").exists()


def test_a_file_that_fails_again_says_why_and_keeps_its_changes(dock, stick, table_of, add):
    rows = (stick / "=North.csv").read_text().splitlines()
    in_metres = (
        f"{float(x) * 74_000:.2f},{float(y) * 111_000:.2f},{rest}"
        for x, y, rest in (row.split(",", 2) for row in rows[1:])
    )
    header = "X,Y," + rows[0].split(",", 2)[2].replace("Crop", "Remark")
    (stick / "=North.csv").write_text("\n".join([header, *in_metres]).replace("wheat", "x"))
    drop(dock, stick)
    table = table_of()
    assert not table.window.add.isEnabled()
    assert [table.column(name) for name in ("field", "crs", "crop")] == [["=North"], ["?"], ["?"]]

    table.open("North", "crs")
    chooser = visible(table.window, QgsProjectionSelectionDialog)
    chooser.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    click_button(chooser, "OK")
    assert table.column("crop") == ["?"]
    add(table)
    assert (table.column("crs"), table.column("crop")) == (["EPSG:32632"], ["?"])
    assert not dock.farm.entries

    table_of().fill("North", "crop", "rye")
    add(table)
    assert dock.farm.season.crop == "rye"


def test_unticking_an_unreadable_sheet_cannot_remove_the_others(iface, tmp_path):
    (preview := tmp_path / "preview.csv").write_text(
        "file,note,region,yield_unit,season,status,needs,point\n"
        "book.xlsx,Set yield_unit.,,,,failed,yield_unit,\n"
        "book.xlsx,,Huber,t/ha,North_wheat_2023,unchanged,,150\n"
    )
    table = PlanTable(iface.mainWindow())
    table.load(preview)
    for name, value in {"add": "no", "region": "Meier"}.items():
        table.fill([0], name, value)

    assert not table.is_edited


def test_a_chosen_layer_or_file_of_boundaries_names_the_fields(dock, stick, table_of, project):
    def boundaries(name):
        ring = [[11.699, 48.399], [11.702, 48.399], [11.702, 48.401], [11.699, 48.401]]
        shape = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
        path = stick.with_name(f"{name}.geojson")
        write_json(path, {"type": "Feature", "properties": {"field": name}, "geometry": shape})
        return str(path)

    project.addMapLayer(QgsVectorLayer(boundaries("Au"), "Parcels", "ogr"))
    drop(dock, stick)
    window = table_of().window
    QTest.keyClick(window.boundaries, Qt.Key.Key_Down)
    assert table_of().column("field") == ["Au"]

    choose_in_next_dialog(boundaries("Berg"))
    QTest.mouseClick(window.browse, Qt.MouseButton.LeftButton)
    assert table_of().column("field") == ["Berg"]


def test_without_a_backend_the_import_waits_for_its_set_up(dock, stick, table_of, monkeypatch):
    with monkeypatch.context() as without:
        without.delenv("YIELDSAT_PYTHON")
        drop(dock, stick)
    assert dock.setups == [True]

    settings.changes.applied.emit()
    assert table_of().column("crop") == ["wheat"]


def test_unloading_stops_an_import_and_calls_nobody_back(
    provider, iface, stick, tmp_path, wait_until
):
    docks = Docks(iface)
    docks.show_quality()
    drop(docks.quality, stick)
    window = visible(docks.quality, ImportWindow)
    window.folder.setFilePath(str(tmp_path / "farm"))
    wait_until(window.add.isEnabled)
    click_button(window, "Add to the farm")
    docks.unload()
    wait_until(lambda: not tasks.is_running("add_harvests"))

    assert not (docks.farm.store or messages(iface))


def test_a_dropped_farm_opens(dock, farm, wait_until):
    drop(dock, farm)
    wait_until(lambda: dock.farm.entries)

    assert not visible(dock, ImportWindow)


def test_fields_make_a_first_farm(dock, tmp_path, run_dialog, wait_until):
    (path := tmp_path / "fields.geojson").write_text(
        '{"type": "Feature", "properties": {"field": "Au"}, "geometry": {"type": "Polygon", '
        '"coordinates": [[[11, 48], [11.002, 48], [11.002, 48.002], [11, 48]]]}}'
    )
    click_button(dock, "Add fields…")
    run_dialog(INPUT=str(path), CROP="wheat", SEEDING_DATE="2024-10-05")
    wait_until(lambda: dock.next_step.step)

    assert seasons_of(dock) == [("", "Au", "wheat", 2025)]
    assert dock.next_step.button.text() == "Download imagery"


def test_real_harvests_stay_out_of_a_simulated_farm(dock, farm, stick, table_of, wait_until):
    dock.farm.open(farm)
    wait_until(lambda: dock.farm.entries)
    drop(dock, stick)

    assert table_of().window.folder.filePath().endswith("My farm")
