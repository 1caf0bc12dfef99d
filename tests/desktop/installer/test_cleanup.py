"""A backend is deleted once no profile, worker or other QGIS needs it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException
from support.installer import PASSED, folders, installations

from yieldsat.bridge import backend, cleanup
from yieldsat.bridge.errors import BackendError
from yieldsat.bridge.workers import Worker
from yieldsat.ui.setup_notice import offer_setup

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

# Another QGIS, which starts a worker and opens the time series.
OTHER_QGIS = f"""
import runpy
runpy.run_path({str(backend.PLUGIN / "core" / "launcher.py")!r})
from yieldsat.bridge import backend, workers
worker = workers.Worker()
backend.expose_pyqtgraph()
print("running", flush=True)
input()
"""


def become_release(folder, monkeypatch, pins):
    """From now on, be the copy of the plugin in this folder, with these pins."""
    folder.mkdir(exist_ok=True)
    (folder / "constraints.txt").write_text(pins)
    monkeypatch.setattr(backend, "PLUGIN", folder)
    monkeypatch.setattr(backend, "PINS_FILE", folder / "constraints.txt")


def test_profiles_share_a_backend_until_the_last_of_them_moves_on(source, run, monkeypatch):
    first, second = source.folder / "first", source.folder / "second"
    become_release(first, monkeypatch, "torch==1")
    old = Path(run("install_backend")["PYTHON"])
    become_release(second, monkeypatch, "torch==1")
    Worker().stop()

    become_release(first, monkeypatch, "torch==2")
    assert not backend.is_ready()
    new = Path(run("install_backend")["PYTHON"])
    become_release(second, monkeypatch, "torch==1")
    assert backend.find_python() == old

    become_release(second, monkeypatch, "torch==2")
    cleanup.tidy()  # as when QGIS starts
    assert installations() == [backend.find_python()] == [new]


def test_the_backend_of_a_removed_plugin_goes(source, run, monkeypatch):
    become_release(source.folder / "first", monkeypatch, "torch==1")
    run("install_backend")
    shutil.rmtree(source.folder / "first")
    become_release(source.folder / "second", monkeypatch, "torch==2")
    assert [Path(run("install_backend")["PYTHON"])] == installations()


def test_a_repair_spares_what_another_qgis_uses_until_that_dies(source, run):
    run("install_backend")
    used, pipe = folders(), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", OTHER_QGIS], stdin=pipe, stdout=pipe) as other:
        try:
            assert other.stdout.readline() == b"running\n"
            run("install_backend")
            assert set(used) < set(folders())
        finally:
            other.kill()
    cleanup.tidy()
    assert set(used).isdisjoint(folders())
    assert installations() == [backend.find_python()]


def test_a_stopped_worker_gives_up_its_backend(source, run):
    run("install_backend")
    worker = Worker()
    run("install_backend")
    assert worker.python.exists()
    worker.stop()
    cleanup.tidy()
    assert not worker.python.exists()


@pytest.fixture
def old_python(source):
    """The interpreter of a backend that release 0.1.0 left in the profile."""
    python = backend.home() / "backend-x1y2z3" / "environment" / "bin" / "python"
    for path in (python, *map(backend.home().joinpath, ("backend.json", "python/a", "demo/b"))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.program)
    python.chmod(0o700)
    return python


def test_the_backend_in_the_profile_goes_once_a_new_one_is_live(old_python, source, run):
    with pytest.raises(BackendError, match="needs a new backend"):
        backend.find_python()
    source.set(pip="exit 1")
    with pytest.raises(QgsProcessingException):
        run("install_backend")
    cleanup.tidy()
    assert old_python.exists()
    source.set(pip="")
    run("install_backend")
    assert [path.name for path in backend.home().iterdir()] == ["demo"]


def test_the_backend_in_the_profile_stays_while_it_runs(old_python, source, run, iface, wait_until):
    source.set(self_test=f'[ "$2" = wait ] && read line || {PASSED}')
    with subprocess.Popen([old_python, "-I", "wait"], stdin=subprocess.PIPE):
        run("install_backend")
        assert old_python.exists()
    offer_setup(iface, print)  # QGIS's next start
    wait_until(lambda: [path.name for path in backend.home().iterdir()] == ["demo"])


def test_the_backend_in_the_profile_stays_if_the_user_names_it(old_python, run):
    run("install_backend", PYTHON=str(old_python))
    assert backend.find_python() == old_python
