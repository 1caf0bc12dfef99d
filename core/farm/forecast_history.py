"""The past harvests that a forecast rests on, and whether they have changed. Safe in QGIS."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from ..common.files import fingerprint
from ..common.text import name_key
from .manifest import RECORD, load_manifest
from .season import METADATA_FILE, REVIEW_FILE, Season, load_season
from .store import LEDGER_FILE
from .weighed import credible_tonnes

HISTORY = "history"
MANY_SEASONS, RECHECK_SECONDS = 200, 5
_FILES = (METADATA_FILE, REVIEW_FILE, "yield.json", f"{RECORD}.json")
_seen = ContextVar[dict[Path, dict[str, str]] | None]("seen", default=None)


@dataclass(frozen=True)
class UsedHistory:
    seasons: Sequence[str]
    on_ground: Sequence[str]  # the field's own past, used or not
    typical_yield: bool  # whether one stood in for a past

    def record(self, season: Season, stamps: Mapping[str, str]) -> dict[str, Any]:
        """What a stored forecast keeps. The client's other fields share one digest."""
        others = sorted(set(self.seasons) - set(self.on_ground))
        return {
            "ground": {name: stamps[name] for name in self.seasons if name in self.on_ground},
            "others": others,
            "digest": fingerprint([stamps[name] for name in others]),
            "client": _client(season) if self.seasons or self.on_ground else None,
        } | ({"typical_yield": season.typical_yield} if self.typical_yield else {})


def _client(season: Season) -> str:
    return fingerprint(name_key(season.region))


def is_of_former_client(season: Season, record: Mapping[str, Any]) -> bool:
    """Whether a forecast rests on the harvests of a client that no longer has this season."""
    return (record.get(HISTORY) or {}).get("client") not in (None, _client(season))


def harvest_stamp(season: Season) -> str:
    """Changes with anything about a season that a later forecast takes from it."""
    try:
        record, weighed = season.record("yield"), load_manifest(season).weighed
        weighed = weighed if weighed and credible_tonnes(season) else {}
    except InputError:
        return ""
    facts = season.crop, season.year, name_key(season.region), season.boundary
    review = season.review.label == "bad", season.review.excluded
    yields = [record.get("mean"), weighed.get("tonnes"), weighed.get("moisture")]
    return fingerprint(facts, review, *yields)


def history_holds(record: Mapping[str, Any], stamps: Mapping[str, str]) -> bool:
    """As `history_change`, for a caller that has every season's stamp at hand."""
    used = record[HISTORY]
    others = fingerprint([stamps.get(name) for name in used["others"]])
    return others == used["digest"] and used["ground"].items() <= stamps.items()


@contextmanager
def one_look() -> Iterator[None]:
    """Inside, each past harvest is looked at once, however many forecasts rest on it."""
    token = _seen.set({} if (seen := _seen.get()) is None else seen)
    try:
        yield
    finally:
        _seen.reset(token)


def history_change(season: Season, record: Mapping[str, Any]) -> str:
    """What has changed of the history in a forecast's record; empty if nothing."""
    if not (used := record.get(HISTORY)):
        return ""
    if is_of_former_client(season, record):
        return "client"
    farm = season.folder.parent
    if used.get("typical_yield", season.typical_yield) != season.typical_yield:
        return "typical yield"
    if _stamps(farm, used["ground"]) != list(used["ground"].values()):
        return "field's history"
    others = tuple(used["others"])
    # A tool checks a large client's forecasts in one go, and reading all stamps for each would take
    # minutes. So their digest stands for some seconds, unless a tool changes the farm.
    moment = time.monotonic() // RECHECK_SECONDS if len(others) > MANY_SEASONS else object()
    version = _file_version(farm / LEDGER_FILE), used["digest"], moment
    return "client's history" if _digest(farm, others, version) != used["digest"] else ""


@lru_cache(maxsize=256)
def _digest(farm: Path, names: Sequence[str], version: object) -> str:
    return fingerprint(_stamps(farm, names))


def _stamps(farm: Path, names: Collection[str]) -> list[str]:
    known = {} if (seen := _seen.get()) is None else seen.setdefault(farm, {})
    known |= {name: _current_stamp(farm / name) for name in names if name not in known}
    return [known[name] for name in names]


def _current_stamp(folder: Path) -> str:
    """A client's forecasts share their past, which is read again only once it has changed."""
    try:
        return _cached_stamp(folder, tuple(_file_version(folder / name) for name in _FILES))
    except (InputError, OSError):
        return ""


def _file_version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=2**14)
def _cached_stamp(folder: Path, version: object) -> str:
    return harvest_stamp(load_season(folder))
