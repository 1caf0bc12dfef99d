"""Predicting many seasons into one mosaic and a field table, and storing each in its farm."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..common import progress
from ..common.errors import InputError, OutputError
from ..common.parallel import map_tasks
from ..common.text import some
from ..farm.forecast_history import HISTORY, harvest_stamp
from ..farm.forecasts import store_forecast
from ..farm.locking import locked
from ..farm.season import Season
from ..farm.selection import client_tag
from ..farm.store import Farm
from ..gis.mosaic import write_mosaic
from ..gis.rasters import Raster, write_raster
from .data.splits import group_by
from .devices import find_device, map_on_cores
from .forecast.past import Past
from .forecast.track_record import TrackRecord
from .model_file import load_model
from .prediction import Prediction, past_of, predict_season
from .trained_model import Model, track_record_of

NOT_STORED = "no copy in the farm, which is read-only, full or in use"
FIGURES = ("mean", "mean_lower", "mean_upper", "tonnes", "tonnes_lower", "tonnes_upper")


@dataclass(frozen=True)
class PredictionJob:
    """Names its model by path, so that each worker of a cluster loads it once."""

    path: Path | None
    version: str
    device: str
    as_of: date | None
    level: float
    farm: Path
    typical_yields: dict[str, float]  # by crop
    run: str  # tells this run's reading of the farm from an earlier one's

    @property
    def model(self) -> Model | TrackRecord | None:
        return cached_model(self.path, self.version, self.device)

    @property
    def past(self) -> Past:
        return _cached_past(self.farm, self.path, self.version, self.device, self.run)[0]

    def __call__(self, season: Season) -> Prediction | str:
        """The prediction, which is also stored in the season, or why it is refused."""
        past, stamps = _cached_past(self.farm, self.path, self.version, self.device, self.run)
        typical = self.typical_yields.get(season.crop)
        try:
            prediction = predict_season(self.model, season, self.as_of, self.level, past, typical)
        except InputError as refusal:
            return str(refusal)
        _store(season, prediction, stamps)
        return prediction


@lru_cache(maxsize=1)
def cached_model(path: Path | None, version: str, device: str) -> Model | TrackRecord | None:
    return load_model(path, device) if path else None


@lru_cache(maxsize=1)
def _cached_past(
    farm: Path, path: Path | None, version: str, device: str, run: str
) -> tuple[Past, dict[str, str]]:
    """The farm's past, and the stamp of each season in it."""
    seasons = Farm(farm).seasons()
    stamps = {season.id: harvest_stamp(season) for season in seasons}
    return past_of(seasons, cached_model(path, version, device)), stamps


def predict_mosaic(
    job: PredictionJob, seasons: list[Season], shown: set[str], output: Path, scheduler: str | None
) -> list[dict[str, Any]]:
    """Write the seasons with the ids `shown` to `output`, and return a table row for every one."""
    model = None if scheduler else job.model
    device = model.device if isinstance(model, Model) else find_device("cpu")
    if not scheduler and (track_record_of(model) or not model):
        # Once, before the seasons' threads would each read the same past.
        chosen = [
            job.past.seasons[season.id] for season in seasons if season.id in job.past.seasons
        ]
        with progress.stage(0, 0):
            list(
                map_tasks(job.past.record, job.past.of_clients(chosen), "Reading the fields' past")
            )
    results = map_on_cores(job, seasons, "Predicting", device, scheduler=scheduler)
    rows, alerts = [], defaultdict(list)

    def rasters() -> Iterator[Raster]:
        for result, season in zip(results, seasons, strict=True):
            rows.append(_row(season, result, season.id in shown))
            if isinstance(result, Prediction):
                for alert in result.alerts:
                    alerts[alert].append(season.id)
                if season.id in shown:
                    yield result.raster
        if not any(row["in_raster"] for row in rows):
            first = next(row for row in rows if row["season"] in shown)
            others = any(not row["refused"] for row in rows)
            advice = " Choose earlier seasons with `years` or `crops`." if others else ""
            raise InputError(f"{first['season']} cannot be predicted. {first['refused']}{advice}")

    clients = (season.region for season in seasons if season.id in shown)
    write_mosaic(output, rasters(), client_tag(clients))
    _log_problems(rows, alerts)
    return rows


def _log_problems(rows: Sequence[dict[str, Any]], alerts: dict[str, list[str]]) -> None:
    refused = group_by((row for row in rows if row["refused"]), lambda row: row["refused"])
    for reason, group in list(refused.items())[:10]:
        progress.warn(f"Not predicted: {some([row['season'] for row in group])}. {reason}")
    for flag, ids in alerts.items():
        progress.warn(f"For {some(ids)} there is {flag}.")
    if flagged := sum(bool(row["flags"]) for row in rows):
        progress.info(f"{flagged} of {len(rows)} seasons have flags in the field table.")
    if any(not row["refused"] and not row["in_raster"] for row in rows):
        progress.info("The raster shows each client's latest year. Choose others with `years`.")


def _store(season: Season, prediction: Prediction, stamps: dict[str, str]) -> None:
    try:
        with locked(season.folder):
            history = {HISTORY: prediction.history.record(season, stamps)}
            write = partial(write_raster, raster=prediction.raster)
            store_forecast(season, prediction.summary | history, write)
    except OutputError:
        prediction.summary["flags"].append(NOT_STORED)
        prediction.alerts.append(NOT_STORED)


def _row(season: Season, result: Prediction | str, shown: bool) -> dict[str, Any]:
    summary = result.summary if isinstance(result, Prediction) else {}
    return {
        "season": season.id,
        **{name: getattr(season, name) for name in ("field", "crop", "year", "region", "area_ha")},
        **{name: summary.get(name, float("nan")) for name in (*FIGURES, "moisture_basis")},
        "past_average": summary.get("past_average") or float("nan"),
        "as_of": str(summary.get("as_of") or ""),
        "scenes": summary.get("scenes", 0),
        "last_scene": str(summary.get("last_scene") or ""),
        "days_late": float("nan") if summary.get("days_late") is None else summary["days_late"],
        "observed_seeding": str(summary.get("observed_seeding") or ""),
        "in_raster": shown and bool(summary),
        "basis": summary.get("basis", ""),
        "flags": "; ".join(summary.get("flags", ())),
        "refused": "" if summary else result,
    }
