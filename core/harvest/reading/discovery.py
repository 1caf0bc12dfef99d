"""Which files in a folder tree could be harvester logs."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from ...common.paths import sorted_paths
from ...farm.store import FARM_FILE
from ...gis.layer_reader import KML_SUFFIXES
from ...gis.task_data import TASK_FILE
from ...tables.reading import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from .vocabulary import VOCABULARY

LAYER_SUFFIXES = {".shp", ".gpkg", ".geojson", ".json", ".fgb", ".parquet", ".geoparquet"}
_CANDIDATES = TEXT_SUFFIXES | WORKBOOK_SUFFIXES | LAYER_SUFFIXES | KML_SUFFIXES | {".zip"}
_SIDECARS = {".dbf", ".shx", ".prj", ".cpg"}
# Hidden files, the lock files of open workbooks, and what systems leave on a USB stick.
_CLUTTER = (".", "~$", "__MACOSX", "$RECYCLE.BIN", "System Volume Information")


def find_logs(paths: Iterable[Path]) -> list[Path]:
    """One path for each table, layer, archive, task set or closed format, in a stable order."""
    found = (log for path in paths for log in (_walk(path) if path.is_dir() else [main_file(path)]))
    return list(dict.fromkeys(found))


def main_file(path: Path) -> Path:
    """The file to open when the user points at any part of a shapefile or a task set."""
    if path.suffix.lower() in _SIDECARS:
        return sibling(path, f"{path.stem}.shp") or path
    if fnmatch(path.name.lower(), "tlg?????.*"):
        return sibling(path, TASK_FILE) or path
    return path


def sibling(path: Path, name: str) -> Path | None:
    """The file of this name in the path's folder, ignoring upper and lower case."""
    if (exact := path.with_name(name)).is_file():
        return exact
    matches = (entry for entry in path.parent.iterdir() if entry.name.lower() == name.lower())
    return next(iter(sorted_paths(matches)), None)


def closed_format(path: Path) -> str | None:
    """What to do about a file or folder that only its maker's software opens."""
    for closed in VOCABULARY["closed_formats"]:
        if any(fnmatch(path.name.lower(), pattern) for pattern in closed["patterns"]):
            return f"It is {closed['what']}, which YieldSAT cannot open. {closed['remedy']}"
    return None


def _walk(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted_paths(folder.iterdir())
    except OSError:
        yield folder  # the error is reported when it is read
        return
    if any(entry.name == FARM_FILE for entry in entries):
        return
    found: list[Path] = []
    for entry in (entry for entry in entries if not entry.name.startswith(_CLUTTER)):
        if entry.is_dir():
            found += [] if entry.is_symlink() else _walk(entry)
        elif entry.is_file() and (_is_candidate(entry) or closed_format(entry)):
            found.append(entry)
    # A display's memory card is reported as a whole, unless someone has saved an export into it.
    exports = (entry for entry in found if entry.suffix.lower() in (".shp", ".zip", ".csv", ".xml"))
    yield from [folder] if closed_format(folder) and not any(exports) else found


def _is_candidate(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in _CANDIDATES or path.name.lower() == TASK_FILE
    try:
        with path.open("rb") as stream:
            return b"FeatureCollection" in stream.read(1000)
    except OSError:
        return True
