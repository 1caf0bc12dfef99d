"""Predicting one season: a raster, and a summary with the field's totals and quality flags."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..farm.season import Season, credits_of
from ..gis.rasters import Raster
from .data.crop_calendar import cutoff_date
from .data.labelled_season import place_name
from .data.loader import load_field, modality_sources, source_convention
from .evaluation.validation import Validation
from .models.metadata import grid_corner
from .trained_model import STALE_DAYS, FieldEstimate, Model

LEVEL = 0.9
FEW_SCENES = 4
# Shares of a field's pixels from which it is flagged.
UNSEEN_SHARE, NOVEL_SHARE = 0.05, 0.25
IN_TONNES = ("yield", "lower", "upper")


@dataclass(frozen=True)
class Prediction:
    raster: Raster
    summary: dict[str, Any]
    alerts: list[str]  # those of the summary's flags that deserve a warning


def predict_season(
    model: Model, season: Season, as_of: date | None = None, level: float = LEVEL
) -> Prediction:
    """Use what was known on `as_of`, or else today. A refusal is raised as an `InputError`."""
    check_crop(model, season)
    if not season.has("sentinel2"):
        raise InputError("It has no imagery. Run download_eo or import_scenes.")
    sources = modality_sources(season)
    _check_sources(model, sources)
    expected = model.calendar.harvest(season.crop, season.seeding_date, season.southern)
    day = cutoff_date(min(as_of or date.max, date.today()), season.harvest_date, expected)
    field = load_field(season, model.estimator.modalities, day)
    (estimate,) = model.estimate(field, [day], level)
    if estimate is None:
        raise InputError(
            f"It has no clear scene from seeding on {season.seeding_date} to {day or 'harvest'}, "
            "or none before the crop was far advanced."
        )
    needed = model.estimator.required_modalities(estimate.horizon)
    absent = sorted(name for name in needed if name not in sources)
    if missing := [name for name in absent if name not in model.metadata.dispensable]:
        raise InputError(f"The model needs {' and '.join(missing)}. Run download_eo.")

    planes = np.full((len(estimate.bands), field.mask.size), np.nan, np.float32)
    planes[:, estimate.indices] = list(estimate.bands.values())
    bands = dict(zip(estimate.bands, planes.reshape(-1, *field.mask.shape), strict=True))
    basis = model.metadata.moisture[season.crop]
    tags = {"crop": season.crop, "year": season.year, "moisture_basis": basis, "level": level}
    tags |= {"as_of": day} if day else {}
    tags |= {"simulated": "yes"} if season.simulated or model.metadata.simulated else {}
    tags["attribution"] = credits_of([season], ["sentinel2", *needed])
    units = dict.fromkeys(IN_TONNES, "t/ha")
    raster = Raster(season.grid, bands, units, {key: str(value) for key, value in tags.items()})

    mean = float(estimate.bands["yield"].mean(dtype=float))
    means = {"": mean, "_lower": max(mean - estimate.margin, 0), "_upper": mean + estimate.margin}
    validation = estimate.validation
    alerts = [f"no interval: {estimate.no_interval}"] if estimate.no_interval else []
    summary = {
        "model": model.config.model,
        "as_of": day,
        "level": level,
        "area_ha": season.area_ha,
        **{f"mean{suffix}": value for suffix, value in means.items()},
        **{f"tonnes{suffix}": value * season.area_ha for suffix, value in means.items()},
        "moisture_basis": basis,
        "scenes": len(estimate.scenes),
        "last_scene": estimate.scenes[-1].item(),
        "flags": [
            *_model_flags(model, season, validation, alerts),
            *_imagery_flags(estimate, day or season.harvest_date, int(field.mask.sum())),
            *(f"made without {name}" for name in absent),
        ],
        "skill": validation and validation.metrics | {"summary": validation.summary},
    }
    return Prediction(raster, summary, alerts)


def check_crop(model: Model, season: Season) -> None:
    if season.crop not in model.metadata.years:
        known = ", ".join(model.metadata.years)
        raise InputError(f"The model has never seen {season.crop}; it knows {known}.")
    if model.calendar.is_off_season(season.crop, season.seeding_date, season.southern):
        raise InputError(
            f"The model has never seen {season.crop} sown at that time of year. Check the seeding "
            "dates, also the assumed ones of the training seasons."
        )


def _check_sources(model: Model, sources: dict[str, str]) -> None:
    for name, source in sources.items():
        trained = required_source(model, name)
        if trained and source_convention(name, trained) != source_convention(name, source):
            raise InputError(
                f"The model learnt from {name} of {trained}, and this season's is of {source}, "
                f"which does not mean the same. Fetch that source, or train without {name}."
            )


def required_source(model: Model, modality: str) -> str | None:
    """None if any will do. Simulated inputs imitate no source in particular."""
    source = model.metadata.sources.get(modality)
    return None if source == "simulated" else source


def _model_flags(
    model: Model, season: Season, validation: Validation | None, alerts: list[str]
) -> Iterator[str]:
    metadata = model.metadata
    if metadata.simulated and not season.simulated:
        yield "the model learnt from simulated data"
    if metadata.seasons.get(season.id) == grid_corner(season.grid):
        yield "the model was trained on this season"
    if place_name(season.country, season.region) not in metadata.places:
        yield "unseen region"
    yield from alerts
    if validation and not validation.beats_average:
        yield "at this point of the season the model does not beat the crop average"


def _imagery_flags(estimate: FieldEstimate, day: date | None, pixels: int) -> Iterator[str]:
    if len(estimate.scenes) < FEW_SCENES:
        yield f"too few clear scenes ({len(estimate.scenes)})"
    if day and (day - (last := estimate.scenes[-1].item())).days > STALE_DAYS:
        yield f"rests on scenes up to {last}, after which there is a long gap"
    if (unseen := 1 - len(estimate.indices) / pixels) > UNSEEN_SHARE:
        yield f"{unseen:.0%} of the field was never seen clear, and counts as the rest"
    if (novel := np.mean(estimate.bands["novelty"] > 1)) > NOVEL_SHARE:
        yield f"{novel:.0%} of the field lies outside the training data"
