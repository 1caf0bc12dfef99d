"""Installing the backend, with a stand-in for uv.

test_installer_downloads.py has the real uv, and scripts/check_install.py the real packages.
"""

import json
import os
import platform
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProcessingException
from qgis.PyQt.QtCore import QLockFile
from support.installer import PASSED, folders, installations

from yieldsat.bridge import backend, systems, uv
from yieldsat.bridge.errors import BackendError
from yieldsat.core.common.paths import data_folder
from yieldsat.ui.setup import SetupDialog

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
BACKEND_PYTHON = os.environ["YIELDSAT_PYTHON"]
FAULTY = f"echo '{json.dumps({'python': '3.11', 'device': 'cpu', 'gpu_fault': 'no kernel image'})}'"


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
