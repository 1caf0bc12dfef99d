"""Finding the dataset's files in folders and ZIP archives, which are read without unpacking."""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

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
                    _add_inner_archives(dataset, archive, path, archives)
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


def _add_inner_archives(
    dataset: DatasetFiles, outer: zipfile.ZipFile, path: Path, archives: ExitStack
) -> None:
    """The release's `Both.zip` holds its ZIPs uncompressed, so they can be read where they lie."""
    for info in outer.infolist():
        if info.filename.lower().endswith(".zip") and info.compress_type == zipfile.ZIP_STORED:
            # One that cannot be read stays listed as packed.
            with suppress(*_ZIP_FAULTS, struct.error):
                member = _StoredMember(archives.enter_context(path.open("rb")), info)
                _add_archive(dataset, archives.enter_context(zipfile.ZipFile(member)))
                dataset.packed.remove(f"{info.filename} in {outer.filename}")


class _StoredMember(io.RawIOBase):
    """An uncompressed member as a file. Before Python 3.12, zipfile's own seeks by reading."""

    def __init__(self, archive: BinaryIO, info: zipfile.ZipInfo) -> None:
        archive.seek(info.header_offset)
        name_length, extra_length = struct.unpack("<26xHH", archive.read(30))
        self._start = archive.seek(name_length + extra_length, os.SEEK_CUR)
        self._archive, self._size, self.name = archive, info.file_size, info.filename

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = (self._start, self._archive.tell(), self._start + self._size)[whence]
        return self._archive.seek(max(origin + offset, self._start)) - self._start

    def readinto(self, buffer: Any) -> int:
        content = self._archive.read(max(0, min(len(buffer), self._size - self.tell())))
        buffer[: len(content)] = content
        return len(content)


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
