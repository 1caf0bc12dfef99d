"""What the pack reports on each field. All figures are metric, and converted only for display."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from ...common import progress
from ...common.display_units import DisplayUnits
from ...common.pixel_statistics import finite_mean
from ...farm.cube import growing_scenes
from ...farm.season import Season
from ...gis.rasters import Raster, read_raster
from ..fields import WELL_COVERED, GriddedField
from ..yield_pattern import MIN_CLEAR_SHARE
from ..yield_raster import crop_of, in_tonnes, moisture_of

HARVESTED, PREDICTED, ESTIMATED, MAPPED = "Harvested", "Predicted", "Estimated", "Mapped"
SIMULATED = "These figures rest on simulated data."
# Cleaning rules whose names would mean little to a client.
_PLAIN_REASONS = {
    "position": "No valid position",
    "time": "Faulty time",
    "moisture": "Faulty moisture",
    "standing": "Standing still",
    "crop_maximum": "Impossibly high",
    "three_sigma": "Extreme yield",
    "turn": "Turning",
    "pass_start": "Start of a pass",  # nosec B105
    "pass_end": "End of a pass",  # nosec B105
    "speed": "Too slow or fast",
    "overlap": "Cut twice",
    "local_outlier": "Unlike its neighbours",
}


@dataclass(frozen=True)
class FieldMap:
    kind: str
    raster: Raster  # t/ha, with nothing beyond the field
    units: DisplayUnits
    hectares: float  # the area that the total refers to
    tonnes: float
    interval: tuple[float, float] | None = None  # of the tonnes
    level: float | None = None
    remark: str = ""  # where the figures come from
    skill: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def mean(self) -> float:
        return self.tonnes / self.hectares

    @property
    def spread(self) -> list[float]:
        """The 10th and 90th percentile of the pixels."""
        return np.nanpercentile(self.raster.first, [10, 90]).tolist()


@dataclass(frozen=True)
class NdviCurve:
    dates: np.ndarray
    low: np.ndarray  # NDVI: the field's 10th percentile, mean and 90th percentile
    mean: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class FieldSummary:
    field: GriddedField
    year: int | None = None
    maps: Sequence[FieldMap] = ()
    seeding_date: date | None = None
    harvest_date: date | None = None
    curve: NdviCurve | None = None
    points: int = 0
    removed: Sequence[tuple[str, int]] = ()  # (reason, points), the largest first
    notices: Sequence[str] = ()
    credits: Sequence[str] = ()

    @property
    def crop(self) -> str:
        return self.field.crop.name.capitalize() if self.field.crop else ""

    @property
    def season(self) -> str:
        return f"{self.crop} {self.year or ''}".strip()


def empty_summary(season: Season) -> FieldSummary:
    """A season's dates, curve and sources, without a map."""
    field = GriddedField.from_season(season)
    used = ["sentinel2", *(["weather", "soil", "terrain"] if season.has("prediction") else [])]
    return FieldSummary(
        field=field,
        year=season.year,
        seeding_date=None if season.seeding_assumed else season.seeding_date,
        harvest_date=season.harvest_date,
        curve=_curve(season, field.inside),
        notices=[SIMULATED] if season.simulated else [],
        credits=[season.record(product).get("attribution", "") for product in used],
    )


def summarise_season(season: Season, unit: str) -> FieldSummary:
    """A season with its harvest map and its prediction, where it has them."""
    summary = empty_summary(season)
    if season.has("yield"):
        summary = _with_harvest(summary, season, unit)
    if season.has("prediction"):
        summary = _with_prediction(summary, season, unit)
    return summary


def with_map(summary: FieldSummary, part: Raster, unit: str) -> FieldSummary:
    """Add a raster from any program, already clipped to the field, as the only map."""
    field = replace(summary.field, crop=crop_of(part) or summary.field.crop)
    raster = in_tonnes(part, field.crop)
    cover = field.cover(raster.first)
    hectares = field.hectares * (cover if cover < WELL_COVERED else 1)
    units = DisplayUnits(unit, field.crop, moisture_of(part, field.crop))
    tonnes = {name: finite_mean(values) * hectares for name, values in raster.bands.items()}
    field_map = FieldMap(MAPPED, raster, units, hectares, tonnes["yield"])
    if part.tags.get("method") == "distributed":
        weighed = float(np.nansum(raster.first, dtype=float)) * raster.grid.size**2 / 10_000
        remark = part.tags.get("description", "")
        field_map = replace(field_map, kind=ESTIMATED, tonnes=weighed, remark=remark)
    elif np.isfinite([tonnes.get("lower", np.nan), tonnes.get("upper", np.nan)]).all():
        remark = "The range adds up the pixels' own intervals, so it errs on the wide side."
        interval = tonnes["lower"], tonnes["upper"]
        field_map = replace(field_map, kind=PREDICTED, interval=interval, remark=remark)
    year, simulated = part.tags.get("year", ""), [SIMULATED] * ("simulated" in part.tags)
    return replace(
        summary,
        field=field,
        year=summary.year or (int(year) if year.isdecimal() else None),
        maps=[field_map],
        notices=list(dict.fromkeys([*summary.notices, *simulated, *_partial("map", cover)])),
        credits=summary.credits or [part.tags.get("attribution", "")],
    )


def _with_harvest(summary: FieldSummary, season: Season, unit: str) -> FieldSummary:
    record, raster = season.record("yield"), _read_clipped(summary.field, season, "yield")
    if raster is None:
        return summary
    share = record.get("logged_share") or summary.field.cover(raster.first)
    # If the map was not scaled to the weighed total, that is mistyped or belongs to other ground.
    weighed = record["weighed_tonnes"] if record.get("scale_factor") else None
    share = 1 if weighed or share >= WELL_COVERED else share
    hectares = season.area_ha * share
    field_map = FieldMap(
        HARVESTED,
        raster,
        DisplayUnits.for_stored(unit, summary.field.crop, record.get("moisture_basis")),
        hectares,
        weighed or finite_mean(raster.first) * hectares,
        remark="The harvest total is the weighed one."
        if weighed
        else "The harvest is the combine's own measurement, not scaled to a weighed total.",
    )
    notices = _partial("harvest map", share)
    if record.get("weighed_tonnes") and not weighed and share == 1:
        notices.append("The weighed total does not fit this map, and was not used.")
    if season.review.label == "bad":
        notices.append("This yield map was judged unreliable. Read it with care.")
    removed = sorted((record.get("removed") or {}).items(), key=lambda pair: -pair[1])
    return replace(
        summary,
        maps=[*summary.maps, field_map],
        points=record.get("points") or 0,
        removed=[(_plain(reason), count) for reason, count in removed if count],
        notices=[*summary.notices, *notices],
    )


def _with_prediction(summary: FieldSummary, season: Season, unit: str) -> FieldSummary:
    record, raster = season.record("prediction"), _read_clipped(summary.field, season, "prediction")
    if raster is None or not record:
        return summary
    crop = read_raster(season.path("prediction")).tags.get("crop", season.crop)
    if crop != season.crop or not np.isclose(record["area_ha"], season.area_ha):
        progress.warn(f"{season.id} has changed since its prediction, which is left out.")
        return summary
    interval = record.get("tonnes_lower"), record.get("tonnes_upper")
    as_of = record.get("as_of")
    field_map = FieldMap(
        PREDICTED,
        raster,
        DisplayUnits.for_stored(unit, summary.field.crop, record.get("moisture_basis")),
        record["area_ha"],
        record["tonnes"],
        None if None in interval else interval,  # type: ignore[arg-type]
        record.get("level"),
        f"The prediction uses data up to {day_text(date.fromisoformat(as_of))}." if as_of else "",
        record.get("skill") or {},
    )
    flags = "; ".join(record.get("flags", []))
    notices = [*summary.notices, *([f"About the prediction: {flags}."] if flags else [])]
    return replace(summary, maps=[*summary.maps, field_map], notices=notices)


def day_text(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _read_clipped(field: GriddedField, season: Season, product: Any) -> Raster | None:
    """A season's map clipped to the field, without its tags, which may name other clients."""
    stored = read_raster(season.path(product), season.grid)
    bands = {"yield": stored.first} | {
        name: values for name, values in stored.bands.items() if name in ("lower", "upper")
    }
    bands = {name: np.where(field.inside, values, np.nan) for name, values in bands.items()}
    return Raster(season.grid, bands) if np.isfinite(bands["yield"]).any() else None


def _plain(reason: str) -> str:
    return _PLAIN_REASONS.get(reason) or reason.replace("_", " ").capitalize()


def _partial(name: str, share: float) -> list[str]:
    text = f"The {name} covers {share:.0%} of the field. Its yield and total refer to that part."
    return [text] if share < WELL_COVERED else []


def _curve(season: Season, inside: np.ndarray) -> NdviCurve | None:
    scenes = growing_scenes(season)
    ndvi = np.where(scenes.clear[:, inside], scenes.values("NDVI")[:, inside], np.nan)
    seen = np.isfinite(ndvi).mean(axis=1) >= MIN_CLEAR_SHARE
    if seen.sum() < 2:
        return None
    low, high = np.nanpercentile(ndvi[seen], [10, 90], axis=1)
    return NdviCurve(scenes.dates[seen], low, np.nanmean(ndvi[seen], axis=1), high)
