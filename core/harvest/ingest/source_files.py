"""Finding the input files, and telling by their digests which are new or have changed."""

import os
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.parallel import map_tasks
from ...common.paths import sorted_paths
from ...farm.manifest import LogPart
from ..reading import find_logs
from ..reading.archives import Allowance, unpack
from .staging import Refusal
from .user_choices import Choices

_SIDECARS = (".dbf", ".prj", ".cpg", "-Deere-Metadata.json")


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str  # below the input folder, with forward slashes
    digest: str
    choices: Choices


@dataclass
class Triage:
    to_read: list[InputFile] = field(default_factory=list)
    unchanged: list[InputFile] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


def find_files(inputs: Sequence[Path], ignored: Collection[Path]) -> dict[str, Path]:
    """The candidates by their name below the inputs, without the `ignored` tables and layers."""
    ours = {path.resolve() for path in ignored}
    paths = [path for path in dict.fromkeys(find_logs(inputs)) if path.resolve() not in ours]
    if not paths:
        raise InputError("`input` holds no file that could be a harvester's log.")
    try:
        root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in inputs]))
    except ValueError:  # on several drives
        return {path.as_posix(): path for path in paths}
    return {
        (path.relative_to(root).as_posix() if path != root else path.name): path for path in paths
    }


def unpacked(
    files: dict[str, Path], staging: Path, allowance: Allowance | None = None, depth: int = 0
) -> dict[str, Path]:
    """The files, with each archive of several logs opened as the folder that it stands for."""
    result: dict[str, Path] = {}
    for name, path in files.items():
        members = {}
        if _may_hold_several(path):
            folder, left = Path(tempfile.mkdtemp(dir=staging)), allowance or Allowance.of(path)
            with suppress(InputError):  # reported later, when the archive is read as one file
                unpack(path, folder, left, depth)
                found = find_logs([folder])
                inner = {f"{name}/{log.relative_to(folder).as_posix()}": log for log in found}
                members = unpacked(inner, staging, left, depth + 1)
        result |= members if len(members) > 1 else {name: path}
    return result


def _may_hold_several(path: Path) -> bool:
    if path.suffix.casefold() != ".zip":
        return False
    with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        with zipfile.ZipFile(path) as archive:
            names = [info.filename.casefold() for info in archive.infolist() if not info.is_dir()]
        return sum(not name.endswith((".shx", *map(str.casefold, _SIDECARS))) for name in names) > 1
    return False


def triage(
    files: dict[str, Path], wanted: Mapping[str, Choices], stored: Sequence[LogPart]
) -> Triage:
    """Find the files to read: not duplicates, nor those already stored with the same choices."""
    sources = defaultdict(list)
    for part in stored:
        sources[part.source.digest].append(part.source)
    result, seen = Triage(), dict[str, str]()
    digests = dict(
        zip(files, map_tasks(_digest, list(files.values()), "Comparing files"), strict=True)
    )
    # Of two copies, the original has the shorter name.
    for name in sorted(files, key=lambda name: (len(Path(name).name), name)):
        digest, choices = digests[name], wanted.get(name)
        if choices is None:
            result.refusals.append(Refusal(name, "Left out by the plan.", failed=False))
        elif isinstance(digest, OSError):
            result.refusals.append(Refusal(name, f"It cannot be read: {digest.strerror}."))
        elif (first := seen.setdefault(digest, name)) != name:
            result.refusals.append(Refusal(name, f"A duplicate of {first}.", failed=False))
        elif held := sources.get(digest):
            earlier = Choices(**held[0].choices)
            file = InputFile(files[name], name, digest, choices.after(earlier))
            now = asdict(file.choices.using(earlier.fallbacks))
            # A run that was killed leaves some parts missing, or read the earlier way.
            same = all((source.choices, source.parts) == (now, len(held)) for source in held)
            (result.unchanged if same else result.to_read).append(file)
        else:
            result.to_read.append(InputFile(files[name], name, digest, choices))
    result.to_read.sort(key=lambda file: file.name)
    return result


def _digest(path: Path) -> str | OSError:
    try:
        return fingerprint(*_members(path))
    except OSError as error:
        return error


def _members(path: Path) -> list[Path]:
    """The files that make up one log."""
    if path.name.casefold() == "taskdata.xml":
        path = path.parent
    if path.is_dir():
        return sorted_paths(member for member in path.rglob("*") if member.is_file())
    if path.suffix.casefold() != ".shp":
        return [path]
    spellings = (
        [path.with_name(path.stem + ending) for ending in (suffix, suffix.upper())]
        for suffix in _SIDECARS
    )
    return [path, *filter(None, (next(filter(Path.is_file, paths), None) for paths in spellings))]
