"""Reading one file and splitting it into parts. This runs in parallel and changes no season."""

import re
import uuid
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely.geometry import mapping

from ...common.crops import Crop, crops, find_crop, recognise_crop
from ...common.errors import InputError, OutputError
from ...common.files import fingerprint
from ...common.memory import collector_paused
from ...common.text import plain_words
from ...farm.manifest import LogPart, SourceFile
from ...farm.registry import SAME_SEASON
from ...farm.season import with_dates
from ...gis.boundaries import FieldPolygon
from ...gis.crs import LON_LAT, reproject
from ...gis.layer_writer import write_layer
from ..boundary import harvested_area
from ..moisture import scale_to_standard
from ..point_table import PointTable
from ..points import harvest_days, positions
from ..reading import Log, NotALog, Overrides, read_logs
from ..reading.clock import move_to
from ..splitting import is_harvesting, split_fields, split_harvests
from .boundary_index import polygons_under
from .harvest_dates import calendar_day, year_in
from .source_files import InputFile
from .staging import ReadResult, Refusal, StagedPart

FEWEST_POINTS = 10
# Folders on a stick that are not named after a client.
_NO_CLIENT = re.compile(
    r"(\d|task ?data|docs?|dat(a|en|os)|dados|exports?|logs?|csv|shp|shape ?files?|isoxml|raw"
    r"|harvests?|yields?|points|maps?|ernte|ertrag|cosechas?|rindes?|colheitas?|safra|recoltes?| )*"
)
# Crop and date are settled for each field, after the file has been split.
_FOR_READER = {spec.name for spec in fields(Overrides)} - {"date"}


@dataclass(frozen=True)
class ReadJob:
    file: InputFile
    boundary_index: Path
    staging: Path


@collector_paused()
def read_file(job: ReadJob) -> ReadResult:
    try:
        return _FileReader(job).read()
    except OutputError:
        raise
    except Exception as error:  # one bad file never stops the rest
        return ReadResult(refusals=[_file_refusal(job.file, error)])


def _file_refusal(file: InputFile, error: Exception) -> Refusal:
    if not isinstance(error, InputError):
        return Refusal(file.name, describe_error(error))
    # A refusal names its file already, but not the sheet, layer or member.
    cause = error.message if error.file == file.path.name else str(error)
    return Refusal(file.name, cause, failed=not isinstance(error, NotALog), needs=error.needs)


def describe_error(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"An unexpected fault ({type(error).__name__}: {error})."


@dataclass(frozen=True)
class _Segment:
    """Some rows of one of a file's logs."""

    log: int
    rows: np.ndarray
    offset: int  # of the log's first row within the file
    polygon: FieldPolygon | None

    @property
    def point(self) -> int:
        return self.offset + int(self.rows[len(self.rows) // 2])


class _FileReader:
    def __init__(self, job: ReadJob) -> None:
        self.job, self.file, self.choices = job, job.file, job.file.choices
        self.used: set[str] = set()  # the fallbacks that were needed
        self._logs: dict[str | None, list[Log]] = {}  # by the crop that overrules theirs
        self._faults: list[InputError] = []  # of sheets, layers or tasks beside readable ones
        self._points: dict[tuple[int, str | None, str | None], gpd.GeoDataFrame] = {}

    def read(self) -> ReadResult:
        result = ReadResult()
        for segment in self._segments():
            chosen = self.choices.about(segment.offset + segment.rows)
            try:
                if chosen["add"]:
                    result.staged_parts.append(self._stage(segment, chosen))
                else:
                    result.refusals.append(self._refusal(segment, None))
            except InputError as error:
                result.refusals.append(self._refusal(segment, error))
        result.refusals += [_file_refusal(self.file, fault) for fault in self._faults]
        source = SourceFile(
            name=self.file.name,
            digest=self.file.digest,
            choices=asdict(self.choices.using(self.used)),
            parts=len(result.staged_parts) + sum(refusal.failed for refusal in result.refusals),
        )
        for staged in result.staged_parts:
            staged.part = replace(staged.part, source=source)
        return result

    def logs(self, crop: str | None = None) -> list[Log]:
        """The file's logs, read with only those fallbacks that an error has said it needs."""
        while crop not in self._logs:
            given = {name: self.choices.fallbacks[name] for name in self.used - {"crop"}}
            given |= self.choices.stated | ({"crop": crop} if crop else {})
            overrides = Overrides(**{name: given[name] for name in given.keys() & _FOR_READER})
            try:
                self._logs[crop], faults = read_logs(self.file.path, overrides)
                self._faults += [] if crop else faults
            except InputError as error:
                asked = set(error.needs) & self.choices.fallbacks.keys() & _FOR_READER
                if not (asked := asked - self.used - {"crop"}):
                    raise
                self.used |= asked
        return self._logs[crop]

    def points(self, log: int, fill: str | None, crop: str | None = None) -> gpd.GeoDataFrame:
        """A log's points: of `crop`, or else of the crop that it names, or else of `fill`."""
        if (key := (log, fill, crop)) not in self._points:
            self._points[key] = self.logs(crop)[log].points(fill)
        return self._points[key]

    def _any_points(self, log: int) -> gpd.GeoDataFrame:
        """Positions and times, which are needed to find the crop and do not depend on it."""
        try:
            return self.points(log, None)
        except InputError:
            return self.points(log, next(iter(crops())))

    def _segments(self) -> list[_Segment]:
        segments, offset = [], 0
        for log in range(len(self.logs())):
            points = self._any_points(log)
            for rows in split_harvests(points):
                harvest = points if len(rows) == len(points) else points.iloc[rows]
                polygons = self._polygons_under(harvest)
                crs = points.crs.to_string()
                outlines = [reproject(polygon.boundary, LON_LAT, crs) for polygon in polygons]
                segments += [
                    _Segment(log, rows[within], offset, None if index is None else polygons[index])
                    for within, index in split_fields(harvest, outlines)
                ]
            offset += len(points)
        return segments

    def _polygons_under(self, harvest: gpd.GeoDataFrame) -> list[FieldPolygon]:
        x, y = (values[is_harvesting(harvest)] for values in positions(harvest))
        if not len(x):
            return []
        # Not one box, which a single stray fix would stretch over a continent.
        cells = pd.unique(np.round(x / 200) + 1j * np.round(y / 200)) * 200
        boxes = shapely.box(cells.real - 110, cells.imag - 110, cells.real + 110, cells.imag + 110)
        places = reproject(boxes, harvest.crs.to_string(), LON_LAT)
        stated, logged = self.choices.stated.get("date"), harvest_days(harvest)
        day = date.fromisoformat(stated) if stated else logged[0] if logged else None
        return polygons_under(self.job.boundary_index, places, day)

    def _stage(self, segment: _Segment, chosen: dict[str, Any]) -> StagedPart:
        points, crop = self._with_crop(segment, chosen.get("crop"))
        if (count := is_harvesting(points).sum()) < FEWEST_POINTS:
            raise InputError(f"Only {count} of its points have a position and a yield.")
        points = self._with_moisture(points, crop, chosen)
        log, polygon, crs = self.logs()[segment.log], segment.polygon, points.crs.to_string()
        outline = (
            polygon.boundary
            if polygon
            else reproject(harvested_area(PointTable.from_layer(points)), crs, LON_LAT)
        )
        if not outline.area:
            raise InputError("Its points cover no area.")
        logged = harvest_days(points)
        day, notes = self._first_day(segment, chosen, points, crop, outline.centroid.y)
        # The date has just been decided, so the reader's warnings about it no longer apply.
        warnings = [warning for warning in log.warnings if "date" not in warning.needs]
        notes += [warning.message for warning in warnings]
        moved = not logged or abs(logged[0] - day) > SAME_SEASON
        if moved:  # so that the log can be merged with its neighbours
            points = points.assign(time=move_to(points["time"].to_numpy(), day))
        days = harvest_days(points)
        drawn = polygon.crop if polygon and polygon.row and not chosen.get("crop") else None
        if drawn and _known_crop(drawn) != crop.name:
            notes.append(f"`fields` says {drawn}, and the log {crop.name}. The log was believed.")
        if self.choices.fields and not polygon:
            notes.append("It lies in no polygon of `fields`, so its boundary was traced.")
        path = self.job.staging / f"{uuid.uuid4().hex}.parquet"
        write_layer(path, points.reset_index(drop=True))
        part = LogPart(
            id=fingerprint(path),
            source=SourceFile(name=self.file.name, digest=self.file.digest, choices={}, parts=0),
            point=segment.point,
            points=len(points),
            crop=crop.name,
            yield_unit=log.yield_unit,
            by_bushel=log.yield_unit == "bu/ac",
            first_day=day,
            last_day=max(days[1], day) if days else day,
            outline=None if polygon else mapping(outline.buffer(0)),
            notes=notes,
        )
        names = ("field", "region", "country", "seeding_date")
        planned = with_dates(chosen)
        stated = {name: planned.get(name) or getattr(polygon, name, None) for name in names}
        return StagedPart(
            part,
            path,
            polygon,
            stated={name: value for name, value in stated.items() if value},
            field=chosen.get("field"),
            name=polygon.name if polygon else self._name(points),
            region=log.region or _client_folder(self.file.name),
            needs=tuple(name for warning in warnings for name in warning.needs),
            by_clock=not moved and not chosen.get("date"),
        )

    def _with_crop(self, segment: _Segment, stated: str | None) -> tuple[gpd.GeoDataFrame, Crop]:
        """The points and their crop, from the plan, log, polygon, file name or fallback."""
        drawn = segment.polygon.crop if segment.polygon else None
        try:
            points = self.points(segment.log, _known_crop(drawn)).iloc[segment.rows]
            found = _commonest(points["crop"])
        except InputError:
            found = None
        if stated and find_crop(stated).name != found:
            found = find_crop(stated).name
            points = self.points(segment.log, None, found).iloc[segment.rows]
        elif not found:
            if drawn:
                find_crop(drawn)  # an unknown crop is not a missing one
            if not (found := self._fallback("crop")):
                message = "Neither the log nor `fields` names the crop. Set `crop`."
                raise InputError(message, needs=("crop",))
            points = self.points(segment.log, found).iloc[segment.rows]
        return points, find_crop(found)

    def _with_moisture(
        self, points: gpd.GeoDataFrame, crop: Crop, chosen: dict[str, Any]
    ) -> gpd.GeoDataFrame:
        if (points["moisture"] > 0).any():
            return points
        names = ("moisture", "already_standard")
        given = {name: chosen[name] for name in names if name in chosen} or {
            name: self._fallback(name) for name in names if name in self.choices.fallbacks
        }
        filled = scale_to_standard(PointTable.from_layer(points), crop, **given).table
        # A moisture of 0 would read as a missing one.
        return points.assign(moisture=filled["moisture"].clip(lower=1e-9))

    def _first_day(
        self,
        segment: _Segment,
        chosen: dict[str, Any],
        points: gpd.GeoDataFrame,
        crop: Crop,
        lat: float,
    ) -> tuple[date, list[str]]:
        if stated := chosen.get("date"):
            return date.fromisoformat(stated), []
        if logged := harvest_days(points):
            return logged[0], []
        log = self.logs()[segment.log]
        year = log.year
        if segment.polygon and (day := segment.polygon.harvest_date) and year in (None, day.year):
            return day, ["The log has no usable date; that of `fields` was taken."]
        given = self.choices.fallbacks.get("date")
        if given and year in (None, date.fromisoformat(given).year):
            return date.fromisoformat(self._fallback("date")), []
        if day := calendar_day(crop, year or year_in(self.file.name), lat):
            return day, ["Only the year is known; the day comes from the crop calendar."]
        doubts = (warning.message for warning in log.warnings if "date" in warning.needs)
        message = next(doubts, "It has no date that can be true. Set `date`.")
        raise InputError(message, needs=("date",))

    def _fallback(self, name: str) -> Any:
        if name in self.choices.fallbacks:
            self.used.add(name)
        return self.choices.fallbacks.get(name)

    def _name(self, points: gpd.GeoDataFrame) -> str:
        stem = PurePosixPath(self.file.name).stem
        # The year is removed, because the field keeps this name in other years.
        timeless = stem.replace(str(year_in(self.file.name)), "").strip(" _-.")
        return _commonest(points["field"]) or timeless or "Field"

    def _refusal(self, segment: _Segment, error: InputError | None) -> Refusal:
        """Without an error, the segment was left out on purpose."""
        cause, needs = (str(error), error.needs) if error else ("Left out by the plan.", ())
        points = self._any_points(segment.log).iloc[segment.rows]
        name = segment.polygon.name if segment.polygon else None
        days = harvest_days(points)
        return Refusal(
            self.file.name, cause, bool(error), needs, segment.point, name, days and days[0]
        )


def _known_crop(name: str | None) -> str | None:
    try:
        return name and find_crop(name).name
    except InputError:
        return None


def _commonest(values: pd.Series) -> str | None:
    return next(iter(values.mode()), None)


def _client_folder(name: str) -> str | None:
    """The file's topmost folder that is not named after a year, a crop or a format."""
    for folder in PurePosixPath(name).parts[:-1]:
        general = _NO_CLIENT.fullmatch(plain_words(folder)) or recognise_crop(folder)
        if not (general or folder.casefold().endswith(".zip")):
            return folder
    return None
