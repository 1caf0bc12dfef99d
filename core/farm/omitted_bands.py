"""The bands that a download for a forecast left out of a cube. Safe to import in QGIS.

The cube holds nodata in their place, and its record lists them by date.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any

from ..common.errors import InputError
from ..common.scenes import BANDS
from ..common.text import some
from .season import Season

KEY = "omitted"
OmittedBands = dict[date, set[str]]


def omitted_in(record: Mapping[str, Any]) -> OmittedBands:
    listed = record.get(KEY, {})
    return {date.fromisoformat(day): set(bands.split()) for day, bands in listed.items()}


def with_omitted(record: Mapping[str, Any], omitted: OmittedBands) -> dict[str, Any]:
    listed = {
        str(day): " ".join(sorted(bands, key=BANDS.index))
        for day, bands in sorted(omitted.items())
        if bands
    }
    others = {name: value for name, value in record.items() if name != KEY}
    return others | ({KEY: listed} if listed else {})


def omitted_bands(season: Season, until: date | None = None) -> list[str]:
    """Those that any of its scenes lacks, up to that day."""
    record = season.record("sentinel2") if season.has("sentinel2") else {}
    by_day = (bands for day, bands in omitted_in(record).items() if day <= (until or day))
    return sorted(set[str]().union(*by_day), key=BANDS.index)


def describe_omitted(
    seasons: Iterable[Season], bands: Collection[str] = BANDS, until: date | None = None
) -> str:
    """Which of the seasons lack which of `bands`; empty if none does."""
    lacking = [
        (season.title, absent)
        for season in seasons
        if (absent := set(omitted_bands(season, until)).intersection(bands))
    ]
    if not lacking:
        return ""
    titles, absences = zip(*lacking, strict=True)
    names = ", ".join(sorted(set[str]().union(*absences), key=BANDS.index))
    return (
        f"Scenes of {some(titles)} were fetched for a forecast, without {names}. "
        "Run download_eo, which fetches only those bands."
    )


def require_bands(
    seasons: Iterable[Season], bands: Collection[str] = BANDS, until: date | None = None
) -> None:
    if text := describe_omitted(seasons, bands, until):
        raise InputError(text)
