"""`add_harvests`: read files in parallel, enter them in the farm's ledger, then make the maps."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.crops import stated_type
from ...common.errors import OutputError
from ...common.files import to_json
from ...common.parallel import map_tasks
from ...farm.season import Season
from ...farm.store import Farm
from ...gis.boundaries import FieldPolygon, read_polygons
from ...gis.ticket_reader import read_tickets
from ..cleaning.settings import CleaningSettings
from ..reading import Overrides
from .boundary_sources import attach_layer, settle_harvests
from .decisions import decide_as_planned, decide_cleaning
from .file_reader import ReadJob, describe_error, read_file
from .found_boundaries import add_found_boundaries
from .log_sources import add_logs
from .map_refresh import is_stale, rebuild, try_maps
from .plan import check_replaceable, read_plan, write_plan
from .resolution.statements import about_crop
from .source_files import (
    READER_SETTINGS,
    InputFile,
    RunOptions,
    Triage,
    find_files,
    triage,
    unpacked,
)
from .summary import IngestSummary
from .total_sources import add_tickets
from .updating import FarmUpdate, updating

MAP_SETTINGS = (*(spec.name for spec in fields(CleaningSettings)), "method")
_ABOUT_FIELDS = ("region", "country", "moisture", "already_standard")
# In a run over several files, these serve only the files that cannot be read without them.
_FALLBACKS = {*READER_SETTINGS, "date", "moisture", "already_standard"} - {"columns", "mapping"}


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
    CleaningSettings.pick(cleaning := given_values(values, MAP_SETTINGS))
    polygons = read_polygons(fields, field_columns) if fields else []
    loads = read_tickets(tickets) if tickets else []
    paths = find_files(input, [path for path in (fields, tickets, plan, preview, summary) if path])

    with updating(target, preview=bool(preview), scheduler=scheduler) as update:
        members = unpacked(paths, update.staging)
        options = _options(values, several=len(members) > 1)
        planned = read_plan(plan, members) if plan else None
        with progress.stage(0, 0.03):
            found = triage(members, paths, options, planned, update.ledger.harvests)
        with progress.stage(0.03, 0.7 if preview else 0.3):
            _read(update, found, None if preview else scheduler)
        files = {file.digest: file for file in (*found.unchanged, *found.to_read)}
        _attach(update, files, polygons, fields)
        if not fields:
            add_found_boundaries(update, found, members, paths)
        with progress.stage(0.7 if preview else 0.3, 0.95 if preview else 0.4):
            placed = update.seasons()
        if decide_as_planned(update, placed, files, plan):
            placed = update.seasons()
        if decide_cleaning(update, placed, files, cleaning):
            placed = update.seasons()
            if not preview:
                edits = [(edit.season, edit.manifest) for edit in placed if edit.changed]
                try_maps(edits, update.staging)
        if tickets:
            add_tickets(update, placed, loads, tickets)
            placed = update.seasons()
        if not preview:
            with progress.stage(0.4, 0.45):
                update.commit(placed)

    run = IngestSummary(placed, update.resolution, found)
    if not preview:
        with progress.stage(0.45, 1):
            run.mapped(_make_maps([season.season for season in run.concerned], scheduler))
    for table in tables:
        write_plan(table, run.rows(), run.needs(), tonnes=not preview)
    return run.report(offered=options.fallbacks.keys(), strict=not preview)


def given_values(values: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The values that were set, as JSON holds them."""
    given = json.loads(to_json({name: values.get(name) for name in names}))
    empty: tuple[object, ...] = (None, "", [], {})
    return {key: value for key, value in given.items() if value is not False and value not in empty}


def _options(values: dict[str, Any], *, several: bool) -> RunOptions:
    overrides = asdict(Overrides.from_parameters(**values))
    given = given_values(values, _ABOUT_FIELDS) | given_values(overrides, list(overrides))
    fallbacks = {name: given.pop(name) for name in sorted(_FALLBACKS & given.keys()) if several}
    settings = {name: value for name, value in given.items() if name in READER_SETTINGS}
    statements = {name: given[name] for name in (*_ABOUT_FIELDS, "crop") if name in given}
    statements |= {"harvest_date": given["date"]} if "date" in given else {}
    if "crop" in statements:
        statements |= about_crop(values["crop"])
    elif stated_type(values.get("crop")):
        fallbacks["crop"] = values["crop"]
    return RunOptions(settings, fallbacks, statements)


def _read(update: FarmUpdate, found: Triage, scheduler: str | None) -> None:
    jobs = [ReadJob(file, update.staging) for file in found.to_read]
    results = (
        list(map_tasks(read_file, jobs, "Reading logs", scheduler=scheduler, processes=True))
        if jobs
        else []
    )
    found.refusals += [refusal for result in results for refusal in result.refusals]
    add_logs(update, [result.harvests for result in results])


def _attach(
    update: FarmUpdate,
    files: Mapping[str, InputFile],
    polygons: Sequence[FieldPolygon],
    layer: Path | None,
) -> None:
    """Let the files' harvests remember the boundaries and the fallbacks that came with them."""
    harvests = [harvest for harvest in update.ledger.harvests if harvest.digest in files]
    update.restore_deleted({harvest.id for harvest in harvests})
    settle_harvests(update.ledger)
    if layer:
        attach_layer(update.ledger, harvests, polygons, layer)
    for harvest in harvests:
        file = files[harvest.digest]
        harvest.origin = file.origin
        if file.name.endswith(f"/{harvest.file}"):  # The longer name shows the client's folder.
            harvest.file = file.name
        wanted = {"date": not harvest.first_day, "crop": not (harvest.crop or harvest.crop_in_name)}
        offered = file.fallbacks.keys() & {"crop", "date", "moisture", "already_standard"}
        harvest.fallbacks |= {
            name: file.fallbacks[name]
            for name in sorted(offered)
            if wanted.get(name, not harvest.has_moisture)
        }


def _make_maps(seasons: Sequence[Season], scheduler: str | None) -> dict[str, str | None]:
    """Bring the maps up to date. Returns the error, or None, for each season's id."""
    stale = [season.folder for season in seasons if is_stale(season)]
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
