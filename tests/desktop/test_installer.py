"""Installing the backend. scripts/check_install.py does it with the real packages.

Here a shell script stands in for uv and for the Python that it builds, served on loopback.
test_installer_downloads.py has the real uv.
"""

import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import threading
import tomllib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProcessingException
from qgis.PyQt.QtCore import QLockFile

from yieldsat.bridge import backend, cleanup, systems, uv
from yieldsat.bridge.errors import BackendError
from yieldsat.bridge.workers import Worker
from yieldsat.core.common.paths import data_folder
from yieldsat.ui.setup import SetupDialog
from yieldsat.ui.setup_notice import offer_setup

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

BACKEND_PYTHON = os.environ["YIELDSAT_PYTHON"]
STAND_IN = """#!/bin/sh
echo "$*" >> '{folder}/calls'
case "$1" in
    venv) for word; do case "$word" in */b-*) mkdir "$word/bin"; cp "$0" "$word/bin/python";; esac; done;;
    pip) . '{folder}/pip';;
    -I) . '{folder}/self_test';;
esac
"""  # noqa: E501
PASSED = 'echo \'{"python": "3.11", "device": "cpu"}\''
FAULTY = f"echo '{json.dumps({'python': '3.11', 'device': 'cpu', 'gpu_fault': 'no kernel image'})}'"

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


class Source:
    """Where uv comes from, and what its steps do."""

    def __init__(self, folder):
        self.folder = folder
        self.requests = []
        self.program = STAND_IN.format(folder=folder).encode()
        self.set(pip="", self_test=PASSED, calls="")

    def set(self, **scripts):
        for name, text in scripts.items():
            (self.folder / name).write_text(text)

    def add_nvidia_smi(self, script="echo 580.88"):
        self.set(**{"nvidia-smi": f"#!/bin/sh\n{script}\n"})
        (self.folder / "nvidia-smi").chmod(0o700)

    def builds(self):
        return [line.split()[-1] for line in self.calls("--torch-backend")]

    def calls(self, word):
        return [line for line in (self.folder / "calls").read_text().splitlines() if word in line]


@pytest.fixture
def source(provider, tmp_path, monkeypatch):
    source = Source(tmp_path)
    archive = tmp_path / uv.VERSION / "uv.tar.gz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as tar:
        member = tarfile.TarInfo("uv-any/uv")
        member.size = len(source.program)
        tar.addfile(member, io.BytesIO(source.program))
    checksum = f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}"

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            source.requests.append(self.path)

    handler = partial(Handler, directory=tmp_path)
    monkeypatch.delenv("YIELDSAT_PYTHON")
    monkeypatch.setenv("YIELDSAT_DATA_HOME", str(tmp_path / "Daten é"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    source.add_nvidia_smi("exit 9")
    monkeypatch.setattr(systems, "NVIDIA_MODULE", tmp_path / "nvidia_module")
    monkeypatch.setattr(backend, "home", lambda: tmp_path / "Profil é" / "yieldsat")
    monkeypatch.setattr(uv, "ARCHIVES", {systems.this_system(): (archive.name, checksum)})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(uv, "RELEASES", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield source
        server.shutdown()


def installations():
    return sorted(data_folder().glob("b-*/bin/python"))


def folders():
    return sorted(data_folder().glob("b-*"))


def become_release(folder, monkeypatch, pins):
    """From now on, be the copy of the plugin in this folder, with these pins."""
    folder.mkdir(exist_ok=True)
    (folder / "constraints.txt").write_text(pins)
    monkeypatch.setattr(backend, "PLUGIN", folder)
    monkeypatch.setattr(backend, "PINS_FILE", folder / "constraints.txt")


def test_a_repair_replaces_the_backend(source, run):
    first = run("install_backend")["PYTHON"]
    assert backend.find_python() == Path(first)
    assert "--managed-python" in source.calls("venv")[0]
    assert "--only-binary :all:" in source.calls("--torch-backend")[0]
    second = run("install_backend")["PYTHON"]
    assert backend.find_python() == Path(second) != Path(first)
    assert folders() == sorted([Path(second).parents[1], Path(backend.live_installation().plots)])
    assert not backend.home().exists()


def test_backends_lie_outside_the_profile_in_paths_that_windows_can_hold(source, run, monkeypatch):
    environment = Path(run("install_backend")["PYTHON"]).parents[1]
    inside = environment.relative_to(data_folder().parent)
    packages = next(Path(BACKEND_PYTHON).parents[1].rglob("site-packages"))
    longest = max(len(str(path.relative_to(packages))) for path in packages.glob("torch*/**/*"))
    assert longest > 100
    assert len(f"C:/Users/{'n' * 20}/AppData/Local/{inside}/Lib/site-packages/") + longest < 260

    monkeypatch.delenv("YIELDSAT_DATA_HOME")
    assert data_folder().is_relative_to(os.environ.get("XDG_DATA_HOME", Path.home()))
    assert not data_folder().is_relative_to(QgsApplication.qgisSettingsDirPath())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"pip": "echo No space left on device; exit 2"}, "Free some disk space"),
        ({"self_test": "echo 'OSError: [WinError 126] c10.dll'; exit 1"}, "Microsoft Visual C"),
        ({"self_test": "echo Hello"}, "is not a Python interpreter"),
    ],
)
def test_a_failed_repair_says_why_and_keeps_the_live_backend(fault, message, source, run):
    live = run("install_backend")["PYTHON"]
    source.set(**fault)
    with pytest.raises(QgsProcessingException, match=message):
        run("install_backend")
    assert backend.find_python() == Path(live)
    assert len(folders()) == 2


def test_only_a_working_nvidia_driver_lets_uv_choose_a_build(source, run):
    source.add_nvidia_smi("echo NVIDIA-SMI has failed; exit 9")
    run("install_backend")
    source.add_nvidia_smi()
    run("install_backend", TORCH="cpu")
    source.set(pip='echo "Driver $UV_CUDA_DRIVER_VERSION"')
    run("install_backend")
    assert "Driver 580.88" in run.feedback.textLog()
    systems.NVIDIA_MODULE.write_text("550.144.03\n")
    run("install_backend")
    assert "Driver 550.144.03" in run.feedback.textLog()
    assert source.builds() == ["cpu", "cpu", "auto", "auto"]


@pytest.mark.parametrize(
    ("step", "fault", "cause"),
    [
        ("pip", "echo No solution found; exit 1", "No solution found"),
        ("self_test", "echo 'OSError: [WinError 126] c10_cuda.dll'; exit 1", "c10_cuda.dll"),
        ("self_test", "kill -SEGV $$", "exit code -11"),
        ("self_test", FAULTY, "no kernel image"),
    ],
)
def test_a_graphics_build_that_fails_gives_way_to_the_processors(step, fault, cause, source, run):
    source.add_nvidia_smi()
    calls = source.folder / "calls"
    source.set(**{step: f"if grep -q 'backend cpu' '{calls}'; then {PASSED}; else {fault}; fi"})
    assert installations() == []
    assert [Path(run("install_backend")["PYTHON"])] == installations()
    assert source.builds() == ["auto", "cpu"]
    assert f"{cause}). Taking the processor's" in run.feedback.textLog()
    assert "Visual C++" not in run.feedback.textLog()


def test_a_dropped_download_does_not_cost_the_graphics_build(source, run):
    source.add_nvidia_smi()
    source.set(pip="echo 'Failed to download torch'; exit 1")
    with pytest.raises(QgsProcessingException, match="Check the connection"):
        run("install_backend")
    assert source.builds() == ["auto"]


@pytest.fixture
def pretend(source, monkeypatch):
    """Makes `platform` describe another system, for which the loopback server has uv too."""

    def pretend(system, machine, release, version, libc):
        answers = {"system": system, "machine": machine, "release": release, "version": version}
        answers |= {"libc_ver": libc, "mac_ver": ("13.6", (), machine)}
        (archive,) = uv.ARCHIVES.values()
        for name, answer in answers.items():
            monkeypatch.setattr(platform, name, lambda answer=answer: answer)
        uv.ARCHIVES[systems.this_system()] = archive

    return pretend


@pytest.mark.parametrize(
    ("system", "name"),
    [
        (("Windows", "AMD64", "8.1", "6.3.9600", None), "Windows 8.1 on AMD64"),
        (("Darwin", "arm64", "22.6.0", "RELEASE_ARM64", None), "macOS 13.6 on arm64"),
        (("Darwin", "x86_64", "24.1.0", "RELEASE_X86_64", None), "macOS .* on x86_64"),
        (("Linux", "x86_64", "5.4", "", ("glibc", "2.27")), "Linux with glibc 2.27"),
        (("Linux", "x86_64", "6.6", "", ("", "")), "Linux without glibc"),
    ],
)
def test_a_system_without_wheels_is_told_so_before_any_download(system, name, source, run, pretend):
    pretend(*system)
    with pytest.raises(QgsProcessingException, match=f"^The backend needs Windows 10.* is {name}"):
        run("install_backend")
    assert not source.requests


@pytest.mark.parametrize(
    "system",
    [
        ("Windows", "AMD64", "10", "10.0.19045", None),
        ("Darwin", "x86_64", "23.0.0", "RELEASE_ARM64", None),  # an Intel QGIS on Apple silicon
        ("Linux", "aarch64", "4.18", "", ("glibc", "2.28")),
    ],
)
def test_the_oldest_systems_with_wheels_are_set_up(system, source, run, pretend):
    pretend(*system)
    run("install_backend")
    assert source.requests


def test_an_altered_download_is_never_run(source, run):
    with (source.folder / uv.VERSION / "uv.tar.gz").open("ab") as archive:
        archive.write(b"\0")
    with pytest.raises(QgsProcessingException, match="wrong checksum"):
        run("install_backend")
    assert not source.calls("")
    assert not folders()


def test_offline_nothing_is_downloaded_and_pyqtgraph_comes_along(source, run, monkeypatch):
    monkeypatch.setattr(backend, "qgis_has_pyqtgraph", lambda: False)
    (source.folder / uv.VERSION / "uv.tar.gz").unlink()
    with pytest.raises(QgsProcessingException, match=r"Cannot download.*offline from 'Folder of"):
        run("install_backend")
    with pytest.raises(QgsProcessingException, match="holds no wheel of uv"):
        run("install_backend", WHEELS=str(source.folder))
    with zipfile.ZipFile(source.folder / "uv-0-any.whl", "w") as wheel:
        wheel.writestr("uv-0.data/scripts/uv", source.program)
    run("install_backend", WHEELS=str(source.folder))
    assert len(source.calls("--offline")) == 3 == len(source.calls("--python"))
    assert "--no-deps --target" in source.calls("pyqtgraph==")[0]


def test_a_python_that_has_everything_is_used_as_it_is(source, run):
    python = source.folder / "python"
    python.write_bytes(source.program)
    python.chmod(0o700)
    assert run("install_backend", PYTHON=str(python))["PYTHON"] == str(python)
    assert source.calls("") == source.calls("self_test")


def test_only_other_dependencies_ask_for_a_new_backend(source, run, monkeypatch):
    text = backend.PROJECT_FILE.read_text()
    assert backend.dependencies() == sorted(tomllib.loads(text)["project"]["dependencies"])
    run("install_backend")
    monkeypatch.setattr(backend, "PROJECT_FILE", source.folder / "pyproject.toml")
    edited = text.replace("dependencies = [\n", "dependencies = [\n    # A remark\n", 1)
    backend.PROJECT_FILE.write_text(f"{edited}\n[tool.another]\nsetting = 1\n")
    assert backend.is_ready()
    backend.PROJECT_FILE.write_text(edited.replace("# A remark", '"another>=1",'))
    with pytest.raises(BackendError, match=r"needs a new backend.*Set up backend"):
        backend.find_python()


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


def test_only_one_installation_runs_at_a_time(source, run):
    data_folder().mkdir(parents=True)
    lock = QLockFile(str(data_folder() / "install.lock"))
    assert lock.tryLock(0)
    with pytest.raises(QgsProcessingException, match="being installed already"):
        run("install_backend")


def test_the_dialog_cancels_and_then_installs(source, wait_until):
    dialog = SetupDialog()
    dialog.bring_up()
    source.set(pip="echo Downloaded numpy; sleep 600")
    dialog.install.click()
    wait_until(
        lambda: "Downloaded numpy" in dialog.log.toPlainText() and dialog.progress.value() > 20
    )
    dialog.stop.click()
    wait_until(dialog.install.isEnabled)
    assert (dialog.status.text(), folders(), backend.is_ready()) == ("Cancelled.", [], False)

    source.set(pip="")
    dialog.cpu_only.click()
    dialog.install.click()
    wait_until(dialog.install.isEnabled)
    assert dialog.status.text() == "The backend is ready. Models run on the processor."
    assert dialog.install.text() == "Repair"
    assert source.calls("--torch-backend cpu")
    dialog.deleteLater()
