"""From the logs that a season holds to its cleaned points and its yield map."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from shapely.geometry import shape

from ...common import progress
from ...common.crops import Crop, find_crop
from ...common.errors import InputError
from ...common.memory import collector_paused
from ...farm.geometry import excluded_area, excluded_mask, map_totals, outline
from ...farm.manifest import SourceManifest, LogPart, part_path
from ...farm.season import Season
from ...gis.layers import LON_LAT, read_layer, reproject, write_layer
from ...gis.rasters import Raster
from ..calibration import WHOLE_FIELD, level, logged_share, scale_to_total, tonnes
from ..cleaning.removal_flags import Reason
from ..cleaning.rules import clean
from ..cleaning.settings import CleaningSettings
from ..levelling import scaled
from ..merging import merge_logs
from ..moisture import scale_to_standard
from ..points import positions
from ..rasterizing import rasterize

EXCLUDED, OUTSIDE = "excluded", str(Reason.OUTSIDE_BOUNDARY)


@collector_paused()
def map_logs(season: Season, manifest: SourceManifest) -> tuple[Raster, dict[str, Any]]:
    """Write the season's points, and return its map with the record that belongs to it."""
    with progress.listening(notes := _Notes()):
        points, raster, record = _mapped(season, manifest)
    write_layer(season.path("points"), points)
    removed = points["reason"].value_counts().to_dict()
    return raster, record | {"points": len(points), "removed": removed, "notes": notes.warnings}


def _mapped(season: Season, manifest: SourceManifest) -> tuple[gpd.GeoDataFrame, Raster, dict[str, Any]]:
    crop, settings = find_crop(season.crop), CleaningSettings.pick(manifest.settings)
    paper = settings.rules == "paper"
    method = manifest.settings.get("method") or ("points" if paper else "footprints")
    # A traced boundary is made from these very points, so it says nothing about them.
    boundary = None if season.traced else outline(season)

    logs = [(part.source.name, _points_of(part, season, crop)) for part in manifest.parts]
    points, repeats = merge_logs(logs)
    share = None if boundary is None else logged_share(points, boundary)
    cleaned = clean(points, crop, settings, boundary)
    points = _strike(cleaned.points, shapely.box(*season.grid.bounds), OUTSIDE, inside=False)
    if points["reason"].notna().all():
        commonest = points["reason"].mode()[0]
        raise InputError(
            f"Cleaning removed every point, most as '{commonest}'. Check crop and unit."
        )
    dried = scale_to_standard(points, crop)
    points = dried.points
    record = cleaned.findings | {
        "rules": settings.rules,
        "method": method,
        "repeated_points": repeats,
        "moisture_basis": dried.basis,
        "moisture_filled": dried.filled,
        "logged_tonnes": tonnes(points),
        "logged_share": share,
        "weighed_tonnes": None,
        "scale_factor": None,
    }
    if not paper:
        levelled = level(points)
        points, record["levelling"] = levelled.points, levelled.factors

    covered = share if share is not None and share < WHOLE_FIELD else 1
    raster = rasterize(points, season.grid, method)
    if ticket := manifest.weighed:
        if ticket["field"]:
            boundary = reproject(shape(ticket["field"]), LON_LAT, season.grid.crs)
        weighed = scale_to_total(points, crop, ticket["tonnes"], ticket["moisture"], boundary)
        record["weighed_tonnes"] = weighed.weighed_tonnes
        mapped = map_totals(season, raster.first, season.area_ha)["mapped_tonnes"]
        if weighed.applied and mapped:
            # The map, and not the points behind it, is what must add up to the tickets.
            record["scale_factor"] = factor = weighed.weighed_tonnes / mapped
            points = scaled(points, factor)
            raster = rasterize(points, season.grid, method)
    hectares = season.area_ha * covered
    if season.review.excluded:
        area = excluded_area(season)
        points = _strike(points, area, EXCLUDED, inside=True)
        raster = _without(rasterize(points, season.grid, method), excluded_mask(season))
        hectares -= covered * area.intersection(outline(season)).area / 10_000
    return points, raster, record | map_totals(season, raster.first, hectares)


def _points_of(part: LogPart, season: Season, crop: Crop) -> gpd.GeoDataFrame:
    points = read_layer(part_path(season.folder, part.id)).to_crs(season.grid.crs)
    if part.by_bushel and part.crop != crop.name:
        points["wet_yield"] *= crop.pounds_per_bushel / find_crop(part.crop).pounds_per_bushel
    points.loc[:, ["field", "crop"]] = season.field, crop.name
    return points


def _strike(
    points: gpd.GeoDataFrame, area: shapely.Geometry, reason: str, *, inside: bool
) -> gpd.GeoDataFrame:
    """Remove the kept points on one side of an area's edge."""
    struck = shapely.intersects_xy(area, *positions(points)) == inside
    return points.assign(reason=points["reason"].mask(struck & points["reason"].isna(), reason))


def _without(raster: Raster, pixels: np.ndarray) -> Raster:
    bands = {name: np.where(pixels, np.nan, values) for name, values in raster.bands.items()}
    return replace(raster, bands=bands)


class _Notes(progress.Listener):
    """Keeps warnings for the record, where they stay beside the map that they are about."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def info(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        self.warnings.append(text)
