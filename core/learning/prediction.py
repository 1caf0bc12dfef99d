"""Predicting one season: a raster, and a summary with the field's totals and quality flags."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
from shapely.geometry import shape

from ..common.crops import find_crop, known_crop
from ..common.development import observed_seeding
from ..common.errors import InputError
from ..common.lockstep import Steps
from ..common.messages import Remark, data_of
from ..farm.forecast_history import UsedHistory
from ..farm.history import History
from ..farm.omitted_bands import require_bands
from ..farm.season import Season, credits_of
from ..farm.store import Farm
from ..gis.rasters import UNCROPPED_TAG, Raster
from .bands import bands_read_by
from .config import AUTO
from .data.crop_calendar import cutoff_date
from .data.dataset import as_history
from .data.field_data import FieldData
from .data.labelled_season import place_name
from .data.loader import load_field, modality_sources, source_convention
from .features.curve_checks import crop_flags, seeding_flags
from .forecast.cache import PastCache
from .forecast.forecaster import IN_TONNES, FieldForecast, Forecaster
from .forecast.lost_crop import yield_ceiling
from .forecast.past import Past
from .forecast.records import reading_of
from .forecast.track_record import TrackRecord
from .trained_model import STALE_DAYS, FieldEstimate, Model, track_record_of

if TYPE_CHECKING:  # It loads torch.
    from .evaluation.validation import Validation

LEVEL = 0.9
FEW_SCENES = 4
# Shares of a field's pixels from which it is flagged.
UNSEEN_SHARE, NOVEL_SHARE = 0.05, 0.25
NO_SCENE = "no clear scene, so the forecast does not see this season. Run download_eo"
LOST_HARVEST = "its harvest of {year} is left out as lost: check that the total is complete"
NO_MODEL = "Give `typical_yield`, or predict without `model`."


@dataclass(frozen=True)
class Prediction:
    raster: Raster
    summary: dict[str, Any]
    alerts: list[str]  # those of the summary's flags that deserve a warning
    history: UsedHistory


@dataclass(frozen=True)
class EstimateAhead:
    """A model's estimate for a season, made before the rest of its client's past was read."""

    day: date | None
    field: FieldData
    estimate: FieldEstimate | None
    ceiling: np.ndarray | None  # of `yield_ceiling`, which would need the scenes again


def estimate_ahead(
    model: Model, season: Season, as_of: date | None, level: float, past: Past
) -> Steps[EstimateAhead | None]:
    """Also reads the season for `past`, so that its scenes are decoded once for both."""
    labelled = past.seasons[season.id]
    with suppress(InputError):  # `predict_season` will give the reason.
        learner, _, day = plan_forecast(model, season, labelled.due, as_of, None)
        if learner:
            field = load_field(season, learner.estimator.modalities)
            yield
            field.read_scenes()
            yield
            reading_of(labelled, field)
            yield
            (estimate,) = learner.estimate(field, [day], level)
            yield
            ceiling = yield_ceiling(field, labelled.history_day(day))
            return EstimateAhead(day, replace(field), estimate, ceiling)  # The copy has no scenes.
    return None


def predict_season(
    model: Model | TrackRecord | None,
    season: Season,
    as_of: date | None = None,
    level: float = LEVEL,
    past: Past | None = None,
    typical_yield: float | None = None,
    ahead: EstimateAhead | None = None,
) -> Prediction:
    """Use what was known on `as_of`, or else today. A refusal is raised as an `InputError`."""
    find_crop(season.crop)
    if as_of and as_of < season.seeding_date:
        raise InputError(f"It had not been sown by {as_of}. Check `as_of` and its seeding date.")
    past = past or past_of(Farm(season.folder.parent).seasons(), model, always=season)
    labelled, needed, absent, estimate = past.seasons[season.id], [], [], None
    learner, expected, day = plan_forecast(model, season, labelled.due, as_of, typical_yield)
    modalities = learner.estimator.modalities if learner else ()
    find_ceiling = yield_ceiling
    if ahead and ahead.day == day:
        field, estimate, find_ceiling = ahead.field, ahead.estimate, lambda data, day: ahead.ceiling
    else:
        field = load_field(season, modalities, day)
        if learner and labelled.has_imagery:
            (estimate,) = learner.estimate(field, [day], level)
    if learner and estimate:
        needed = list(learner.estimator.required_modalities(estimate.horizon))
        absent = sorted(set(needed) - set(modality_sources(season)))
        if missing := [name for name in absent if name not in learner.metadata.dispensable]:
            raise InputError(f"The model needs {' and '.join(missing)}. Run download_eo.")
    forecaster = Forecaster(
        labelled, field, day, past, model, estimate, typical_yield, find_ceiling
    )
    if not (forecast := forecaster.forecast(level)):
        raise _refusal(learner if not estimate else None, season, day)

    planes = np.full((len(forecast.bands), field.mask.size), np.nan, np.float32)
    planes[:, forecast.indices] = list(forecast.bands.values())
    bands = dict(zip(forecast.bands, planes.reshape(-1, *field.mask.shape), strict=True))
    moisture = find_crop(season.crop).standard_moisture
    moisture = learner.metadata.moisture[season.crop] if learner else moisture
    tags = {"crop": season.crop, "year": season.year, "moisture_basis": moisture, "level": level}
    tags |= {"as_of": day} if day else {}
    tags |= {"simulated": "yes"} if season.simulated or (model and model.simulated) else {}
    tags["attribution"] = credits_of([season], ["sentinel2", *needed])
    if (cropped := past.cropped_share(labelled, forecaster.day)) < 1:
        lon, lat = shape(season.boundary).representative_point().coords[0]
        tags[UNCROPPED_TAG] = f"{lon:.6f},{lat:.6f},{season.area_ha:.4f},{1 - cropped:.5f}"
    units = dict.fromkeys(IN_TONNES, "t/ha")
    raster = Raster(season.grid, bands, units, {key: str(value) for key, value in tags.items()})

    mean = float(forecast.bands["yield"].mean(dtype=float))
    means = {"": mean, "_lower": max(mean - forecast.margin, 0), "_upper": mean + forecast.margin}
    hectares = season.area_ha * cropped
    curve = past.record(labelled).curve.until(forecaster.day)
    scenes = estimate.scenes if estimate else curve.dates
    development = (
        estimate.horizon.development if estimate else past.development(labelled, forecaster.day)
    )
    alerts: list[str] = (
        [Remark(f"no interval: {estimate.no_interval}", "no_interval")]
        if estimate and np.isnan(forecast.margin)
        else []
    )
    alerts += [] if len(scenes) else [Remark(NO_SCENE, "no_scene")]
    validation = estimate.validation if estimate and not forecast.level else None
    summary: dict[str, Any] = {
        "model": learner.config.model if learner else model and "totals",
        "as_of": day,
        "level": level,
        "area_ha": hectares,
        **{f"mean{suffix}": value for suffix, value in means.items()},
        **{f"tonnes{suffix}": value * hectares for suffix, value in means.items()},
        "past_average": past.own_average(labelled, forecaster.day),
        "moisture_basis": moisture,
        "scenes": len(scenes),
        "last_scene": scenes[-1].item() if len(scenes) else None,
        "days_late": development.delay if estimate and development.usual else None,
        "observed_seeding": observed_seeding(curve, season.seeding_date),
        "basis": forecast.basis,
        "level_from": _level_source(forecast),
        "flags": [
            *_model_flags(model, season, validation),
            *alerts,
            *forecast.flags,
            *(
                Remark(LOST_HARVEST.format(year=lost.year), "lost_harvest", year=lost.year)
                for lost in past.lost_harvests(labelled, forecaster.day)
            ),
            *(seeding_flags(curve, season.seeding_date) if season.seeding_assumed else ()),
            *crop_flags(curve, season.crop, expected, development),
            *_imagery_flags(forecast, scenes, day or season.harvest_date, int(field.mask.sum())),
            *(Remark(f"made without {name}", "missing_input") for name in absent),
        ],
        "skill": _skill(forecast, validation),
    }
    summary["remarks"] = {
        "basis": data_of(forecast.basis),
        "flags": [data_of(flag) for flag in summary["flags"]],
    }
    # Plain text from here on, since writers such as NetCDF's refuse a subclass of str.
    summary |= {"basis": str(forecast.basis), "flags": list(map(str, summary["flags"]))}
    ground = [other.id for other in past.on_ground(labelled, forecaster.day)]
    used = [*forecast.maps, *(forecast.level.used if forecast.level else ())]
    is_typical = bool(forecast.level and forecast.level.typical_yield)
    return Prediction(raster, summary, alerts, UsedHistory(used, ground, is_typical))


def plan_forecast(
    model: Model | TrackRecord | None,
    season: Season,
    due: date,
    as_of: date | None,
    typical_yield: float | None,
) -> tuple[Model | None, date, date | None]:
    """The model of maps that serves a season, its expected harvest, and the forecast's day."""
    learner = None
    if isinstance(model, Model) and not does_without(model, season, typical_yield):
        check_crop(learner := model, season)
        require_bands([season], required_bands(model), as_of)
        _check_sources(model, modality_sources(season))
        due = model.calendar.harvest(season.crop, season.seeding_date, season.southern)
    return learner, due, cutoff_date(min(as_of or date.max, date.today()), season.harvest_date, due)


def past_of(
    seasons: Sequence[Season],
    model: Model | TrackRecord | None,
    always: Season | None = None,
    *,
    history: History | None = None,
    cache: PastCache | None = None,
) -> Past:
    """Of a farm's seasons, those that no other has replaced and whose crop is still known."""
    history, track_record = history or History(seasons), track_record_of(model)
    counted = {season.id: season for season in seasons if history.holding(season).share}
    counted |= {always.id: always} if always else {}
    known = [as_history(season) for season in counted.values() if known_crop(season.crop)]
    return Past(known, track_record.records if track_record else (), cache=cache)


def does_without(learner: Model, season: Season, typical_yield: float | None) -> bool:
    """Whether `auto` has seen no map of the crop, whose level is known from elsewhere."""
    if season.crop in learner.crops or learner.config.model != AUTO or not learner.track_record:
        return False
    return bool(season.typical_yield or typical_yield or season.crop in learner.track_record.crops)


def _refusal(learner: Model | None, season: Season, day: date | None) -> InputError:
    if not learner:
        return InputError(
            f"No earlier yield of {season.crop} is known for it or its client. Set "
            "`typical_yield`, add past harvests with add_totals, or give a `model` that has "
            "learnt that crop nearby.",
            needs=("typical_yield",),
        )
    if not season.has("sentinel2"):
        return InputError("It has no imagery. Run download_eo or import_scenes.")
    return InputError(
        f"It has no clear scene from seeding on {season.seeding_date} to {day or 'harvest'}, "
        "or none before the crop was far advanced."
    )


def _level_source(forecast: FieldForecast) -> str:
    if not (level := forecast.level):
        return "model"
    return "typical_yield" if level.typical_yield else "field" if level.of_field else "other_fields"


def _skill(forecast: FieldForecast, validation: "Validation | None") -> dict[str, Any] | None:
    if skill := forecast.skill:
        names = ("field_rmse", "past_average_rmse", "beats_average", "summary")
        return {name: getattr(skill, name) for name in names}
    return validation.metrics | {"summary": validation.summary} if validation else None


def check_crop(model: Model, season: Season) -> None:
    if season.crop not in model.metadata.years:
        known = ", ".join(model.metadata.years)
        raise InputError(f"The model has never seen {season.crop}; it knows {known}. {NO_MODEL}")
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


def required_products(model: Model | TrackRecord | None) -> list[str]:
    sources = model.metadata.sources if isinstance(model, Model) else {}
    return ["sentinel2", *sources.keys() - {"coordinates"}]


def required_bands(model: Model | TrackRecord | None) -> list[str]:
    return bands_read_by([model.config.model] if isinstance(model, Model) else [])


def required_source(model: Model | TrackRecord | None, modality: str) -> str | None:
    """None if any will do. Simulated inputs imitate no source in particular."""
    source = model.metadata.sources.get(modality) if isinstance(model, Model) else None
    return None if source == "simulated" else source


def _model_flags(
    model: Model | TrackRecord | None, season: Season, validation: "Validation | None"
) -> Iterator[str]:
    if model and model.simulated and not season.simulated:
        yield Remark("the model learnt from simulated data", "simulated_model")
    if isinstance(model, Model):
        if model.metadata.has_season(season.id, season.grid):
            yield Remark("the model was trained on this season", "trained_on")
        if place_name(season.country, season.region) not in model.metadata.places:
            yield Remark("unseen client", "unseen_region")
    if validation and not validation.beats_average:
        text = "at this point of the season the model does not beat the crop average"
        yield Remark(text, "no_skill")


def _imagery_flags(
    forecast: FieldForecast, scenes: np.ndarray, day: date | None, pixels: int
) -> Iterator[str]:
    if 0 < len(scenes) < FEW_SCENES:
        yield Remark(f"too few clear scenes ({len(scenes)})", "few_scenes", count=len(scenes))
    if day and len(scenes) and (day - (last := scenes[-1].item())).days > STALE_DAYS:
        text = f"rests on scenes up to {last}, after which there is a long gap"
        yield Remark(text, "long_gap", day=last)
    if (unseen := 1 - len(forecast.indices) / pixels) > UNSEEN_SHARE:
        text = f"{unseen:.0%} of the field was never seen clear, and counts as the rest"
        yield Remark(text, "never_seen", share=unseen)
    if (novel := np.mean(forecast.bands["novelty"] > 1)) > NOVEL_SHARE:
        yield Remark(f"{novel:.0%} of the field lies outside the training data", "novel")
