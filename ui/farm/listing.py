"""What the docks know of every season, and finding out cheaply what has changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from ...core.common.errors import YieldSatError
from ...core.farm.season import Product, Review, Season, load_season
from ...core.farm.store import Farm


@dataclass(frozen=True)
class SeasonEntry:
    season: Season
    mapped: bool
    mean_yield: float | None  # t/ha
    quality: dict[str, Any]  # what assess_quality found
    modified: int  # of the folder, which every atomic write in it touches


@dataclass(frozen=True)
class Listing:
    entries: dict[str, SeasonEntry]
    faults: list[str]


def read_entry(folder: Path) -> SeasonEntry:
    modified = folder.stat().st_mtime_ns
    season = load_season(folder)
    mean = season.record("yield").get("mean")
    return SeasonEntry(season, season.has("yield"), mean, season.record("quality"), modified)


def list_farm(farm: Farm, known: Mapping[str, SeasonEntry]) -> Listing:
    """Read the seasons that are not `known` as they stand. A damaged one hides no other."""
    listing = Listing({}, [])
    for folder in farm.season_folders():
        entry = known.get(folder.name)
        try:
            if entry is None or entry.modified != folder.stat().st_mtime_ns:
                entry = read_entry(folder)
        except (YieldSatError, OSError) as error:
            listing.faults.append(str(error))
        else:
            listing.entries[folder.name] = entry
    return listing


def render_key(season: Season) -> tuple[object, ...]:
    """Changes whenever a season must be drawn again, and not with its label or notes."""
    paths = [*map(season.path, get_args(Product)), season.folder / "prediction.json"]
    return replace(season, review=Review(excluded=season.review.excluded)), *map(_written, paths)


def _written(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
