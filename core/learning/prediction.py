"""One season's prediction: a raster, and the field's figures with what to beware of."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..farm.season import Season, credits_of
from ..gis.rasters import Raster
from .data.crop_calendar import last_day
from .data.labelled_season import place_name
from .data.loader import meaning, observe, sources_of
from .models.metadata import corner_of
from .trained_model import STALE_DAYS, Estimate, Model

LEVEL = 0.9
FEW_SCENES = 4
# Shares of a field's pixels from which it is flagged.
UNSEEN_SHARE, NOVEL_SHARE = 0.05, 0.25
NO_INTERVAL = "no interval"
IN_TONNES = ("yield", "lower", "upper")


@dataclass(frozen=True)
class Prediction:
    raster: Raster
    summary: dict[str, Any]


def predict_season(
    model: Model, season: Season, as_of: date | None = None, level: float = LEVEL
) -> Prediction:
    """From what was known on `as_of`, or else today. An `InputError` says why it is refused."""
    check_crop(model, season)
    if not season.has("sentinel2"):
        raise InputError("It has no imagery. Run download_eo or import_scenes.")
    sources = sources_of(season)
    _check_meanings(model, sources)
    day = _known_until(model, season, as_of)
    field = observe(season, model.estimator.modalities, day)
    (estimate,) = model.estimate(field, [day], level)
    if estimate is None:
        raise InputError(
            f"It has no clear scene from seeding on {season.seeding_date} to {day or 'harvest'}, "
            "or none before the crop was far advanced."
        )
    needed = model.estimator.needs(estimate.outlook)
    absent = sorted(name for name in needed if name not in sources)
    if vital := [name for name in absent if name not in model.experience.dispensable]:
        raise InputError(f"The model needs {' and '.join(vital)}. Run download_eo.")

    planes = np.full((len(estimate.bands), field.mask.size), np.nan, np.float32)
    planes[:, estimate.places] = list(estimate.bands.values())
    bands = dict(zip(estimate.bands, planes.reshape(-1, *field.mask.shape), strict=True))
    basis = model.experience.moisture[season.crop]
    tags = {"crop": season.crop, "year": season.year, "moisture_basis": basis, "level": level}
    tags |= {"as_of": day} if day else {}
    tags |= {"simulated": "yes"} if season.simulated or model.experience.simulated else {}
    tags["attribution"] = credits_of([season], ["sentinel2", *needed])
    units = dict.fromkeys(IN_TONNES, "t/ha")
    raster = Raster(season.grid, bands, units, {name: str(each) for name, each in tags.items()})

    mean = float(estimate.bands["yield"].mean(dtype=float))
    means = {"": mean, "_lower": max(mean - estimate.margin, 0), "_upper": mean + estimate.margin}
    validation = estimate.validation
    summary = {
        "model": model.recipe.model,
        "as_of": day,
        "level": level,
        "area_ha": season.area_ha,
        **{f"mean{suffix}": each for suffix, each in means.items()},
        **{f"tonnes{suffix}": each * season.area_ha for suffix, each in means.items()},
        "moisture_basis": basis,
        "scenes": len(estimate.scenes),
        "last_scene": estimate.scenes[-1].item(),
        "flags": [
            *_doubts_of_model(model, season, estimate),
            *_doubts_of_imagery(estimate, day or season.harvest_date, int(field.mask.sum())),
            *(f"made without {name}" for name in absent),
        ],
        "skill": validation and validation.scores | {"summary": validation.summary},
    }
    return Prediction(raster, summary)


def _known_until(model: Model, season: Season, as_of: date | None) -> date | None:
    expected = model.calendar.harvest(season.crop, season.seeding_date, season.southern)
    return last_day(min(as_of or date.max, date.today()), season.harvest_date, expected)


def check_crop(model: Model, season: Season) -> None:
    if season.crop not in model.experience.years:
        known = ", ".join(model.experience.years)
        raise InputError(f"The model has never seen {season.crop}; it knows {known}.")
    if model.calendar.is_unlike(season.crop, season.seeding_date, season.southern):
        raise InputError(
            f"The model has never seen {season.crop} sown at that time of year. Check the seeding "
            "dates, also the assumed ones of the training seasons."
        )


def _check_meanings(model: Model, sources: dict[str, str]) -> None:
    for name, own in sources.items():
        trained = required_source(model, name)
        if trained and meaning(name, trained) != meaning(name, own):
            raise InputError(
                f"The model learnt from {name} of {trained}, and this season's is of {own}, which "
                f"does not mean the same. Fetch that source, or train without {name}."
            )


def required_source(model: Model, modality: str) -> str | None:
    """Simulated inputs imitate no source in particular."""
    source = model.experience.sources.get(modality)
    return None if source == "simulated" else source


def _doubts_of_model(model: Model, season: Season, estimate: Estimate) -> Iterator[str]:
    experience, validation = model.experience, estimate.validation
    if experience.simulated and not season.simulated:
        yield "the model learnt from simulated data"
    if experience.seasons.get(season.id) == corner_of(season.grid):
        yield "the model was trained on this season"
    if place_name(season.country, season.region) not in experience.places:
        yield "unseen region"
    if estimate.no_interval:
        yield f"{NO_INTERVAL}: {estimate.no_interval}"
    if validation and not validation.beats_average:
        yield "at this point of the season the model does not beat the crop average"


def _doubts_of_imagery(estimate: Estimate, day: date | None, pixels: int) -> Iterator[str]:
    if len(estimate.scenes) < FEW_SCENES:
        yield f"too few clear scenes ({len(estimate.scenes)})"
    if day and (day - (last := estimate.scenes[-1].item())).days > STALE_DAYS:
        yield f"rests on scenes up to {last}, after which there is a long gap"
    if (unseen := 1 - len(estimate.places) / pixels) > UNSEEN_SHARE:
        yield f"{unseen:.0%} of the field was never seen clear, and counts as the rest"
    if (novel := np.mean(estimate.bands["novelty"] > 1)) > NOVEL_SHARE:
        yield f"{novel:.0%} of the field lies outside the training data"
