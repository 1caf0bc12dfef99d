"""Finding the dataset's files in folders and ZIP archives, which are read without unpacking."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath

from ..common import progress
from ..common.errors import InputError
from ..farm.season import METADATA_FILE
from . import layout

MAX_FILE_BYTES = 500_000_000
# RuntimeError stands for a password or an unknown compression.
_ZIP_FAULTS = (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)


@dataclass(frozen=True)
class FileEntry:
    size: int
    stamp: int  # changes with the content
    load: Callable[[], bytes]


@dataclass(frozen=True)
class SeasonFiles:
    """One season's folder of the per-field format."""

    name: str
    entries: dict[str, FileEntry]  # by relative path

    def read(self, path: str) -> bytes:
        if path not in self.entries:
            raise InputError(f"{path} is missing.")
        if self.entries[path].size > MAX_FILE_BYTES:
            raise InputError(f"{path} is above the limit of {MAX_FILE_BYTES // 10**6} MB.")
        try:
            return self.entries[path].load()
        except _ZIP_FAULTS as error:
            raise InputError(f"Cannot read {path}: {error}.") from error

    def matching(self, pattern: str) -> list[str]:
        return sorted(path for path in self.entries if fnmatchcase(path, pattern))


@dataclass
class DatasetFiles:
    seasons: dict[str, SeasonFiles] = field(default_factory=dict)
    steps_files: list[Path] = field(default_factory=list)
    packed: list[str] = field(default_factory=list)  # what cannot be read inside its archive


@contextmanager
def open_dataset(source: Path) -> Iterator[DatasetFiles]:
    dataset, loose = DatasetFiles(), {}
    with ExitStack() as archives:
        for path in files_below(source):
            if path.suffix.lower() == ".nc":
                dataset.steps_files.append(path)
            elif path.suffix.lower() == ".zip":
                try:
                    archive = archives.enter_context(zipfile.ZipFile(path))
                except _ZIP_FAULTS as error:
                    if path == source:
                        raise InputError(f"Cannot read the archive {path}: {error}.") from error
                    progress.warn(f"Skipped the archive {path}: {error}.")
                else:
                    _add_archive(dataset, archive)
            else:
                status = path.stat()
                entry = FileEntry(status.st_size, status.st_mtime_ns, path.read_bytes)
                loose[path.relative_to(source).as_posix()] = entry
        _add_seasons(dataset, loose)
        yield dataset


def files_below(source: Path) -> Iterator[Path]:
    """Every file below `source`, except hidden ones such as an unfinished export."""
    if not source.is_dir():
        yield source
    for folder, folders, names in os.walk(source):
        # A farm's cubes are NetCDF too.
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not Path(folder, name, METADATA_FILE).exists()
        )
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _add_archive(dataset: DatasetFiles, archive: zipfile.ZipFile) -> None:
    entries = {}
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        if name.lower().endswith((".nc", ".zip")) and "/._" not in name:
            dataset.packed.append(f"{name} in {archive.filename}")
        elif not info.is_dir():
            entries[name] = FileEntry(info.file_size, info.CRC, partial(archive.read, info))
    _add_seasons(dataset, entries)


def _add_seasons(dataset: DatasetFiles, entries: dict[str, FileEntry]) -> None:
    prefix, suffix = layout.METADATA_FILE.split("{name}")
    seasons: dict[PurePosixPath, SeasonFiles] = {}
    paths = {PurePosixPath(name): entry for name, entry in entries.items()}
    for path, entry in paths.items():
        if path.name.startswith(prefix) and path.name.endswith(suffix):
            name = path.name.removeprefix(prefix).removesuffix(suffix)
            seasons[path.parent] = SeasonFiles(name, {path.name: entry})
    for path, entry in paths.items():
        if season := seasons.get(path.parent.parent):
            season.entries[f"{path.parent.name}/{path.name}"] = entry
    dataset.seasons |= {season.name: season for season in seasons.values()}
