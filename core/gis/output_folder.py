"""An output folder that is replaced as a whole, without stale files or lost edits."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

import shapely

from ..common import progress
from ..common.errors import InputError, OutputError
from ..common.files import atomic_folder, fingerprint, read_json, write_json
from ..common.publishing import move, wait_until_free
from ..common.text import name_key

# A redrawn boundary moves its field's centre by less than this, which is about 300 m.
SAME_PLACE_DEGREES = 0.003

Place = tuple[str, float, float]  # a field's name, longitude and latitude


@contextmanager
def output_folder(
    folder: Path,
    tool: str,
    subject: str,
    fields: Iterable[tuple[str, shapely.Geometry]],
    others: str,
    **notes: object,
) -> Iterator[Path]:
    """Yield a temporary folder, whose files then replace what `tool` last wrote to `folder`.

    The earlier output must have the same `subject`. Since two farms can have the same names, it
    must also share one of `fields`, given as (name, lon/lat boundary). Otherwise the folder is
    refused, with `others` as the description of what it holds. `notes` are kept for the next run.
    """
    record, places = record_path(folder, tool), _places(fields)

    def earlier_files() -> dict[str, list[str]]:
        found = read_json(record) if record.exists() else None
        earlier = found if isinstance(found, dict) else {}
        if not (has_subject(earlier, subject) and _is_on(earlier, places)):
            raise OutputError(f"{folder} holds {others}. Choose another `output`.")
        return files if isinstance(files := earlier.get("files"), dict) else {}

    earlier_files()
    obsolete: list[str] = []
    with atomic_folder(folder, obsolete) as temporary:
        try:
            yield temporary
        except OutputError as error:
            raise OutputError(str(error).replace(str(temporary), str(folder))) from error
        earlier = earlier_files()  # again, since another run may have finished meanwhile
        written = {
            path.relative_to(temporary).as_posix(): [fingerprint(path)]
            for path in temporary.rglob("*")
            if path.is_file()
        }
        for name, digests in _replaceable(folder, written | earlier).items():
            # A terminal logs its work into TASKDATA, and people edit spreadsheets and projects.
            if fingerprint(path := folder / name) not in digests:
                raise OutputError(
                    f"{path} was written or changed by another program, and would be lost. "
                    "Move it away, or choose another `output`."
                )
            obsolete.append(name)
        contents = {"subject": fingerprint(name_key(subject)), "fields": places, "files": written}
        write_json(temporary / record.name, contents | notes)


def record_path(folder: Path, tool: str) -> Path:
    return folder / f".{tool}.json"


def last_records(
    folders: Iterable[Path], tool: str, fields: Iterable[tuple[str, shapely.Geometry]]
) -> list[dict[str, Any]]:
    """Of the outputs in these folders that share one of `fields`, the newest first."""
    places, found = _places(fields), []
    for path in (record_path(folder, tool) for folder in folders):
        with suppress(InputError, OSError, AttributeError, TypeError, ValueError):
            if _is_on(record := read_json(path), places):
                found.append((path.stat().st_mtime_ns, record))
    return [record for _, record in sorted(found, key=lambda pair: -pair[0])]


def has_subject(record: Mapping[str, Any], subject: str) -> bool:
    digests = None, fingerprint(name_key(subject)), fingerprint(subject)  # The last is of 0.1.0.
    return record.get("subject") in digests


def has_same_fields(
    record: Mapping[str, Any], fields: Iterable[tuple[str, shapely.Geometry]]
) -> bool:
    places, earlier = _places(fields), record.get("fields", [])
    has_no_new = all(_is_among(place, earlier) for place in places)
    return has_no_new and all(_is_among(place, places) for place in earlier)


def is_complete(folder: Path, tool: str) -> bool:
    """Whether all the files that `tool` last wrote to `folder` are still there."""
    return all((folder / name).exists() for name in _last_written(folder, tool))


def set_aside_changes(folder: Path, tool: str) -> None:
    """Rename the files of `tool` that someone has changed, so that its next output can move in."""
    for name, digests in _replaceable(folder, _last_written(folder, tool)).items():
        if fingerprint(path := folder / name) not in digests:
            stem = f"{path.stem}_edited_{date.fromtimestamp(path.stat().st_mtime)}"
            names = (path.with_stem(stem + f"_{number}" * (number > 1)) for number in count(1))
            move(path, kept := next(other for other in names if not other.exists()))
            progress.info(f"{path} had been changed, and is kept as {kept.name}.")


def _replaceable(folder: Path, files: dict[str, list[str]]) -> dict[str, list[str]]:
    """Those that are there, once none is open: Windows may not even let an open file be read."""
    present = {}
    for name, digests in files.items():
        if (path := folder / name).is_file() and path.resolve().is_relative_to(folder.resolve()):
            wait_until_free(path)
            present[name] = digests
    return present


def _last_written(folder: Path, tool: str) -> dict[str, list[str]]:
    with suppress(InputError, OSError, KeyError, TypeError, ValueError):
        return dict(read_json(record_path(folder, tool))["files"])
    return {}


def _places(fields: Iterable[tuple[str, shapely.Geometry]]) -> list[Place]:
    centres = ((name, area.centroid) for name, area in fields)
    return sorted({(name, round(centre.x, 3), round(centre.y, 3)) for name, centre in centres})


def _is_on(record: Mapping[str, Any], places: Sequence[Place]) -> bool:
    return not places or any(_is_among(place, record.get("fields", places)) for place in places)


def _is_among(place: Place, others: Iterable[Place]) -> bool:
    name, *centre = place
    return any(
        name == other_name and math.dist(centre, other_centre) < SAME_PLACE_DEGREES
        for other_name, *other_centre in others
    )
