"""The two development environments, built once under the ignored folder `.dev`."""

import os
import subprocess
import sys
import tomllib
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEV = ROOT / ".dev"
BACKEND = DEV / "backend"
QGIS = DEV / "qgis"
PROFILES = DEV / "profiles"

WINDOWS = sys.platform == "win32"
HEADLESS = sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
BACKEND_PYTHON = BACKEND / ("Scripts/python.exe" if WINDOWS else "bin/python")
LAUNCHERS = DEV / "bin"

# Without libopenblas, qgis_process may not start.
QGIS_PACKAGES = ["qgis 3.44.*", "pyqtgraph", "pytest", "libopenblas"]

# QGIS must download nothing of its own: no version check, news, fonts or plugin list.
PROFILE_SETTINGS = """\
[PythonPlugins]
yieldsat=true
processing=true

[qgis]
checkVersion=false
allowVersionCheck=false

[core]
httpsfeedqgisorg\\disabled=true

[fonts]
downloadMissingFonts=false

[plugin-manager]
automatically-check-for-updates=false
"""


def requirements() -> list[str]:
    """The project's dependencies and its development tools."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return project["dependencies"] + project["optional-dependencies"]["dev"]


def build_backend() -> None:
    """Install the project, editable, with its development tools."""

    def install() -> None:
        if not BACKEND_PYTHON.exists():
            venv.create(BACKEND, with_pip=True, symlinks=not WINDOWS)
        _link_root(DEV / "link")
        pip = [BACKEND_PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[dev]"]
        subprocess.run(pip, check=True)

    build_once(BACKEND, repr(requirements()), install)


def build_qgis() -> None:
    """Install QGIS from conda-forge, and a profile that has the plugin enabled."""
    arguments = [*QGIS_PACKAGES, "--launchers", LAUNCHERS]
    build_once(QGIS, repr(QGIS_PACKAGES), lambda: install_conda(QGIS, *arguments))
    _link_root(make_profile(PROFILES) / "python" / "plugins")


def install_conda(prefix: Path, *arguments: str | Path) -> None:
    installer = Path(__file__).with_name("install_conda.py")
    subprocess.run([BACKEND_PYTHON, installer, prefix, *arguments], check=True)


def make_profile(profiles: Path) -> Path:
    """The default profile under this QGIS_CUSTOM_CONFIG_PATH, made if it is missing."""
    profile = profiles / "profiles" / "default"
    for settings in (profile / "QGIS" / "QGIS3.ini", profile / "QGIS" / "QGIS4.ini"):
        if not settings.exists():
            settings.parent.mkdir(parents=True, exist_ok=True)
            settings.write_text(PROFILE_SETTINGS, "utf-8")
    return profile


def variables() -> dict[str, str]:
    """Environment variables under which both environments' programs run."""
    programs = [BACKEND_PYTHON.parent, LAUNCHERS]
    return {
        **({"QT_QPA_PLATFORM": "offscreen"} if HEADLESS else {}),
        "QGIS_CUSTOM_CONFIG_PATH": str(PROFILES),
        "YIELDSAT_PYTHON": str(BACKEND_PYTHON),
        **os.environ,
        "YIELDSAT_DATA_HOME": str(PROFILES),  # never the user's own backends
        "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
    }


def build_once(folder: Path, recipe: str, install: Callable[[], None]) -> None:
    """Install into the folder, unless it was built from this recipe already."""
    stamp = folder / "built-from.txt"
    if not stamp.exists() or stamp.read_text("utf-8") != recipe:
        print(f"Building {folder.relative_to(ROOT)} ...", file=sys.stderr, flush=True)
        install()
        stamp.write_text(recipe, "utf-8")


def _link_root(parent: Path) -> None:
    """Make the checkout importable as `yieldsat`, whatever its folder is called."""
    link = parent / "yieldsat"
    if link.exists():
        return
    parent.mkdir(parents=True, exist_ok=True)
    if WINDOWS:  # A junction needs no administrator.
        subprocess.run(["cmd", "/c", "mklink", "/J", link, ROOT], check=True)
    else:
        link.symlink_to(os.path.relpath(ROOT, parent))
