"""The tools that train, evaluate and apply models: where learning meets harvests and downloads."""

import dataclasses
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd

from ..common import progress
from ..common.errors import InputError
from ..common.files import fingerprint, unfinished
from ..common.text import some
from ..dataset.steps_reader import every_season
from ..farm.history import History
from ..farm.season import Season
from ..farm.selection import select_seasons
from ..farm.store import Farm
from ..gis.crs import LON_LAT
from ..gis.layer_writer import write_layer
from ..gis.mosaic import check_reach
from ..harvest.ingest.add_fields import refuse_without_polygons, register_fields
from ..harvest.ingest.map_refresh import refresh_yield_maps
from ..learning.batch_prediction import PredictionJob, cached_model, predict_mosaic
from ..learning.config import ModelConfig
from ..learning.data.dataset import build_dataset, usable_seasons
from ..learning.data.labelled_season import LabelledSeason
from ..learning.devices import find_device
from ..learning.model_file import save_model
from ..learning.prediction import check_crop, required_source
from ..learning.trained_model import Model
from ..learning.training import fit_model

FILTERS = ("crops", "years", "countries", "regions", "fields", "labels")
AMOUNTS = ("area_ha", "tonnes", "tonnes_lower", "tonnes_upper")
CONFIG = [field.name for field in dataclasses.fields(ModelConfig)]


def train(*, farm: Path, output: Path, device: str, **parameters: Any) -> dict[str, Any]:
    config, target = _pop_config(parameters), find_device(device)
    model = fit_model(load_dataset(farm, **parameters), config, target)
    save_model(output, model)
    sentences = list(model.describe())
    for sentence in sentences:
        progress.info(sentence)
    at_harvest = [validation for validation in model.validations if validation.lead == 0]
    if not all(validation.beats_average for validation in at_harvest):
        progress.warn("On held-out data, this model does not beat the crop average.")
    return {
        **at_harvest[0].metrics,
        "seasons": len(model.metadata.seasons),
        "summary": " ".join(sentences),
        "inputs": ["sentinel2", *model.estimator.modalities],
        "held_out": [
            {"new": validation.holdout, "days_before_harvest": validation.lead} | validation.metrics
            for validation in model.validations
        ],
    }


def evaluate(*, farm: Path, model: Sequence[str], **parameters: Any) -> dict[str, Any]:
    from ..learning.evaluation.evaluate import evaluate_models  # imports matplotlib

    config = _pop_config(parameters)
    configs = [dataclasses.replace(config, model=name) for name in dict.fromkeys(model)]
    return evaluate_models(load_dataset(farm, **_pop(parameters, FILTERS)), configs, **parameters)


def analyse_ensemble(*, farm: Path, device: str, **parameters: Any) -> dict[str, Any]:
    from ..learning.evaluation.ensemble_diversity import analyse_diversity  # imports matplotlib

    config, target = _pop_config(parameters), find_device(device)
    dataset = load_dataset(farm, **_pop(parameters, FILTERS))
    return analyse_diversity(dataset, config, target, **parameters)


def predict(
    *,
    model: Path,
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
    job = PredictionJob(model, fingerprint(model), device, as_of, level / 100)
    loaded = cached_model(model, job.version, "cpu" if scheduler else device)
    filters = _pop(parameters, FILTERS)
    with unfinished(output) as scratch:
        known = _open_or_register(farm, input, scratch / "farm", parameters)
        history, day = History(known), as_of or date.today()
        seasons = _sown_by(day, history.counted(select_seasons(known, **filters)))
        shown = {holding.season.id: holding for holding in history.present(seasons, day)}
        check_reach([season.grid for season in seasons if season.id in shown])
        if input:
            with progress.stage(0, 0.6):
                _download(loaded, seasons, until=as_of, catalogue=catalogue, scheduler=scheduler)
        with progress.stage(0.6 if input else 0, 1):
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


def load_dataset(farm: Path, *, labels: Sequence[str], **filters: Any) -> list[LabelledSeason]:
    """The selected seasons that a model can be trained on, with their yield maps up to date."""
    known = every_season(farm)
    seasons = select_seasons(known, labels=labels, **filters)
    history = History([season for season in known if isinstance(season, Season)])
    stored = (season for season in seasons if isinstance(season, Season))
    if replaced := {season.id for season in stored if not history.holding(season).share}:
        progress.warn(f"Left out, as newer seasons lie on their ground: {some(sorted(replaced))}.")
        seasons = [season for season in seasons if season.id not in replaced]
    if not labels and (bad := [season.id for season in seasons if season.review.label == "bad"]):
        progress.info(f"Left out, as a person labelled their map bad: {some(bad)}.")
        seasons = [season for season in seasons if season.review.label != "bad"]
    with progress.stage(0, 0):
        refresh_yield_maps([season for season in seasons if isinstance(season, Season)])
    return build_dataset(usable_seasons(seasons, farm))


def _pop(parameters: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: parameters.pop(name) for name in names if name in parameters}


def _pop_config(parameters: dict[str, Any]) -> ModelConfig:
    settings = _pop(parameters, CONFIG)
    return ModelConfig(inputs=tuple(settings.pop("inputs")), **settings)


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


def _download(model: Model, seasons: Sequence[Season], **options: Any) -> None:
    from ..eo.download import download_missing

    known = [season for season in seasons if season.crop in model.metadata.years]
    if not known:
        check_crop(model, seasons[0])
    products = ["sentinel2", *model.metadata.sources.keys() - {"coordinates"}]
    source = required_source(model, "weather")
    gaps = download_missing(known, products, weather_source=source, **options).gaps
    if gaps and not any(season.has("sentinel2") for season in known):
        raise InputError(f"No imagery could be downloaded. {gaps[0].reason}")
