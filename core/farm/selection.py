"""Choosing seasons by what the user asked for."""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.text import name_key
from .season import Season

UNLABELLED = "unlabelled"

S = TypeVar("S")


def select_seasons(
    seasons: Sequence[S],
    *,
    crops: Collection[str] = (),
    countries: Collection[str] = (),
    regions: Collection[str] = (),
    years: Collection[int] = (),
    labels: Collection[str] = (),
    fields: Collection[str] = (),
) -> list[S]:
    """The seasons that pass every filter. A value that no season has is an error."""
    filters: dict[str, tuple[Collection[Any], Any]] = {
        "crops": ([find_crop(name).name for name in crops], lambda season: season.crop),
        "countries": (countries, lambda season: season.country),
        "regions": (regions, lambda season: season.region or ""),
        "years": (years, lambda season: season.year),
        "labels": (labels, lambda season: season.review.label or UNLABELLED),
        "fields": (fields, lambda season: season.field),
    }
    chosen = list(seasons)
    for name, (values, value_of) in filters.items():
        if not values:
            continue
        present = {name_key(value_of(season)): str(value_of(season)) for season in seasons}
        absent = [value for value in values if name_key(value) not in present]
        if absent and name != "labels":
            known = ", ".join(sorted(filter(None, present.values()))[:20]) or "none"
            raise InputError(f"`{name}`: no season has '{absent[0]}'. There are: {known}.")
        wanted = set(map(name_key, values))
        chosen = [season for season in chosen if name_key(value_of(season)) in wanted]
    if not chosen:
        used = ", ".join(f"`{name}`" for name, (values, _) in filters.items() if values)
        raise InputError(f"No season matches {used}." if used else "The farm has no seasons.")
    return chosen


def latest_seasons(seasons: Sequence[Season]) -> list[Season]:
    """The latest season of each field, for outputs that can show only one."""
    latest: dict[str, Season] = {}
    for season in sorted(seasons, key=lambda season: season.seeding_date):
        latest[season.field_id] = season
    # A field that was sown in parts has several seasons side by side.
    return [season for season in seasons if _concurrent(season, latest[season.field_id])]


def _concurrent(season: Season, latest: Season) -> bool:
    harvested = season.harvest_date and season.harvest_date <= latest.seeding_date
    return season.year == latest.year and not harvested
