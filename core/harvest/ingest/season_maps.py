"""From the logs that a season holds to its cleaned points and its yield map."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely
from shapely.geometry import shape

from ...common import progress
from ...common.crops import find_crop
from ...common.memory import collector_paused
from ...common.units import tonnes_per_hectare
from ...farm.geometry import excluded_area, map_totals, outline
from ...farm.ledger import to_rows
from ...farm.manifest import LogPart, SourceManifest, last_load, part_path
from ...farm.overlap import is_same_season
from ...farm.season import Season
from ...farm.weighed import covered_share, verdict_entry
from ...gis.crs import LON_LAT, reproject
from ...gis.layer_reader import read_layer
from ...gis.rasters import Raster
from .. import pipeline
from ..boundary import logged_area
from ..calibration import compare_with_total, logged_share, weighed_ground
from ..cleaning.removal_flags import Reason
from ..cleaning.settings import CleaningSettings
from ..columns import as_xy
from ..levelling import describe
from ..merging import merge_logs
from ..pipeline import Report
from ..point_table import PointTable
from ..points import harvest_days
from ..rasterizing import rasterize
from ..reading.clock import move_to
from .map_refresh import without_excluded


@dataclass(frozen=True)
class MappedSeason:
    raster: Raster
    record: Report  # what is stored beside the map
    points: PointTable  # all of them, each with its reason
    logged: PointTable  # the same rows, with a dry yield, but neither moved nor calibrated
    findings: Report  # of cleaning


@collector_paused()
def make_map(season: Season, manifest: SourceManifest) -> MappedSeason:
    """Run the pipeline on a season's logs. Nothing is written."""
    with progress.listening(notes := _Notes()):
        made = _run_pipeline(season, manifest)
    reasons = made.points.table["reason"]
    counts = {"points": len(reasons), "removed": reasons.value_counts().to_dict()}
    return replace(made, record=made.record | counts | {"notes": notes.warnings})


def _run_pipeline(season: Season, manifest: SourceManifest) -> MappedSeason:
    crop, settings = find_crop(season.crop), CleaningSettings.pick(manifest.settings)
    paper = settings.rules == "paper"
    method = manifest.settings.get("method") or ("points" if paper else "footprints")
    # A traced boundary is made from these very points, so it says nothing about them.
    boundary = None if season.traced and not manifest.clipped else outline(season)

    logs = [(part.file, part_points(season, part)) for part in manifest.parts]
    merged, repeats = merge_logs(logs)
    driven = PointTable.from_layer(merged)
    points, cleaning = pipeline.clean([driven], settings, boundary)
    swept = logged_area(points)
    share = None if boundary is None else logged_share(swept, boundary)
    on_grid = shapely.intersects_xy(shapely.box(*season.grid.bounds), as_xy(points.position))
    points = _remove(points, ~on_grid, str(Reason.OUTSIDE_BOUNDARY))
    pipeline.require_kept_points(points)
    points, scaling = pipeline.to_standard_moisture([points])
    logged = PointTable(points.table, driven.position, points.crs)
    points, levelling = pipeline.calibrate([points], level=settings.levels)
    findings = cleaning["harvests"][0]
    record = {name: findings[name] for name in ("delay", "delay_evidence", "thresholds")} | {
        "rules": settings.rules,
        "method": method,
        "repeated_points": repeats,
        "moisture_basis": crop.standard_moisture,
        "moisture_filled": scaling["filled"],
        "logged_tonnes": levelling["logged_tonnes"],
        "logged_share": share,
        "weighed_tonnes": None,
        "scale_factor": None,
    }
    if settings.levels:
        record["levelling"] = levelling["factors"]
        if levelled := describe(levelling["factors"]):
            progress.warn(f"{levelled} If the crop itself differed, set `levelling` to off.")

    # A traced outline also spans grass strips and wet spots, which gave no grain.
    field = ground = outline(season)
    if season.traced:
        drawn = [reproject(shape(area), LON_LAT, season.grid.crs) for area in manifest.drawn]
        ground = (shapely.union_all([swept, *drawn]) if drawn else swept).intersection(field)

    def hectares(area: shapely.Geometry) -> float:
        return season.area_ha * area.area / field.area

    if ticket := manifest.weighed:
        raster = rasterize(points, season.grid, method)
        if ticket["field"]:
            boundary = reproject(shape(ticket["field"]), LON_LAT, season.grid.crs)
        weighed = weighed_ground(field, ground)
        weighing = compare_with_total(
            points,
            ticket["tonnes"],
            ticket["moisture"],
            weighed if boundary is None else boundary,
            None if boundary is None else logged_share(swept, boundary),
            last_load=last_load(season, manifest),
        )
        record["weighed_tonnes"] = weighing["standard_tonnes"]
        record |= verdict_entry(ticket, weighing["verdict"])
        mapped = map_totals(season, raster.first, hectares(weighed))["mapped_tonnes"]
        if weighing["applied"] and mapped:
            # The map, and not the points behind it, is what must add up to the tickets.
            record["scale_factor"] = factor = weighing["standard_tonnes"] / mapped
            points, ground = points.scaled(factor), weighed
    if covered_share(traced_share := ground.area / field.area) < 1:
        progress.warn(
            f"Swaths cover only {traced_share:.0%} of the traced outline, and only they count "
            "towards the tonnes. If another combine cut the rest, add its log."
        )
    covered = 1 if season.traced else covered_share(share)
    whole_field = covered == 1 and ground.equals(field)
    if season.review.excluded:
        area = excluded_area(season)
        points = _remove(points, shapely.intersects_xy(area, as_xy(points.position)), "excluded")
        ground = ground.difference(area)
    raster = without_excluded(season, rasterize(points, season.grid, method))
    record["mapped_ha"] = mapped_ha = hectares(ground) * covered
    record["mapped_over"] = "field" if whole_field else "logged"
    record |= map_totals(season, raster.first, mapped_ha)
    return MappedSeason(raster, record, points, logged, findings)


def part_points(season: Season, part: LogPart) -> gpd.GeoDataFrame:
    """A part's points, with the season's crop, the part's date, and moisture readings."""
    points, crop = read_layer(part_path(season, part)), find_crop(season.crop)
    if part.rows:
        points = points.iloc[to_rows(part.rows)].reset_index(drop=True)
    points = points.to_crs(season.grid.crs)
    if part.by_bushel and part.crop != crop.name:
        logged_bushel = tonnes_per_hectare("bu/ac", find_crop(part.crop))
        points["wet_yield"] *= tonnes_per_hectare("bu/ac", crop) / logged_bushel
    points.loc[:, ["field", "crop"]] = season.field, crop.name
    logged = harvest_days(points)
    if not (logged and is_same_season(logged[0], part.first_day)):
        points["time"] = move_to(points["time"].to_numpy(), part.first_day)
    if part.moisture:
        # A moisture of 0 would read as a missing one.
        points["moisture"] = max(part.moisture.get("moisture", crop.standard_moisture), 1e-9)
    return points


def _remove(points: PointTable, chosen: np.ndarray, reason: str) -> PointTable:
    return points.assign(reason=points.table["reason"].mask(chosen & points.is_kept, reason))


class _Notes(progress.Listener):
    """Collects warnings, to be stored in the map's record, and drops other messages."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def info(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        self.warnings.append(text)
