"""Every log in a file, an archive or a folder."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

import pandas as pd

from ...common.errors import InputError
from ...common.text import some
from ..point_table import PointTable
from .archives import Allowance, unpack
from .discovery import closed_format, find_logs, main_file
from .formats import open_tables
from .likeness import is_mass_per_point, possible_yields
from .log import Log, imported_log, interpret
from .overrides import AnyTable, Overrides
from .raw_log import IncompleteLog, MissingLog, NotALog, RawLog, check_size


def read_logs(path: Path, overrides: Overrides) -> tuple[list[Log], list[InputError]]:
    """A log for each member, layer, sheet, task or season, and the errors of those that failed.

    A file without any log is an error.
    """
    path = main_file(path)
    outcomes = list(_read(path, path.name, overrides))
    logs = [outcome for outcome in outcomes if isinstance(outcome, Log)]
    errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    faults = [error for error in errors if not isinstance(error, NotALog)]
    if not logs:
        raise next(iter(faults + errors), NotALog("It holds no table or layer.", file=path.name))
    return logs, faults


def join_logs(logs: Sequence[Log]) -> PointTable:
    """The points of several logs, in the first one's zone, with a `field` that keeps them apart."""
    if len(logs) == 1:
        return logs[0].points()
    check_size(sum(len(log.frame) for log in logs))
    years = {log.year for log in logs}
    parts = []
    for log in logs:
        points = log.points().to_layer().to_crs(logs[0].rows.crs)
        if len(years) > 1 and log.year:
            points["field"] += f" {log.year}"
        parts.append(points.assign(field=points["field"].fillna(log.name)))
    return PointTable.from_layer(pd.concat(parts, ignore_index=True))


def _read(
    path: Path, name: str, overrides: Overrides, allowance: Allowance | None = None, depth: int = 0
) -> Iterator[Log | InputError]:
    try:
        if path.is_dir():
            yield from _read_folder(path, name, overrides, allowance, depth)
        elif remedy := closed_format(path):
            raise InputError(remedy)
        elif path.suffix.lower() == ".zip":
            allowance = allowance or Allowance.of(path)
            with tempfile.TemporaryDirectory(prefix="yieldsat-") as folder:
                unpack(path, Path(folder), allowance, depth)
                yield from _read_folder(Path(folder), name, overrides, allowance, depth + 1)
        else:
            yield from _read_file(path, name, overrides)
    except InputError as error:
        yield _in_file(name, error)
    except OSError as error:
        yield InputError(f"It cannot be read: {error.strerror or error}.", file=name)


def _read_folder(
    folder: Path, name: str, overrides: Overrides, allowance: Allowance | None, depth: int
) -> Iterator[Log | InputError]:
    members = find_logs([folder])
    if members == [folder]:
        raise InputError(closed_format(folder) or "The folder cannot be listed.")
    for member in members:
        inner = f"{name}/{member.relative_to(folder).as_posix()}"
        yield from _read(member, inner, overrides, allowance, depth)


def _read_file(path: Path, name: str, overrides: Overrides) -> Iterator[Log | InputError]:
    tables = list(open_tables(path, overrides))
    for index, (title, read) in enumerate(tables):
        full_name = f"{name} {title}" if len(tables) > 1 else name
        try:
            content = read()
            if isinstance(content, RawLog):
                content.name = full_name
                yield from interpret(content)
            else:
                yield imported_log(full_name, content, overrides)
        except InputError as error:
            if isinstance(error, NotALog) and "columns" in error.needs:
                error = _unless_like_a_harvest(error, path, index)
            yield _in_file(full_name, error)


def _unless_like_a_harvest(error: NotALog, path: Path, index: int) -> InputError:
    """A harvest that cannot be read is a failure, and must not hide among the skipped files."""
    with suppress(InputError):
        content = list(open_tables(path, AnyTable()))[index][1]()
        if isinstance(content, RawLog) and (names := possible_yields(content)):
            if masses := [name for name in names if is_mass_per_point(content, name)]:
                return InputError(
                    f"'{masses[0]}' is the mass cut at each point, which is no yield. Export the "
                    "log with a yield per area, or with the grain flow."
                )
            hint = f"Its points lie in driven passes, and the yield could be {some(names)}."
            return InputError(f"{error.message} {hint}", needs=error.needs)
    return error


def _in_file(name: str, error: InputError) -> InputError:
    is_special = isinstance(error, NotALog | MissingLog | IncompleteLog)
    named = copy(error) if is_special else InputError(error.message, needs=error.needs)
    named.file = name
    return named
