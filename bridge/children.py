"""Child processes that see none of QGIS's libraries, and that can be stopped at once."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from qgis.core import QgsApplication

from .errors import BackendError, CancelledError

POLL_SECONDS = 0.05
SILENCE_SECONDS = 900

# These make another Python load QGIS's modules, GDAL drivers, PROJ database or libraries.
LEAKING_PREFIXES = (
    "PYTHON",
    "__PYVENV",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "GDAL_",
    "PROJ_",
    "GEOTIFF_",
    "HDF5_",
    "QT_",
    "QGIS_",
    "MPLBACKEND",
    "LD_PRELOAD",
    "DYLD_",
)
# QGIS's entries are dropped from these, and the user's are kept.
PATH_LISTS = (
    "PATH",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
)


def clean_environment() -> dict[str, str]:
    variables = {
        name: text for name, text in os.environ.items() if not name.startswith(LEAKING_PREFIXES)
    }
    folders = _qgis_folders()
    for name in variables.keys() & PATH_LISTS:
        entries = variables.pop(name).split(os.pathsep)
        if kept := [path for path in entries if not any(map(Path(path).is_relative_to, folders))]:
            variables[name] = os.pathsep.join(kept)
    return variables


def _qgis_folders() -> list[Path]:
    """The folders that belong to QGIS alone, unlike /usr in a Linux distribution."""
    prefix = Path(QgsApplication.prefixPath())
    bundles = [folder for folder in prefix.parents if folder.suffix == ".app"]
    folders = [prefix, Path(sys.prefix), Path(os.environ.get("OSGEO4W_ROOT", prefix)), *bundles]
    shared = {Path("/usr"), Path("/usr/local")}
    return [folder for folder in folders if folder.name and folder not in shared]


class Child:
    """A process whose output is read line by line. Its errors go to `log`, or into the output."""

    def __init__(
        self,
        command: Sequence[str | Path],
        variables: Mapping[str, str] | None = None,
        log: IO[bytes] | None = None,
    ) -> None:
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log or subprocess.STDOUT,
                env={**clean_environment(), **(variables or {})},
                cwd=Path.home().anchor,  # Windows cannot delete a folder that a process is in.
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise BackendError(f"Cannot start {command[0]}: {error.strerror}.") from error
        self._input = cast(IO[str], self.process.stdin)
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def send(self, line: str) -> None:
        with suppress(OSError):  # It has died, which `lines` will show.
            print(line, file=self._input, flush=True)

    def lines(
        self, cancelled: Callable[[], bool], on_silence: Callable[[], None] | None = None
    ) -> Iterator[str]:
        """What the process prints, until it ends.

        A long silence is an error, unless `on_silence` is given, which is then called repeatedly.
        """
        silent_polls = 0  # Counted, because the clock runs on while a laptop sleeps.
        while not cancelled():
            try:
                line = self._lines.get(timeout=POLL_SECONDS)
            except queue.Empty:
                silent_polls += 1
                if on_silence:
                    on_silence()
                elif silent_polls * POLL_SECONDS > SILENCE_SECONDS:
                    raise BackendError(
                        f"The backend was silent for {SILENCE_SECONDS / 60:g} minutes."
                    ) from None
                if self.process.poll() is not None and self._reader.is_alive():
                    self.kill()  # Children that it left behind hold the pipe open.
                continue
            if line is None:
                return
            silent_polls = 0
            yield line
        raise CancelledError

    def kill(self) -> None:
        """End the process and its own children."""
        if sys.platform == "win32":
            self.process.kill()  # An environment's python.exe takes the real one with it.
        elif self._reader.is_alive() or self.process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join(timeout=1)
        with suppress(OSError):
            self._input.close()

    def _read(self) -> None:
        with cast(IO[str], self.process.stdout) as output:
            for line in output:
                self._lines.put(line.rstrip())
        self._lines.put(None)
