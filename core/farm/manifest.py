"""The source manifest: the logs that a season holds, from which its map can be rebuilt."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from .season import Season, with_dates

RECORD = "harvest"
LOGS_FOLDER = "logs"
FIRST_SENTINEL_YEAR = 2016  # of harvests whose season Sentinel-2 can have seen
NOTABLE_SURPLUS = 0.1  # of mapped over logged tonnes


@dataclass(frozen=True, kw_only=True)
class SourceFile:
    """A user's file, and how it was read."""

    name: str
    digest: str  # of its contents
    choices: dict[str, Any]  # what the user said about it
    parts: int  # how many it was split into; it is read again while the farm holds fewer


@dataclass(frozen=True, kw_only=True)
class LogPart:
    """The points of one file on one field, as imported."""

    id: str  # a digest of its points
    source: SourceFile
    point: int  # the row in the file of one of its points, which identifies it in a plan
    points: int
    crop: str
    yield_unit: str | None
    by_bushel: bool  # its yields rest on the bushel weight of `crop`
    first_day: date
    last_day: date
    outline: dict[str, Any] | None  # GeoJSON of the harvested area, where no polygon was drawn
    notes: list[str]


@dataclass
class SourceManifest:
    parts: list[LogPart] = field(default_factory=list)  # oldest first
    settings: dict[str, Any] = field(default_factory=dict)  # of cleaning and rasterising
    weighed: dict[str, Any] | None = None  # from weigh tickets: tonnes, moisture and field

    @property
    def first_day(self) -> date | None:
        return min((part.first_day for part in self.parts), default=None)


def part_path(folder: Path, part_id: str) -> Path:
    return folder / LOGS_FOLDER / f"{part_id}.parquet"


def load_manifest(season: Season) -> SourceManifest:
    stored = season.record(RECORD)
    try:
        parts = [_part(**part) for part in stored.pop("parts", [])]
        return SourceManifest(parts, **stored)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{season.folder / RECORD}.json is damaged: {error}.") from error


def save_manifest(season: Season, manifest: SourceManifest) -> None:
    """Call with the season locked and its parts' files in place. Unlisted files are deleted."""
    season.write_record(RECORD, asdict(manifest))
    listed = {part.id for part in manifest.parts}
    for path in (season.folder / LOGS_FOLDER).glob("*.parquet"):
        if path.stem not in listed:
            path.unlink()


def season_notes(season: Season, parts: Sequence[LogPart], record: dict[str, Any]) -> list[str]:
    """What a user should know about a season, given its logs and the record of its map."""
    notes = [note for part in parts for note in part.notes] + record.get("notes", [])
    logged = None if record.get("scale_factor") else record.get("logged_tonnes")
    if logged and (surplus := record["mapped_tonnes"] / logged - 1) > NOTABLE_SURPLUS:
        notes.append(
            f"The map holds {surplus:.0%} more than was logged, as it gives the field's mean to "
            "gaps in the log and to removed points. Only weigh tickets settle the total."
        )
    if season.year < FIRST_SENTINEL_YEAR:
        notes.append("From before Sentinel-2: it serves zones, but no model.")
    return list(dict.fromkeys(notes))


def _part(*, source: dict[str, Any], **rest: Any) -> LogPart:
    return LogPart(source=SourceFile(**source), **with_dates(rest))
