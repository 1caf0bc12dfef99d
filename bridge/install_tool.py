"""The declaration of `install_backend`, the one tool that runs in QGIS's own process."""

from ..core.tools.declaration import Kind, Parameter, Result, Tool

DOWNLOADS = (
    "Set-up downloads the installer uv and Python 3.11 from Astral's releases (about 60 MB), and "
    "packages from the Python package index and the PyTorch project: about 0.6 GB, or up to 4 GB "
    "for an NVIDIA graphics card. Allow three times that on disk. Everything goes into the folder "
    "'yieldsat' among your local application data, which all your QGIS profiles share; nothing is "
    "installed into QGIS's Python."
)

WHEELS = Parameter(
    "wheels",
    Kind.FOLDER,
    "Folder of wheels",
    "Installs from this folder and downloads nothing. It must hold the wheels of all "
    "dependencies, uv, pyqtgraph and colorama, and `python` must name an interpreter that they "
    "fit unless one is on the path.",
    optional=True,
    advanced=True,
)
PYTHON = Parameter(
    "python",
    Kind.FILE,
    "Python interpreter",
    "A Python 3.11 or later of your own. If it has all dependencies, it is used as it is; "
    "otherwise the backend is built on it. Nothing is installed into it.",
    optional=True,
    advanced=True,
)
TORCH = Parameter(
    "torch",
    Kind.CHOICE,
    "PyTorch build",
    "auto takes the build for an NVIDIA graphics card if there is one, and the processor's "
    "otherwise or if that build fails. cpu is the smallest download.",
    choices=("auto", "cpu"),
    default="auto",
)

INSTALL_BACKEND = Tool(
    id="install_backend",
    group="Set-up",
    title="Install or repair backend",
    help="Builds the Python environment in which the tools run. A backend that is there already "
    f"stays in use until the new one has passed its self-test.\n{DOWNLOADS}",
    parameters=(TORCH, WHEELS, PYTHON),
    results=(
        Result("python", Kind.FILE, "The backend's interpreter"),
        Result("device", Kind.TEXT, "The fastest device that works"),
    ),
    runs="",
)
