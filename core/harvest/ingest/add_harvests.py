"""`add_harvests`: read files in parallel, match them to seasons under a lock, then map."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.crops import find_crop
from ...common.errors import OutputError
from ...common.files import fingerprint, to_json, unfinished
from ...common.parallel import map_tasks
from ...common.text import some
from ...farm.manifest import load_manifest
from ...farm.registry import Registry, registry_of
from ...farm.season import Season, with_corrections
from ...farm.store import Farm
from ...gis.boundaries import FieldPolygon, read_polygons
from ...gis.ticket_reader import read_tickets
from ...tables.tickets import Ticket
from ..cleaning.settings import CleaningSettings
from ..reading import Overrides
from .boundary_index import serialise_index
from .file_reader import ReadJob, describe_error, read_file
from .harvest_dates import check_clocks_against_names
from .map_refresh import is_stale, rebuild
from .plan import check_replaceable, read_plan, write_plan
from .season_matching import match_seasons
from .source_files import Triage, find_files, triage, unpacked
from .staging import ReadResult
from .storing import store
from .summary import IngestSummary
from .tickets import weighed_totals
from .user_choices import FALLBACKS, Choices

_MAP_SETTINGS = (*(spec.name for spec in fields(CleaningSettings)), "method")


def add_harvests(
    *,
    input: Sequence[Path],
    farm: Path,
    fields: Path | None = None,
    field_columns: Sequence[str] = (),
    tickets: Path | None = None,
    plan: Path | None = None,
    preview: Path | None = None,
    summary: Path | None = None,
    scheduler: str | None = None,
    **values: Any,
) -> dict[str, Any]:
    """`values` say how to read the logs, and how to clean and rasterise them."""
    target, tables = Farm.open_or_plan(farm), list(filter(None, (preview, summary)))
    for table in tables:
        check_replaceable(table, is_summary=table == summary)
    settings = {"rules": CleaningSettings.pick(values).rules} | _given(values, _MAP_SETTINGS)
    polygons = read_polygons(fields, field_columns) if fields else []
    loads = read_tickets(tickets) if tickets else []
    files = find_files(input, [path for path in (fields, tickets, plan, preview, summary) if path])
    seasons = target.seasons()
    stored = [part for season in seasons for part in load_manifest(season).parts]

    with ExitStack() as stack:
        if preview:
            staging = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        else:
            Farm.open_or_create(farm).sweep()
            staging = stack.enter_context(unfinished(farm))
        files = unpacked(files, staging)
        general = _choices(values, polygons, several=len(files) > 1)
        planned = read_plan(plan, files) if plan else dict.fromkeys(files, Choices())
        choices = {name: choice.after(general) for name, choice in planned.items()}
        with progress.stage(0, 0.03):
            found = triage(files, choices, stored)
        with progress.stage(0.03, 0.95 if preview else 0.4):
            result = _read(found, polygons, seasons, staging, None if preview else scheduler)
        check_clocks_against_names(result.staged_parts, stored)
        registry = Registry(target) if preview else stack.enter_context(registry_of(target))
        reread = {staged.part.source.digest for staged in result.staged_parts}
        drafts = match_seasons(registry, result.staged_parts, reread)
        run = IngestSummary(drafts, found, reread, result.refusals)
        _assign(run, settings, loads)
        if not preview:
            with progress.stage(0.4, 0.45):
                store(registry, run.drafts)

    if not preview:
        with progress.stage(0.45, 1):
            run.mapped(_make_maps([draft.season for draft in run.concerned], scheduler))
    for table in tables:
        write_plan(table, run.rows(), result.needs, tonnes=not preview)
    return run.report(unused=general.fallbacks.keys(), strict=not preview)


def _given(values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The values that were set, as JSON holds them."""
    given = json.loads(to_json({name: values.get(name) for name in names}))
    empty: tuple[object, ...] = (None, "", [], {})
    return {key: value for key, value in given.items() if value is not False and value not in empty}


def _choices(values: dict[str, Any], polygons: Sequence[FieldPolygon], *, several: bool) -> Choices:
    names = ("region", "country", "moisture", "already_standard")
    others = {name: value for name, value in values.items() if name not in (*names, *_MAP_SETTINGS)}
    overrides = asdict(Overrides.from_parameters(**others))
    given = _given(values, names) | _given(overrides, list(overrides))
    if "crop" in given:
        given["crop"] = find_crop(given["crop"]).name
    fallbacks = {name: given.pop(name) for name in FALLBACKS if several and name in given}
    digest = fingerprint(serialise_index(polygons)) if polygons else None
    return Choices(given, [], fallbacks, digest)


def _read(
    found: Triage,
    polygons: Sequence[FieldPolygon],
    seasons: Sequence[Season],
    staging: Path,
    scheduler: str | None,
) -> ReadResult:
    total = ReadResult(refusals=list(found.refusals))
    if found.to_read:
        index = staging / "boundary_index.json"
        index.write_text(serialise_index(polygons, seasons), "utf-8")
        jobs = [ReadJob(file, index, staging) for file in found.to_read]
        results = map_tasks(read_file, jobs, "Reading logs", scheduler=scheduler, processes=True)
        for result in results:
            total.staged_parts += result.staged_parts
            total.refusals += result.refusals
    return total


def _assign(run: IngestSummary, settings: dict[str, Any], tickets: Sequence[Ticket]) -> None:
    """Give the seasons of this run their settings, and any logged season its tickets."""
    logged = [draft for draft in run.drafts if draft.manifest.parts]
    current = {draft.season.id for draft in logged if run.feeds(draft)}
    if other := [
        draft.season.id
        for draft in logged
        if draft.season.id in current and draft.manifest.settings not in ({}, settings)
    ]:
        progress.warn(f"These cleaning settings replace earlier ones for {some(other)}.")
    totals = weighed_totals(tickets, [with_corrections(draft.season) for draft in logged], current)
    for draft in logged:
        before = (draft.manifest.settings, draft.manifest.weighed)
        if draft.season.id in current:
            draft.manifest.settings = settings
        draft.manifest.weighed = totals.get(draft.season.id, draft.manifest.weighed)
        draft.changed |= before != (draft.manifest.settings, draft.manifest.weighed)


def _make_maps(seasons: Sequence[Season], scheduler: str | None) -> dict[str, str | None]:
    """Bring the maps up to date. Returns the error, or None, for each season's id."""
    stale = [season.folder for season in seasons if is_stale(with_corrections(season))]
    faults = map_tasks(_map, stale, "Making yield maps", scheduler=scheduler, processes=True)
    made = dict(zip(stale, faults, strict=True))
    return {season.id: made.get(season.folder) for season in seasons}


def _map(folder: Path) -> str | None:
    try:
        rebuild(folder)
    except OutputError:
        raise
    except Exception as error:  # one bad field never stops the rest
        return describe_error(error)
    return None
