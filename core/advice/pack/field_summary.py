"""What the pack reports on each field. All figures are metric, at the pack's moisture basis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from ...common.crops import find_crop
from ...common.moisture import at_moisture
from ...common.pixel_statistics import finite_mean
from ...common.scenes import MIN_CLEAR_SHARE
from ...common.screening import screened_clear
from ...farm.cube import growing_scenes
from ...farm.forecasts import Forecast, forecast_series, forecast_to_report
from ...farm.geometry import cropped_share
from ...farm.history import Holding
from ...farm.season import Season
from ...farm.visits import Scouting, scouting_of
from ...farm.weighed import credible_tonnes, is_scaled_to, weighed_tonnes
from ...gis.rasters import Raster, read_raster
from ...reporting.language import day_text, number, percent, tr
from ...reporting.units import ReportUnits, crop_name, year_name
from ..fields import WELL_COVERED, GriddedField
from ..yield_raster import crop_of, in_tonnes, moisture_of
from .display import Display
from .field_total import ESTIMATED, HARVESTED, MAPPED, PREDICTED, WEIGHED, FieldMap, FieldTotal
from .wording import (
    OTHER_RULES,
    REASONS,
    SIMULATED,
    basis_texts,
    credit_text,
    flag_texts,
    skill_text,
)


@dataclass(frozen=True)
class DatedForecast:
    day: date
    mean: float  # t/ha of the whole field
    lower: float | None
    upper: float | None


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
    simulated: bool = False
    field_id: str = ""  # what a farm's seasons on one piece of land share
    forecasts: Sequence[DatedForecast] = ()  # by day, up to the one that is reported
    last_scene: date | None = None
    scouting: Scouting | None = None

    @property
    def maps(self) -> list[FieldMap]:
        return [total for total in self.totals if isinstance(total, FieldMap)]

    @property
    def crop(self) -> str:
        return crop_name(self.field.crop)

    @property
    def year_name(self) -> str:
        return year_name(self.field.crop, self.year, southern=self.field.southern)

    @property
    def season(self) -> str:
        return f"{self.crop} {self.year_name}".strip()

    @property
    def remarks(self) -> list[str]:
        return [text for total in self.totals for text in total.remarks]

    @property
    def as_of(self) -> date | None:
        return self.forecasts[-1].day if self.forecasts else None

    @property
    def change(self) -> float | None:
        """Of the predicted t/ha since the forecast before."""
        return self.forecasts[-1].mean - self.forecasts[-2].mean if self.forecasts[1:] else None


def by_field(summaries: Sequence[FieldSummary]) -> list[list[FieldSummary]]:
    """Each field's seasons in their order."""
    fields: dict[object, list[FieldSummary]] = {}
    for index, summary in enumerate(summaries):
        fields.setdefault(summary.field_id or index, []).append(summary)
    return [
        sorted(seasons, key=lambda summary: (summary.year or 0, summary.harvest_date or date.max))
        for seasons in fields.values()
    ]


def credits_of(summaries: Sequence[FieldSummary]) -> list[str]:
    credits = dict.fromkeys(text for summary in summaries for text in summary.credits if text)
    return list(map(credit_text, credits))


def empty_summary(holding: Holding, until: date | None = None) -> FieldSummary:
    """A season's dates, curve and sources, without a map."""
    season, field = holding.season, GriddedField.from_holding(holding)
    trimmed = tr(
        "Another season has the rest of this field. The figures are for {share} of it.",
        share=percent(holding.share),
    )
    used = ["sentinel2", *(["weather", "soil", "terrain"] if season.has("prediction") else [])]
    curve = _curve(season, field.inside, until)
    return FieldSummary(
        field=field,
        year=season.year,
        seeding_date=None if season.seeding_assumed else season.seeding_date,
        harvest_date=_known_harvest(season),
        curve=curve,
        notices=[tr(SIMULATED)] * season.simulated + [trimmed] * (holding.share < 1),
        credits=[season.record(product).get("attribution", "") for product in used],
        simulated=season.simulated,
        field_id=season.field_id,
        last_scene=curve.dates[-1].item() if curve else None,
    )


def summarise_season(holding: Holding, display: Display, as_of: date | None) -> FieldSummary:
    """A season with its harvest map or weighed total, and its prediction, where it has them."""
    season, forecast = holding.season, forecast_to_report(holding.season, as_of)
    # The curve of a standing crop ends where the forecast's knowledge does.
    until = None
    if forecast and forecast.as_of and not season.has("yield"):
        last_scene = forecast.record.get("last_scene", forecast.as_of)
        until = date.fromisoformat(str(last_scene or season.seeding_date))
    summary = empty_summary(holding, until)
    if season.has("yield") and (raster := _read_clipped(summary.field, season.path("yield"))):
        summary = _with_harvest(summary, holding, raster, display)
    elif tonnes := credible_tonnes(season):
        total = FieldTotal(
            kind=HARVESTED,
            basis=WEIGHED,
            units=display.units_of_farm(summary.field.crop, None),
            hectares=season.area_ha * holding.share,
            tonnes=tonnes * holding.share,
            remarks=[tr("The harvest was weighed, and has no yield map.")],
        )
        summary = replace(summary, totals=[total.at_basis()])
    else:
        summary = replace(summary, scouting=scouting_of(season, as_of))
    if forecast:
        summary = _with_prediction(summary, holding, forecast, display)
    return summary


def with_map(summary: FieldSummary, part: Raster, display: Display) -> FieldSummary:
    """Add a raster from any program, already clipped to the field, as the only map."""
    field = replace(summary.field, crop=crop_of(part) or summary.field.crop)
    raster = in_tonnes(part, field.crop)
    cover = field.cover(raster.first)
    share = cover if cover < WELL_COVERED else 1
    hectares = field.cropped_hectares(part) * share
    tonnes = {name: finite_mean(values) * hectares for name, values in raster.bands.items()}
    field_map = FieldMap(
        kind=MAPPED,
        basis=MAPPED,
        raster=raster,
        units=display.units(field.crop, moisture_of(part, field.crop)),
        hectares=hectares,
        tonnes=tonnes["yield"],
        mapped_share=share,
    )
    if part.tags.get("method") == "distributed":
        weighed = float(np.nansum(raster.first, dtype=float)) * raster.grid.size**2 / 10_000
        remark = tr(
            "The weighed total is spread over the field by satellite images. The map is not "
            "measured yield."
        )
        field_map = replace(
            field_map, kind=ESTIMATED, basis=WEIGHED, tonnes=weighed, remarks=[remark]
        )
    elif np.isfinite([tonnes.get("lower", np.nan), tonnes.get("upper", np.nan)]).all():
        remark = tr("The range adds up those of all spots on the map, so it errs on the wide side.")
        interval = tonnes["lower"], tonnes["upper"]
        field_map = replace(
            field_map, kind=PREDICTED, basis=PREDICTED, interval=interval, remarks=[remark]
        )
    year, simulated = part.tags.get("year", ""), summary.simulated or "simulated" in part.tags
    notices = [*summary.notices, *[tr(SIMULATED)] * simulated, *_partial(cover)]
    return replace(
        summary,
        field=field,
        year=summary.year or (int(year) if year.isdecimal() else None),
        totals=[field_map.at_basis()],
        notices=list(dict.fromkeys(notices)),
        credits=summary.credits or [part.tags.get("attribution", "")],
        simulated=simulated,
    )


def _with_harvest(
    summary: FieldSummary, holding: Holding, raster: Raster, display: Display
) -> FieldSummary:
    season, record = holding.season, holding.season.record("yield")
    share = record.get("logged_share") or summary.field.cover(raster.first)
    units = display.units_of_farm(summary.field.crop, record.get("moisture_basis"))
    entered, weighed = weighed_tonnes(season), credible_tonnes(season)
    share = 1 if record.get("scale_factor") or share >= WELL_COVERED else share
    if weighed:
        standard = find_crop(season.crop).standard_moisture
        tonnes = at_moisture(weighed, measured=standard, target=units.stored_moisture or standard)
        hectares = season.area_ha * cropped_share(season)
        text = tr(
            "The map covers {share} of the field. The total is for all of it.", share=percent(share)
        )
        notices = [text] if share < 1 else []
        remarks = [] if notices else [tr("The map is scaled to the weighed total.")]
        if share == 1 and not is_scaled_to(record, weighed):  # It is labelled bad, or has no logs.
            factor = tonnes / hectares / finite_mean(raster.first)
            raster = Raster(raster.grid, {"yield": raster.first * factor})
    else:
        # Grass strips, wet spots and excluded areas within the outline do not count.
        hectares = record.get("mapped_ha") or season.area_ha * share
        tonnes, notices = finite_mean(raster.first) * hectares, _partial(share)
        remarks = [tr("A mapped total is the cleaned map's mean yield times the area.")]
        if entered:
            amount = units.amount_with_unit(entered)
            remarks.append(tr("The weighed total is {amount}.", amount=amount))
            notices.append(tr("The weighed total does not fit this map, and was not used."))
    field_map = FieldMap(
        kind=HARVESTED,
        basis=WEIGHED if weighed else MAPPED,
        raster=raster,
        units=units,
        hectares=hectares * holding.share,
        tonnes=tonnes * holding.share,
        logged=record.get("logged_tonnes") if holding.share == 1 else None,
        mapped_share=share,
    )
    if field_map.logged:
        amount = units.amount_with_unit(field_map.logged)
        remarks.append(tr("The combine logged {amount}.", amount=amount))
    if season.review.label == "bad":
        notices.append(tr("This yield map was judged unreliable. Read it with care."))
    removed, points = Counter[str](), record.get("points") or 0
    for reason, count in (record.get("removed") or {}).items():
        removed += Counter({tr(REASONS.get(reason, OTHER_RULES)): count})
    if removed:
        counts = {"removed": number(removed.total()), "points": number(points)}
        remarks.append(tr("Cleaning removed {removed} of {points} logged points.", **counts))
    return replace(
        summary,
        totals=[replace(field_map, remarks=remarks).at_basis()],
        points=points,
        removed=removed.most_common(),
        notices=[*summary.notices, *notices],
    )


def _with_prediction(
    summary: FieldSummary, holding: Holding, forecast: Forecast, display: Display
) -> FieldSummary:
    if (raster := _read_clipped(summary.field, forecast.raster)) is None:
        return summary
    record, share, skill = forecast.record, holding.share, forecast.record.get("skill") or {}
    units = display.units_of_farm(summary.field.crop, record.get("moisture_basis"))
    hectares, remarks = record["area_ha"] * share, []
    if harvest := next(iter(summary.totals), None):
        # Beside a harvest, it is for the same ground and at the same moisture.
        if summary.maps and harvest.hectares < WELL_COVERED * hectares:
            on_harvest = finite_mean(raster.first[np.isfinite(summary.maps[0].raster.first)])
            share *= np.nan_to_num(on_harvest / finite_mean(raster.first), nan=1)
        share, hectares = share * harvest.hectares / hectares, harvest.hectares
        units = replace(units, basis=harvest.units.moisture)
    if forecast.as_of:
        remarks.append(tr("The prediction is as of {day}.", day=day_text(forecast.as_of)))
    # Beside a harvest map, the curve goes on past the forecast's last scene.
    last_scene = None if summary.maps else record.get("last_scene")
    if last_scene and forecast.as_of:
        seen = day_text(last_scene)
        remarks.append(tr("The last clear satellite image is from {day}.", day=seen))
    remarks += basis_texts(record, units)
    if average := record.get("past_average"):
        remarks.append(
            tr("The field's own past average is {amount}.", amount=units.yield_with_unit(average))
        )
    lower, upper = record.get("tonnes_lower"), record.get("tonnes_upper")
    field_map = FieldMap(
        kind=PREDICTED,
        basis=PREDICTED,
        raster=raster,
        units=units,
        hectares=hectares,
        tonnes=record["tonnes"] * share,
        interval=None if lower is None or upper is None else (lower * share, upper * share),
        level=record.get("level"),
        remarks=[*remarks, skill_text(skill, units)],
        flags=flag_texts(record, units),
        field_error=skill.get("field_rmse"),
        pixel_error=skill.get("pixel_rmse"),
    )
    return replace(
        summary,
        totals=[*summary.totals, field_map.at_basis()],
        notices=[*summary.notices, *field_map.flags],
        forecasts=_through_season(holding.season, forecast, units),
        last_scene=date.fromisoformat(last_scene) if last_scene else summary.last_scene,
    )


def _through_season(season: Season, reported: Forecast, units: ReportUnits) -> list[DatedForecast]:
    """The forecasts that still hold, up to the reported one."""
    if not reported.as_of:
        return []
    by_day = {
        found.as_of: found.record
        for found, holds in forecast_series(season)
        if holds and found.as_of and found.as_of < reported.as_of
    }
    series = []
    for day, record in sorted((by_day | {reported.as_of: reported.record}).items()):
        stored = record.get("moisture_basis") or units.stored_moisture
        factor = at_moisture(1 / record["area_ha"], measured=stored, target=units.moisture)
        ends = (record.get(name) for name in ("tonnes_lower", "tonnes_upper"))
        lower, upper = (None if end is None else end * factor for end in ends)
        series.append(DatedForecast(day, record["tonnes"] * factor, lower, upper))
    return series


def _known_harvest(season: Season) -> date | None:
    """A log or ticket that gives only a year gets the calendar's day, which is no fact to print."""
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


def _partial(share: float) -> list[str]:
    text = tr(
        "The map covers {share} of the field. The figures are for that part.", share=percent(share)
    )
    return [text] if share < WELL_COVERED else []


def _curve(season: Season, inside: np.ndarray, as_of: date | None) -> NdviCurve | None:
    scenes = growing_scenes(season, as_of)
    ndvi = np.where(screened_clear(scenes)[:, inside], scenes.values("NDVI")[:, inside], np.nan)
    seen = np.isfinite(ndvi).mean(axis=1) >= MIN_CLEAR_SHARE
    if seen.sum() < 2:
        return None
    low, high = _row_quantiles(ndvi[seen], [0.1, 0.9])
    return NdviCurve(scenes.dates[seen], low, np.nanmean(ndvi[seen], axis=1), high)


def _row_quantiles(values: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """As `np.nanquantile` along rows, which is slow on a small field."""
    counts = np.isfinite(values).sum(axis=1)
    return np.transpose(
        [
            np.interp(np.multiply(shares, count - 1), np.arange(count), row[:count])
            for row, count in zip(np.sort(values), counts, strict=True)
        ]
    )
