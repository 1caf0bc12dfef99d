"""The farm's ledger: its sources and decisions, from which all seasons are worked out.

Every entry has an `order`. Where two entries disagree, the later one holds.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import date, timedelta
from typing import Any, TypeVar

import numpy as np
import shapely

from ..common.crop_names import SeasonType
from ..common.errors import InputError
from ..common.files import read_json, write_bytes
from .store import LEDGER_FILE, Farm

Ranges = list[list[int]]  # of row numbers, each from a start up to but without a stop
Entry = TypeVar("Entry")

_DATES = {"first_day", "last_day", "day", "added_on"}
_GEOMETRIES = {"outline", "footprint"}  # in longitude and latitude


@dataclass(kw_only=True)
class Piece:
    """The points of a logged harvest that lie on one field."""

    rows: Ranges
    boundary_index: int | None  # among the boundaries that the harvest was cut by
    outline: shapely.Geometry | None  # the area under its swaths, once that has been needed
    point: int  # the number of one of its points in the file, by which a plan names it
    harvesting_count: int
    first_day: date | None  # by the monitor's clock, if that can be true
    last_day: date | None
    field_label: str | None
    has_moisture: bool
    mean_yield: float


@dataclass(kw_only=True)
class LoggedHarvest:
    """One crop and harvest of a harvester's file. A new export of it takes over its id."""

    id: str
    order: int
    file: str  # its name below the folder that was added
    origin: str | None  # a digest of the file's whole path
    digest: str  # of the file's contents
    settings: dict[str, Any]  # with which the file was read
    fallbacks: dict[str, Any]  # crop, date and moisture, for where nothing else gives them
    points: str  # the name of its stored points
    file_rows: Ranges  # where its points stand in the file
    footprint: shapely.Geometry  # coarse squares around its points
    first_day: date | None
    year: int | None  # where the file states one apart from its times
    crop: str | None  # as the log names it
    crop_in_name: str | None = None  # of the file
    # The season type that the crop's name gives, by the log's name for a field; "" for any.
    stated_types: dict[str, SeasonType] = field(default_factory=dict)
    bushel_crop: str | None  # the crop by whose bushel weight its yields were converted
    yield_unit: str | None
    client: str | None  # as the log names it
    notes: list[str]
    needs: list[str] = field(default_factory=list)  # the parameters that its notes ask for
    has_moisture: bool = True
    is_complete: bool = True  # No other sheet or task of its file has failed.
    earlier_digests: list[str] = field(default_factory=list)  # of the exports that it replaced
    last_said: dict[str, Any] = field(default_factory=dict)  # by the parameters and the plan
    date_doubt: str | None  # why the reader could not date it
    layer: str | None = None  # the origin of the boundaries that it was last added with
    layer_order: int = 0
    first_order: int = 0  # of its first export, if it has replaced that
    added_on: date = field(default_factory=date.today)  # or first given a layer
    settled: int | None = None  # the order after which no undated polygon is about it
    adopted_from: str | None = None  # the season in whose folder it was found
    cut_by: str | None = None  # a digest of the boundaries that `pieces` follow
    pieces: list[Piece] = field(default_factory=list)

    @property
    def entered(self) -> int:
        return self.first_order or self.order


@dataclass(kw_only=True)
class FieldBoundary:
    """One polygon of a user's layer, with what its attributes say."""

    id: str
    order: int
    added_on: date
    file: str
    origin: str  # a digest of the layer's whole path
    row: int
    outline: shapely.Geometry
    attributes: dict[str, Any]  # field, crop, the dates, year, region and country
    attribute_orders: dict[str, int]  # since when each has had its value
    is_season: bool  # Otherwise it only divides and describes logs.
    overridden: list[str] = field(default_factory=list)  # attributes that a parameter gave
    withdrawn: int | None = None  # the order at which its layer came without it
    superseded: bool = False  # by a corrected polygon of the same layer
    redrawn: bool = False  # by edit_seasons, which the same layer must not undo
    traced: bool = False  # It was made from traced outlines, so only its logged ground counts.
    adopted_from: str | None = None

    @property
    def is_current(self) -> bool:
        return not (self.superseded or self.redrawn)


@dataclass(kw_only=True)
class WeighedTotal:
    """What the weighbridge says that one piece of land gave in one harvest."""

    id: str
    order: int
    file: str
    outline: shapely.Geometry
    day: date
    is_day_known: bool  # Otherwise it comes from the crop calendar.
    crop: str
    field_name: str
    region: str
    tonnes: float
    moisture: float | None
    sources: list[str]  # the ids of what its season was made from, and of their successors
    origin: str | None = None  # a digest of the table's whole path
    loads: list[float] = field(default_factory=list)  # t
    last_day: date | None = None  # of its loads, if any is dated and it is no settlement
    stated_type: SeasonType | None = None
    adopted_from: str | None = None

    def gap_to(self, other: "WeighedTotal") -> timedelta:
        """The time between their loads. Where there is none, the newer replaces the older."""
        if not (self.last_day and other.last_day):
            return timedelta(0)
        return max(self.day - other.last_day, other.day - self.last_day, timedelta(0))


Source = LoggedHarvest | FieldBoundary | WeighedTotal


@dataclass(kw_only=True)
class Decision:
    """What a person said about a season. It follows the ground when seasons split or merge."""

    order: int
    values: dict[str, Any]  # by matter, as JSON holds them; None takes an earlier value back
    sources: list[str]  # the ids of what the season was made from
    outline: shapely.Geometry | None = None  # None: wherever those sources lie
    day: date | None = None  # of the harvest
    in_review: bool = False  # It was made in a dock, which can also discard it.


@dataclass(kw_only=True)
class Edit:
    """What it takes to undo one run of edit_seasons."""

    orders: list[int]  # of the decisions and boundaries that it entered
    redrawn: list[str]  # the ids of the boundaries that it replaced
    keys: dict[str, str]  # of its seasons beforehand, by their ids
    weighed_ground: dict[str, str]  # the outlines of their totals beforehand, as hexadecimal WKB


@dataclass(kw_only=True)
class StoredSeason:
    """What was last written to a season's folder, so that a person's changes to it are seen."""

    key: str  # a digest of what it was made from
    sources: list[str]
    has_logs: bool
    descriptions: list[str]  # digests of season.json; two while a change is unfinished
    reviews: list[dict[str, Any]]  # likewise the contents of review.json
    manifest: str = ""  # a digest; empty while a change is unfinished
    retired: bool = False


@dataclass
class Ledger:
    harvests: list[LoggedHarvest] = field(default_factory=list)
    boundaries: list[FieldBoundary] = field(default_factory=list)
    totals: list[WeighedTotal] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    seasons: dict[str, StoredSeason] = field(default_factory=dict)
    last_order: int = 0
    unfinished: bool = False  # The seasons' folders may not follow the ledger yet.

    def next_order(self) -> int:
        self.last_order += 1
        return self.last_order

    def edit_orders(self) -> set[int]:
        return {order for edit in self.edits for order in edit.orders}

    def pass_on_totals(self, successors: Mapping[str, Collection[str]]) -> None:
        """Let weighed totals follow their sources, by id, to those that take their place."""
        for total in self.totals if successors else ():
            later = (successors.get(source, ()) for source in (total.id, *total.sources))
            total.sources = sorted(set(total.sources).union(*later))


def load_ledger(farm: Farm) -> Ledger:
    """A farm of format 1 has none yet, and gets an empty one."""
    path = farm.folder / LEDGER_FILE
    if not path.exists():
        return Ledger()
    try:
        stored = read_json(path)
        for harvest in stored["harvests"]:
            harvest["pieces"] = [_decoded(Piece, piece) for piece in harvest["pieces"]]
        kinds = {
            "harvests": LoggedHarvest,
            "boundaries": FieldBoundary,
            "totals": WeighedTotal,
            "decisions": Decision,
        }
        for name, kind in kinds.items():
            stored[name] = [_decoded(kind, entry) for entry in stored[name]]
        stored["edits"] = [Edit(**entry) for entry in stored.get("edits", [])]
        stored["seasons"] = {key: StoredSeason(**entry) for key, entry in stored["seasons"].items()}
        return Ledger(**stored)
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}. Restore it from a backup.") from error


def save_ledger(farm: Farm, ledger: Ledger) -> None:
    """An unchanged ledger is not written."""
    path, content = farm.folder / LEDGER_FILE, json.dumps(ledger, default=_encoded).encode()
    if not (path.exists() and path.read_bytes() == content):
        write_bytes(path, content)


def to_ranges(rows: np.ndarray) -> Ranges:
    breaks = np.flatnonzero(np.diff(rows) != 1)
    return np.column_stack([rows[np.r_[0, breaks + 1]], rows[np.r_[breaks, -1]] + 1]).tolist()


def to_rows(ranges: Ranges) -> np.ndarray:
    return np.concatenate([np.arange(start, stop) for start, stop in ranges])


def _encoded(value: Any) -> Any:
    if is_dataclass(value):
        return {member.name: getattr(value, member.name) for member in fields(value)}
    if isinstance(value, shapely.Geometry):
        return value.wkb.hex()
    return value.item() if isinstance(value, np.generic) else str(value)


def _decoded(kind: type[Entry], stored: dict[str, Any]) -> Entry:
    for name in _DATES & stored.keys():
        stored[name] = stored[name] and date.fromisoformat(stored[name])
    for name in _GEOMETRIES & stored.keys():
        stored[name] = stored[name] and shapely.from_wkb(bytes.fromhex(stored[name]))
    return kind(**stored)
