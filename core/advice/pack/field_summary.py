"""What the pack reports on each field. All figures are metric, and converted only for display."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ...common.display_units import DisplayUnits
from ...common.pixel_statistics import finite_mean
from ...common.yield_pattern import MIN_CLEAR_SHARE
from ...farm.cube import growing_scenes
from ...farm.forecasts import Forecast, forecast_to_report
from ...farm.history import Holding
from ...farm.season import Season
from ...farm.weighed import weighed_tonnes
from ...gis.rasters import Raster, read_raster
from ..fields import WELL_COVERED, GriddedField
from ..yield_raster import crop_of, in_tonnes, moisture_of

HARVESTED, PREDICTED, ESTIMATED, MAPPED = "Harvested", "Predicted", "Estimated", "Mapped"
WEIGHED = "Weighed"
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


@dataclass(frozen=True, kw_only=True)
class FieldTotal:
    kind: str
    basis: str  # what the total is: MAPPED, WEIGHED or PREDICTED
    units: DisplayUnits
    hectares: float  # the area that the total refers to
    tonnes: float
    interval: tuple[float, float] | None = None  # of the tonnes
    level: float | None = None
    logged: float | None = None  # the tonnes that the combine recorded
    remark: str = ""  # where the figures come from
    skill: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def mean(self) -> float:
        return self.tonnes / self.hectares


@dataclass(frozen=True, kw_only=True)
class FieldMap(FieldTotal):
    raster: Raster  # t/ha, with nothing beyond the field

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
    totals: Sequence[FieldTotal] = ()
    seeding_date: date | None = None
    harvest_date: date | None = None
    curve: NdviCurve | None = None
    points: int = 0
    removed: Sequence[tuple[str, int]] = ()  # (reason, points), the largest first
    notices: Sequence[str] = ()
    credits: Sequence[str] = ()

    @property
    def maps(self) -> list[FieldMap]:
        return [total for total in self.totals if isinstance(total, FieldMap)]

    @property
    def crop(self) -> str:
        return self.field.crop.name.capitalize() if self.field.crop else ""

    @property
    def season(self) -> str:
        return f"{self.crop} {self.year or ''}".strip()


def empty_summary(holding: Holding) -> FieldSummary:
    """A season's dates, curve and sources, without a map."""
    season, field = holding.season, GriddedField.from_holding(holding)
    trimmed = (
        f"Another season has the rest of this field. The figures are for {holding.share:.0%} of it."
    )
    used = ["sentinel2", *(["weather", "soil", "terrain"] if season.has("prediction") else [])]
    return FieldSummary(
        field=field,
        year=season.year,
        seeding_date=None if season.seeding_assumed else season.seeding_date,
        harvest_date=_known_harvest(season),
        curve=_curve(season, field.inside),
        notices=[SIMULATED] * season.simulated + [trimmed] * (holding.share < 1),
        credits=[season.record(product).get("attribution", "") for product in used],
    )


def summarise_season(holding: Holding, unit: str, as_of: date | None) -> FieldSummary:
    """A season with its harvest map or weighed total, and its prediction, where it has them."""
    summary, season = empty_summary(holding), holding.season
    if season.has("yield") and (raster := _read_clipped(summary.field, season.path("yield"))):
        summary = _with_harvest(summary, holding, raster, unit)
    elif tonnes := weighed_tonnes(season):
        total = FieldTotal(
            kind=HARVESTED,
            basis=WEIGHED,
            units=DisplayUnits.for_stored(unit, summary.field.crop, None),
            hectares=season.area_ha * holding.share,
            tonnes=tonnes * holding.share,
            remark="The harvest was weighed, and has no yield map.",
        )
        summary = replace(summary, totals=[total])
    if forecast := forecast_to_report(season, as_of):
        summary = _with_prediction(summary, forecast, holding.share, unit)
    return summary


def with_map(summary: FieldSummary, part: Raster, unit: str) -> FieldSummary:
    """Add a raster from any program, already clipped to the field, as the only map."""
    field = replace(summary.field, crop=crop_of(part) or summary.field.crop)
    raster = in_tonnes(part, field.crop)
    cover = field.cover(raster.first)
    hectares = field.hectares * (cover if cover < WELL_COVERED else 1)
    units = DisplayUnits(unit, field.crop, moisture_of(part, field.crop))
    tonnes = {name: finite_mean(values) * hectares for name, values in raster.bands.items()}
    field_map = FieldMap(
        kind=MAPPED,
        basis=MAPPED,
        raster=raster,
        units=units,
        hectares=hectares,
        tonnes=tonnes["yield"],
    )
    if part.tags.get("method") == "distributed":
        weighed = float(np.nansum(raster.first, dtype=float)) * raster.grid.size**2 / 10_000
        remark = part.tags.get("description", "")
        field_map = replace(field_map, kind=ESTIMATED, basis=WEIGHED, tonnes=weighed, remark=remark)
    elif np.isfinite([tonnes.get("lower", np.nan), tonnes.get("upper", np.nan)]).all():
        remark = "The range adds up the pixels' own intervals, so it errs on the wide side."
        interval = tonnes["lower"], tonnes["upper"]
        field_map = replace(
            field_map, kind=PREDICTED, basis=PREDICTED, interval=interval, remark=remark
        )
    year, simulated = part.tags.get("year", ""), [SIMULATED] * ("simulated" in part.tags)
    return replace(
        summary,
        field=field,
        year=summary.year or (int(year) if year.isdecimal() else None),
        totals=[field_map],
        notices=list(dict.fromkeys([*summary.notices, *simulated, *_partial("map", cover)])),
        credits=summary.credits or [part.tags.get("attribution", "")],
    )


def _with_harvest(
    summary: FieldSummary, holding: Holding, raster: Raster, unit: str
) -> FieldSummary:
    season, record = holding.season, holding.season.record("yield")
    share = record.get("logged_share") or summary.field.cover(raster.first)
    # If the map was not scaled to the weighed total, that is mistyped or belongs to other ground.
    weighed = record["weighed_tonnes"] if record.get("scale_factor") else None
    share = 1 if weighed or share >= WELL_COVERED else share
    hectares = season.area_ha * share * holding.share
    field_map = FieldMap(
        kind=HARVESTED,
        basis=WEIGHED if weighed else MAPPED,
        raster=raster,
        units=DisplayUnits.for_stored(unit, summary.field.crop, record.get("moisture_basis")),
        hectares=hectares,
        tonnes=weighed * holding.share if weighed else finite_mean(raster.first) * hectares,
        logged=record.get("logged_tonnes") if holding.share == 1 else None,
    )
    field_map = replace(field_map, remark=_harvest_remark(field_map, weighed_tonnes(season)))
    notices = _partial("harvest map", share)
    if record.get("weighed_tonnes") and not weighed and share == 1:
        notices.append("The weighed total does not fit this map, and was not used.")
    if season.review.label == "bad":
        notices.append("This yield map was judged unreliable. Read it with care.")
    removed = sorted((record.get("removed") or {}).items(), key=lambda pair: -pair[1])
    return replace(
        summary,
        totals=[field_map],
        points=record.get("points") or 0,
        removed=[(_plain(reason), count) for reason, count in removed if count],
        notices=[*summary.notices, *notices],
    )


def _harvest_remark(harvest: FieldMap, weighed: float | None) -> str:
    def amount(tonnes: float) -> str:
        return f"{harvest.units.amount_text(tonnes)} {harvest.units.amount_unit}"

    if harvest.basis == WEIGHED:
        remarks = ["The map is scaled to the weighed total."]
    else:
        remarks = ["The mapped total is the cleaned map's mean yield times the area."]
        remarks.append(
            f"The weighed total is {amount(weighed)}."
            if weighed
            else "The farm holds no weighed total."
        )
    if harvest.logged:
        remarks.append(f"The combine logged {amount(harvest.logged)}.")
    return " ".join(remarks)


def _with_prediction(
    summary: FieldSummary, forecast: Forecast, share: float, unit: str
) -> FieldSummary:
    if (raster := _read_clipped(summary.field, forecast.raster)) is None:
        return summary
    record, as_of = forecast.record, forecast.as_of
    lower, upper = record.get("tonnes_lower"), record.get("tonnes_upper")
    units = DisplayUnits.for_stored(unit, summary.field.crop, record.get("moisture_basis"))
    remarks = [f"The prediction uses data up to {day_text(as_of)}."] if as_of else []
    remarks.append(record.get("basis", ""))
    if average := record.get("past_average"):
        remarks.append(f"The field's own past average is {units.yield_text(average)} {units.unit}.")
    field_map = FieldMap(
        kind=PREDICTED,
        basis=PREDICTED,
        raster=raster,
        units=units,
        hectares=record["area_ha"] * share,
        tonnes=record["tonnes"] * share,
        interval=None if lower is None or upper is None else (lower * share, upper * share),
        level=record.get("level"),
        remark=" ".join(filter(None, remarks)),
        skill=record.get("skill") or {},
    )
    flags = "; ".join(record.get("flags", []))
    notices = [*summary.notices, *([f"About the prediction: {flags}."] if flags else [])]
    return replace(summary, totals=[*summary.totals, field_map], notices=notices)


def day_text(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _known_harvest(season: Season) -> date | None:
    """Tickets that give only a year leave the calendar's day, which is no fact to print."""
    if season.has("yield") or not weighed_tonnes(season):
        return season.harvest_date
    usual = season.calendar.usual_season(season.year, lat=-1 if season.southern else 1)[1]
    return None if season.harvest_date == usual else season.harvest_date


def _read_clipped(field: GriddedField, path: Path) -> Raster | None:
    """A season's map clipped to the field, without its tags, which may name other clients."""
    stored = read_raster(path, field.grid)
    bands = {"yield": stored.first} | {
        name: values for name, values in stored.bands.items() if name in ("lower", "upper")
    }
    bands = {name: np.where(field.inside, values, np.nan) for name, values in bands.items()}
    return Raster(field.grid, bands) if np.isfinite(bands["yield"]).any() else None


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
