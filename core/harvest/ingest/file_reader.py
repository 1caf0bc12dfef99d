"""Reading one file and cutting it into pieces. This runs in parallel and changes no season."""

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
from ...gis.boundaries import FieldPolygon
from ...gis.layers import LON_LAT, reproject, write_layer
from ..boundary import harvested_area
from ..moisture import scale_to_standard
from ..points import harvest_days, positions
from ..reading import Log, NotALog, Overrides, read_logs
from ..reading.clock import move_to
from ..splitting import is_harvesting, split_fields, split_harvests
from .boundary_index import polygons_under
from .harvest_dates import calendar_day, year_in
from .source_files import InputFile
from .staging import ReadResult, Refusal, StagedPart

FEWEST_POINTS = 10
_ASKS_FOR_DATE = "`date`"
# Folders on a stick that are not named after a client.
_NO_CLIENT = re.compile(
    r"(\d|task ?data|docs?|dat(a|en|os)|dados|exports?|logs?|csv|shp|shape ?files?|isoxml|raw"
    r"|harvests?|yields?|points|maps?|ernte|ertrag|cosechas?|rindes?|colheitas?|safra|recoltes?| )*"
)
# Crop and date are settled for each field, after the file has been split.
_FOR_READER = {each.name for each in fields(Overrides)} - {"date"}


@dataclass(frozen=True)
class ReadJob:
    file: InputFile
    atlas: Path
    staging: Path


@collector_paused()
def read_file(job: ReadJob) -> ReadResult:
    try:
        return _FileReader(job).cut()
    except OutputError:
        raise
    except Exception as error:  # one bad file never stops the rest
        return ReadResult(refusals=[_refused(job.file, error)])


def _refused(file: InputFile, error: Exception) -> Refusal:
    cause = describe_error(error).removeprefix(f"{file.path.name}: ")
    return Refusal(file.name, cause, failed=not isinstance(error, NotALog))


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
        self.used: set[str] = set()  # fallbacks
        self._logs: dict[str | None, list[Log]] = {}  # by the crop that overrules theirs
        self._faults: list[InputError] = []  # of sheets, layers or tasks beside readable ones
        self._points: dict[tuple[int, str | None, str | None], gpd.GeoDataFrame] = {}

    def cut(self) -> ReadResult:
        result = ReadResult()
        for cut in self._cuts():
            said = self.choices.about(cut.offset + cut.rows)
            try:
                if said["add"]:
                    result.staged_parts.append(self._piece(cut, said))
                else:
                    result.refusals.append(self._refusal(cut, "Left out by the plan.", False))
            except InputError as error:
                result.refusals.append(self._refusal(cut, str(error), True))
        result.refusals += [_refused(self.file, fault) for fault in self._faults]
        source = SourceFile(
            name=self.file.name,
            digest=self.file.digest,
            choices=asdict(self.choices.using(self.used)),
            parts=len(result.staged_parts) + sum(refusal.failed for refusal in result.refusals),
        )
        staged_parts = [replace(each, part=replace(each.part, source=source)) for each in result.staged_parts]
        return ReadResult(staged_parts, result.refusals)

    def logs(self, crop: str | None = None) -> list[Log]:
        """The file's logs, read with only those fallbacks that a refusal has asked for."""
        while crop not in self._logs:
            given = {name: self.choices.fallbacks[name] for name in self.used - {"crop"}}
            given |= self.choices.stated | ({"crop": crop} if crop else {})
            overrides = Overrides(**{name: given[name] for name in given.keys() & _FOR_READER})
            try:
                self._logs[crop], faults = read_logs(self.file.path, overrides)
                self._faults += [] if crop else faults
            except InputError as error:
                asked = set(re.findall(r"`(\w+)`", str(error))) & self.choices.fallbacks.keys()
                if not (asked := (asked & _FOR_READER) - self.used - {"crop"}):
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

    def _cuts(self) -> list[_Segment]:
        cuts, offset = [], 0
        for log in range(len(self.logs())):
            points = self._any_points(log)
            for rows in split_harvests(points):
                harvest = points if len(rows) == len(points) else points.iloc[rows]
                polygons = self._polygons_under(harvest)
                crs = points.crs.to_string()
                outlines = [reproject(each.boundary, LON_LAT, crs) for each in polygons]
                cuts += [
                    _Segment(log, rows[own], offset, None if index is None else polygons[index])
                    for own, index in split_fields(harvest, outlines)
                ]
            offset += len(points)
        return cuts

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
        return polygons_under(self.job.atlas, places, day)

    def _piece(self, cut: _Segment, said: dict[str, Any]) -> StagedPart:
        points, crop = self._with_crop(cut, said.get("crop"))
        if (count := is_harvesting(points).sum()) < FEWEST_POINTS:
            raise InputError(f"Only {count} of its points have a position and a yield.")
        points = self._with_moisture(points, crop, said)
        log, polygon, crs = self.logs()[cut.log], cut.polygon, points.crs.to_string()
        outline = polygon.boundary if polygon else reproject(harvested_area(points), crs, LON_LAT)
        if not outline.area:
            raise InputError("Its points cover no area.")
        logged = harvest_days(points)
        day, notes = self._first_day(cut, said, points, crop, outline.centroid.y)
        # What the reader doubts about the date has just been settled.
        notes += [text for text in log.warnings if _ASKS_FOR_DATE not in text]
        moved = not logged or abs(logged[0] - day) > SAME_SEASON
        if moved:  # so that the log can be merged with its neighbours
            points = points.assign(time=move_to(points["time"].to_numpy(), day))
        days = harvest_days(points)
        if polygon and polygon.row and polygon.crop and not said.get("crop"):
            notes += _crop_notes(polygon.crop, crop)
        if self.choices.fields and not polygon:
            notes.append("It lies in no polygon of `fields`, so its boundary was traced.")
        staged = self.job.staging / f"{uuid.uuid4().hex}.parquet"
        write_layer(staged, points.reset_index(drop=True))
        part = LogPart(
            id=fingerprint(staged),
            source=SourceFile(name=self.file.name, digest=self.file.digest, choices={}, parts=0),
            point=cut.point,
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
        stated = {name: said.get(name) or getattr(polygon, name, None) for name in names}
        if isinstance(stated["seeding_date"], str):
            stated["seeding_date"] = date.fromisoformat(stated["seeding_date"])
        return StagedPart(
            part,
            staged,
            polygon,
            stated={name: value for name, value in stated.items() if value},
            field=said.get("field"),
            name=polygon.name if polygon else self._name(points),
            region=log.region or _client_folder(self.file.name),
            by_clock=not moved and not said.get("date"),
        )

    def _with_crop(self, cut: _Segment, stated: str | None) -> tuple[gpd.GeoDataFrame, Crop]:
        """The plan's crop, or the log's, the polygon's, the file name's, the fallback."""
        drawn = cut.polygon.crop if cut.polygon else None
        try:
            points = self.points(cut.log, _known(drawn)).iloc[cut.rows]
            found = _commonest(points["crop"])
        except InputError:
            found = None
        if stated and find_crop(stated).name != found:
            found = find_crop(stated).name
            points = self.points(cut.log, None, found).iloc[cut.rows]
        elif not found:
            if drawn:
                find_crop(drawn)  # an unknown crop is not a missing one
            if not (found := self._fallback("crop")):
                raise InputError("Neither the log nor `fields` names the crop. Set `crop`.")
            points = self.points(cut.log, found).iloc[cut.rows]
        return points, find_crop(found)

    def _with_moisture(
        self, points: gpd.GeoDataFrame, crop: Crop, said: dict[str, Any]
    ) -> gpd.GeoDataFrame:
        if (points["moisture"] > 0).any():
            return points
        names = ("moisture", "already_standard")
        given = {name: said[name] for name in names if name in said} or {
            name: self._fallback(name) for name in names if name in self.choices.fallbacks
        }
        filled = scale_to_standard(points, crop, **given).points["moisture"]
        # A moisture of 0 would read as a missing one.
        return points.assign(moisture=filled.clip(lower=1e-9))

    def _first_day(
        self, cut: _Segment, said: dict[str, Any], points: gpd.GeoDataFrame, crop: Crop, lat: float
    ) -> tuple[date, list[str]]:
        if stated := said.get("date"):
            return date.fromisoformat(stated), []
        if logged := harvest_days(points):
            return logged[0], []
        log = self.logs()[cut.log]
        year = log.year
        if cut.polygon and (day := cut.polygon.harvest_date) and year in (None, day.year):
            return day, ["The log has no usable date; that of `fields` was taken."]
        given = self.choices.fallbacks.get("date")
        if given and year in (None, date.fromisoformat(given).year):
            return date.fromisoformat(self._fallback("date")), []
        if day := calendar_day(crop, year or year_in(self.file.name), lat):
            return day, ["Only the year is known; the day comes from the crop calendar."]
        doubts = (text for text in log.warnings if _ASKS_FOR_DATE in text)
        raise InputError(next(doubts, "It has no date that can be true. Set `date`."))

    def _fallback(self, name: str) -> Any:
        if name in self.choices.fallbacks:
            self.used.add(name)
        return self.choices.fallbacks.get(name)

    def _name(self, points: gpd.GeoDataFrame) -> str:
        stem = PurePosixPath(self.file.name).stem
        # The name passes to the field's other years.
        timeless = stem.replace(str(year_in(self.file.name)), "").strip(" _-.")
        return _commonest(points["field"]) or timeless or "Field"

    def _refusal(self, cut: _Segment, cause: str, failed: bool) -> Refusal:
        points = self._any_points(cut.log).iloc[cut.rows]
        name = cut.polygon.name if cut.polygon else None
        days = harvest_days(points)
        return Refusal(self.file.name, cause, failed, cut.point, name, days and days[0])


def _known(name: str | None) -> str | None:
    try:
        return name and find_crop(name).name
    except InputError:
        return None


def _crop_notes(drawn: str, logged: Crop) -> list[str]:
    if _known(drawn) == logged.name:
        return []
    return [f"`fields` says {drawn}, and the log {logged.name}. The log was believed."]


def _commonest(values: pd.Series) -> str | None:
    return next(iter(values.mode()), None)


def _client_folder(name: str) -> str | None:
    """The top folder of a file on the stick, of those that name no year, crop or format."""
    for folder in PurePosixPath(name).parts[:-1]:
        general = _NO_CLIENT.fullmatch(plain_words(folder)) or recognise_crop(folder)
        if not (general or folder.casefold().endswith(".zip")):
            return folder
    return None
