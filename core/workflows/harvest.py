"""The Harvest tools after import: each reads a layer, does one step and writes the result."""

from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..common import progress
from ..common.errors import InputError
from ..common.memory import collector_paused
from ..gis.layers import read_layer, write_layer
from ..gis.rasters import write_raster
from ..harvest.cleaning.rules import Cleaned, clean
from ..harvest.cleaning.settings import CleaningSettings
from ..harvest.columns import Plain, is_kept, numbers, places
from ..harvest.moisture import basis_of, scale_to_standard
from ..harvest.parts import Part, harvests, joined
from ..harvest.points import as_points, read_points
from ..harvest.rasterizing import yield_map


@collector_paused()
def clean_harvest(
    *,
    input: Path,
    crop: str | None,
    boundary: Path | None,
    output: Path,
    removed: Path | None,
    **parameters: Any,
) -> dict[str, Any]:
    settings, layer = CleaningSettings.pick(parameters), Plain.of(read_points(input))
    outline = _read_boundary(boundary, layer)
    tables, summaries = [], []
    for part in progress.track(harvests(layer.table, crop), "Cleaning"):
        rows = part.points.index
        points = Plain(part.points, layer.position[rows], layer.crs)
        cleaned = clean(points, part.crop, settings, outline)
        if settings.rules == "expert":
            progress.info(part.about(cleaned.findings["delay_evidence"]))
        layer.position[rows] = cleaned.plain.position
        tables.append(cleaned.plain.table)
        summaries.append({"name": part.name} | cleaned.summary)
    cleaned = Cleaned(replace(layer, table=joined(tables)), {})
    total, kept, counts = itemgetter("points", "kept", "removed")(cleaned.summary)
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in counts.items()) or "none"
    if not kept:
        raise InputError(f"Cleaning leaves no point ({reasons}). Check the crop and the units.")
    progress.info(f"Kept {kept:,} of {total:,} points. Removed: {reasons}.")
    if removed:
        write_layer(removed, cleaned.removed)
    write_layer(output, cleaned.kept)
    return {
        "kept_count": kept,
        "removed_count": total - kept,
        "reasons": counts,
        "applied_delay": max(summaries, key=lambda each: each["points"])["delay"],
        "harvests": summaries,
    }


@collector_paused()
def scale_dry_yield(
    *, input: Path, crop: str | None, output: Path, **moisture: Any
) -> dict[str, Any]:
    results = [
        scale_to_standard(part.points, part.crop, **moisture)
        for part in harvests(read_points(input), crop)
    ]
    filled = sum(each.filled for each in results)
    if filled:
        progress.info(f"{filled:,} points had no moisture reading and took their neighbours'.")
    write_layer(output, joined([each.points for each in results]))
    return {"filled": filled}


@collector_paused()
def calibrate_harvest(
    *,
    input: Path,
    level: bool,
    weighed_tonnes: float | None,
    weighed_moisture: float | None,
    boundary: Path | None,
    removed: Path | None,
    crop: str | None,
    output: Path,
) -> dict[str, Any]:
    from ..harvest import calibration  # numba is slow to import

    if weighed_moisture is not None and weighed_tonnes is None:
        raise InputError("`weighed_moisture` needs `weighed_tonnes`.")
    given = read_points(input)
    layer = _with_removed(given, removed) if removed else given
    outline, parts = _read_boundary(boundary, Plain.of(layer)), list(harvests(layer, crop))
    if weighed_tonnes is not None:
        _require_one_harvest(parts)
    if weighed_tonnes is not None or given["dry_yield"].notna().any():
        parts = [_with_dry_yield(part) for part in parts]
    points = joined([part.points for part in parts])
    results = {
        "factors": {},
        "factor": 1.0,
        "applied": False,
        "logged_tonnes": calibration.tonnes(points),
        "mapped_tonnes": None,
        "standard_tonnes": None,
        "logged_share": None,
    }
    if level:
        levelled = [calibration.level(part.points) for part in parts]
        points = joined([each.points for each in levelled])
        results["factors"] = factors = {
            part.about(name): factor
            for part, each in zip(parts, levelled, strict=True)
            for name, factor in each.factors.items()
        }
        steps = [f"{name} × {factor:.3f}" for name, factor in factors.items() if factor != 1]
        progress.info(f"Levelled: {'; '.join(steps)}." if steps else "Found no step to level.")
    if weighed_tonnes is not None:
        weighed = calibration.scale_to_total(
            points, parts[0].crop, weighed_tonnes, weighed_moisture, outline, basis_of(points)
        )
        points = weighed.points
        results |= {
            "factor": weighed.factor,
            "applied": weighed.applied,
            "mapped_tonnes": weighed.mapped_tonnes,
            "standard_tonnes": weighed.weighed_tonnes,
            "logged_share": weighed.logged_share,
        }
    elif outline is not None:
        results["logged_share"] = calibration.logged_share(points, outline)
    write_layer(output, points.iloc[: len(given)])
    return results


@collector_paused()
def field_boundary(*, input: Path, output: Path) -> dict[str, Any]:
    from ..harvest.boundary import harvested_area  # numba is slow to import

    points = read_points(input)
    parts = [part.points for part in harvests(points) if np.isfinite(places(part.points)).any()]
    areas = [harvested_area(part) for part in progress.track(parts or [points], "Tracing")]
    table = pd.concat([part[["field", "crop"]].head(1) for part in parts], ignore_index=True)
    table["area_ha"] = shapely.area(areas) / 1e4
    write_layer(output, gpd.GeoDataFrame(table, geometry=areas, crs=points.crs))
    return {"area_ha": float(table["area_ha"].sum())}


@collector_paused()
def rasterize_yield(
    *, input: Path, method: str, column: str | None, grid: Path | None, output: Path
) -> dict[str, Any]:
    points, column = read_points(input), column or "dry_yield"
    if column not in points or not pd.api.types.is_numeric_dtype(points[column]):
        names = ", ".join(points.select_dtypes("number"))
        raise InputError(f"`column` must be one of {names}, not '{column}'.")
    if not np.isfinite(numbers(points, column)[is_kept(points)]).any():
        raise InputError(
            f"No kept point has a value for {column}. Run scale_dry_yield first, or set `column`."
        )
    raster = yield_map(points, method, column, grid)
    mapped = raster.first[np.isfinite(raster.first)]
    if not len(mapped):
        raise InputError("No point lies on `grid`." if grid else "No kept point has a position.")
    if raster.tags["method"] != method:
        progress.info("The points have no swath, so each pixel is the mean of its points.")
    write_raster(output, raster)
    return {"mean": float(mapped.mean()), "pixels": len(mapped)}


def _require_one_harvest(parts: list[Part]) -> None:
    if len(parts) > 1:
        names = "; ".join(part.name for part in parts)
        raise InputError(
            f"`weighed_tonnes` is the total of one harvest, but the layer holds {len(parts)}: "
            f"{names}. Select one."
        )


def _with_dry_yield(part: Part) -> Part:
    """The part with a dry yield for the points that lack one, on the basis of those that don't."""
    points, dry = part.points, part.points["dry_yield"]
    if dry[points["wet_yield"].notna()].notna().all():
        return part
    if not (numbers(points, "moisture") > 0).any():
        raise InputError("The points have no moisture readings. Run scale_dry_yield first.")
    dried = scale_to_standard(points, part.crop, standard_moisture=basis_of(points)).points
    return replace(part, points=dried.assign(dry_yield=dry.fillna(dried["dry_yield"])))


def _with_removed(points: gpd.GeoDataFrame, path: Path) -> gpd.GeoDataFrame:
    if (layer := read_layer(path)).empty:
        return points
    removed = as_points(layer, path).to_crs(points.crs).reindex(columns=points.columns)
    if is_kept(removed).any():
        raise InputError(f"`removed`: {path.name} has points that no cleaning has removed.")
    return pd.concat([points, removed], ignore_index=True)


def _read_boundary(path: Path | None, points: Plain) -> shapely.Geometry | None:
    """The layer's polygons that hold any of the points, in the points' CRS."""
    if path is None:
        return None
    layer = read_layer(path)
    if not isinstance(layer, gpd.GeoDataFrame) or layer.crs is None:
        raise InputError(f"`boundary`: {path.name} is not a layer with a CRS.")
    shapes = layer.geometry.to_crs(points.crs)
    shapes = shapes[np.isfinite(shapes.area)].make_valid(method="structure", keep_collapsed=False)
    shapes = shapes[shapes.area > 0]
    if shapes.empty:
        raise InputError(f"`boundary`: {path.name} has no polygons.")
    sample = points[np.arange(0, len(points.table), 1 + len(points.table) // 5000)].layer().geometry
    holding = np.unique(shapes.sindex.query(sample, predicate="intersects")[1])
    if not len(holding):
        raise InputError(f"`boundary`: the points lie in no polygon of {path.name}.")
    return shapely.union_all(shapes.iloc[holding])
