"""Fetching whatever Earth-observation data a farm's seasons still lack."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ..common import progress, services
from ..common.errors import InputError
from ..common.parallel import map_tasks
from ..common.text import some
from ..eo import weather, web
from ..eo.clusters import clusters_of
from ..eo.outcome import Gap, Outcome
from ..eo.sentinel2.fetching import fetch_sentinel2
from ..eo.soil import fetch_soil
from ..eo.terrain import fetch_terrain
from ..farm.season import Product, Season
from ..farm.selection import select_seasons
from ..farm.store import Farm
from ..harvest.ingest.add_fields import refuse_without_polygons, register_fields

PRODUCTS: tuple[Product, ...] = ("sentinel2", "weather", "soil", "terrain")
CLUSTER_DEGREES = 2.0
MOST_WARNINGS = 10


def download_eo(
    *,
    farm: Path,
    input: Path | None,
    products: Sequence[Product],
    until: date | None,
    weather_source: str | None,
    catalogue: str | None,
    keep_cloudy: bool,
    years: Sequence[int],
    regions: Sequence[str],
    fields: Sequence[str],
    scheduler: str | None,
    **field_parameters: Any,
) -> dict[str, Any]:
    if input:
        seasons = register_fields(input, Farm.open_or_plan(farm), **field_parameters)
    else:
        refuse_without_polygons(field_parameters)
        seasons = Farm.open(farm).seasons()
    if not seasons:
        raise InputError(f"The farm {farm} has no seasons yet. Give polygons as `input`.")
    seasons = select_seasons(seasons, years=years, regions=regions, fields=fields)
    if simulated := sum(season.simulated for season in seasons):
        progress.info(f"{simulated} simulated seasons keep their simulated data.")

    products = products or PRODUCTS
    Farm(farm).sweep()
    outcome = _fetch(seasons, products, until, weather_source, catalogue, scheduler, keep_cloudy)
    if outcome.gaps and not any(season.has(name) for season in seasons for name in products):
        raise web.ServiceError(f"Nothing could be downloaded. {outcome.gaps[0].reason}")
    if "sentinel2" in products:
        failed = {gap.season for gap in outcome.gaps if gap.product == "sentinel2"}
        if bare := [s.id for s in seasons if not s.has("sentinel2") and s.id not in failed]:
            progress.warn(f"No clear scene of {some(bare)} from seeding on.")
    return {
        "seasons": len(outcome.updated),
        "scenes": outcome.scenes,
        "complete": not outcome.gaps,
        "missing": [vars(gap) for gap in outcome.gaps],
    }


def fetch_for(
    seasons: Sequence[Season],
    products: Collection[str] = PRODUCTS,
    *,
    until: date | None = None,
    weather_source: str | None = None,
    catalogue: str | None = None,
    scheduler: str | None = None,
) -> list[Gap]:
    """Fetch what the seasons lack up to `until`; warn of and return what is missing after that.

    Stored weather of another source than `weather_source` is replaced.
    """
    return _fetch(seasons, products, until, weather_source, catalogue, scheduler).gaps


@dataclass(frozen=True)
class _Task:
    """All that one cluster of seasons needs. It is safe to repeat."""

    seasons: list[Season]
    products: Collection[str]
    settings: web.Settings
    until: date | None
    weather_source: str
    catalogue: str
    keep_cloudy: bool

    def run(self) -> Outcome:
        # A worker without the farm would otherwise start one of its own, on its own disk.
        if not (folder := self.seasons[0].folder).is_dir():
            raise InputError(
                f"{folder} is missing. Every worker of `scheduler` needs the farm at that path."
            )
        total = Outcome()
        for outcome in web.run(web.together(self._work())):
            total.add(outcome)
        return total

    def _work(self) -> Iterator[Awaitable[Outcome]]:
        seasons, settings = self.seasons, self.settings
        if "sentinel2" in self.products:
            yield fetch_sentinel2(
                seasons,
                settings,
                until=self.until,
                catalogue=self.catalogue,
                keep_cloudy=self.keep_cloudy,
            )
        if "weather" in self.products:
            source = weather.SOURCES[self.weather_source]
            yield weather.fetch_weather(seasons, settings, source=source, until=self.until)
        if "soil" in self.products:
            yield fetch_soil(seasons, settings)
        if "terrain" in self.products:
            yield fetch_terrain(seasons, settings)


def _fetch(
    seasons: Sequence[Season],
    products: Collection[str],
    until: date | None,
    weather_source: str | None,
    catalogue: str | None,
    scheduler: str | None,
    keep_cloudy: bool = False,
) -> Outcome:
    seasons = list({season.folder: season for season in seasons if not season.simulated}.values())
    settings, total = web.Settings.current(), Outcome()
    catalogue = catalogue or settings[services.CATALOGUE]
    source = weather_source or settings[services.WEATHER_SOURCE]
    if "weather" in products and seasons:
        source = _weather_source(source, seasons[0].folder.parent, settings)
        others = [s.id for s in seasons if s.record("weather").get("source", source) != source]
        if others:
            progress.info(f"Replacing the weather of {some(others)} with that of {source}.")
    tasks = [
        _Task(cluster, products, settings, until, source, catalogue, keep_cloudy)
        for cluster in clusters_of(seasons, CLUSTER_DEGREES)
    ]
    if scheduler:
        for outcome in map_tasks(_Task.run, tasks, "Downloading", scheduler=scheduler):
            total.add(outcome)
    else:
        # One at a time: a single task already fills the line and the cores.
        for index, task in enumerate(tasks):
            with progress.stage(index / len(tasks), (index + 1) / len(tasks)):
                progress.advance(0, "Downloading")
                total.add(task.run())
    is_free_era5 = source == weather.ERA5.id and not settings[services.OPEN_METEO_KEY]
    if "weather" in products and is_free_era5 and total.updated:
        progress.warn("Without an API key, Open-Meteo may be used for non-commercial work only.")
    _warn_of(total.gaps)
    return total


def _weather_source(choice: str, farm: Path, settings: web.Settings) -> str:
    if choice in weather.SOURCES:
        return choice
    if choice != "auto":
        raise InputError(f"Weather of the source '{choice}' cannot be downloaded.")
    stored = Counter(season.record("weather").get("source") for season in Farm(farm).seasons())
    usual = weather.ERA5 if settings[services.OPEN_METEO_KEY] else weather.POWER
    return next((name for name, _ in stored.most_common() if name in weather.SOURCES), usual.id)


def _warn_of(gaps: Sequence[Gap]) -> None:
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for gap in gaps:
        grouped[gap.product, gap.reason].append(gap.season)
    for (product, reason), ids in sorted(grouped.items(), reverse=True)[:MOST_WARNINGS]:
        progress.warn(f"Missing {product} for {some(ids)}. {reason}")
    if len(grouped) > MOST_WARNINGS:
        progress.warn(f"{len(grouped) - MOST_WARNINGS} more scenes or layers are missing.")
    if gaps:
        progress.info("Run again to fetch only what is missing.")
