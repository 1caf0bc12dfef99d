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
from ..common.text import some
from ..farm.forecasts import store_forecast
from ..farm.locking import locked
from ..farm.season import Season
from ..farm.selection import client_tag
from ..gis.mosaic import write_mosaic
from ..gis.rasters import Raster, write_raster
from .data.splits import group_by
from .devices import map_on_cores
from .model_file import load_model
from .prediction import Prediction, predict_season
from .trained_model import Model

NOT_STORED = "no copy in the farm, which is read-only, full or in use"
FIGURES = ("mean", "mean_lower", "mean_upper", "tonnes", "tonnes_lower", "tonnes_upper")


@dataclass(frozen=True)
class PredictionJob:
    """Names its model by path, so that each worker of a cluster loads it once."""

    path: Path
    version: str
    device: str
    as_of: date | None
    level: float

    def __call__(self, season: Season) -> Prediction | str:
        """The prediction, which is also stored in the season, or why it is refused."""
        model = cached_model(self.path, self.version, self.device)
        try:
            prediction = predict_season(model, season, self.as_of, self.level)
        except InputError as refusal:
            return str(refusal)
        _store(season, prediction)
        return prediction


@lru_cache(maxsize=1)
def cached_model(path: Path, version: str, device: str) -> Model:
    return load_model(path, device)


def predict_mosaic(
    job: PredictionJob, seasons: list[Season], shown: set[str], output: Path, scheduler: str | None
) -> list[dict[str, Any]]:
    """Write the seasons with the ids `shown` to `output`, and return a table row for every one."""
    device = cached_model(job.path, job.version, "cpu" if scheduler else job.device).device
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


def _store(season: Season, prediction: Prediction) -> None:
    try:
        with locked(season.folder):
            write = partial(write_raster, raster=prediction.raster)
            store_forecast(season, prediction.summary, write)
    except OutputError:
        prediction.summary["flags"].append(NOT_STORED)
        prediction.alerts.append(NOT_STORED)


def _row(season: Season, result: Prediction | str, shown: bool) -> dict[str, Any]:
    summary = result.summary if isinstance(result, Prediction) else {}
    return {
        "season": season.id,
        **{name: getattr(season, name) for name in ("field", "crop", "year", "region", "area_ha")},
        **{name: summary.get(name, float("nan")) for name in (*FIGURES, "moisture_basis")},
        "as_of": str(summary.get("as_of") or ""),
        "scenes": summary.get("scenes", 0),
        "last_scene": str(summary.get("last_scene", "")),
        "in_raster": shown and bool(summary),
        "flags": "; ".join(summary.get("flags", ())),
        "refused": "" if summary else result,
    }
