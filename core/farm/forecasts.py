"""A season's stored forecasts, and whether they still hold. Safe to import in QGIS.

prediction.tif and prediction.json are the current one: that for the latest day. All others stay
in the folder `forecasts`, as a record of what was said.
"""

import json
import math
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape  # nosec B406

from ..common import progress
from ..common.errors import InputError
from ..common.files import atomic_folder, fingerprint, read_json, to_json
from .forecast_history import HISTORY, history_change, is_of_former_client, one_look
from .season import Season

FORECASTS_FOLDER = "forecasts"
REUSE = "reuse"  # in a record: what a later run needs to take the forecast as it is
_CURRENT = "prediction"
_BOOKKEEPING = (REUSE, HISTORY, "made_from", "number", "made_on")


@dataclass(frozen=True)
class Forecast:
    raster: Path
    record: dict[str, Any]

    @property
    def number(self) -> int:
        """Counts a season's forecasts in the order in which they were made."""
        return self.record.get("number", 0)

    @property
    def as_of(self) -> date | None:
        """None for one that was made from the whole season, after its harvest."""
        return date.fromisoformat(day) if (day := self.record.get("as_of")) else None


def current_forecast(season: Season) -> Forecast | None:
    """The current forecast, whether or not it still holds."""
    record = season.record(_CURRENT) if season.has("prediction") else {}
    return Forecast(season.path("prediction"), record) if record else None


def usable_forecast(season: Season) -> Forecast | None:
    """The current forecast, unless the season has changed since."""
    forecast = current_forecast(season)
    return forecast if forecast and not _change(season, forecast) else None


def withheld_note(season: Season, forecast: Forecast | None = None) -> str:
    """Why a forecast, by default the current one, is withheld. Empty if it is not."""
    forecast = forecast or current_forecast(season)
    if not (change := forecast and _change(season, forecast)):
        return ""
    return f"The {change} has changed since its prediction, which is withheld. Run predict again."


def all_forecasts(season: Season) -> list[Forecast]:
    """Every stored forecast, in the order in which they were made."""
    found = [current] if (current := current_forecast(season)) else []
    return sorted([*_archived(season), *found], key=lambda forecast: forecast.number)


def forecast_series(season: Season) -> list[tuple[Forecast, bool]]:
    """What was last said of its crop for each day, the earliest first, and whether that holds."""
    by_day = {
        forecast.as_of: forecast
        for forecast in all_forecasts(season)
        if forecast.as_of and (forecast.record.get("made_from") or {}).get("crop") == season.crop
        if not is_of_former_client(season, forecast.record)
    }
    with one_look():
        return [(by_day[day], not _change(season, by_day[day])) for day in sorted(by_day)]


def forecast_to_report(season: Season, as_of: date | None = None) -> Forecast | None:
    """The forecast that was made last, or the one for the latest day up to `as_of`.

    If there is one, but it no longer holds, this warns.
    """

    def day_of(forecast: Forecast) -> date:
        return forecast.as_of or season.harvest_date or date.max

    stored = candidates = all_forecasts(season)
    if as_of:
        candidates = sorted((found for found in stored if day_of(found) <= as_of), key=day_of)
    if usable := next((found for found in candidates[::-1] if not _change(season, found)), None):
        return usable
    if candidates:
        progress.warn(f"{season.title}: {withheld_note(season, candidates[-1])}")
    elif stored:
        progress.warn(f"{season.title} has no prediction as of {as_of}. Run predict with that day.")
    return None


def store_forecast(season: Season, summary: Mapping[str, Any], geotiff: bytes) -> None:
    """Add a forecast, and erase none. Call with the season locked."""
    current = None
    with suppress(InputError):  # A damaged record is replaced.
        current = current_forecast(season)
    stored = [*_archived(season), *([current] if current else [])]
    last = max(stored, key=lambda forecast: forecast.number, default=None)
    record = json.loads(to_json({**summary, "made_from": _inputs(season)}))
    numbering = {"number": last.number + 1 if last else 1, "made_on": str(date.today())}
    new = Forecast(season.path("prediction"), record | numbering)
    with atomic_folder(season.folder) as folder:
        latest = {REUSE: record[REUSE]} if REUSE in record else {}
        if last and last.record | numbering | latest == new.record:  # The same again adds nothing.
            new = Forecast(last.raster, last.record | latest)
        elif current and _outranks(season, current, new):
            new = Forecast(_archive_path(season, new), new.record)
        elif current:
            kept = folder / _archive_path(season, current).relative_to(season.folder)
            kept.parent.mkdir()
            shutil.copyfile(current.raster, kept)
            kept.with_suffix(".json").write_bytes(to_json(_tied(season, current), 1).encode())
        staged = folder / new.raster.relative_to(season.folder)
        staged.parent.mkdir(exist_ok=True)
        staged.write_bytes(geotiff)
        staged.with_suffix(".json").write_bytes(to_json(new.record, indent=1).encode())


def forecast_summary(record: Mapping[str, Any]) -> dict[str, Any]:
    """A stored record without what only the store needs."""
    return {name: value for name, value in record.items() if name not in _BOOKKEEPING}


def forecast_content(summary: Mapping[str, Any]) -> dict[str, Any]:
    """What a forecast says, whichever day it was made for."""
    return {name: value for name, value in forecast_summary(summary).items() if name != "as_of"}


def tie_forecast(season: Season) -> None:
    """Call before changing a season: a forecast of format 1 does not say what it was made from."""
    with suppress(InputError):  # A damaged record is of no use before or after.
        if (current := current_forecast(season)) and _tied(season, current) != current.record:
            season.write_record(_CURRENT, _tied(season, current))


def _inputs(season: Season) -> dict[str, Any]:
    return {
        "crop": season.crop,
        "seeding_date": str(season.seeding_date),
        "harvest_date": season.harvest_date and str(season.harvest_date),
        "boundary": fingerprint(season.boundary),
    }


def _tied(season: Season, forecast: Forecast) -> dict[str, Any]:
    if "made_from" in forecast.record or _change(season, forecast):
        return forecast.record
    return {"made_from": _inputs(season)} | forecast.record


def _change(season: Season, forecast: Forecast) -> str:
    """What has changed since a forecast was made; empty if nothing that it rests on."""
    now, record = _inputs(season), forecast.record
    then = record.get("made_from") or now | _traces(season, forecast)
    for name in ("crop", "boundary", "seeding_date"):
        if then[name] != now[name]:
            return name.replace("_", " ")
    # The harvest only ends the scenes. So a forecast outlives the harvest that it foretold.
    harvest, last_scene = now["harvest_date"], record.get("last_scene") or ""
    saw_stubble = harvest and last_scene >= harvest
    if saw_stubble or (not forecast.as_of and then["harvest_date"] != harvest):
        return "harvest date"
    return history_change(season, record)


def _traces(season: Season, forecast: Forecast) -> dict[str, Any]:
    """What a forecast of format 1 shows of its inputs."""
    record, traces = forecast.record, dict[str, Any]()
    # QGIS and the backend share no raster library, but GDAL keeps its tags as plain text.
    if crop := re.search(rb'<Item name="crop">(.*?)</Item>', forecast.raster.read_bytes()):
        traces["crop"] = unescape(unescape(crop[1].decode()))
    if not math.isclose(record.get("area_ha", season.area_ha), season.area_ha, rel_tol=1e-5):
        traces["boundary"] = None
    if record.get("last_scene", "9999") < str(season.seeding_date):
        traces["seeding_date"] = None
    return traces


def _outranks(season: Season, current: Forecast, new: Forecast) -> bool:
    """A look back at an earlier day does not replace a forecast that still holds."""
    return (current.as_of or date.max) > (new.as_of or date.max) and not _change(season, current)


def _archive_path(season: Season, forecast: Forecast) -> Path:
    name = f"{forecast.number:03}_{forecast.as_of or 'harvest'}.tif"
    return season.folder / FORECASTS_FOLDER / name


def _archived(season: Season) -> list[Forecast]:
    found = []
    for raster in (season.folder / FORECASTS_FOLDER).glob("*.tif"):
        try:
            record = read_json(raster.with_suffix(".json"))
        except (InputError, FileNotFoundError):
            record = None
        if isinstance(record, dict):
            found.append(Forecast(raster, record))
        else:
            progress.warn(f"{raster} is passed over: its .json is missing or damaged.")
    return found
