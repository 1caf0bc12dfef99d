"""Fetching whatever Earth-observation data a farm's seasons still lack."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

from ..common import progress, services
from ..common.errors import InputError
from ..common.parallel import map_tasks
from ..common.scenes import BANDS
from ..common.text import some
from ..farm.season import Product, Season
from ..farm.store import Farm
from . import weather, web
from .clusters import clusters_of
from .meter import Meter
from .results import DataGap, DownloadResult
from .sentinel2.fetching import SceneDownload, plan_downloads
from .soil import fetch_soil
from .terrain import fetch_terrain
from .weather import fetch_weather

PRODUCTS: tuple[Product, ...] = ("sentinel2", "weather", "soil", "terrain")
CLUSTER_DEGREES = 2.0
MOST_WARNINGS = 10

Fetcher = Callable[[Sequence[Season], web.Settings], Awaitable[DownloadResult]]


class _Cluster(NamedTuple):
    seasons: Sequence[Season]
    scenes: SceneDownload
    fetchers: Sequence[Fetcher]  # of the other products


def download_missing(
    seasons: Sequence[Season],
    products: Collection[str] = PRODUCTS,
    *,
    until: date | None = None,
    weather_source: str | None = None,
    catalogue: str | None = None,
    scheduler: str | None = None,
    keep_cloudy: bool = False,
    bands: Collection[str] = BANDS,
    past: Sequence[Season] = (),
    past_bands: Collection[str] = BANDS,
) -> DownloadResult:
    """Download what the seasons lack up to `until`, and warn of what is still missing afterwards.

    Stored weather that came from another source than `weather_source` is replaced. Of Sentinel-2,
    only SCL and `bands` are fetched, and the cube's record lists the others as omitted.
    The `past` seasons come last, and get only SCL and `past_bands`.
    """
    seasons = _real(seasons)
    settings = web.Settings.current()
    fetchers: dict[str, Fetcher] = {"soil": fetch_soil, "terrain": fetch_terrain}
    source = weather_source or settings[services.WEATHER_SOURCE]
    if "weather" in products and seasons:
        source = _weather_source(source, seasons, settings)
        fetchers["weather"] = partial(fetch_weather, source=weather.SOURCES[source], until=until)
    chosen = [fetchers[name] for name in PRODUCTS if name in products and name in fetchers]
    scenes_of = partial(
        SceneDownload,
        settings=settings,
        until=until,
        catalogue=catalogue or settings[services.CATALOGUE],
        keep_cloudy=keep_cloudy,
    )
    work = [
        _Cluster(group, scenes_of(group if "sentinel2" in products else (), bands=bands), chosen)
        for group in clusters_of(seasons, CLUSTER_DEGREES)
    ] + [
        _Cluster(group, scenes_of(group, bands=past_bands), ())
        for group in clusters_of(_real(past), CLUSTER_DEGREES)
    ]
    meter = web.run(plan_downloads([cluster.scenes for cluster in work]))
    task = partial(_download_cluster, settings, meter)
    # Here one at a time, because a single task already saturates the connection and the cores.
    results = map_tasks(task, work, "Downloading", scheduler=scheduler, workers=1)
    total = sum(results, DownloadResult())
    is_free_era5 = source == weather.ERA5.id and not settings[services.OPEN_METEO_KEY]
    if "weather" in products and is_free_era5 and total.updated:
        progress.warn("Without an API key, Open-Meteo may be used for non-commercial work only.")
    _warn_of_gaps(total.gaps, {season.id: season.title for season in (*seasons, *past)})
    return total


def _real(seasons: Sequence[Season]) -> list[Season]:
    return list({season.folder: season for season in seasons if not season.simulated}.values())


def _download_cluster(settings: web.Settings, meter: Meter, cluster: _Cluster) -> DownloadResult:
    """One task, which is safe to repeat."""
    seasons, scenes, fetchers = cluster
    # A worker without the farm would otherwise start one of its own, on its own disk.
    if not (folder := seasons[0].folder).is_dir():
        raise InputError(
            f"{folder} is missing. Every worker of `scheduler` needs the farm at that path."
        )
    parts = [scenes.run(meter), *(fetch(seasons, settings) for fetch in fetchers)]
    return sum(web.run(web.gather(parts)), DownloadResult())


def _weather_source(choice: str, seasons: Sequence[Season], settings: web.Settings) -> str:
    """Resolve "auto" to the farm's usual source, and say whose weather will be replaced."""
    if choice == "auto":
        farm = Farm(seasons[0].folder.parent)
        stored = Counter(season.record("weather").get("source") for season in farm.seasons())
        usable = (name for name, _ in stored.most_common() if name in weather.SOURCES)
        default = weather.ERA5 if settings[services.OPEN_METEO_KEY] else weather.POWER
        choice = next(usable, default.id)
    if choice not in weather.SOURCES:
        raise InputError(f"Weather of the source '{choice}' cannot be downloaded.")
    if replaced := [
        season.title
        for season in seasons
        if season.record("weather").get("source", choice) != choice
    ]:
        progress.info(f"Replacing the weather of {some(replaced)} with that of {choice}.")
    return choice


def _warn_of_gaps(gaps: Sequence[DataGap], titles: dict[str, str]) -> None:
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for gap in gaps:
        grouped[gap.product, gap.reason].append(titles[gap.season])
    for (product, reason), names in sorted(grouped.items(), reverse=True)[:MOST_WARNINGS]:
        progress.warn(f"Missing {product} for {some(names)}. {reason}")
    if len(grouped) > MOST_WARNINGS:
        progress.warn(f"{len(grouped) - MOST_WARNINGS} more scenes or layers are missing.")
    if gaps:
        progress.info("Run again to fetch only what is missing.")
