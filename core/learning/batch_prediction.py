"""Predicting many seasons into one mosaic and a field table, and storing each in its farm."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError, OutputError
from ..common.lockstep import Steps, batches, in_lockstep
from ..common.parallel import map_tasks
from ..common.text import some
from ..farm.forecast_history import HISTORY, harvest_stamp
from ..farm.forecasts import REUSE, forecast_summary, store_forecast
from ..farm.history import History
from ..farm.locking import locked
from ..farm.season import Season
from ..farm.selection import client_tag
from ..farm.store import Farm
from ..gis.mosaic import write_mosaic
from ..gis.rasters import Raster, encode_cog, read_raster
from .data.splits import group_by
from .forecast.cache import PastCache
from .forecast.past import Past
from .forecast.track_record import TrackRecord
from .prediction import (
    EstimateAhead,
    Prediction,
    estimate_ahead,
    past_of,
    plan_forecast,
    predict_season,
)
from .reuse import has_long_gap, inputs_digest, known_by, unchanged_forecast
from .trained_model import Model

R = TypeVar("R")

NOT_STORED = "no copy in the farm, which is read-only, full or in use"
FIGURES = ("mean", "mean_lower", "mean_upper", "tonnes", "tonnes_lower", "tonnes_upper")
ESTIMATE_SHARE = 0.7  # of a forecast's time
MOST_HECTARES_AHEAD = 200_000  # whose estimates take about 1 GB
BATCH_PIXELS = 10_000  # of the grids of the small fields that are predicted together
THREADED_PIXELS = 1000  # On smaller grids, threads only wait for each other.
_LEVEL_SOURCES = {
    "field": "the field's own harvests",
    "other_fields": "other fields' harvests",
    "typical_yield": "a typical yield",
    "model": "a model of yield maps",
}
# By the latest run: the farm's past, and the stamp of each season in it.
_FARM: dict[str, tuple[Past, dict[str, str]]] = {}


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    alerts: list[str]  # those of the summary's flags that deserve a warning
    raster: Raster | None  # if it was asked for
    is_reused: bool = False


@dataclass(frozen=True)
class PredictionJob:
    """Names its model by path, so that each worker of a cluster loads it once."""

    path: Path | None
    version: str
    device: str
    as_of: date | None
    level: float
    farm: Path
    typical_yields: dict[str, float] = field(default_factory=dict)  # by crop
    keeps_earlier: bool = False  # whether an earlier day's forecast will do, if nothing is new
    # Tells this run's reading of the farm from an earlier one's.
    run: str = field(default_factory=lambda: uuid4().hex)
    ahead: dict[str, EstimateAhead | None] = field(default_factory=dict)  # by season, until used

    @property
    def model(self) -> Model | TrackRecord | None:
        return cached_model(self.path, self.version, self.device)

    @property
    def past(self) -> Past:
        return self._farm()[0]

    def read_farm(
        self, seasons: Sequence[Season], history: History | None, device: str | None = None
    ) -> tuple[Past, dict[str, str]]:
        """Take the farm as it is now, for the rest of the run."""
        model = cached_model(self.path, self.version, device or self.device)
        past = past_of(seasons, model, history=history, cache=PastCache(self.farm))
        _FARM.clear()
        return _FARM.setdefault(self.run, (past, {row.id: harvest_stamp(row) for row in seasons}))

    def _farm(self) -> tuple[Past, dict[str, str]]:
        return _FARM.get(self.run) or self.read_farm(Farm(self.farm).seasons(), None)

    def forecast(self, season: Season, wants_raster: bool) -> Steps[Outcome | InputError]:
        """A season's forecast, with its raster if wanted, or why it is refused."""
        ahead = self.ahead.pop(season.id, None)
        (past, stamps), typical = self._farm(), self.typical_yields.get(season.crop)
        try:
            find_crop(season.crop)
            labelled = past.seasons[season.id]
            _, _, day = plan_forecast(self.model, season, labelled.due, self.as_of, typical)
            known: object
            if self.model or not day:
                # A model counts the days to the harvest, and may read each day's weather.
                known = past.digest(labelled, labelled.history_day(day)), day
            else:
                known = (
                    known_by(season, past, labelled.history_day(day)),
                    has_long_gap(season, past, day),
                )
            settings = self.version, self.device, self.level, typical
            inputs = inputs_digest(season, known, *settings)
            stored = unchanged_forecast(season, inputs, stamps, day, or_earlier=self.keeps_earlier)
            if stored:
                with suppress(InputError):  # A damaged raster is made again.
                    raster = read_raster(stored.raster) if wants_raster else None
                    summary, alerts = (
                        forecast_summary(stored.record),
                        stored.record[REUSE]["alerts"],
                    )
                    return Outcome(summary, alerts, raster, is_reused=True)
            yield
            made = predict_season(self.model, season, self.as_of, self.level, past, typical, ahead)
        except InputError as refusal:
            return InputError(str(refusal), needs=refusal.needs)  # without the frames' arrays
        yield
        geotiff = encode_cog(made.raster)
        yield
        _store(season, made, geotiff, stamps, inputs)
        return Outcome(made.summary, made.alerts, made.raster if wants_raster else None)


@lru_cache(maxsize=1)
def cached_model(path: Path | None, version: str, device: str) -> Model | TrackRecord | None:
    if not path:
        return None
    from .model_file import load_model  # It loads torch.

    return load_model(path, device)


def predict_seasons(
    job: PredictionJob,
    seasons: Sequence[Season],
    shown: Collection[str] = (),
    scheduler: str | None = None,
) -> Iterator[Outcome | InputError]:
    """Each is stored in its season, unless it is there already. The `shown` ones have a raster."""
    model, past = None if scheduler else job.model, job.past
    early = _unread(seasons, past) if isinstance(model, Model) else []
    share = ESTIMATE_SHARE * len(early) / max(len(seasons), 1)
    if early and isinstance(model, Model):
        estimate = partial(estimate_ahead, model, as_of=job.as_of, level=job.level, past=past)
        with progress.stage(0, share):
            estimates = _in_batches(estimate, [(season,) for season in early], model)
            job.ahead.update(zip([season.id for season in early], estimates, strict=True))
    with progress.stage(share, share):
        past.read_ahead(
            [past.seasons[row.id] for row in seasons if row.id in past.seasons], scheduler
        )
    tasks = [(season, season.id in shown) for season in seasons]
    return progress.staged(_in_batches(job.forecast, tasks, model, scheduler), share, 1)


def workers_for(seasons: Sequence[Season]) -> int | None:
    """For `map_tasks`: one where threads would not pay."""
    pixels = sum(season.grid.width * season.grid.height for season in seasons)
    return None if pixels > THREADED_PIXELS * len(seasons) else 1


def _in_batches(
    work: Callable[..., Steps[R]],
    tasks: Sequence[tuple[Season, *tuple[Any, ...]]],
    model: Model | TrackRecord | None,
    scheduler: str | None = None,
) -> Iterator[R]:
    """`work(*task)` for each task, with small fields in lockstep."""
    pixels = [season.grid.width * season.grid.height for season, *_ in tasks]
    run, groups = partial(in_lockstep, work), [*batches(tasks, pixels, BATCH_PIXELS)]
    workers = workers_for([season for season, *_ in tasks])
    if isinstance(model, Model):
        from .devices import map_on_cores

        by_batch = map_on_cores(run, groups, "Predicting", model.device, workers=workers)
    else:
        by_batch = map_tasks(run, groups, "Predicting", scheduler=scheduler, workers=workers)
    for results in by_batch:
        yield from results


def _unread(seasons: Sequence[Season], past: Past) -> list[Season]:
    """Those with new scenes, or as many as may wait in memory with their estimates."""
    unread = [
        season
        for season in seasons
        if (labelled := past.seasons.get(season.id))
        and labelled.has_imagery
        and past.is_unread(labelled)
    ]
    return unread[: bisect([*accumulate(season.area_ha for season in unread)], MOST_HECTARES_AHEAD)]


def predict_mosaic(
    job: PredictionJob, seasons: list[Season], shown: set[str], output: Path, scheduler: str | None
) -> list[dict[str, Any]]:
    """Write the seasons with the ids `shown` to `output`, and return a table row for every one."""
    results = predict_seasons(job, seasons, shown, scheduler)
    rows, outcomes, alerts = [], [], defaultdict(list)
    titles = {season.id: season.title for season in seasons}

    def rasters() -> Iterator[Raster]:
        for result, season in zip(results, seasons, strict=True):
            rows.append(_row(season, result, season.id in shown))
            if isinstance(result, Outcome):
                outcomes.append(replace(result, raster=None))
                for alert in result.alerts:
                    alerts[alert].append(season.title)
                if result.raster:
                    yield result.raster
        if not any(row["in_raster"] for row in rows):
            first = next(row for row in rows if row["season"] in shown)
            others = any(not row["refused"] for row in rows)
            advice = " Choose earlier seasons with `years` or `crops`." if others else ""
            title = titles[first["season"]]
            raise InputError(f"{title} cannot be predicted. {first['refused']}{advice}")

    clients = (season.region for season in seasons if season.id in shown)
    write_mosaic(output, rasters(), client_tag(clients))
    log_basis(outcomes)
    _log_problems(rows, alerts, {name: titles[name] for name in titles if name in shown})
    return rows


def log_basis(outcomes: Sequence[Outcome]) -> None:
    """One line on what the forecasts rest on."""
    if not outcomes:
        return
    sources = Counter(_LEVEL_SOURCES[outcome.summary["level_from"]] for outcome in outcomes)
    levels = ", ".join(f"{source} for {count}" for source, count in sources.most_common())
    scenes = [str(day) for outcome in outcomes if (day := outcome.summary["last_scene"])]
    seen = f"{len(scenes)} saw clear scenes, up to {max(scenes)}" if scenes else "None saw a scene"
    reused = sum(outcome.is_reused for outcome in outcomes)
    progress.info(
        f"Forecasts: {len(outcomes)}. The level rests on {levels}. {seen}."
        + f" Unchanged since the last run: {reused}." * bool(reused)
    )


def _log_problems(
    rows: Sequence[dict[str, Any]], alerts: dict[str, list[str]], shown: dict[str, str]
) -> None:
    """`shown` has the titles of the seasons in the raster, by id."""
    missing = (row for row in rows if row["refused"] and row["season"] in shown)
    refused = group_by(missing, lambda row: row["refused"])
    for reason, group in list(refused.items())[:10]:
        progress.warn(f"Not predicted: {some([shown[row['season']] for row in group])}. {reason}")
    if earlier := sum(bool(row["refused"]) and row["season"] not in shown for row in rows):
        progress.info(f"{earlier} earlier seasons have no prediction. The field table says why.")
    for flag, titles in alerts.items():
        progress.warn(f"For {some(titles)} there is {flag}.")
    if flagged := sum(bool(row["flags"]) for row in rows):
        progress.info(f"{flagged} of {len(rows)} seasons have flags in the field table.")
    if any(not row["refused"] and not row["in_raster"] for row in rows):
        progress.info("The raster shows each client's latest year. Choose others with `years`.")


def _store(
    season: Season, prediction: Prediction, geotiff: bytes, stamps: dict[str, str], inputs: str
) -> None:
    try:
        with locked(season.folder):
            reuse = {"inputs": inputs, "alerts": prediction.alerts}
            ties = {HISTORY: prediction.history.record(season, stamps), REUSE: reuse}
            store_forecast(season, prediction.summary | ties, geotiff)
    except OutputError:
        prediction.summary["flags"].append(NOT_STORED)
        prediction.alerts.append(NOT_STORED)


def _row(season: Season, result: Outcome | InputError, shown: bool) -> dict[str, Any]:
    given = result.summary if isinstance(result, Outcome) else {}
    summary = {name: value for name, value in given.items() if value is not None}
    return {
        "season": season.id,
        **{name: getattr(season, name) for name in ("field", "crop", "year", "region")},
        "area_ha": summary.get("area_ha", season.area_ha),
        **{name: summary.get(name, float("nan")) for name in (*FIGURES, "moisture_basis")},
        "past_average": summary.get("past_average") or float("nan"),
        "as_of": str(summary.get("as_of") or ""),
        "scenes": summary.get("scenes", 0),
        "last_scene": str(summary.get("last_scene") or ""),
        "days_late": summary.get("days_late", float("nan")),
        "observed_seeding": str(summary.get("observed_seeding") or ""),
        "in_raster": shown and bool(summary),
        "basis": summary.get("basis", ""),
        "flags": "; ".join(summary.get("flags", ())),
        "refused": "" if summary else str(result),
    }
