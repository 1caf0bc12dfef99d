"""The harvest pipeline, in memory: split, clean, scale, calibrate and rasterise.

The Harvest tools, `add_harvests` and `yieldsat.harvest` all run these steps. No rule holds across
fields, crops or years, so a step takes the harvests that `split` has found. It returns all their
points, and a report of plain values.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError
from .cleaning.rules import apply_rules
from .cleaning.settings import CleaningSettings
from .moisture import basis_of, has_reading, scale_to_standard
from .point_table import PointTable, concatenate
from .splitting import holds_several_harvests, split_by_name

if TYPE_CHECKING:
    from ..gis.rasters import Raster

Report = dict[str, Any]


def split(layer: gpd.GeoDataFrame | PointTable, crop: str | None = None) -> list[PointTable]:
    """One table for each field, crop and harvest. `crop` replaces the crop that the points name."""
    points = layer if isinstance(layer, PointTable) else PointTable.from_layer(layer)
    if crop:
        points = points.assign(crop=pd.Series(find_crop(crop).name, points.table.index, "string"))
    if len(groups := split_by_name(points)) == 1:
        return [points]
    return [replace(points[rows], name=name) for name, rows in groups]


def clean(
    harvests: Sequence[PointTable],
    settings: CleaningSettings,
    boundary: shapely.Geometry | None = None,
) -> tuple[PointTable, Report]:
    """Correct the flow delay, and give a `reason` to each point that cannot be trusted."""
    cleaned, reports = [], []
    for harvest in progress.track(harvests, "Cleaning"):
        _require_one_harvest(harvest)
        points, findings = apply_rules(harvest, settings, boundary)
        if settings.rules == "expert":
            progress.info(harvest.named(findings["delay_evidence"]))
        cleaned.append(points)
        reports.append({"name": harvest.name} | _count_removals(points) | findings)
    points = concatenate(cleaned)
    counts = require_kept_points(points)
    return points, {
        "kept_count": counts["kept"],
        "removed_count": counts["points"] - counts["kept"],
        "reasons": counts["removed"],
        "applied_delay": max(reports, key=lambda report: report["points"])["delay"],
        "harvests": reports,
    }


def _require_one_harvest(points: PointTable) -> None:
    if holds_several_harvests(points):
        raise InputError(
            points.named(
                "Most of the ground was harvested more than once, and one map cannot hold several "
                "harvests. Take them one at a time, or give each its own date."
            )
        )


def _count_removals(points: PointTable) -> Report:
    removed = points.table["reason"].value_counts().to_dict()
    total = len(points.table)
    return {"points": total, "kept": total - sum(removed.values()), "removed": removed}


def require_kept_points(points: PointTable) -> Report:
    """Log and return the counts of points. It is an error if none was kept."""
    counts = _count_removals(points)
    removed = (f"{name.replace('_', ' ')} {count:,}" for name, count in counts["removed"].items())
    reasons = ", ".join(removed) or "none"
    if not counts["kept"]:
        raise InputError(
            f"Cleaning leaves no point ({reasons}). Check the crop, the units and the thresholds."
        )
    progress.info(f"Kept {counts['kept']:,} of {counts['points']:,} points. Removed: {reasons}.")
    return counts


def to_standard_moisture(
    harvests: Sequence[PointTable], **options: Any
) -> tuple[PointTable, Report]:
    """Add `dry_yield`. The options are those of `scale_to_standard`."""
    scaled, filled = [], 0
    for harvest in harvests:
        scaled.append(scale_to_standard(harvest, crop := harvest.crop, **options))
        if (known := has_reading(harvest, crop)).any():
            filled += int((~known).sum())
    if filled:
        progress.info(f"{filled:,} points had no moisture reading and took their neighbours'.")
    return concatenate(scaled), {"filled": filled}


def calibrate(
    harvests: Sequence[PointTable],
    *,
    level: bool,
    weighed_tonnes: float | None = None,
    weighed_moisture: float | None = None,
    boundary: shapely.Geometry | None = None,
) -> tuple[PointTable, Report]:
    """Level machines and days, and then scale the yields to a weighed total."""
    from . import calibration, levelling  # numba is slow to import
    from .boundary import logged_area

    if weighed_moisture is not None and weighed_tonnes is None:
        raise InputError("`weighed_moisture` needs `weighed_tonnes`.")
    if weighed_tonnes is not None and len(harvests) > 1:
        raise InputError(
            f"`weighed_tonnes` is the total of one harvest, but the layer holds {len(harvests)}: "
            f"{'; '.join(harvest.name for harvest in harvests)}. Select one."
        )
    has_dry_yield = any(harvest.table["dry_yield"].notna().any() for harvest in harvests)
    if has_dry_yield or weighed_tonnes is not None:
        harvests = [_with_dry_yield(harvest) for harvest in harvests]
    points = concatenate(harvests)
    report: Report = {"factors": {}, "factor": 1.0, "applied": False}
    report["logged_tonnes"] = calibration.logged_tonnes(points)
    report |= dict.fromkeys(["mapped_tonnes", "standard_tonnes", "logged_share"])
    if level:
        levelled, factors = [], report["factors"]
        for harvest in harvests:
            points, by_shift = levelling.level(harvest)
            levelled.append(points)
            factors |= {harvest.named(shift): factor for shift, factor in by_shift.items()}
        points = concatenate(levelled)
        progress.info(levelling.describe(factors) or "Found no step to level.")
    if boundary is not None:
        report["logged_share"] = calibration.logged_share(logged_area(points), boundary)
    if weighed_tonnes is not None:
        field = calibration.traced_field(points) if boundary is None else boundary
        report |= calibration.compare_with_total(
            points, weighed_tonnes, weighed_moisture, field, report["logged_share"]
        )
        del report["verdict"]  # Only a farm keeps it.
        points = points.scaled(report["factor"])
    return points, report


def rasterize(points: PointTable, method: str, column: str | None, grid: Path | None) -> "Raster":
    """The mean, count and standard deviation of a column of the kept points, pixel by pixel."""
    from .rasterizing import yield_map  # rasterio is slow to import

    table, column = points.table, column or "dry_yield"
    if column not in table or not pd.api.types.is_numeric_dtype(table[column]):
        names = ", ".join(map(str, table.select_dtypes("number")))
        raise InputError(f"`column` must be one of {names}, not '{column}'.")
    if not np.isfinite(points.column(column)[points.is_kept]).any():
        raise InputError(
            f"No kept point has a value for {column}. Run scale_dry_yield first, or set `column`."
        )
    _require_one_harvest(points)
    raster = yield_map(points, method, column, grid)
    if not np.isfinite(raster.first).any():
        raise InputError("No point lies on `grid`." if grid else "No kept point has a position.")
    if raster.tags["method"] != method:
        progress.info("The points have no swath, so each pixel is the mean of its points.")
    return raster


def field_boundary(harvests: Sequence[PointTable]) -> gpd.GeoDataFrame:
    """The harvested area of each harvest that has positions, with its field, crop and hectares."""
    from .boundary import harvested_area  # numba is slow to import

    placed = [harvest for harvest in harvests if np.isfinite(harvest.position).any()] or harvests
    areas = [harvested_area(harvest) for harvest in progress.track(placed, "Tracing")]
    names = [harvest.table[["field", "crop"]].mode(dropna=False).head(1) for harvest in placed]
    table = pd.concat(names, ignore_index=True).assign(area_ha=shapely.area(areas) / 1e4)
    return gpd.GeoDataFrame(table, geometry=areas, crs=placed[0].crs)


def select_boundary(layer: Any, harvests: Sequence[PointTable], source: str) -> shapely.Geometry:
    """The union of a layer's polygons that hold any of the points, in the points' CRS."""
    if not isinstance(layer, gpd.GeoDataFrame | gpd.GeoSeries) or layer.crs is None:
        raise InputError(f"`boundary`: {source} is not a layer with a CRS.")
    points = concatenate(harvests)
    shapes = layer.geometry.to_crs(points.crs)
    shapes = shapes[np.isfinite(shapes.area)].make_valid(method="structure", keep_collapsed=False)
    shapes = shapes[shapes.area > 0]
    if shapes.empty:
        raise InputError(f"`boundary`: {source} has no polygons.")
    sample = points[:: 1 + len(points.table) // 5000].to_layer().geometry
    holding = np.unique(shapes.sindex.query(sample, predicate="intersects")[1])
    if not len(holding):
        raise InputError(f"`boundary`: the points lie in no polygon of {source}.")
    return shapely.union_all(shapes.iloc[holding])


def _with_dry_yield(harvest: PointTable) -> PointTable:
    """Fill in missing dry yields, at the moisture that the existing ones refer to."""
    dry = harvest.table["dry_yield"]
    if dry[harvest.table["wet_yield"].notna()].notna().all():
        return harvest
    if not (harvest.column("moisture") > 0).any():
        raise InputError("The points have no moisture readings. Run scale_dry_yield first.")
    dried = scale_to_standard(harvest, harvest.crop, standard_moisture=basis_of(harvest))
    return dried.assign(dry_yield=dry.fillna(dried.table["dry_yield"]))
