"""The folder of backends, which all of a user's profiles and QGIS versions share.

It is `data_folder`. Unlike a profile, it does not roam, and QGIS 4 does not copy it.

    b-XXXXXX/   an environment, or a copy of pyqtgraph
    live/       for each set of requirements, a record of the installation that meets them
    claims/     for each copy of the plugin, its requirements
    leases/     a lock for each running use of a b- folder
    pythons/    the interpreters that uv fetched
    farms/      where the farms lie that zones were drawn from
    uv/         uv and its downloads, until a set-up succeeds

Other releases of the plugin tidy this folder too, so these names and their meaning must stay.
"""

import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QLockFile

from ..core.common.errors import InputError, OutputError
from ..core.common.files import fingerprint, read_json, write_json
from ..core.common.paths import data_folder
from .errors import BackendError


def new_folder() -> Path:
    """The name is short, as PyTorch's own paths take 173 of Windows's 260 characters."""
    folder = data_folder() / f"b-{secrets.token_hex(3)}"
    folder.mkdir()
    return folder


def record_file(requirements: str) -> Path:
    return data_folder() / "live" / f"{requirements}.json"


def claim(plugin: Path, requirements: str) -> None:
    """Keep the backend for these requirements until this plugin needs another, or is removed."""
    path = data_folder() / "claims" / f"{fingerprint(str(plugin))}.json"
    content = {"plugin": str(plugin), "requirements": requirements}
    if not path.exists() or _read(path) != content:
        write_json(path, content)


class Lease:
    """Keeps the folder that holds `path` until `release`, or until this process ends."""

    def __init__(self, path: Path) -> None:
        self._lock = None
        if name := _folder_name(path):
            self._lock = _lock(data_folder() / "leases" / f"{name}.{secrets.token_hex(8)}.lock")
            self._lock.tryLock(0)

    def release(self) -> None:
        if self._lock:
            self._lock.unlock()


@contextmanager
def install_lock() -> Iterator[None]:
    """Only one QGIS at a time may add or remove backends."""
    lock = _lock(data_folder() / "install.lock")
    try:
        (data_folder() / "leases").mkdir(parents=True, exist_ok=True)
        if not lock.tryLock(1000):  # long enough for a QGIS that is starting to tidy
            if lock.error() == QLockFile.LockError.LockFailedError:
                raise BackendError("The backend is being installed already.")
            raise OutputError(f"Cannot write into {data_folder()}.")
        yield
    except OSError as error:
        raise OutputError(f"Cannot install into {data_folder()}: {error.strerror}.") from error
    finally:
        lock.unlock()


def remove_unused() -> None:
    """Remove what no plugin claims and no process has leased. Call it under `install_lock`."""
    claims = map(_read, data_folder().glob("claims/*.json"))
    claimed = {
        claim["requirements"] for claim in claims if claim and Path(claim["plugin"]).exists()
    }
    needed = set()
    for record in data_folder().glob("live/*.json"):
        if record.stem in claimed:
            needed |= {_folder_name(Path(path)) for path in _read(record).get("uses", [])}
        else:
            record.unlink()
    for path in data_folder().glob("leases/*.lock"):
        lock = _lock(path)
        if not lock.tryLock(0):
            needed.add(path.name.partition(".")[0])
        lock.unlock()
    for folder in data_folder().glob("b-??????"):
        if folder.name not in needed:
            remove(folder)


def remove(folder: Path) -> None:
    """Remove as much as possible. The prefix lifts Windows's limit on the length of paths."""
    path = str(folder)
    if sys.platform == "win32":
        path = rf"\\?\UNC{path[1:]}" if path.startswith(r"\\") else rf"\\?\{path}"
    shutil.rmtree(path, ignore_errors=True)


def _folder_name(path: Path) -> str | None:
    """The b- folder above a path. Found by name, as a link or mapped drive can hide the root."""
    return next((folder.name for folder in (path, *path.parents) if folder.match("b-??????")), None)


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(str(path))
    lock.setStaleLockTime(0)  # The lock holds for as long as its process lives.
    return lock


def _read(path: Path) -> dict[str, Any]:
    with suppress(InputError):
        return read_json(path)
    return {}
