"""What the docks share: the open farm, the map, and coming and going."""

import shutil
import sys
import threading
from pathlib import Path

import pytest
from qgis.gui import QgsMapTool
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtWidgets import QDockWidget, QLabel
from support.docks import FIRST, SECOND, THIRD, change, click_pixel, messages, push

from yieldsat.ui.docks import Docks


def show_all(docks, wait_until):
    docks.show_quality()
    docks.show_series()
    wait_until(lambda: docks.series.strip.scenes.frames and docks.quality.preview.legend.rows)
    docks.map.zoom_to_season()
    push(docks.series, docks.series.pick)
    click_pixel(docks, 12, 12)
    wait_until(lambda: docks.series.pixels.probes)


def test_unloading_leaves_nothing_behind(iface, farm, project, qgis_app, wait_until):
    canvas = iface.mapCanvas()
    items, threads = len(canvas.scene().items()), set(threading.enumerate())
    for _ in range(3):
        docks = Docks(iface)
        docks.open_farm(farm)
        show_all(docks, wait_until)
        push(docks.quality, docks.quality.exclude)
        click_pixel(docks, 12, 12)
        docks.farm.choose(THIRD)  # with reads under way
        docks.unload()
        qgis_app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        qgis_app.processEvents()

        assert not iface.mainWindow().findChildren(QDockWidget)
        assert canvas.mapTool() is None
        assert not canvas.findChildren(QgsMapTool)
        assert len(canvas.scene().items()) == items
        assert set(threading.enumerate()) <= threads  # Earlier tests' threads may end.
        assert not project.count()


def test_closing_the_docks_clears_the_map(docks, wait_until):
    show_all(docks, wait_until)
    docks.series.close()
    assert docks.map.canvas.mapTool() is None
    assert docks.map.overlay.isVisible()
    assert not docks.map.overlay.markers

    docks.quality.close()
    assert not docks.map.overlay.isVisible()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_of_the_farm_stays_open(docks, farm, wait_until):
    show_all(docks, wait_until)
    push(docks.quality, docks.quality.add_layers)

    held = [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    assert not [path for path in held if path.is_relative_to(farm)]


def test_the_backends_libraries_stay_out(docks, wait_until):
    show_all(docks, wait_until)

    assert not {"pandas", "rasterio", "torch", "xarray"} & set(sys.modules)


def test_without_pyqtgraph_labelling_works_and_the_series_says_why(docks, iface, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyqtgraph", None)
    docks.show_series()
    docks.show_quality()

    assert "needs pyqtgraph" in messages(iface)
    assert docks.series is None
    assert docks.quality.preview.tiles["mean"].picture.image is not None


def test_what_others_write_appears_by_itself(docks, farm, wait_until):
    docks.show_quality()
    change(farm, FIRST, "review", label="bad", reviewer="other")
    shutil.copytree(farm / SECOND, farm / "new")
    shutil.rmtree(farm / THIRD)
    wait_until(lambda: "by other" in docks.quality.label_panel.signature.text())

    assert "new" in docks.quality.seasons.table.ids
    assert THIRD not in docks.quality.seasons.table.ids


@pytest.mark.parametrize(
    ("name", "content"),
    [("season", "{"), ("review", '{"lable": 1}'), ("quality", "[]"), ("yield", "")],
)
def test_a_damaged_season_hides_no_other(docks, farm, iface, wait_until, name, content):
    (farm / SECOND / f"{name}.json").write_text(content)
    docks.farm.reload()
    wait_until(lambda: not docks.farm.busy)

    assert len(docks.farm.entries) == 8
    assert SECOND in messages(iface)


def test_a_folder_that_is_no_farm_leaves_the_open_one(docks, farm, iface):
    docks.open_farm(farm / FIRST)

    assert "is not a farm" in messages(iface)
    assert docks.farm.season.id == FIRST

    docks.open_farm(farm.parent)  # which holds only this farm
    assert "is not a farm" not in messages(iface)
    assert docks.farm.store.folder == farm


def test_the_last_farm_opens_again(docks, iface, farm, wait_until):
    again = Docks(iface)
    again.show_quality()
    wait_until(lambda: again.farm.current)

    assert again.farm.store.folder == farm
    again.unload()


def test_names_are_never_markup(docks, farm, wait_until):
    change(farm, FIRST, "season", field="<h1>Big</h1>")
    change(farm, FIRST, "review", label="good", reviewer="<i>me</i>")
    docks.farm.reload()
    wait_until(lambda: not docks.farm.busy)
    docks.show_quality()

    labels = [label for label in docks.quality.findChildren(QLabel) if "</" in label.text()]
    assert [label.textFormat() for label in labels] == [Qt.TextFormat.PlainText] * 2


def test_a_dock_returns_to_where_it_last_was(iface, qgis_app):
    window, left = iface.mainWindow(), Qt.DockWidgetArea.LeftDockWidgetArea
    docks = Docks(iface)
    docks.show_quality()
    window.addDockWidget(left, docks.quality)
    state = window.saveState()
    docks.unload()
    qgis_app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    window.restoreState(state)
    docks = Docks(iface)
    docks.show_quality()

    assert window.dockWidgetArea(docks.quality) == left
    assert docks.quality.isVisible()
    docks.unload()


@pytest.mark.skipif(sys.platform == "win32", reason="a POSIX shell's syntax")
def test_a_farms_name_reaches_no_shell(docks, farm, tmp_path, monkeypatch, wait_until):
    monkeypatch.chdir(tmp_path)
    docks.open_farm(shutil.copytree(farm, tmp_path / "north>south east"))
    show_all(docks, wait_until)

    assert not (tmp_path / "south").exists()
