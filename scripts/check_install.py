"""Install YieldSAT in each way that users do, outside the checkout, and run the main job.

    python scripts/dev.py run python scripts/check_install.py [zip] [wheel] [git]

zip    in a fresh profile of a QGIS without torch, rasterio or pyqtgraph: install the ZIP, click
       through the set-up, open the demo farm in both docks, await its forecast, reload, unload.
       Leaves a screenshot in .dev/install-check.
wheel  install the wheel into an empty environment, and go from logs to a prediction.
git    the same from the git URL of the last commit.

Every package comes from a folder of wheels, which pip fills once, as for an offline set-up.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import environments
from desktop import in_desktop, pause, wait_until
from environments import DEV, ROOT

FOLDER = DEV / "install-check"
WHEELS = FOLDER / "wheels"
BACKEND_ONLY = ("torch", "rasterio", "geopandas", "xarray")
SETUP_TIMEOUT_SECONDS = 1800


def main(methods: list[str]) -> None:
    checks = {"zip": check_zip, "wheel": check_wheel, "git": check_git}
    if set(methods) - checks.keys():
        sys.exit(__doc__)
    gather_wheels()
    for method in methods or checks:
        with tempfile.TemporaryDirectory(prefix="yieldsat é ") as folder:
            tonnes = checks[method](Path(folder))
        print(f"{method}: passed; the simulated forecast is {tonnes:.0f} t")


def gather_wheels() -> None:
    """Download the wheels as docs/install.md says, and hatchling, which builds our own wheel."""
    import package

    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "constraints.txt").write_text(package.pins(), "utf-8")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary", ":all:"]
    others = ["uv", "pyqtgraph==0.14.0", "colorama==0.4.6", "hatchling"]
    _run(*pip, "--dest", WHEELS, "-r", FOLDER / "constraints.txt", *others)


def check_zip(folder: Path) -> float:
    import package

    launchers = FOLDER / "bin"
    if not launchers.exists():
        bare = [name for name in environments.QGIS_PACKAGES if name != "pyqtgraph"]
        environments.install_conda(FOLDER / "qgis", *bare, "--launchers", launchers)
    return in_desktop(
        as_a_new_user,
        package.write_zip(package.contents(), folder),
        PATH=os.pathsep.join([str(launchers), os.environ["PATH"]]),
        QGIS_PLUGINPATH="",
        YIELDSAT_PYTHON="",
    )


def as_a_new_user(iface: Any, archive: str) -> float:
    import pyplugin_installer

    assert not any(map(importlib.util.find_spec, ("yieldsat", "pyqtgraph", *BACKEND_ONLY)))
    pyplugin_installer.instance().installFromZipFile(archive)
    _set_up(iface.mainWindow())
    assert any(Path(os.environ["YIELDSAT_DATA_HOME"]).glob("yieldsat/b-*/pyvenv.cfg"))
    farm = _open_demo(iface)
    assert not sys.modules.keys() & BACKEND_ONLY
    _reload_and_unload(iface.mainWindow(), farm)
    return sum(json.loads(path.read_bytes())["tonnes"] for path in farm.rglob("prediction.json"))


def _set_up(window: Any) -> None:
    from qgis.PyQt.QtWidgets import QAction, QDialog

    window.findChild(QAction, "YieldSatShowSetup").trigger()
    setup = window.findChild(QDialog, "YieldSatSetup")
    setup.wheels.setFilePath(str(WHEELS))
    setup.install.click()
    wait_until(setup.install.isEnabled, SETUP_TIMEOUT_SECONDS)
    assert setup.status.text().startswith("The backend is ready"), setup.log.toPlainText()
    setup.close()


def _open_demo(iface: Any) -> Path:
    from qgis.core import QgsApplication
    from qgis.PyQt.QtWidgets import QAction

    window = iface.mainWindow()
    window.setGeometry(0, 0, 1600, 1000)
    window.findChild(QAction, "YieldSatOpenDemo").trigger()
    while QgsApplication.taskManager().countActiveTasks():  # Each step starts the next.
        pause(2)
    demo = Path(QgsApplication.qgisSettingsDirPath(), "yieldsat", "demo")
    assert (demo / "forecast.tif").exists(), [item.text() for item in iface.messageBar().items()]
    assert [dock.isVisible() for dock in _docks(window)] == [True, True]
    pause(2)
    window.grab().save(str(FOLDER / "desktop.png"))
    return demo / "farm"


def _reload_and_unload(window: Any, farm: Path) -> None:
    from qgis import utils

    workers = utils.plugins["yieldsat"].provider.workers.pids
    assert workers
    for _ in range(3):
        assert utils.reloadPlugin("yieldsat")
        assert not _docks(window)
        utils.plugins["yieldsat"].show_farm(farm)
        wait_until(lambda: utils.plugins["yieldsat"].docks.farm.current)
        assert len(_docks(window)) == 2
    assert utils.unloadPlugin("yieldsat")
    assert not _docks(window)
    assert not any(Path(f"/proc/{pid}").exists() for pid in workers)


def _docks(window: Any) -> list[Any]:
    from qgis.PyQt.QtCore import QCoreApplication, QEvent
    from qgis.PyQt.QtWidgets import QDockWidget

    # QGIS's event loop would do this, but this script never returns to it.
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    docks = window.findChildren(QDockWidget)
    return [dock for dock in docks if "yieldsat" in type(dock).__module__]


def check_wheel(folder: Path) -> float:
    _uv("build", "--wheel", "--out-dir", folder, ROOT)
    return _install_and_forecast(next(folder.glob("*.whl")), folder)


def check_git(folder: Path) -> float:
    return _install_and_forecast(f"git+{ROOT.as_uri()}", folder)


def _install_and_forecast(source: str | Path, folder: Path) -> float:
    environment = folder / "environment"
    _uv("venv", "--python", sys.executable, environment)
    _uv("pip", "install", "--python", environment, source)
    programs = environment / environments.BACKEND_PYTHON.parent.name

    def yieldsat(line: str) -> dict[str, Any]:
        return json.loads(_run(programs / "yieldsat", *line.split(), "--json", folder=folder))

    yieldsat("create_demo --field-count 6 --year-count 2 --output demo")
    yieldsat("train --farm demo/farm --output m.safetensors")
    forecast = yieldsat(
        "predict --model m.safetensors --farm demo/farm --years 2025 --output y.tif"
    )
    assert (folder / "y.tif").is_file()
    return forecast["tonnes"]


def _uv(*arguments: str | Path) -> None:
    source = [] if arguments[0] == "venv" else ["--no-index", "--find-links", WHEELS]
    _run(sys.executable, "-m", "uv", *arguments, *source, "--quiet", "--no-cache")


def _run(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    main(sys.argv[1:])
