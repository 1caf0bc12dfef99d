"""A season's manifest: which stored points, settings and tickets its map is made from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from .season import Season, with_dates
from .store import SOURCES_FOLDER

RECORD = "harvest"
LOGS_FOLDER = "logs"  # in a season that the ledger has yet to adopt
FIRST_SENTINEL_YEAR = 2016  # of harvests whose season Sentinel-2 can have seen
NOTABLE_SURPLUS = 0.1  # of mapped over logged tonnes


@dataclass(frozen=True, kw_only=True)
class LogPart:
    """The points of one file on one field."""

    id: str  # a digest of its points, as they enter the map
    file: str
    digest: str  # of the file's contents
    stored_as: str  # the name of the stored points that it is among
    rows: list[list[int]] | None  # ranges of those points; None for all
    point: int  # the row in the file of one of its points, which identifies it in a plan
    points: int
    crop: str
    yield_unit: str | None
    by_bushel: bool  # its yields rest on the bushel weight of `crop`
    first_day: date
    last_day: date
    moisture: dict[str, Any] = field(default_factory=dict)  # stands in for missing readings
    notes: list[str]


@dataclass
class SourceManifest:
    parts: list[LogPart] = field(default_factory=list)  # oldest first
    settings: dict[str, Any] = field(default_factory=dict)  # of cleaning and rasterising
    weighed: dict[str, Any] | None = None  # of tickets: tonnes, moisture, field, last_load
    clipped: bool = False  # Its sources reach beyond its boundary, into another season.
    # GeoJSON: drawn fields that were merged with a traced one, and still count whole.
    drawn: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def points_path(farm: Path, name: str) -> Path:
    return farm / SOURCES_FOLDER / f"{name}.parquet"


def part_path(season: Season, part: LogPart) -> Path:
    unadopted = season.folder / LOGS_FOLDER / f"{part.stored_as}.parquet"
    return unadopted if unadopted.exists() else points_path(season.folder.parent, part.stored_as)


def load_manifest(season: Season) -> SourceManifest:
    stored = season.record(RECORD)
    try:
        parts = [_part(with_dates(part)) for part in stored.pop("parts", [])]
        return SourceManifest(parts, **stored)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{season.folder / RECORD}.json is damaged: {error}.") from error


def save_manifest(season: Season, manifest: SourceManifest) -> None:
    season.write_record(RECORD, asdict(manifest))


def last_load(season: Season, manifest: SourceManifest) -> date | None:
    """The day of its total's last load, if more may follow."""
    weighed = manifest.weighed or {}
    if weighed.get("may_lack_loads"):  # An earlier manifest does not say the day.
        return max((part.last_day for part in manifest.parts), default=season.harvest_date)
    return date.fromisoformat(weighed["last_load"]) if "last_load" in weighed else None


def season_notes(season: Season, manifest: SourceManifest, record: dict[str, Any]) -> list[str]:
    """What a user should know about a season, given its manifest and the record of its map."""
    notes = [*manifest.notes, *notes_of(manifest.parts), *record.get("notes", [])]
    logged = None if record.get("scale_factor") else record.get("logged_tonnes")
    if logged and (surplus := record["mapped_tonnes"] / logged - 1) > NOTABLE_SURPLUS:
        notes.append(
            f"The map holds {surplus:.0%} more than was logged, as it gives the field's mean to "
            "gaps in the log and to removed points. Only weigh tickets settle the total."
        )
    if season.year < FIRST_SENTINEL_YEAR:
        notes.append("From before Sentinel-2: it serves zones, but no model.")
    return list(dict.fromkeys(notes))


def notes_of(parts: Sequence[LogPart]) -> list[str]:
    return [note for part in parts for note in part.notes]


def _part(stored: dict[str, Any]) -> LogPart:
    if source := stored.pop("source", None):  # format 1
        del stored["outline"]
        stored |= {"file": source["name"], "digest": source["digest"]}
        stored |= {"stored_as": stored["id"], "rows": None}
    return LogPart(**stored)
