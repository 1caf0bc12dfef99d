"""`compare_yield`: a log through the harvest pipeline, without losing what sets its plots apart."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely.geometry import shape

from ..advice.pack.currency import parse_currency, usual_currency
from ..advice.pack.display import Display, country_of, parse_moistures
from ..advice.treatments import MOST_OVERLAP, Coverage, Treatments
from ..advice.trials.comparison import Comparison, Harvest
from ..advice.trials.layout import work_direction
from ..advice.trials.tool import Subject, write_comparison
from ..common import progress
from ..common.errors import InputError
from ..common.text import name_key, some
from ..farm.geometry import excluded_area, outline
from ..farm.history import History
from ..farm.manifest import load_manifest
from ..farm.season import Season
from ..farm.selection import pop_filters, select_seasons
from ..farm.store import Farm
from ..gis.crs import LON_LAT, reproject
from ..harvest import pipeline
from ..harvest.cleaning.settings import CleaningSettings
from ..harvest.columns import as_xy
from ..harvest.ingest.map_refresh import refresh_yield_maps
from ..harvest.ingest.season_maps import part_points
from ..harvest.merging import merge_logs
from ..harvest.moisture import basis_of, has_reading
from ..harvest.neighbours import kd_tree
from ..harvest.point_table import PointTable
from ..harvest.points import harvest_days
from ..harvest.reading.importing import read_harvest
from ..harvest.reading.overrides import TrialOverrides
from .coverage import is_rate, named_column, read_coverage

_VALUATION = ("unit", "price", "input_price", "costs", "output")
# A treatment that failed outright is not scaled up further than this for cleaning.
_LEAST_LEVEL = 0.1


def compare_yield(
    *,
    input: Path | None,
    farm: Path | None,
    treatments: Path | None,
    by: str,
    zones: Path | None,
    zone_column: str | None,
    clean: bool,
    delay: float | None,
    currency: str | None,
    trade_moisture: Sequence[str],
    **given: Any,
) -> dict[str, Any]:
    filters, valuation = pop_filters(given), {name: given.pop(name) for name in _VALUATION}
    design = {name: given.pop(name) for name in ("control", "run_in", "layout")}
    moistures, currency = parse_moistures(trade_moisture), parse_currency(currency)
    if valuation["price"] is None and (valuation["costs"] or valuation["input_price"] is not None):
        raise InputError("`costs` and `input_price` need the crop's `price`.")
    if delay is not None and not clean:
        raise InputError("`delay` is corrected by cleaning. Switch `clean` on, or leave it empty.")
    if input and not farm:
        logged = [name for name, file in ((by, treatments), (zone_column, zones)) if not file]
        layer, subject = _read_log(input, list(filter(None, logged)), filters, given)
        season, settings, boundary = None, CleaningSettings(), None
    elif farm and not input:
        known = Farm.open(farm).seasons()
        history = History(known)
        season = _one_season(history.counted(select_seasons(known, **filters)))
        layer, subject = _read_season(season)
        settings = CleaningSettings.pick(load_manifest(season).settings)
        boundary = None if season.traced else outline(season)
    else:
        raise InputError("Give either a harvester's file as `input`, or a `farm`.")

    settings = settings if delay is None else replace(settings, delay=delay)

    def coverage(path: Path | None, column: str, parameter: str) -> Coverage:
        if path:
            return read_coverage(path, column, parameter, layer.crs)
        names = [name for name in layer if name != "geometry" and layer[name].notna().any()]
        return Coverage(layer.geometry, layer[named_column(names, column, parameter, "The log")])

    applied = coverage(treatments, by, "by")
    as_rates = valuation["input_price"] is not None or is_rate(str(applied.values.name))
    treated, zoned = Treatments.of(applied, is_rate=as_rates), None
    if zones or zone_column:
        zoned = Treatments.of(coverage(zones, zone_column or "zone", "zone_column"))
    points = PointTable.from_layer(layer)
    _refuse_repeats(applied, points.position)
    with progress.stage(0.1, 0.5):
        points = clean_within(points, treated, settings, boundary) if clean else points
    harvest, moisture = to_harvest(points)
    earlier = _earlier(season, history) if season else []
    if season:
        harvest = _as_in_farm(harvest, season, earlier, history)
    # A price is for the crop as it is traded.
    centre = reproject(shapely.Point(np.median(as_xy(harvest.position), 0)), subject.crs, LON_LAT)
    country = country_of([season.country if season else None], [centre])
    units = Display(valuation["unit"], country, moistures).units(subject.crop, moisture)
    harvest = replace(harvest, yields=harvest.yields * units.moisture_factor)
    comparison = Comparison(harvest, treated, straddles=bool(treatments), **design)
    if valuation["price"] is not None:
        currency = currency or usual_currency([country])
    subject = replace(subject, moisture=units.moisture, currency=currency, southern=centre.y < 0)
    sources = [season, *(earlier if comparison.uses_past else [])] if season else []
    holdings = [history.holding(source) for source in sources]
    with progress.stage(0.6, 0.9):
        return write_comparison(comparison, subject, zoned, holdings, is_rate=as_rates, **valuation)


def _refuse_repeats(applied: Coverage, position: np.ndarray) -> None:
    if applied.days is not None and np.ptp(applied.days):
        repeated = (applied.covering(position).groupby("place")["day"].nunique() > 1).mean()
        if repeated > MOST_OVERLAP:
            raise InputError(
                f"`treatments` holds several applications: {repeated:.0%} of its ground was "
                "treated on more than one day. Give only the one that is to be compared."
            )


def clean_within(
    points: PointTable,
    treatments: Treatments,
    settings: CleaningSettings,
    boundary: shapely.Geometry | None = None,
) -> PointTable:
    """Clean with every treatment at one level, or a strip that differs would go as outliers.

    A first cleaning finds where each reading was cut. Nothing is levelled: a step between machines
    or days may be the treatment's, so the comparison models it instead.
    """
    with progress.listening(progress.Listener()):
        first, _ = pipeline.clean([points], settings, boundary)
    is_sound = first.is_kept | first.table["reason"].isin(["local_outlier", "three_sigma"])
    readings = pd.Series(np.where(is_sound, first.column("wet_yield"), np.nan))
    level = readings.groupby(treatments.at(first.position)).transform("median") / readings.median()
    factor = level.fillna(1).clip(lower=_LEAST_LEVEL).to_numpy()
    return pipeline.clean([points.scaled(1 / factor)], settings, boundary)[0].scaled(factor)


def to_harvest(points: PointTable) -> tuple[Harvest, float | None]:
    """The points as a comparison takes them, and the moisture that their yields are at."""
    crop = points.crop
    moisture: float | None
    if points.table["dry_yield"].notna().any():
        moisture = basis_of(points) or crop.standard_moisture
    else:
        moisture = crop.standard_moisture if has_reading(points, crop).any() else None
        points, _ = pipeline.to_standard_moisture([points], already_standard=True)
    points = points[np.isfinite(points.position) & ~points.table["reason"].isin(["position"])]
    track, table, position = points.track(), points.table, points.position
    direction = track.per_row(track.direction, len(table), np.nan)
    if not track.ordered:  # A point's nearest neighbour is mostly on its own pass.
        step = position[kd_tree(position).query(as_xy(position), [2])[1][:, 0]] - position
        direction[:] = work_direction(np.exp(1j * np.angle(step[step != 0])))
    shift = table.groupby([table["machine"], table["time"].dt.normalize()], dropna=False).ngroup()
    yields = np.where(points.is_kept, points.column("dry_yield"), np.nan)
    header = track.per_row(track.position, len(table), np.nan)
    swath = track.per_row(np.where(track.swath > 0, track.swath, track.width), len(table), np.nan)
    harvest = Harvest(position, direction, yields, header, swath, track.width, shift.to_numpy())
    return harvest, moisture


def _read_log(
    path: Path, columns: list[str], filters: dict[str, Any], overrides: dict[str, Any]
) -> tuple[gpd.GeoDataFrame, Subject]:
    choices = {"year": filters["years"], "field": filters["fields"]}
    if any(values[1:] for values in choices.values()):
        raise InputError("A comparison is of one harvest. Give one of `fields` and of `years`.")
    overrides |= {name: values[0] for name, values in choices.items() if values}
    points, logs = read_harvest(path, kind=TrialOverrides, extra_columns=columns, **overrides)
    layer, harvests = points.to_layer(), pipeline.split(points)
    if harvests[1:]:
        raise InputError(
            f"{path.name} holds several harvests: {some([part.name for part in harvests], 10)}. "
            "Choose one with `fields` and `years`."
        )
    field, days = layer["field"].mode().get(0, path.stem), harvest_days(layer)
    year = logs[0].year or (days[0].year if days else None)
    return layer, Subject(field, year, harvests[0].crop, layer.crs.to_string(), None)


def _one_season(chosen: list[Season]) -> Season:
    logged = [season for season in chosen if load_manifest(season).parts]
    if not logged:
        raise InputError("No chosen season has a harvester's log.")
    if logged[1:]:
        raise InputError(
            "A comparison is of one harvest. Choose among "
            f"{some([season.title for season in logged], 10)} with `fields` and `years`."
        )
    return logged[0]


def _read_season(season: Season) -> tuple[gpd.GeoDataFrame, Subject]:
    """Its logs as they were read, since its stored points are cleaned and levelled already."""
    parts = load_manifest(season).parts
    layer, _ = merge_logs([(part.file, part_points(season, part)) for part in parts])
    facts = season.field, season.year, season.calendar, season.grid.crs
    return layer, Subject(*facts, None, season.region, season.simulated)


def _earlier(season: Season, history: History) -> list[Season]:
    """The client's own earlier seasons on that ground, without those judged unreliable."""
    return [
        other
        for other in history.earlier(season)
        if other.review.label != "bad" and name_key(other.region) == name_key(season.region)
    ]


def _as_in_farm(
    harvest: Harvest, season: Season, earlier: list[Season], history: History
) -> Harvest:
    """Scale to the weighed total, leave out what was excluded, and add the earlier maps."""
    refresh_yield_maps([season, *earlier])
    yields = harvest.yields * (season.record("yield").get("scale_factor") or 1)
    if season.review.excluded:
        yields[shapely.intersects_xy(excluded_area(season), as_xy(harvest.position))] = np.nan
    grid, past = season.grid, None
    if maps := history.maps_on(shape(season.boundary), grid, earlier):
        relative = np.ma.masked_invalid([found.values / np.nanmean(found.values) for found in maps])
        usual = np.pad(relative.mean(axis=0).filled(np.nan), 1, constant_values=np.nan)
        rows, columns = grid.padded(1).locate(x=harvest.position.real, y=harvest.position.imag)
        past = usual[rows.clip(0, grid.height + 1), columns.clip(0, grid.width + 1)]
    return replace(harvest, yields=yields, past=past)
