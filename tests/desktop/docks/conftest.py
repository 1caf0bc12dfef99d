"""A small simulated farm, open in the docks."""

import gc
import json
import shutil

import pytest
from processing.gui.AlgorithmDialog import AlgorithmDialog
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtTest import QTest
from support.docks import click_button, visible

from yieldsat.bridge import settings
from yieldsat.ui import tasks
from yieldsat.ui.docks import Docks


@pytest.fixture(scope="session")
def original(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dock-farm")
    backend(
        "from pathlib import Path; from support.dock_farm import small_farm;"
        f"small_farm(Path({str(folder)!r}))"
    )
    return folder


@pytest.fixture
def farm(original, tmp_path):
    return shutil.copytree(original, tmp_path / "Hof Müller & Söhne")


@pytest.fixture
def expected(original):
    """The first season as the backend reads it."""
    return json.loads((original / "expected.json").read_text())


@pytest.fixture
def docks(provider, iface, farm, wait_until):
    docks = Docks(iface)
    docks.open_farm(farm)
    wait_until(lambda: docks.farm.current)
    iface.mainWindow().activateWindow()
    yield docks
    docks.unload()
    tasks.abandon_all()
    for option in (settings.LAST_FARM, settings.DISPLAY_UNIT, settings.COLOURS):
        option.set("")


@pytest.fixture
def dock(docks, wait_until):
    docks.show_quality()
    wait_until(docks.quality.seasons.view.hasFocus)
    docks.map.zoom_to_season()
    return docks.quality


@pytest.fixture
def opened(monkeypatch):
    """The files that were handed to the system's viewer."""
    files = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: files.append(url.toLocalFile()))
    return files


@pytest.fixture
def run_dialog(provider, iface, wait_until, qgis_app, monkeypatch):
    """Press Run in the tool's dialog that a dock has opened, and close it when it has finished."""
    monkeypatch.setattr("processing.tools.general.iface", iface)
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)

    def run_dialog(**entered):
        QTest.qWait(1)  # Our additions to the dialog come with the event loop.
        gc.collect()  # The dialog must not depend on a reference that the dock has let go.
        dialog, outcomes = visible(iface.mainWindow(), AlgorithmDialog), []
        dialog.setParameters(entered)
        dialog.algorithmFinished.connect(lambda succeeded, _: outcomes.append(succeeded))
        click_button(dialog, "Run")
        assert not dialog.runButton().isEnabled(), "The dialog refused its parameters."
        log = dialog.feedback
        wait_until(lambda: outcomes)
        assert outcomes == [True], log.textLog()
        qgis_app.processEvents()
        dialog.close()
        iface.mainWindow().activateWindow()

    return run_dialog
