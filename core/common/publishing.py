"""Moving finished files into place, so that they all change or none does.

Files are staged in a scratch folder inside the folder that they are meant for. The old files are
moved aside before the first new one moves in, so that not even a kill leaves old beside new.
"""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from .errors import OutputError

SCRATCH_PREFIX = ".partial-"
STAGED, DISPLACED, COMMITTED = ".new", ".old", ".committed"

# Windows renames no file that is open, and virus scanners open each new one for a moment.
PATIENCE_SECONDS = 4.0
RETRY_SECONDS = 0.05

# These are called with a file that cannot be moved, so that a front end can close it.
blocked_file_listeners: list[Callable[[Path], None]] = []


def publish(scratch: Path, obsolete: Collection[Path] = ()) -> None:
    """Move what is staged in `scratch` into its parent, and remove the `obsolete` files there."""
    home, staged = scratch.parent, scratch / STAGED
    targets = list(_targets(staged, home))
    replaced = [path for path in targets if path.exists()]
    derived = [sidecar for path in targets for sidecar in _sidecars(path)]
    removed = {path for path in (*obsolete, *derived) if path.is_file()}.difference(targets)
    if len(targets) == 1 and not removed:
        _move(staged / targets[0].relative_to(home), targets[0], shown=targets[0])
        return
    (scratch / DISPLACED).mkdir()
    for path in (*replaced, *removed):
        aside = scratch / DISPLACED / path.relative_to(home)
        aside.parent.mkdir(parents=True, exist_ok=True)
        _move(path, aside, shown=path)
    (scratch / COMMITTED).touch()
    moved = []
    try:
        for path in targets:
            _move(staged / path.relative_to(home), path, shown=path)
            moved.append(path)
    except (OutputError, OSError):
        for path in moved:
            _move(path, staged / path.relative_to(home), shown=path)
        (scratch / COMMITTED).unlink()
        raise


def settle(scratch: Path) -> None:
    """Remove a scratch folder, after finishing or undoing a change that was cut short."""
    home, refusals = scratch.parent, []
    kept = scratch / (STAGED if (scratch / COMMITTED).exists() else DISPLACED)
    for path in list(_targets(kept, home)) if kept.is_dir() else []:
        if not path.exists():
            try:
                _move(kept / path.relative_to(home), path, shown=path)
            except OutputError as error:
                refusals.append(error)
    if refusals:
        raise OutputError(f"{refusals[0]} {home} lacks that file until you run the tool again.")
    # The mark goes last: without it, what is left of the old files would be put back.
    shutil.rmtree(scratch / DISPLACED, ignore_errors=True)
    shutil.rmtree(scratch, ignore_errors=True)


def settle_abandoned(folder: Path, below: str = "") -> None:
    """Finish swaps that a kill cut short, in `folder` or the subfolders that `below` matches."""
    for displaced in folder.glob(f"{below}{SCRATCH_PREFIX}*/{DISPLACED}"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while displaced.exists() and time.monotonic() < deadline:  # Its writer may be alive.
            time.sleep(RETRY_SECONDS)
        if displaced.exists():
            settle(displaced.parent)


def wait_until_free(path: Path) -> None:
    """Refuse a file that another program keeps from being replaced."""
    # Renaming over a GeoPackage that has a write-ahead log corrupts it.
    for _ in _attempts(path, f"{path} is being edited. Stop editing it, or write elsewhere."):
        if not os.path.exists(f"{path}-wal"):  # noqa: PTH110 (the name may be too long)
            break
    _move(path, path, shown=path)


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder, waiting a moment for programs that have it open."""
    _move(source, target, shown=source)


def _move(source: Path, target: Path, *, shown: Path) -> None:
    refusal = (
        f"Cannot replace {shown}: it is open in another program, or protected. "
        "Close it there, or write elsewhere."
    )
    for _ in _attempts(shown, refusal):
        with suppress(PermissionError):
            source.replace(target)
            return


def _attempts(path: Path, refusal: str) -> Iterator[None]:
    """Yield until patience runs out, asking in between for `path` to be closed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    yield
    while time.monotonic() < deadline:
        for listener in blocked_file_listeners:
            listener(path)
        time.sleep(RETRY_SECONDS)
        yield
    raise OutputError(refusal)


def _targets(source: Path, home: Path) -> Iterator[Path]:
    """Where each entry of `source` goes in `home`. A folder that is new there moves as one."""
    for entry in source.iterdir():
        target = home / entry.name
        if entry.is_dir() and target.is_dir():
            yield from _targets(entry, target)
        elif target.exists() and entry.is_dir() != target.is_dir():
            raise OutputError(f"Cannot write {target}: something else has that name.")
        else:
            yield target


def _sidecars(path: Path) -> list[Path]:
    """What a GIS keeps beside a file, and would go on showing in place of its new content."""
    if path.suffix.lower() == ".shp":
        return [path.with_suffix(index) for index in (".qix", ".sbn", ".sbx")]
    if path.suffix.lower() == ".gml":
        return [path.with_suffix(".gfs")]
    return [path.with_name(path.name + ending) for ending in (".aux.xml", ".ovr")]
