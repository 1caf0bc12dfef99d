"""Loading, unloading and reloading the plugin, and its page in the options."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from processing.gui.AlgorithmDialog import AlgorithmDialog
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerDialog import ModelerDialog
from qgis.core import (
    QgsApplication,
    QgsNetworkAccessManager,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsSettings,
)
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtNetwork import QNetworkProxy
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDialog, QDockWidget, QPushButton, QToolBar
from support.plain_log import write_plain_log

import yieldsat
from yieldsat.bridge import settings
from yieldsat.bridge.services import store_key
from yieldsat.bridge.settings import option_for
from yieldsat.core.common import services
from yieldsat.core.common.crops import find_crop
from yieldsat.ui import tasks
from yieldsat.ui.options import STORED, OptionsPage
from yieldsat.ui.widgets import SUCCESS, tell

KEY = "a-key-of-the-test"
RELOAD = """
import sys
from qgis import utils

utils.available_plugins.append("yieldsat")
import yieldsat.plugin, yieldsat.ui.docks

utils._unloadPluginModules("yieldsat")
ours = {name: module for name, module in sys.modules.items() if name.startswith("yieldsat.")}
print([name for name, module in ours.items() if not hasattr(module, "__path__")])
"""


@pytest.fixture
def load(session_plugin, iface):
    """Loads the plugin as the desktop does. The other tests' provider steps aside meanwhile."""
    plugins = []

    def load():
        plugins.append(yieldsat.classFactory(iface))
        plugins[-1].initGui()
        return plugins[-1]

    session_plugin.unload()
    yield load
    for plugin in plugins:
        plugin.unload()
    session_plugin.initProcessing()


def choose(iface, name):
    iface.mainWindow().findChild(QAction, f"YieldSat{name}").trigger()


def traces(iface):
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    widgets = iface.mainWindow().findChildren((QDockWidget, QToolBar, QDialog))
    provider = QgsApplication.processingRegistry().providerById("yieldsat")
    menus = iface.pluginMenu().actions()
    others = [provider, iface.mapCanvas().mapTool(), *iface.messageBar().items()]
    return [*widgets, *menus, *iface.option_pages, *(x for x in others if x is not None)]


def test_unloading_leaves_nothing_behind_however_often(load, iface, tmp_path, wait_until):
    for _ in range(2):
        plugin = load()
        for name in ("ShowQuality", "ShowSeries", "ShowSetup"):
            choose(iface, name)
        plugin.docks.series.pick.trigger()
        endings = []
        tasks.start_algorithm("create_demo", {"OUTPUT": str(tmp_path)}, endings.append)
        pool = plugin.provider.workers
        wait_until(lambda pool=pool: pool.pids)
        (pid,) = pool.pids
        assert len(traces(iface)) >= 7
        plugin.unload()
        assert traces(iface) == []
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
        assert not endings
    assert not {"torch", "rasterio", "geopandas", "xarray"} & sys.modules.keys()


@pytest.mark.parametrize("kind", [AlgorithmDialog, BatchAlgorithmDialog])
def test_unloading_closes_the_dialogs_whose_run_would_crash_qgis(kind, load, iface, monkeypatch):
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)
    monkeypatch.setattr("processing.tools.general.iface", iface)
    plugin = load()
    ours = kind(plugin.provider.algorithm("train").create())
    theirs = kind(QgsApplication.processingRegistry().createAlgorithmById("native:buffer"))
    for dialog in (ours, theirs):
        dialog.show()
    QTest.qWait(1)
    plugin.unload()

    assert ours.isHidden() and theirs.isVisible()
    assert ours.algorithm().provider() is None
    theirs.close()


def test_qgis_forgets_all_our_modules_so_that_old_and_new_never_mix(tmp_path):
    (tmp_path / "yieldsat").symlink_to(Path(yieldsat.__file__).parent)
    left = subprocess.check_output([sys.executable, "-c", RELOAD], cwd=tmp_path, text=True)
    assert left.strip() == "[]"


def test_a_model_that_is_being_designed_outlives_an_upgrade(load, iface, monkeypatch):
    def steps():
        drawn = (item for item in designer.view().scene().items() if hasattr(item, "component"))
        shown = [item.component() for item in drawn if hasattr(item.component(), "algorithm")]
        return [*shown, designer.model().childAlgorithm(name)]

    monkeypatch.setattr("processing.modeler.ModelerDialog.iface", None)
    plugin, model = load(), QgsProcessingModelAlgorithm()
    name = model.addChildAlgorithm(QgsProcessingModelChildAlgorithm("yieldsat:train"))
    designer = ModelerDialog(model)
    designer.repaintModel()
    plugin.unload()
    assert [step.algorithm().provider() for step in steps()] == [None, None]
    provider = load().provider
    assert [step.algorithm().provider() for step in steps()] == [provider, provider]
    assert steps()[-1].algorithm().workers is provider.workers


def test_unloading_withdraws_an_offer_to_undo(load, iface):
    plugin = load()
    plugin.show_quality()
    tell(iface, "Removed.", SUCCESS, QPushButton("Undo"))
    plugin.unload()

    assert traces(iface) == []


def test_without_a_backend_the_plugin_loads_and_offers_one(load, iface, monkeypatch):
    monkeypatch.delenv("YIELDSAT_PYTHON")
    load()
    assert QgsApplication.processingRegistry().algorithmById("yieldsat:import_harvest")
    (notice,) = iface.messageBar().items()
    QTest.mouseClick(notice.findChild(QPushButton), Qt.MouseButton.LeftButton)
    dialog = iface.mainWindow().findChild(QDialog, "YieldSatSetup")
    assert dialog.isVisible()
    assert dialog.status.text() == "YieldSAT's backend is not installed."
    dialog.close()
    choose(iface, "OpenDemo")
    assert dialog.isVisible()


def test_the_offer_goes_once_there_is_a_backend(load, iface, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("YIELDSAT_PYTHON")
        load()
        settings.changes.applied.emit()
        assert iface.messageBar().items()
    settings.changes.applied.emit()
    assert not iface.messageBar().items()


@pytest.fixture
def page(provider):
    page = OptionsPage()
    yield page
    page.deleteLater()
    QgsSettings().remove("yieldsat")
    store_key(services.OPEN_METEO_KEY, "")
    settings.changes.applied.emit()


def test_options_become_the_tools_defaults(page, provider):
    page.editors[settings.DISPLAY_UNIT].setCurrentText("bu/ac")
    page.editors[settings.DEVICE].setCurrentText("cpu")
    page.apply()
    for tool, name in (("field_report", "FIRST_UNIT"), ("profit_map", "UNIT")):
        assert provider.algorithm(tool).parameterDefinition(name).defaultValue() == "bu/ac"
    assert provider.algorithm("train").parameterDefinition("DEVICE").defaultValue() == "cpu"


def test_an_own_crop_table_reaches_every_tool_and_the_docks(page, run, tmp_path):
    log = str(write_plain_log(tmp_path / "log.csv"))
    points = run("import_harvest", INPUT=log, OUTPUT="memory:")["OUTPUT"]
    (table := tmp_path / "crops.csv").write_text("crop,standard_moisture\nwheat,20\n")
    for text, moisture in ((str(table), 20), ("", 15)):
        page.editors[option_for(services.CROP_TABLE)].setText(text)
        page.apply()
        dry = run("scale_dry_yield", INPUT=points, OUTPUT="memory:")["OUTPUT"]
        highest = dry.maximumValue(dry.fields().indexOf("dry_yield"))
        assert highest == pytest.approx(9 * 80 / (100 - moisture))
        assert find_crop("wheat").standard_moisture == moisture


def test_a_key_is_encrypted_and_reaches_only_tools_that_download(page, run, request):
    variable = services.OPEN_METEO_KEY.variable
    assert QgsApplication.authManager().setMasterPassword("of the test's profile", True)
    QTest.keyClicks(page.keys[services.OPEN_METEO_KEY], KEY)
    QTest.keyClicks(page.editors[option_for(services.TIMEOUT)], "45")
    page.apply()
    request.getfixturevalue("probes")  # only now: applying has reloaded the algorithms
    sent = run("echo_services")["VARIABLES"]
    assert (sent[variable], sent[services.TIMEOUT.variable]) == (KEY, "45")
    assert variable not in run("echo")["VARIABLES"]

    page.copy.click()
    assert "Open-Meteo API key: stored" in QApplication.clipboard().text()
    assert KEY not in QApplication.clipboard().text()
    QgsSettings().sync()
    profile = Path(QgsApplication.qgisSettingsDirPath())
    assert not [x for x in profile.rglob("*") if x.is_file() and KEY.encode() in x.read_bytes()]

    reopened = OptionsPage()
    assert reopened.keys[services.OPEN_METEO_KEY].text() == STORED
    reopened.apply()
    assert run("echo_services")["VARIABLES"][variable] == KEY


def test_the_proxy_of_qgis_is_passed_on(probes, run):
    manager = QgsNetworkAccessManager.instance()
    proxy = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "127.0.0.1", 3128, "anna", "p@ss")
    manager.setFallbackProxyAndExcludes(proxy, [], [])
    try:
        sent = run("echo_services")["VARIABLES"]
    finally:
        manager.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
    assert sent["HTTPS_PROXY"] == "http://anna:p%40ss@127.0.0.1:3128"


def test_qgis_can_look_for_qt_resources_while_it_removes_our_modules(backend):
    code = "import sys, yieldsat; before = set(sys.modules); hasattr(yieldsat, 'qCleanupResources')"
    assert backend(f"{code}; print(set(sys.modules) - before)").strip() == "set()"
