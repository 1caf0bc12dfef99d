"""Where the backend is, and which installation of it is live."""

import ast
import importlib.util
import os
import re
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from qgis.core import QgsApplication

from ..core.common.errors import InputError, OutputError
from ..core.common.files import fingerprint, read_json, write_json
from ..core.common.paths import data_folder
from . import storage
from .errors import BackendError

PLUGIN = Path(__file__).parents[1]
PROJECT_FILE = PLUGIN / "pyproject.toml"
PINS_FILE = PLUGIN / "constraints.txt"  # The packaged plugin has it.
PYTHON_VARIABLE = "YIELDSAT_PYTHON"
PYTHON_VERSION = "3.11"
PLOT_PACKAGES = ("pyqtgraph==0.14.0", "colorama==0.4.6")

HOW_TO_INSTALL = (
    "Choose Plugins > YieldSAT > Set up backend, or run 'qgis_process run "
    "yieldsat:install_backend'."
)

_plot_leases: dict[str, storage.Lease] = {}


@dataclass(frozen=True)
class Installation:
    python: str
    plots: str  # the folder with pyqtgraph, if there is one
    uses: list[str]  # the paths that a clean-up must keep
    report: dict[str, str]  # of the self-test

    def go_live(self) -> None:
        storage.claim(PLUGIN, requirements())
        write_json(storage.record_file(requirements()), asdict(self))


def home() -> Path:
    """Our folder in the QGIS profile. Unlike the plugin's folder, it survives an upgrade."""
    return Path(QgsApplication.qgisSettingsDirPath()).absolute() / "yieldsat"


def live_installation() -> Installation | None:
    try:
        return Installation(**read_json(storage.record_file(requirements())))
    except (OSError, InputError, TypeError):
        return None


def dependencies() -> list[str]:
    """Read without tomllib, which a QGIS on Python 3.10 lacks."""
    (listed,) = re.findall(r"(?ms)^dependencies = (\[.*?^\])", PROJECT_FILE.read_text("utf-8"))
    return sorted(ast.literal_eval(listed))


def pins() -> list[str]:
    return sorted(PINS_FILE.read_text("utf-8").splitlines()) if PINS_FILE.exists() else []


def requirements() -> str:
    """A fingerprint that changes only when a release of the plugin needs other packages."""
    return fingerprint(PYTHON_VERSION, dependencies(), pins(), PLOT_PACKAGES)


def find_python() -> Path:
    """The backend's interpreter, or an error that says how to get one."""
    if named := os.environ.get(PYTHON_VARIABLE):
        if not Path(named).is_file():
            raise BackendError(f"{PYTHON_VARIABLE} names {named}, which does not exist.")
        return Path(named).absolute()
    installation = live_installation()
    if installation is None:
        if any(data_folder().glob("live/*.json")) or (home() / "backend.json").exists():
            raise BackendError(
                "This release of YieldSAT needs a new backend.", remedy=HOW_TO_INSTALL
            )
        raise BackendError("YieldSAT's backend is not installed.", remedy=HOW_TO_INSTALL)
    if not Path(installation.python).is_file():
        raise BackendError(f"The backend's {installation.python} has gone.", remedy=HOW_TO_INSTALL)
    return Path(installation.python)


def lease_python() -> tuple[Path, storage.Lease]:
    """The backend's interpreter, which no repair removes until the lease is released."""
    if live_installation():
        with suppress(OutputError, OSError):  # Another profile may have set it up.
            storage.claim(PLUGIN, requirements())
    while True:
        python = find_python()
        lease = storage.Lease(python)
        if find_python() == python:  # No repair has replaced it in the meantime.
            return python, lease
        lease.release()


def is_ready() -> bool:
    try:
        find_python()
    except BackendError:
        return False
    return True


def command(python: Path, module: str) -> list[str | Path]:
    """The command to run a module of `core`. With -I, it ignores the user's Python settings."""
    return [python, "-I", "-X", "utf8", PLUGIN / "core" / "launcher.py", module]


def qgis_has_pyqtgraph() -> bool:
    spec = importlib.util.find_spec("pyqtgraph")
    ours = (data_folder(), home())
    return spec is not None and not any(map(Path(spec.origin or "").is_relative_to, ours))


def expose_pyqtgraph() -> None:
    """Let QGIS import the installer's copy of pyqtgraph. QGIS's own packages come first."""
    installation = live_installation()
    if installation and installation.plots and installation.plots not in _plot_leases:
        # Never released, because pyqtgraph loads some of its files late.
        _plot_leases[installation.plots] = storage.Lease(Path(installation.plots))
        sys.path.append(installation.plots)
