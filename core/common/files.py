"""Writing files so that a kill or a full disk leaves the old file or the new one.

A failed write is reported in one place, `write_error`, from Python's OSError. Libraries that hide
such failures encode in memory for `write_bytes`, or else write inside `checked_write`.
"""

import errno
import hashlib
import json
import os
import re
import unicodedata
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import InputError, OutputError
from .publishing import SCRATCH_PREFIX, STAGED, publish, settle, settle_abandoned, wait_until_free

# Names a file that lists each unfinished path, so that whoever kills us can remove them.
JOURNAL_VARIABLE = "YIELDSAT_JOURNAL"
# Where one call both reads and writes, these tell a full disk from a damaged input.
NO_SPACE = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
ORIGIN_SUFFIX = ".yieldsat-origin"
# Unless long paths are enabled, Windows calls a longer folder missing. A file may have 12 more.
LONGEST_WINDOWS_FOLDER = 247


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path to write, which becomes `path` once the block has succeeded."""
    if path.suffix.lower() == ".shp":  # It is several files.
        settle_abandoned(path.parent)
    with unfinished(path) as scratch:
        if path.is_dir():
            raise OutputError(f"Cannot write {path}: it is a folder.")
        (scratch / STAGED).mkdir()
        temporary = scratch / STAGED / path.name
        if len(longest := f"{temporary}-journal") > LONGEST_WINDOWS_FOLDER:
            Path(longest).touch()  # GDAL would fail without naming the cause.
            Path(longest).unlink()
        yield temporary
        check_writable(path)
        publish(scratch)


@contextmanager
def atomic_folder(path: Path, obsolete: Collection[str] = ()) -> Iterator[Path]:
    """Give a temporary folder, whose files all move into `path` once the block has succeeded.

    The files named in `obsolete`, which the block may add to, go unless it writes them anew.
    """
    path = path.absolute()
    settle_abandoned(path)
    with unfinished(path) as scratch:
        folder = scratch / STAGED / path.relative_to(scratch.parent)
        folder.mkdir(parents=True)
        yield folder
        if path.exists():
            staged = [str(entry.relative_to(folder)) for entry in folder.rglob("*")]
            for name in {*obsolete, *staged}:
                check_writable(path / name)
        publish(scratch, [path / name for name in obsolete])


def check_writable(path: Path) -> None:
    """Refuse a path that is read-only or in use, even where a rename could replace it."""
    path = path.absolute()
    # Not Path.exists, which raises inside a folder that may not be read.
    nearest = next(filter(os.path.exists, (path, *path.parents)), None)
    if nearest is None or (nearest != path and not nearest.is_dir()):
        raise OutputError(f"Cannot write {path}: {nearest or path.anchor} is not a folder.")
    # The superuser may write anything, so the permissions themselves are asked too.
    if not (os.access(nearest, os.W_OK) and (nearest.is_dir() or nearest.stat().st_mode & 0o222)):
        raise OutputError(f"Cannot write {path}: {nearest.name or nearest} is read-only.")
    if nearest.is_file():
        wait_until_free(path)


@contextmanager
def unfinished(path: Path) -> Iterator[Path]:
    """Give a folder beside or in `path` for work on it, which is removed when the block ends."""
    # A folder, not a file, because some formats write sidecars.
    # Inside an existing one, which may be a drive's root or lie in a read-only parent.
    home = path.absolute() if os.path.isdir(path) else path.absolute().parent  # noqa: PTH112
    folder = home / f"{SCRATCH_PREFIX}{uuid.uuid4().hex[:8]}"
    if journal := os.environ.get(JOURNAL_VARIABLE):
        with Path(journal).open("a", encoding="utf-8") as lines:
            lines.write(f"{folder}\n")
    try:
        folder.mkdir(parents=True)
        yield folder
    except OSError as error:
        if error.errno is None:
            raise
        raise write_error(path, error) from error
    finally:
        if os.path.isdir(folder):  # noqa: PTH112
            settle(folder)


def is_path_too_long(error: OSError) -> bool:
    length = max(len(str(name)) for name in (error.filename, error.filename2))
    return error.errno == errno.ENOENT and length > LONGEST_WINDOWS_FOLDER


def write_error(path: Path, error: OSError) -> OutputError:
    if is_path_too_long(error):
        return OutputError(
            f"Cannot write {path}: its path is too long for Windows. "
            "Use a folder with a shorter path."
        )
    return OutputError(f"Cannot write {path}: {error.strerror}.")


@contextmanager
def checked_write(*library_errors: type[Exception]) -> Iterator[None]:
    """Inside `atomic`, take these errors for a full disk, which GDAL does not name as the cause."""
    try:
        yield
    except library_errors as error:
        raise OSError(errno.ENOSPC, "the disk may be full") from error


def remove_unfinished(journal: Path) -> None:
    """Remove what the process that kept this journal was still writing."""
    for line in journal.read_text("utf-8").splitlines() if journal.exists() else []:
        # A line that the kill cut short may name a parent folder.
        if Path(line).name.startswith(SCRATCH_PREFIX):
            with suppress(OutputError, OSError):  # The next write to that folder tries again.
                settle(Path(line))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, to_json(value, indent=1).encode())


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: paths and dates as text, numpy values as plain ones, NaN as null."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    finite = json.loads(json.dumps(value, default=plain), parse_constant=lambda _: None)
    return json.dumps(finite, ensure_ascii=False, indent=indent)


def fingerprint(*parts: Any) -> str:
    """A short digest of settings, and of the contents of any `Path` among them."""
    digest = hashlib.blake2b(digest_size=12)
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        else:
            digest.update(to_json(part).encode())
    return digest.hexdigest()


def origin_of(path: Path) -> str:
    """What tells a user's file from others of its name, without giving its path away.

    Beside its temporary copy of a layer, QGIS leaves a note of where that layer comes from.
    """
    note = path.with_suffix(ORIGIN_SUFFIX)
    return fingerprint(note.read_text("utf-8") if note.is_file() else str(path.resolve()))


def safe_name(text: str) -> str:
    """A user's text as part of a file name that every system accepts."""
    name = re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", text)).strip("-")[:60] or "unnamed"
    reserved = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name, re.IGNORECASE)
    return f"{name}_" if reserved else name
