"""A new user's first steps, by clicks in the real desktop at 1366 x 768."""

import faulthandler
import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QStandardPaths, Qt
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDialog, QToolBar
from support.docks import (
    LEFT,
    ImportTable,
    choose_in_next_dialog,
    click_button,
    click_row,
    messages,
    press,
    stored,
    visible,
)
from support.plain_log import write_plain_log

from yieldsat.ui.importing.window import ImportWindow
from yieldsat.ui.quality.dock import QualityDock

TESTS = Path(__file__).resolve().parents[1]
EXPORTS = (
    *("agleader-text-5-seasons", "argentina-corn-quintals", "deere-raw-display-log"),
    *("sms-csv-metric-australia", "sms-shp-soy"),
)


def test_a_messy_folder_becomes_labelled_maps_and_a_clients_pdf(shared_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TESTS.parent / "scripts")
    desktop = importlib.import_module("desktop")
    if desktop.environments.HEADLESS and not shutil.which("xvfb-run"):
        pytest.skip("There is no display, and no xvfb-run.")
    stick, exports = tmp_path / "Ernte (Kopie)", shared_data / "harvest"
    for name in EXPORTS:
        shutil.copytree(exports / name, stick / name, ignore=shutil.ignore_patterns("200[789]*"))
    shutil.copy(exports / EXPORTS[0] / "2012-basswood.txt", stick / "a copy of 2012.txt.txt")
    (stick / "phone numbers.txt").write_text("Call about the combine.\n")
    paths = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))

    opened = desktop.in_desktop(first_steps, stick, tmp_path / "Documents", PYTHONPATH=paths)

    pack = tmp_path / "Documents" / "YieldSAT" / "My farm packs" / "Smith-John"
    assert list(map(Path, opened)) == [pack / "report.pdf", pack]
    assert (pack / "report.pdf").read_bytes().startswith(b"%PDF")
    assert "Smith, John" in (pack / "maps.qgs").read_text("utf-8")


def first_steps(iface, stick, documents):
    """Runs in the desktop. Returns the files that were handed to the system's viewer."""
    faulthandler.dump_traceback_later(600, exit=True, file=sys.__stderr__)  # an unexpected question
    opened, window = [], iface.mainWindow()
    QDesktopServices.openUrl = lambda url: opened.append(url.toLocalFile())
    QStandardPaths.writableLocation = lambda _: documents
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    window.showNormal()
    window.setGeometry(0, 0, 1366, 768)
    activate(window)

    toolbar = window.findChild(QToolBar, "YieldSatToolbar")
    farm_button = toolbar.widgetForAction(window.findChild(QAction, "YieldSatShowQuality"))
    QTest.mouseClick(farm_button, LEFT)
    dock = visible(window, QualityDock)
    add_harvests(iface, dock, stick, Path(documents))
    label_maps(window, dock)
    make_pdf(iface, dock, opened)
    load_empty_layer()
    load_points(iface, Path(documents))
    return opened


def add_harvests(iface, dock, stick, documents):
    choose_in_next_dialog(stick)
    click_button(dock, "Add harvests…")
    table = ImportTable(visible(dock, ImportWindow))
    wait_until(lambda: not table.window.runner.busy)
    activate(table.window)
    failed = [*table.rows("lasrosas"), *table.rows("Gen4"), *table.rows("area2_yield")]
    assert failed == list(range(5))
    assert "Candidates: dt/ha (6.66 t/ha)" in table.read("lasrosas", "note")[0]
    for name in ("yield_unit", "already_standard"):
        assert table.read("lasrosas", name) == ["?"]
    assert table.read("area2_yield", "region") == ["sms-csv-metric-australia"] * 3
    for name in ("crop", "harvest_date"):
        assert table.read("area2_yield", name) == ["?"] * 3
    assert table.read("basswood", "harvest_date") == ["2010-10-13", "2012-09-18"]
    assert "duplicate" in table.read("a copy", "note")[0]
    assert not documents.exists()

    table.fill("lasrosas", "yield_unit", "qq/ha")
    table.fill("lasrosas", "already_standard", "yes")
    table.fill("lasrosas", "region", "Las Rosas")
    table.fill("basswood", "region", "Smith, John")
    table.fill("basswood", "field", "007")
    table.open("area2_yield", "file")  # unticks all three
    click_button(table.window, "Add to the farm")
    wait_until(lambda: dock.farm.entries and not dock.farm.busy)

    assert not visible(dock, ImportWindow)
    assert "5 seasons added or updated. 1 file failed." in messages(iface)
    by_year = {entry.season.year: entry for entry in dock.farm.entries.values()}
    seasons = {year: entry.season for year, entry in by_year.items()}
    assert {year: (season.region, season.crop) for year, season in seasons.items()} == {
        1999: ("Las Rosas", "corn"),
        2001: ("Las Rosas", "corn"),
        2010: ("Smith, John", "corn"),
        2012: ("Smith, John", "corn"),
        2013: ("", "soybean"),
    }
    assert {(seasons[year].field, seasons[year].traced) for year in (2010, 2012)} == {
        ("007", False)
    }
    assert by_year[1999].mean_yield == pytest.approx(6.55, rel=0.03)  # published: 65.5 quintals


def label_maps(window, dock):
    activate(window)
    wait_until(dock.seasons.view.hasFocus)
    click_row(dock.seasons.view, 0)
    wait_until(lambda: "press G, A or B" in dock.next_step.text.text())
    for key in "gagbg":
        press(key)
    labels = [stored(dock.farm.destination, key)["label"] for key in dock.seasons.table.ids]
    assert labels == ["good", "average", "good", "bad", "good"]


def make_pdf(iface, dock, opened):
    QTest.keyClicks(dock.seasons.search, "smith")
    wait_until(lambda: dock.next_step.step.seasons == [dock.farm.season])
    wait_until(lambda: not dock.next_step.busy)
    click_button(dock, "Client PDF…")
    QTest.qWait(1)  # The dialog proposes its folder with the event loop.
    click_button(visible(iface.mainWindow(), QDialog), "Run")
    wait_until(lambda: opened)
    click_button(iface.messageBar(), "Open its folder")


def load_empty_layer():
    """As the weekly run's, in a week with nothing to visit."""
    from qgis.core import QgsVectorLayer

    from yieldsat.processing_provider.project_crs import show_in_metres

    project = QgsProject.instance()
    before = project.crs()
    layer = project.addMapLayer(QgsVectorLayer("Polygon?crs=EPSG:4326", "Visits", "memory"))
    show_in_metres(layer, before)
    QTest.qWait(50)
    assert project.crs() == before and not before.isGeographic()
    project.removeMapLayer(layer)
    QTest.qWait(50)


def load_points(iface, folder):
    """A first layer in degrees must not squash the map."""
    import processing

    log, points = write_plain_log(folder / "log.csv"), folder / "points.csv"
    processing.runAndLoadResults(
        "yieldsat:import_harvest", {"INPUT": str(log), "OUTPUT": str(points)}
    )
    canvas, project = iface.mapCanvas(), QgsProject.instance()
    wait_until(canvas.layers)
    QTest.qWait(50)
    (layer,) = canvas.layers()
    assert (layer.crs().authid(), project.crs().authid()) == ("EPSG:4326", "EPSG:32632")
    field = canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
    assert canvas.extent().contains(field.center())
    assert canvas.extent().width() < 1000


def activate(window):
    window.activateWindow()
    wait_until(window.isActiveWindow)


def wait_until(condition):
    importlib.import_module("desktop").wait_until(condition)
