"""Removing the backends that a live one has replaced."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from ..core.common.errors import YieldSatError
from . import backend, storage


def tidy() -> None:
    """Backends that are in use, or cannot be removed now, are left for the next clean-up."""
    with suppress(YieldSatError, OSError), storage.install_lock():
        if installation := backend.live_installation():
            storage.claim(backend.PLUGIN, backend.requirements())
            storage.remove_unused()
            _remove_from_profile(installation)


def tidy_in_background() -> None:
    if backend.live_installation():
        threading.Thread(target=tidy, name="YieldSAT tidies", daemon=True).start()


def _remove_from_profile(live: backend.Installation) -> None:
    """Release 0.1.0 kept its backend in the profile, beside the demo farm."""
    home = backend.home()
    folders = [*home.glob("backend-*"), *home.glob("python"), *home.glob("cache")]
    needed = [*live.uses, os.environ.get(backend.PYTHON_VARIABLE, ""), *sys.path]
    if any(Path(path).is_relative_to(home) for path in needed) or any(map(_is_running, folders)):
        return
    (home / "backend.json").unlink(missing_ok=True)
    for folder in folders:
        storage.remove(folder)


def _is_running(folder: Path) -> bool:
    """Whether a program of this folder runs. Release 0.1.0 took no leases."""
    if sys.platform != "win32":
        commands = subprocess.run(["/bin/ps", "-Aww", "-o", "args"], capture_output=True).stdout
        # Without a UTF-8 locale, ps garbles the rest of the path.
        return os.fsencode(f"/{folder.parent.name}/{folder.name}/") in commands
    try:
        for program in folder.glob("environment/Scripts/python.exe"):
            program.open("r+b").close()  # Windows lets nobody write to a program that runs.
    except OSError:
        return True
    return False
