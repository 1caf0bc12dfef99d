"""Whether the backend's packages run on this machine, and which graphics card it has."""

import platform
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .children import Child
from .errors import BackendError

# The systems for which uv and every pinned package are built.
SUPPORTED = (
    "Windows 10 or later on x64, macOS 14 or later on Apple silicon, or Linux with glibc 2.28 or "
    "later on x64 or ARM64"
)
MINIMUM_VERSIONS = {
    ("Windows", "AMD64"): (10,),
    ("Darwin", "arm64"): (23,),  # the kernel of macOS 14
    ("Linux", "x86_64"): (2, 28),
    ("Linux", "aarch64"): (2, 28),
}
NVIDIA_MODULE = Path("/sys/module/nvidia/version")
NVIDIA_QUERY = ("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")


def this_system() -> tuple[str, str]:
    # An Intel build of QGIS on Apple silicon reports an Intel machine; the kernel does not.
    return platform.system(), "arm64" if "ARM64" in platform.version() else platform.machine()


def check_system() -> None:
    name, version = _release()
    minimum = MINIMUM_VERSIONS.get(this_system())
    if minimum is None or tuple(map(int, re.findall(r"\d+", version))) < minimum:
        raise BackendError(
            f"The backend needs {SUPPORTED}. This is {name} on {this_system()[1]}. If you have a "
            "Python with all dependencies, such as a conda environment, name it as `python`."
        )


def _release() -> tuple[str, str]:
    """The system's name for the user, and the version that `MINIMUM_VERSIONS` is about."""
    match platform.system():
        case "Darwin":  # The kernel's version, as macOS tells older programs that it is 10.16.
            return f"macOS {platform.mac_ver()[0]}", platform.release()
        case "Linux":
            library, version = platform.libc_ver()
            if library == "glibc":
                return f"Linux with glibc {version}", version
            return "Linux without glibc", ""
        case system:
            return f"{system} {platform.release()}", platform.version()


def nvidia_driver(cancelled: Callable[[], bool]) -> str | None:
    """The version of NVIDIA's driver, if one is loaded."""
    with suppress(OSError):
        return NVIDIA_MODULE.read_text("ascii").strip()
    with suppress(BackendError):
        child = Child(NVIDIA_QUERY)
        try:
            lines = child.lines(cancelled)
            return next((line for line in lines if re.fullmatch(r"\d+(\.\d+)+", line)), None)
        finally:
            child.kill()
    return None
