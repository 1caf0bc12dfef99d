"""`edit_seasons` and `remove_seasons`: decisions about the seasons that filters choose."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import shapely

from ...common import progress
from ...common.crops import find_crop
from ...common.errors import InputError
from ...common.files import origin_of
from ...common.text import name_key, some
from ...farm.ledger import Decision, Edit, FieldBoundary, Ledger, LoggedHarvest, Source
from ...farm.new_seasons import LONGEST_SEASON
from ...farm.overlap import SpatialIndex, is_same_ground
from ...farm.season import Review, Season
from ...farm.selection import FILTERS, select_seasons, split_names, with_ids
from ...farm.store import Farm
from ...gis.boundaries import read_polygons
from ..cleaning.settings import CleaningSettings
from .add_harvests import MAP_SETTINGS, given_values
from .decisions import refuse_taken_names
from .map_refresh import refresh_yield_maps, try_maps
from .placement import PlacedSeason
from .redrawing import redraw
from .resolution.boundary_matching import stated_date
from .resolution.statements import CLEANING, REMOVED, DecisionIndex, about_crop
from .summary import tell_changes
from .updating import FarmUpdate, updating

_MATTERS = ("field", "region", "country", "crop", "seeding_date", "harvest_date")


def edit_seasons(
    *,
    farm: Path,
    boundary: Path | None,
    reset_cleaning: bool,
    undo: bool,
    seasons: Sequence[str],
    **given: Any,
) -> dict[str, Any]:
    values, cleaning = given_values(given, _MATTERS), given_values(given, MAP_SETTINGS)
    if "crop" in values:
        find_crop(values["crop"])
        values |= about_crop(values["crop"])
    settings = dict.fromkeys(MAP_SETTINGS if reset_cleaning else ()) | cleaning
    values |= {CLEANING + name: value for name, value in settings.items()}
    if undo:
        if values or boundary or seasons or any(given[name] for name in FILTERS):
            raise InputError("`undo` takes back the farm's last edit. Set nothing else with it.")
        with updating(Farm.open(farm)) as update:
            _undo_edit(update.ledger)
            changed = _finish(update, update.seasons())
        return {"count": len(changed), "seasons": changed}
    if not (values or boundary):
        raise InputError("Set what is to change, such as `field`, `region`, `crop` or `boundary`.")
    polygons = read_polygons(boundary, ["seeding_date=", "harvest_date="]) if boundary else []
    with updating(Farm.open(farm)) as update:
        ledger, before = update.ledger, update.seasons()
        chosen = _chosen(before, seasons, given)
        start = ledger.last_order
        drawn_before = [old for old in ledger.boundaries if not old.redrawn]
        _check(chosen, given, cleaning, reset=reset_cleaning)
        if values:
            update.decide([season.draft for season in chosen], values)
        ids = {season.stored.id for season in chosen}
        others = [season for season in before if season.stored.id not in ids]
        if boundary:
            edited = [season for season in update.seasons() if season.stored.id in ids]
            for season in edited:  # Its parts stay with its client.
                if region := season.season.region:
                    update.decide([season.draft], {"region": region})
            redraw(ledger, edited, others, polygons, boundary, values)
        placed = update.seasons()
        if boundary:
            _check_logs_remain(chosen, placed)
        if boundary or "field" in values:
            named = [
                season for season in placed if season.stored.id in ids or season.draft.order > start
            ]
            refuse_taken_names(named, others)
        elif "region" in values:  # As they were named, before a number could settle it.
            moved = {"region": values["region"], "review": Review()}
            refuse_taken_names(
                [replace(old, stored=replace(old.season, **moved)) for old in chosen], others
            )
        sources = {source for season in chosen for source in season.draft.sources}
        ledger.edits.append(
            Edit(
                orders=list(range(start + 1, ledger.last_order + 1)),
                redrawn=[old.id for old in drawn_before if old.redrawn],
                keys={season.stored.id: season.draft.key for season in chosen},
                weighed_ground={
                    total.id: total.outline.wkb_hex
                    for total in ledger.totals
                    if total.id in sources
                },
            )
        )
        edits = [(edit.season, edit.manifest) for edit in placed if edit.stored.id in ids]
        try_maps(edits, update.staging)
        changed = _finish(update, placed)
    return {"count": len(changed), "seasons": changed, "orders": ledger.edits[-1].orders}


def remove_seasons(
    *,
    farm: Path,
    files: Sequence[str],
    undo: bool,
    removal: int | None,
    seasons: Sequence[str],
    **filters: Any,
) -> dict[str, Any]:
    is_filtered = bool(seasons or any(filters.values()))
    if undo and (files or is_filtered):
        raise InputError("`undo` takes back the last removal. Set nothing else with it.")
    with updating(Farm.open(farm)) as update:
        before = update.seasons()
        if undo:
            removal = _undo_removal(update.ledger, removal)
        elif files:
            chosen = _chosen(before, seasons, filters) if is_filtered else []
            _remove_files(update.ledger, files, chosen)
        else:
            update.decide(
                [season.draft for season in _chosen(before, seasons, filters)], {REMOVED: True}
            )
        removal = removal or update.ledger.last_order
        after = update.seasons()
        _finish(update, after)
    old, new = ({season.stored.id for season in placed} for placed in (before, after))
    if restored := sorted(new - old):
        titles = [season.season.title for season in after if season.stored.id not in old]
        progress.info(f"In the farm again: {some(titles)}.")
    return {
        "count": len(old - new),
        "restored_count": len(restored),
        "seasons": sorted(old - new),
        "restored": restored,
        "removal": removal,
    }


def _finish(update: FarmUpdate, placed: list[PlacedSeason]) -> list[str]:
    changed = [season.season for season in update.commit(placed) if season.changed]
    refresh_yield_maps(changed, update.staging)
    tell_changes(changed)
    return [season.id for season in changed]


def _chosen(
    placed: Sequence[PlacedSeason], ids: Sequence[str], given: dict[str, Any]
) -> list[PlacedSeason]:
    filters = {name: given[name] for name in FILTERS}
    if not (ids or any(filters.values())):
        raise InputError(
            "Choose the seasons, with `seasons` or a filter such as `fields` or `years`."
        )
    by_id = {season.stored.id: season for season in placed}
    candidates = with_ids([season.season for season in placed], ids)
    return [by_id[season.id] for season in select_seasons(candidates, **filters)]


def _check(
    chosen: Sequence[PlacedSeason], given: dict[str, Any], cleaning: dict[str, Any], *, reset: bool
) -> None:
    """Refuse dates or cleaning settings that a season cannot have."""
    seasons = [season.season for season in chosen]
    for placed, season in zip(chosen, seasons, strict=True):
        CleaningSettings.pick(({} if reset else placed.manifest.settings) | cleaning)
        _check_dates(season, given["seeding_date"], given["harvest_date"])
    if given["seeding_date"] or given["harvest_date"]:
        index = SpatialIndex(chosen, lambda placed: placed.draft.outline)
        for placed in chosen:
            if len(same := index.on_ground(placed.draft.outline)) > 1:
                titles = some([other.season.title for other in same])
                raise InputError(
                    f"Nothing was changed. {titles} share their ground, and cannot share a date. "
                    "Choose one, as with `years`."
                )


def _check_dates(season: Season, seeding: date | None, harvest: date | None) -> None:
    if not (seeding or harvest):
        return
    if harvest and harvest > date.today():
        raise InputError(f"`harvest_date` {harvest} lies in the future.")
    seeding = seeding or (None if season.seeding_assumed else season.seeding_date)
    harvest = harvest or season.harvest_date
    if seeding and harvest and not seeding < harvest <= seeding + LONGEST_SEASON:
        raise InputError(
            f"Nothing was changed. In {season.title}, seeding on {seeding} does not fit "
            f"harvest on {harvest}. Set both dates, or choose one year."
        )


def _check_logs_remain(chosen: Sequence[PlacedSeason], placed: Sequence[PlacedSeason]) -> None:
    index = SpatialIndex(placed, lambda season: season.draft.outline)
    for season in (season for season in chosen if season.draft.logs):
        there = index.on_ground(season.draft.outline)
        kept = {log.harvest.id for other in there for log in other.draft.logs}
        if kept.isdisjoint(season.draft.sources):
            raise InputError(
                f"Nothing was changed. `boundary` holds none of the log of {season.season.title}."
            )


def _undo_edit(ledger: Ledger) -> None:
    if not ledger.edits:
        raise InputError("This farm has no edit to undo.")
    edit = ledger.edits.pop()
    drawn = {entry.id: entry.outline for entry in ledger.boundaries if entry.order in edit.orders}
    for decision in ledger.decisions:  # The removal of a part would take the whole field with it.
        is_later_removal = decision.order > edit.orders[-1] and decision.values.get(REMOVED)
        if (
            is_later_removal
            and (ground := decision.outline)
            and any(is_same_ground(ground, outline) for outline in drawn.values())
        ):
            raise InputError(
                "Nothing was changed. A season on the ground of the last edit has been removed "
                "since. Bring it back first."
            )
    ledger.decisions = [entry for entry in ledger.decisions if entry.order not in edit.orders]
    ledger.boundaries = [entry for entry in ledger.boundaries if entry.id not in drawn]
    for boundary in ledger.boundaries:
        boundary.redrawn &= boundary.id not in edit.redrawn
    for total in ledger.totals:
        total.sources = [source for source in total.sources if source not in drawn]
        if total.id in edit.weighed_ground:
            total.outline = shapely.from_wkb(edit.weighed_ground[total.id])
    for name, stored in ledger.seasons.items():  # so that each season gets its own folder back
        if name in edit.keys or stored.key in edit.keys.values():
            stored.key = edit.keys.get(name, "")


def _remove_files(ledger: Ledger, names: Collection[str], chosen: Sequence[PlacedSeason]) -> None:
    """Sticks hold the same names year after year. The `chosen` seasons tell such files apart."""
    decisions, removed = DecisionIndex(ledger.decisions), []
    edits = ledger.edit_orders()  # which `undo` takes back
    entries: list[Source] = [*ledger.harvests, *ledger.boundaries, *ledger.totals]
    sources = [
        source
        for source in entries
        if source.order not in edits and not decisions.is_withdrawn(source.id, source.order)
    ]
    used = {source for season in chosen for source in season.draft.sources}
    used |= {season.draft.boundary.id for season in chosen if season.draft.boundary}
    for name in split_names(names, {source.file for source in sources}):
        wanted = PurePosixPath(name_key(name.replace("\\", "/"))).parts
        files = {source.file: PurePosixPath(name_key(source.file)).parts for source in sources}
        # The farm knows a file by its name below the folder that was added.
        matching = {file for file, parts in files.items() if parts == wanted[-len(parts) :]}
        matching = matching or {
            file for file, parts in files.items() if parts[-len(wanted) :] == wanted
        }
        if len(matching) != 1:
            fault = (
                f"fits {some(sorted(matching))}"
                if matching
                else f"is none of {some(sorted(files))}"
            )
            raise InputError(f"`files`: '{name}' {fault}.")
        found = [source for source in sources if source.file in matching]
        found = [source for source in found if source.origin == origin_of(Path(name))] or found
        editions = {_edition(source) for source in found if not chosen or source.id in used}
        if not editions:
            raise InputError(f"`files`: none of the chosen seasons is made from '{name}'.")
        # The chosen years of one layer or table go together. Two logs never do.
        if len({file if chosen else (file, year) for file, year in editions}) > 1:
            raise InputError(
                f"`files`: '{name}' has been added for several years, or with other contents. "
                "Choose one with a filter, such as `years` or `fields`.",
                needs=("years",),
            )
        removed += [source.id for source in found if _edition(source) in editions]
    ledger.decisions.append(
        Decision(order=ledger.next_order(), values={REMOVED: True}, sources=removed)
    )


def _edition(source: Source) -> tuple[str | None, str]:
    """What tells its file from others of that name, and the year that it is about."""
    if isinstance(source, LoggedHarvest):
        return source.digest, ""
    if isinstance(source, FieldBoundary):
        day = stated_date(source, "harvest_date") or stated_date(source, "seeding_date")
        return source.origin, str(day.year) if day else source.attributes.get("year", "")
    return source.origin, str(source.day.year)


def _undo_removal(ledger: Ledger, order: int | None) -> int:
    """Take back that removal, if it still holds, or without one the last. Returns its order."""
    orders = [decision.order for decision in ledger.decisions if decision.values.get(REMOVED)]
    if not (order := order or max(orders, default=None)):
        raise InputError("Nothing has been removed from this farm.")
    for decision in ledger.decisions:
        if decision.order == order and decision.values.get(REMOVED):
            decision.values = {
                name: value for name, value in decision.values.items() if name != REMOVED
            }
    ledger.decisions = [decision for decision in ledger.decisions if decision.values]
    return order
