"""Keeping two writers apart. The system frees a lock when its process dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..common import progress
from ..common.errors import OutputError

LOCK_FILE = ".lock"
SILENT_SECONDS = 5


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a farm's or a season's folder while reading, changing and rewriting its files.

    Whoever needs both takes the farm first.
    """
    lock = FileLock(folder / LOCK_FILE)
    try:
        try:
            lock.acquire(timeout=SILENT_SECONDS)
        except Timeout:
            progress.info(f"Waiting for another tool that is writing to {folder}.")
            lock.acquire()
    except OSError as error:
        raise OutputError(f"Cannot write {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
