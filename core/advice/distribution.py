"""Yield maps without a monitor: weighed totals distributed over each field's pattern."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.text import some
from ..common.yield_pattern import relative_yield
from ..farm.cube import growing_scenes
from ..farm.geometry import field_mask
from ..farm.season import Season, credits_of, end_of
from ..farm.selection import client_tag
from ..farm.weighed import credible_tonnes
from ..gis.mosaic import write_mosaic
from ..gis.rasters import Raster
from ..gis.warping import in_crs
from .yield_raster import RELATIVE_UNIT

Pattern = np.ndarray | str  # relative yield, or the reason why a season has none


def stored_totals(seasons: Sequence[Season]) -> dict[str, float]:
    return {season.id: tonnes for season in seasons if (tonnes := credible_tonnes(season))}


def weighed_seasons(seasons: Sequence[Season], tonnes: dict[str, float]) -> list[Season]:
    weighed = [season for season in seasons if season.id in tonnes]
    years = {season.year for season in weighed}
    missing = {
        season.field for season in seasons if season.year in years and season.id not in tonnes
    }
    if missing:
        progress.warn(f"Left out, with no usable weighed total: {some(sorted(missing))}.")
    return weighed


def index_pattern(season: Season) -> Pattern:
    # Without a harvest date, the crop calendar ends the season before a cover crop turns green.
    end = end_of(season)
    relative = relative_yield(growing_scenes(season, end), field_mask(season))
    if relative is None:
        return "No clear scene shows a green crop. Check its dates, and that it has imagery."
    return relative


def write_estimates(
    path: Path,
    seasons: Sequence[Season],
    patterns: Sequence[Pattern],
    tonnes: dict[str, float],
    modelled: bool,
) -> dict[str, Any]:
    """Scale each pattern to its season's `tonnes`, or without any to a mean of 1, and write all."""
    placed = _align(seasons, patterns, "yield" if tonnes else "relative_yield")
    mapped = [season for season, _ in placed]
    tags = _tags(mapped, bool(tonnes), modelled)
    rows = []
    for season, raster in placed:
        values, weight = raster.first, tonnes.get(season.id)
        hectares = np.isfinite(values).sum() * raster.grid.size**2 / 10_000
        mean = 1.0 if weight is None else weight / hectares
        values *= mean / np.nanmean(values, dtype=float)
        rows.append({"season": season.id, "field": season.field, "tonnes": weight, "mean": mean})
    write_mosaic(path, (raster for _, raster in placed), tags)
    progress.info(tags["description"])
    return {
        "count": len(rows),
        "tonnes": sum(tonnes[season.id] for season in mapped) if tonnes else None,
        "seasons": rows,
        "skipped": sorted({season.id for season in seasons} - {season.id for season in mapped}),
    }


def _align(
    seasons: Sequence[Season], patterns: Sequence[Pattern], band: str
) -> list[tuple[Season, Raster]]:
    """Put the patterns on the output's pixels, without overlaps, so that the totals are exact."""
    placed, units = [], {band: "t/ha" if band == "yield" else RELATIVE_UNIT}
    for season, pattern in zip(seasons, patterns, strict=True):
        if isinstance(pattern, str):
            progress.warn(f"Left out {season.title}. {pattern}")
        else:
            raster = Raster(season.grid, {band: pattern.astype(np.float32)}, units)
            placed.append((season, in_crs(raster, seasons[0].grid.crs)))
    if not placed:
        raise InputError(f"No field can be mapped. {seasons[0].title}: {patterns[0]}")
    boxes = [shapely.box(*raster.grid.bounds) for _, raster in placed]
    tree = shapely.STRtree(boxes)
    for index, (season, raster) in enumerate(placed):
        pixels = np.isfinite(raster.first).sum()
        for earlier in (placed[other][1] for other in tree.query(boxes[index]) if other < index):
            taken = np.isfinite(earlier.first[earlier.grid.window(raster.grid)])
            raster.first[raster.grid.window(earlier.grid)][taken] = np.nan
        if np.isfinite(raster.first).sum() <= pixels / 2:
            raise InputError(
                f"{season.title} lies on the ground of another season, and one raster can show "
                "only one. Choose with `years`, `crops` or `fields`."
            )
    return placed


def _tags(seasons: Sequence[Season], weighed: bool, modelled: bool) -> dict[str, str]:
    source = "a model's pattern" if modelled else "the season's satellite imagery"
    tags = {
        "description": f"Weighed totals spread over each field by {source}; not measured yield."
        if weighed
        else f"Relative yield estimated from {source}; not measured yield.",
        "method": "distributed",
        "attribution": credits_of(seasons, ["sentinel2"]),
        **client_tag(season.region for season in seasons),
    }
    if any(season.simulated for season in seasons):
        tags["simulated"] = "yes"
    crops = {season.crop for season in seasons}
    moistures = {f"{find_crop(crop).standard_moisture:g}" for crop in crops}
    if weighed:
        tags["moisture_basis"] = moistures.pop() if len(moistures) == 1 else "standard"
    if len(crops) == 1:
        tags["crop"] = crops.pop()
    if len({season.year for season in seasons}) == 1:
        tags["year"] = str(seasons[0].year)
    return tags
