"""Reading one file into harvests for the ledger. This runs in parallel and changes no season."""

import uuid
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ...common.crop_names import SeasonType
from ...common.crops import crops
from ...common.errors import InputError, OutputError
from ...common.files import fingerprint
from ...common.memory import collector_paused
from ...farm.ledger import LoggedHarvest, to_ranges
from ...farm.manifest import points_path
from ...gis.crs import LON_LAT, reproject
from ..columns import as_xy
from ..point_table import PointTable
from ..points import harvest_days
from ..reading import Glance, IncompleteLog, Log, NotALog, Overrides, read_logs
from ..splitting import is_harvesting, split_harvests
from .cutting import commonest
from .harvest_dates import may_guess_day, year_in
from .source_files import READER_SETTINGS, InputFile, Refusal

_SQUARE = 200.0  # m


@dataclass(frozen=True)
class ReadJob:
    file: InputFile
    staging: Path


@dataclass
class ReadResult:
    harvests: list[LoggedHarvest] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


@collector_paused()
def read_file(job: ReadJob) -> ReadResult:
    try:
        logs, faults, settings = _read_logs(job.file)
        result, offset = ReadResult(refusals=[_refusal(job.file, fault) for fault in faults]), 0
        for log in logs:
            # Where the log names no crop, any will do: a map converts its bushels anew.
            points = log.points(log.crop_in_name.name if log.crop_in_name else next(iter(crops())))
            named = log.frame["crop"].where(log.frame["crop"].isin(list(crops())))
            for rows in split_harvests(points.assign(crop=named)):
                harvest = points if len(rows) == len(named) else points.take(rows)
                description: dict[str, Any] = {
                    "file_rows": to_ranges(offset + rows),
                    "crop": commonest(named.iloc[rows]),
                }
                description |= {"settings": settings, "is_complete": not faults}
                result.harvests.append(_stage(job, log, harvest, description))
            offset += len(named)
        return result
    except OutputError:
        raise
    except Exception as error:  # one bad file never stops the rest
        return ReadResult(refusals=[_refusal(job.file, error)])


def describe_error(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"An unexpected fault ({type(error).__name__}: {error})."


def _refusal(file: InputFile, error: Exception) -> Refusal:
    if not isinstance(error, InputError):
        return Refusal(file.name, describe_error(error))
    # A refusal names its file already, but not the sheet, layer or member.
    cause = error.message if error.file == file.path.name else str(error)
    if not isinstance(error, IncompleteLog):
        return Refusal(file.name, cause, failed=not isinstance(error, NotALog), needs=error.needs)
    glance, lacking = error.glance, _lacking(file, error.glance)
    if lacking:
        cause += f" It also states no {' and no '.join(lacking)}."
    needs = tuple(chain(error.needs, *lacking.values()))
    return Refusal(
        file.name, cause, needs=needs, logged_client=glance.client, logged_field=glance.field
    )


def _lacking(file: InputFile, glance: Glance) -> dict[str, tuple[str, ...]]:
    """What the file would be asked for once it can be read, with the parameters that give it."""
    given = {*file.statements, *file.fallbacks, *chain(*file.plan_rows)}
    lacking: dict[str, tuple[str, ...]] = {}
    if not (glance.crop or "crop" in given):
        lacking["known crop"] = ("crop",)
    is_dated = glance.has_date or may_guess_day(glance.year or year_in(file.name))
    if not (is_dated or given & {"date", "harvest_date"}):
        lacking["date"] = ("date",)
    is_fresh = glance.crop and glance.crop.sold_fresh
    if not (glance.has_moisture or is_fresh or given & {"moisture", "already_standard"}):
        lacking["moisture"] = ("moisture", "already_standard")
    return lacking


def _read_logs(file: InputFile) -> tuple[list[Log], list[InputError], dict[str, Any]]:
    """The logs, the faults of other sheets, and the settings with the fallbacks that they took."""
    settings = dict(file.settings)
    while True:
        try:
            logs, faults = read_logs(file.path, Overrides(**settings))
            # A unit that the user gave beats one that is only usual in the place.
            is_offered = "yield_unit" in file.fallbacks.keys() - settings.keys()
            if not (is_offered and any(log.unit_by_place for log in logs)):
                return logs, faults, settings
            settings["yield_unit"] = file.fallbacks["yield_unit"]
        except InputError as error:
            asked = (set(error.needs) & READER_SETTINGS & file.fallbacks.keys()) - {
                "crop",
                *settings,
            }
            if not asked:
                raise
            settings |= {name: file.fallbacks[name] for name in sorted(asked)}


def _stage(
    job: ReadJob, log: Log, harvest: PointTable, description: dict[str, Any]
) -> LoggedHarvest:
    path = job.staging / f"{uuid.uuid4().hex}.parquet"
    harvest.write(path)
    points = harvest.table
    name = fingerprint(path)
    path.replace(points_path(job.staging, name))
    days = harvest_days(points)
    date_doubts = [warning.message for warning in log.warnings if "date" in warning.needs]
    return LoggedHarvest(
        **description,
        id=fingerprint(job.file.digest, description["file_rows"][0]),
        order=0,
        file=job.file.name,
        origin=job.file.origin,
        digest=job.file.digest,
        fallbacks={},
        crop_in_name=log.crop_in_name.name if log.crop_in_name else None,
        stated_types=_stated_types(log, description["crop"], points),
        has_moisture=bool((points["moisture"] > 0).any()),
        points=name,
        footprint=_footprint(harvest),
        first_day=days and days[0],
        year=log.year,
        bushel_crop=commonest(points["crop"]) if log.yield_unit == "bu/ac" else None,
        yield_unit=log.yield_unit,
        client=log.region,
        notes=[warning.message for warning in log.warnings if "date" not in warning.needs],
        needs=sorted({name for warning in log.warnings for name in warning.needs} - {"date"}),
        date_doubt=next(iter(date_doubts), None),
    )


def _stated_types(log: Log, crop: str | None, points: pd.DataFrame) -> dict[str, SeasonType]:
    if not (crop := crop or (log.crop_in_name.name if log.crop_in_name else None)):
        return {}
    labels = ("", *points["field"].dropna().unique())
    return {label: kind for label in labels if (kind := log.season_type(crop, label))}


def _footprint(points: PointTable) -> shapely.Geometry:
    """Not one box, which a single stray fix would stretch over a continent."""
    x, y = as_xy(points.position[is_harvesting(points)]).T
    centres = pd.unique(np.round(x / _SQUARE) + 1j * np.round(y / _SQUARE)) * _SQUARE
    squares = shapely.buffer(
        shapely.points(centres.real, centres.imag), 0.55 * _SQUARE, cap_style="square"
    )
    return reproject(shapely.union_all(squares).simplify(1), points.crs.to_string(), LON_LAT)
