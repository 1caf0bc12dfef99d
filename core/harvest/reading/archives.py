"""Unpacking ZIP archives, within limits and within one folder."""

import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from ...common.errors import InputError
from ...common.files import NO_SPACE, is_path_too_long, write_error

MAX_MEMBERS = 20_000
MAX_BYTES = 8_000_000_000
MAX_DEPTH = 3
# The emptiest real attribute tables shrink about 50 times.
MAX_RATIO = 250
_ALWAYS_ALLOWED = 50_000_000


@dataclass
class Allowance:
    """The bytes and files that may still be unpacked from an archive and those inside it."""

    size: int
    members: int = MAX_MEMBERS

    @classmethod
    def of(cls, archive: Path) -> "Allowance":
        return cls(min(MAX_BYTES, max(_ALWAYS_ALLOWED, MAX_RATIO * archive.stat().st_size)))


def unpack(path: Path, folder: Path, allowance: Allowance, depth: int) -> None:
    if depth >= MAX_DEPTH:
        raise InputError(f"Archives are nested more than {MAX_DEPTH} deep. Unpack it first.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _charge(members, allowance)
            for member in members:
                # Windows tools write backslashes. `extract` drops drives and "..", makes no
                # links, and stops at the size that the member declares.
                member.filename = member.filename.replace("\\", "/")
                archive.extract(member, folder)
    except InputError:
        raise
    except (
        *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
        *(EOFError, IndexError, NotImplementedError, ValueError, OSError),
    ) as error:
        if isinstance(error, OSError) and error.errno in NO_SPACE:
            raise write_error(folder / path.name, error) from error
        if isinstance(error, OSError) and is_path_too_long(error):
            raise InputError(
                "Its paths are too long for Windows. Unpack it into a folder with a short path."
            ) from error
        raise InputError(f"It is not a readable ZIP archive: {error}.") from error


def _charge(members: list[zipfile.ZipInfo], allowance: Allowance) -> None:
    if any(member.flag_bits & 1 for member in members):
        raise InputError("It is protected by a password. Unpack it first.")
    allowance.members -= len(members)
    allowance.size -= sum(member.file_size for member in members)
    if allowance.members < 0 or allowance.size < 0:
        raise InputError(
            f"It is beyond the limits for an archive: {MAX_MEMBERS:,} files, "
            f"{MAX_BYTES / 1e9:g} GB, and {MAX_RATIO} times its own size. Unpack it first."
        )
