"""Telling whether a season's last forecast is the one that would be made now."""

from bisect import bisect_right
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path

from ..common import release
from ..common.errors import InputError
from ..common.files import fingerprint
from ..farm.cube import read_dates
from ..farm.forecast_history import history_holds
from ..farm.forecasts import REUSE, Forecast, all_forecasts
from ..farm.season import Season, credits_of, describe_season
from .data.loader import modality_sources
from .forecast.past import Past
from .trained_model import STALE_DAYS


def inputs_digest(season: Season, *others: object) -> str:
    """Of what the farm says about a season, and of the `others` that its forecast is made from."""
    sources = modality_sources(season)
    credits = credits_of([season], ["sentinel2", *sources])
    facts = release.version(), describe_season(season), season.calendar, sources, credits
    return fingerprint(repr((facts, others)))


def known_by(season: Season, past: Past, day: date) -> tuple[str, int]:
    """Of its own scenes and of other seasons. The same on a later day, if that adds nothing."""
    labelled, path = past.seasons[season.id], season.path("sentinel2")
    dates = _scene_dates(path, labelled.version) if path.exists() else []
    return past.digest(labelled, day), bisect_right(dates, day)


@lru_cache(maxsize=4096)
def _scene_dates(path: Path, _version: str) -> list[date]:
    """A week's forecast and its visits both ask."""
    return read_dates(path).tolist()


def has_long_gap(season: Season, past: Past, day: date) -> bool:
    """All that a forecast without a model takes from the day itself."""
    seen = past.record(past.seasons[season.id]).curve.until(day).days_from(day)
    return bool(len(seen) and -seen[-1] > STALE_DAYS)


def unchanged_forecast(
    season: Season, inputs: str, stamps: Mapping[str, str], day: date | None, *, or_earlier: bool
) -> Forecast | None:
    """Only the one that a pack for `day` would show will do. Any other must be stored anew."""
    try:
        stored = all_forecasts(season)
    except InputError:  # A damaged record is replaced.
        return None
    if day and or_earlier:
        day = max((row.as_of for row in stored if row.as_of and row.as_of <= day), default=day)
    for last in stored[-1:]:
        is_same = last.as_of == day and last.record.get(REUSE, {}).get("inputs") == inputs
        if is_same and history_holds(last.record, stamps):
            return last
    return None
