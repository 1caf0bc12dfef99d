"""`predict`: choosing the seasons, fetching what they lack, and writing their forecasts."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd

from ..common import progress
from ..common.crops import Crop, find_crop
from ..common.errors import InputError, YieldSatError
from ..common.files import fingerprint, unfinished
from ..eo.link import unless_offline
from ..farm.history import History
from ..farm.season import Season
from ..farm.selection import pop_filters, select_seasons, with_ids
from ..farm.store import Farm
from ..gis.crs import LON_LAT
from ..gis.layer_writer import write_layer
from ..gis.mosaic import check_reach
from ..harvest.ingest.add_fields import refuse_without_polygons, register_fields
from ..harvest.ingest.map_refresh import refresh_yield_maps
from ..learning.batch_prediction import PredictionJob, cached_model, predict_mosaic
from ..learning.forecast.track_record import TrackRecord
from ..learning.prediction import (
    check_crop,
    does_without,
    required_bands,
    required_products,
    required_source,
)
from ..learning.trained_model import Model
from .omitted_bands import fetch_omitted

AMOUNTS = ("area_ha", "tonnes", "tonnes_lower", "tonnes_upper")


def predict(
    *,
    model: Path | None,
    typical_yield: float | None,
    farm: Path | None,
    input: Path | None,
    as_of: date | None,
    level: float,
    output: Path,
    table: Path | None,
    catalogue: str | None,
    device: str,
    scheduler: str | None,
    **parameters: Any,
) -> dict[str, Any]:
    version = fingerprint(model)
    loaded = cached_model(model, version, "cpu" if scheduler else device)
    filters, ids = pop_filters(parameters), parameters.pop("seasons")
    with unfinished(output) as scratch:
        known = _open_or_register(farm, input, scratch / "farm", parameters)
        folder = known[0].folder.parent if known else scratch
        everything = Farm(folder).seasons() if input else known
        history, day = History(everything), as_of or date.today()
        seasons = _sown_by(day, history.counted(select_seasons(with_ids(known, ids), **filters)))
        shown = {holding.season.id: holding for holding in history.present(seasons, day)}
        check_reach([season.grid for season in seasons if season.id in shown])
        options: dict[str, Any] = {"until": as_of, "catalogue": catalogue, "scheduler": scheduler}
        if input:
            with progress.stage(0, 0.6):
                _download(loaded, seasons, typical_yield, **options)
        else:
            behind = [row for row in seasons if row.id in shown and _awaits_scenes(row)]
            with unless_offline(), progress.stage(0, 0.6 if behind else 0):
                _catch_up(loaded, seasons, behind, typical_yield, **options)
        clients = {season.region for season in seasons}
        with progress.stage(0, 0):
            refresh_yield_maps([season for season in everything if season.region in clients])
        job = PredictionJob(model, version, device, as_of, level / 100, folder)
        job.read_farm(everything, history, "cpu" if scheduler else device)
        if typical_yield:
            crops = _crops_for_typical(job, [holding.season for holding in shown.values()], day)
            typical = {crop.name: crop.checked_typical_yield(typical_yield) for crop in crops}
            job = dataclasses.replace(job, typical_yields=typical)
        with progress.stage(0.6 if input or behind else 0, 1):
            rows = predict_mosaic(job, seasons, set(shown), output, scheduler)
    holdings = [shown.get(season.id) or history.holding(season) for season in seasons]
    for row, holding in zip(rows, holdings, strict=True):
        row |= {name: row[name] * holding.share for name in AMOUNTS}
    if table:
        outlines = [holding.outline for holding in holdings]
        write_layer(table, gpd.GeoDataFrame(rows, geometry=outlines, crs=LON_LAT).round(4))
    refused = sum(bool(row["refused"]) for row in rows)
    tonnes = sum(row["tonnes"] for row in rows if row["in_raster"])
    return {"seasons": len(rows) - refused, "refused": refused, "tonnes": tonnes, "fields": rows}


def _open_or_register(
    farm: Path | None, polygons: Path | None, scratch: Path, field_parameters: dict[str, Any]
) -> list[Season]:
    if polygons:
        return register_fields(polygons, Farm.open_or_plan(farm or scratch), **field_parameters)
    refuse_without_polygons(field_parameters)
    if farm is None:
        raise InputError("Set `farm`, or give field boundaries as `input`.")
    return Farm.open(farm).seasons()


def _sown_by(day: date, seasons: Sequence[Season]) -> list[Season]:
    if not (sown := [season for season in seasons if season.seeding_date <= day]):
        raise InputError(f"No season had been sown by {day}. Check `as_of` and the seeding dates.")
    if later := len(seasons) - len(sown):
        progress.info(f"{later} seasons had not been sown by {day}, and are left out.")
    return sown


def _crops_for_typical(job: PredictionJob, shown: Sequence[Season], day: date) -> list[Crop]:
    """The one crop that `typical_yield` is meant for, or none if no field needs it."""
    seasons = [job.past.seasons[season.id] for season in shown if season.id in job.past.seasons]
    levels = {season: job.past.level(season, season.history_day(day), 1.0) for season in seasons}
    crops = sorted(
        {
            season.crop
            for season, level in levels.items()
            if level and level.typical_yield and not season.typical_yield
        }
    )
    if crops[1:]:
        raise InputError(
            f"`typical_yield` is one number, but fields with no past grow {', '.join(crops)}. "
            "Choose one with `crops`, or give the boundaries an attribute typical_yield."
        )
    if not crops:
        progress.info("`typical_yield` is not used: every field has a past or its own.")
    return list(map(find_crop, crops))


def _awaits_scenes(season: Season) -> bool:
    """Whether it is unharvested, and its imagery is downloaded rather than imported."""
    with suppress(InputError):  # A damaged record stops only its own season, later.
        if not season.simulated and (season.harvest_date or date.max) >= date.today():
            return not season.has("sentinel2") or "download" in season.record("sentinel2")
    return False


def _catch_up(
    model: Model | TrackRecord | None,
    seasons: Sequence[Season],
    behind: Sequence[Season],
    typical_yield: float | None,
    **options: Any,
) -> None:
    """New data for the seasons that are `behind`, and for all the bands that the model reads."""
    if behind:
        try:
            _download(model, behind, typical_yield, **options)
        except YieldSatError as error:  # Offline, the stored data must still serve.
            progress.warn(str(error))
    if isinstance(model, Model):
        learnt = (season for season in seasons if season.crop in model.crops)
        fetch_omitted(learnt, required_bands(model), **options)


def _download(
    model: Model | TrackRecord | None,
    seasons: Sequence[Season],
    typical_yield: float | None,
    **options: Any,
) -> None:
    from ..eo.download import download_missing

    known = list(seasons)
    if isinstance(model, Model):
        known = [
            season
            for season in seasons
            if season.crop in model.crops or does_without(model, season, typical_yield)
        ]
        if not known:
            check_crop(model, seasons[0])
    products, source = required_products(model), required_source(model, "weather")
    options |= {"weather_source": source, "bands": required_bands(model)}
    gaps = download_missing(known, products, **options).gaps
    if gaps and not any(season.has("sentinel2") for season in known):
        raise InputError(f"No imagery could be downloaded. {gaps[0].reason}")
