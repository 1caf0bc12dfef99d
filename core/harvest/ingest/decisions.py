"""Entering what a run of `add_harvests` says as decisions. What holds already is not said again.

Nor is what the last run said of a file: running a batch again undoes no correction made since.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.text import name_key, some
from ...farm.ledger import Decision, to_rows
from ...farm.overlap import is_same_ground
from ...farm.season import Season, with_corrections
from .placement import PlacedSeason
from .resolution.claims import LogClaim
from .resolution.drafts import Draft
from .resolution.statements import CLEANING, REMOVED
from .source_files import InputFile
from .updating import FarmUpdate

# A change to one of these in one row may split a season, so its other rows are held to theirs.
_SPLITTING = ("field", "crop")
_PLAN = "plan"


def decide_as_planned(
    update: FarmUpdate,
    placed: Sequence[PlacedSeason],
    files: Mapping[str, InputFile],
    plan: Path | None,
) -> bool:
    """Enter the plan's cells and the run's parameters for the files, by their digests."""
    resolution = update.resolution
    draft_of = {log.key: season.draft for season in placed for log in season.draft.logs}
    logs = [log for season in placed for log in season.draft.logs]
    logs += [*resolution.removed, *resolution.replaced, *(log for log, _ in resolution.unusable)]
    removed = {log.key for log in resolution.removed}
    changes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    saved = plan and plan.stat().st_mtime_ns  # A plan that is saved again is said anew.
    kept = set()
    for log in logs:
        if (file := files.get(log.harvest.digest)) is None:
            continue
        row, draft = _row_of(file, log), draft_of.get(log.key)
        planned, last_said = set(row), log.harvest.last_said
        if saved and last_said.get(_PLAN) == fingerprint(saved, file.plan_rows):
            row = {}
        if (add := row.pop("add", None)) is not None and add == (log.key in removed):
            changes[log.key][REMOVED] = not add
        for matter, value in row.items() if add is not False else ():
            if value != _shown(log, draft, matter):
                changes[log.key][matter] = value
        for matter, value in file.statements.items():
            if matter in planned or value == log.statements.decided(matter):
                continue
            if last_said.get(matter) == value and log.statements.latest(matter):
                kept.add(matter)
            else:
                changes[log.key][matter] = value
    for harvest in update.ledger.harvests:
        if file := files.get(harvest.digest):
            stamp = {_PLAN: fingerprint(saved, file.plan_rows)} if saved else {}
            harvest.last_said = harvest.last_said | file.statements | stamp
    _warn_of_kept(kept)
    for season in placed:
        keys = [log.key for log in season.draft.logs]
        for matter in _SPLITTING if len(keys) > 1 else ():
            if any(matter in changes.get(key, ()) for key in keys):
                for key in keys:
                    changes[key].setdefault(matter, season.draft.present(matter))
    if changes:
        order = update.ledger.next_order()
        update.ledger.decisions += [
            Decision(
                order=order, values=changes[log.key], sources=[log.harvest.id], outline=log.outline
            )
            for log in logs
            if log.key in changes
        ]
    stored = {key for season in placed if season.earlier for key in _log_keys(season)}
    if keys_named := {
        key
        for key, values in changes.items()
        if "field" in values or ("region" in values and key in stored)
    }:
        named = [season for season in update.seasons() if _log_keys(season) & keys_named]
        others = [
            season
            for season in placed
            if not any(
                changes.get(key, {}).keys() & {"field", "region", REMOVED}
                for key in _log_keys(season)
            )
        ]
        refuse_taken_names(named, others)
    return bool(changes)


def refuse_taken_names(named: Sequence[PlacedSeason], others: Sequence[PlacedSeason]) -> None:
    """No season may take the name of another field of its client. `others` are as they were."""
    holders = defaultdict(list)
    for other in [*others, *(placed for placed in named if placed.earlier)]:
        holders[_full_name(other.season)].append((other, _former_name(other)))
    for placed in named:
        season, former = placed.season, _former_name(placed)
        if former == _full_name(season):
            continue
        for other, other_former in holders[_full_name(season)]:
            if former == other_former:  # They were namesakes already.
                continue
            holder = other.season
            is_other_year = holder.field_id == season.field_id and holder.year != season.year
            if not (is_other_year or is_same_ground(other.draft.outline, placed.draft.outline)):
                raise InputError(
                    f"Nothing was changed. Another field{holder.region and ' of '}{holder.region} "
                    f"is called {holder.field}: {holder.area_ha:.1f} ha of {holder.crop} in "
                    f"{holder.year}. Set `field` to another name, rename that field first, or "
                    "merge the two.",
                    needs=("field",),
                )


def _former_name(placed: PlacedSeason) -> tuple[str, str] | int:
    """A new season had none, and gets a key that is like no other's."""
    return _full_name(with_corrections(placed.earlier)) if placed.earlier else id(placed)


def _full_name(season: Season) -> tuple[str, str]:
    return name_key(season.region), name_key(season.field)


def _log_keys(season: PlacedSeason) -> set[str]:
    return {log.key for log in season.draft.logs}


def decide_cleaning(
    update: FarmUpdate,
    placed: Sequence[PlacedSeason],
    digests: Collection[str],
    settings: Mapping[str, Any],
) -> bool:
    """Give these settings to the seasons of these files. Their other settings stay."""
    values = {CLEANING + name: value for name, value in settings.items()}
    differing, kept = [], set()
    for season in placed:
        harvests = [log.harvest for log in season.draft.logs if log.harvest.digest in digests]
        names = {name for name in settings if season.manifest.settings.get(name) != settings[name]}
        if names and harvests:
            if all(values.items() <= harvest.last_said.items() for harvest in harvests):
                kept |= names
            else:
                differing.append(season)
    for harvest in update.ledger.harvests:
        if harvest.digest in digests:
            harvest.last_said = harvest.last_said | values
    _warn_of_kept(kept)
    if not differing:
        return False
    if remade := [
        season.season.title
        for season in differing
        if season.earlier and season.earlier.has("yield")
    ]:
        progress.warn(f"These cleaning settings replace earlier ones for {some(remade)}.")
    sources = sorted(
        {
            log.harvest.id
            for season in differing
            for log in season.draft.logs
            if log.harvest.digest in digests
        }
    )
    update.ledger.decisions.append(
        Decision(order=update.ledger.next_order(), values=values, sources=sources)
    )
    return True


def _warn_of_kept(matters: Collection[str]) -> None:
    if matters:
        progress.warn(
            f"Some seasons keep their {some(sorted(matters))}, corrected since these files were "
            "last added with the same values. To change them, use edit_seasons."
        )


def _row_of(file: InputFile, log: LogClaim) -> dict[str, Any]:
    """The plan's row for this piece. One that the plan has lost is left out."""
    if not file.plan_rows:
        return {}
    rows = to_rows(log.harvest.file_rows)[to_rows(log.piece.rows)]
    if log.harvest.adopted_from:  # Of its rows in the file, only one is known.
        rows = rows[rows == log.piece.point]
    matching = [row for row in file.plan_rows if row.get("point", -1) in rows]
    general = [row for row in file.plan_rows if "point" not in row]
    row = {"add": True} | (matching or general or [{"add": False}])[0]
    return {matter: value for matter, value in row.items() if matter != "point"}


def _shown(log: LogClaim, draft: Draft | None, matter: str) -> Any:
    """What a preview would have in this cell."""
    with suppress(InputError):
        if matter == "harvest_date":
            return str(log.day())
        if draft and matter in ("field", "crop", "region", "country"):
            return draft.present(matter)
        if matter == "crop":
            return log.crop()
    return log.statements.value(matter)
