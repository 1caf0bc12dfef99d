"""Real QGIS without a screen, in a profile of its own, with the checkout as `yieldsat`."""

import gc
import importlib.util
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROFILES = tempfile.TemporaryDirectory(prefix="yieldsat-profiles-", ignore_cleanup_errors=True)
HANG_SECONDS = 300  # It only ends a hang. No test may pass or fail by the machine's speed.

environments = runpy.run_path(str(ROOT / "scripts" / "environments.py"))
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["QGIS_CUSTOM_CONFIG_PATH"] = PROFILES.name
os.environ["YIELDSAT_DATA_HOME"] = PROFILES.name
os.environ.setdefault("YIELDSAT_PYTHON", str(environments["BACKEND_PYTHON"]))
BACKEND_PYTHON = os.environ["YIELDSAT_PYTHON"]

spec = importlib.util.spec_from_file_location("yieldsat", ROOT / "__init__.py")
sys.modules["yieldsat"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["yieldsat"])


@pytest.fixture(scope="session", autouse=True)
def qgis_app():
    from qgis.core import Qgis, QgsApplication
    from qgis.PyQt.QtCore import QSettings

    profile = environments["make_profile"](Path(PROFILES.name))
    QgsApplication.setOrganizationName("QGIS")
    QgsApplication.setApplicationName(f"QGIS{Qgis.versionInt() // 10000}")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    app = QgsApplication([], True, str(profile))
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(profile))
    app.initQgis()
    yield app
    gc.collect()  # Qt's objects must go before the application does.
    app.exitQgis()


@pytest.fixture(autouse=True)
def project(qgis_app):
    from qgis.core import QgsProject

    project = QgsProject.instance()
    yield project
    if project.count() or project.isDirty():  # Clearing takes longer than most tests.
        project.clear()


@pytest.fixture(autouse=True)
def no_windows_left(qgis_app):
    """Or they would meet later tests, and go whenever the garbage collector finds them."""
    from qgis.PyQt import sip
    from qgis.PyQt.QtCore import QEvent

    yield
    for window in filter(sip.ispyowned, qgis_app.topLevelWidgets()):
        window.deleteLater()
    qgis_app.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture(autouse=True)
def no_errors_in_slots(monkeypatch):
    """Without a hook, PyQt aborts the whole run at an exception in a slot."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))
    yield
    if errors:
        raise errors[0]


@pytest.fixture(scope="session")
def session_plugin(qgis_app):
    from processing.core.Processing import Processing

    Processing.initialize()
    plugin = sys.modules["yieldsat"].classFactory(None)
    plugin.initProcessing()
    yield plugin
    plugin.unload()


@pytest.fixture
def provider(session_plugin):
    return session_plugin.provider


@pytest.fixture
def run(provider):
    """Run one of our algorithms. What it reported is in `run.feedback`."""
    import processing
    from qgis.core import QgsProcessingFeedback

    def run(name, **parameters):
        run.feedback = QgsProcessingFeedback()
        return processing.run(f"yieldsat:{name}", parameters, feedback=run.feedback)

    return run


@pytest.fixture(scope="session")
def backend(qgis_app):
    """Run code in the backend's Python, which can import `support`, and return what it prints."""
    from yieldsat.bridge.children import clean_environment

    def backend(code):
        variables = clean_environment() | {"PYTHONPATH": str(ROOT / "tests")}
        command = [BACKEND_PYTHON, "-c", code]
        return subprocess.check_output(command, env=variables, text=True)

    return backend


@pytest.fixture
def qgis_process(tmp_path):
    """Runs an algorithm in `tmp_path`, and gives its results or else what it printed."""
    plugins = tmp_path / "plugins"
    plugins.mkdir()
    (plugins / "yieldsat").symlink_to(ROOT)

    def run(name, *parameters, **variables):
        command = [shutil.which("qgis_process"), "--json", "run", f"yieldsat:{name}", "--"]
        ended = subprocess.run(
            [*command, *parameters],
            cwd=tmp_path,
            env=os.environ | {"QGIS_PLUGINPATH": str(plugins)} | variables,
            capture_output=True,
            text=True,
        )
        return ended.stderr if ended.returncode else json.loads(ended.stdout)["results"]

    return run


@pytest.fixture(scope="session")
def wait_until(qgis_app):
    from qgis.PyQt.QtTest import QTest

    def wait_until(condition):
        deadline = time.monotonic() + HANG_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"Not within {HANG_SECONDS} s"
            qgis_app.processEvents()
            QTest.qWait(1)
            time.sleep(0.002)  # lets Python's other threads run

    return wait_until


@pytest.fixture
def iface(qgis_app):
    from qgis.PyQt.QtCore import QEvent
    from support.interface import Interface

    iface = Interface()
    yield iface
    iface.mapCanvas().stopRendering()
    iface.mainWindow().deleteLater()
    qgis_app.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def probes(provider, monkeypatch):
    """Adds the tools of `support.probes`, served by real workers, whose pool it gives."""
    from support import probes

    from yieldsat.bridge import backend
    from yieldsat.bridge.workers import Workers
    from yieldsat.processing_provider.algorithms import BackendAlgorithm

    monkeypatch.setattr(backend, "command", lambda python, _: [python, "-I", probes.__file__])
    workers = Workers()
    for probe in probes.PROBES:
        provider.addAlgorithm(BackendAlgorithm(probe, workers))
    yield workers
    workers.stop()
    provider.refreshAlgorithms()


@pytest.fixture
def german():
    """QGIS then writes numbers with a decimal comma."""
    from qgis.PyQt.QtCore import QLocale

    before = QLocale()
    QLocale.setDefault(QLocale("de_DE"))
    yield
    QLocale.setDefault(before)
