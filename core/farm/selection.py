"""Choosing seasons by what the user asked for."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.text import name_key
from .season import Season

UNLABELLED, NO_CLIENT = "unlabelled", "(none)"
CLIENT_TAG, SEVERAL_CLIENTS = "client", "(several)"
FILTERS = ("crops", "years", "countries", "regions", "fields", "labels")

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
        "regions": (regions, lambda season: season.region or NO_CLIENT),
        "years": (years, lambda season: season.year),
        "labels": (labels, lambda season: season.review.label or UNLABELLED),
        "fields": (fields, lambda season: season.field),
    }
    chosen = list(seasons)
    for name, (values, value_of) in filters.items():
        if not values:
            continue
        present = {name_key(value_of(season)): str(value_of(season)) for season in seasons}
        if name in ("countries", "regions", "fields"):
            values = split_names(values, present.values())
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


def with_ids(seasons: Sequence[Season], ids: Sequence[str]) -> list[Season]:
    """The seasons that have these ids; all of them if none is given."""
    by_id = {season.id: season for season in seasons}
    if unknown := [name for name in ids if name not in by_id]:
        raise InputError(f"`seasons`: the farm has no season '{unknown[0]}'.")
    return [by_id[name] for name in dict.fromkeys(ids) or by_id]


def pop_filters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Take the filters of `select_seasons` out of a tool's parameters."""
    return {name: parameters.pop(name) for name in FILTERS if name in parameters}


def client_tag(clients: Iterable[str]) -> dict[str, str]:
    """The tag by which a raster says whose fields it shows. It names a client only if alone."""
    names = list({name_key(client): client for client in clients}.values())
    return {CLIENT_TAG: SEVERAL_CLIENTS if names[1:] else names[0]} if any(names) else {}


def join_names(names: Sequence[str], known: Collection[str]) -> str:
    """A text that `split_names` takes apart again.

    A doubled comma keeps Smith and John apart where "Smith, John" is a name too.
    """
    text = ", ".join(names)
    return text if split_names([text], known) == list(names) else ",, ".join(names)


def split_names(texts: Iterable[str], known: Iterable[str]) -> list[str]:
    """Split at commas, except within a `known` name such as "Smith, John"."""

    def key(parts: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(name_key, parts))

    by_parts = {key(name.split(",")): name for name in known}
    names, most = [], max(map(len, by_parts), default=0)
    for text in texts:
        parts = text.split(",")
        while parts:
            ends = (
                end for end in range(min(len(parts), most), 0, -1) if key(parts[:end]) in by_parts
            )
            end = next(ends, 1)
            names.append(by_parts.get(key(parts[:end]), parts[0].strip()))
            del parts[:end]
    return list(filter(None, names))
