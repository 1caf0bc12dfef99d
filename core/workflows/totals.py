"""`distribute_total`: a yield map from imagery and what the weighbridge says."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely

from ..advice.any_map import RELATIVE_UNIT
from ..advice.pattern import relative_yield
from ..advice.surfaces import filled
from ..advice.ticket_totals import read_totals
from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.parallel import map_tasks
from ..common.text import some
from ..farm.cube import growing_scenes
from ..farm.geometry import field_mask
from ..farm.registry import expected_end
from ..farm.season import Season, credits_of
from ..farm.selection import latest_seasons, select_seasons
from ..farm.store import Farm
from ..gis.mosaic import check_reach, write_mosaic
from ..gis.rasters import Raster
from ..gis.warping import in_crs
from ..harvest.ingest.add_fields import register_fields

FILTERS = ("crops", "years", "countries", "regions", "fields", "labels")

Pattern = np.ndarray | str  # or why there is none


def distribute_total(
    *,
    farm: Path | None,
    input: Path | None,
    totals: Path | None,
    model: Path | None,
    output: Path,
    catalogue: str | None,
    **others: Any,
) -> dict[str, Any]:
    filters = {name: others.pop(name) for name in FILTERS}
    with TemporaryDirectory() as scratch:
        if input:
            known = register_fields(input, Farm.open_or_plan(farm or Path(scratch)), **others)
        elif farm:
            known = Farm.open(farm).seasons()
        else:
            raise InputError("Give a `farm`, or field polygons as `input`.")
        seasons = select_seasons(known, **filters)
        tonnes = read_totals(totals, seasons, known) if totals else {}
        seasons = _weighed(seasons, tonnes) if totals else latest_seasons(seasons)
        check_reach([season.grid for season in seasons])
        found = _by_model(model, seasons, catalogue) if model else _by_index(seasons, catalogue)
        patterns = _placed(seasons, list(found), "yield" if totals else "relative_yield")
        mapped = [season for season, _ in patterns]
        tags = _tags(mapped, bool(totals), bool(model))
    rows = []
    for season, raster in patterns:
        values, weight = raster.first, tonnes.get(season.id)
        hectares = np.isfinite(values).sum() * raster.grid.size**2 / 10_000
        mean = 1.0 if weight is None else weight / hectares
        values *= mean / np.nanmean(values, dtype=float)
        rows.append({"season": season.id, "field": season.field, "tonnes": weight, "mean": mean})
    write_mosaic(output, (raster for _, raster in patterns), tags)
    progress.info(tags["description"])
    return {
        "count": len(rows),
        "tonnes": sum(tonnes[season.id] for season in mapped) if totals else None,
        "seasons": rows,
        "skipped": sorted({each.id for each in seasons} - {each.id for each in mapped}),
    }


def _weighed(seasons: Sequence[Season], tonnes: dict[str, float]) -> list[Season]:
    weighed = [season for season in seasons if season.id in tonnes]
    grounds = {season.field_id for season in weighed}
    if missing := sorted({each.field for each in seasons if each.field_id not in grounds}):
        progress.warn(f"Left out, with no weight in `totals`: {some(missing)}.")
    return weighed


def _fetch(seasons: Sequence[Season], products: Sequence[Any], **sources: Any) -> None:
    """For the seasons that lack a product, or are still growing."""
    wanting = [s for s in seasons if not (s.harvest_date and all(map(s.has, products)))]
    if wanting:
        from .download import fetch_for  # slow to import

        with progress.stage(0.0, 0.7):
            fetch_for(wanting, products, **sources)


def _by_index(seasons: Sequence[Season], catalogue: str | None) -> Iterator[Pattern]:
    _fetch(seasons, ["sentinel2"], catalogue=catalogue)
    with progress.stage(0.7, 0.95):
        yield from map_tasks(_index_pattern, seasons, "Reading the pattern")


def _index_pattern(season: Season) -> Pattern:
    # With no harvest date, the calendar's keeps a later cover crop from passing for this one.
    lat = shapely.geometry.shape(season.boundary).centroid.y
    end = expected_end(season.crop, season.seeding_date, season.harvest_date, lat=lat)
    relative = relative_yield(growing_scenes(season, end), field_mask(season))
    if relative is None:
        return "No clear scene shows a green crop. Check its dates, and that it has imagery."
    return relative


def _by_model(path: Path, seasons: Sequence[Season], catalogue: str | None) -> Iterator[Pattern]:
    from ..learning.model_file import load_model
    from ..learning.prediction import predict_season

    model = load_model(path)
    sources = model.experience.sources
    products = ["sentinel2", *sources.keys() - {"coordinates"}]
    _fetch(seasons, products, catalogue=catalogue, weather_source=sources.get("weather"))
    with progress.stage(0.7, 0.95):
        for season in progress.track(seasons, "Predicting the pattern"):
            try:
                predicted, inside = predict_season(model, season).raster.first, field_mask(season)
            except InputError as refusal:
                yield str(refusal)
            else:
                yield np.where(inside, filled(np.maximum(predicted, 1e-3), inside), np.nan)


def _placed(
    seasons: Sequence[Season], patterns: Sequence[Pattern], band: str
) -> list[tuple[Season, Raster]]:
    """Each pattern on the pixels that it will have in the output, so that those can add up."""
    placed, units = [], {band: "t/ha" if band == "yield" else RELATIVE_UNIT}
    for season, pattern in zip(seasons, patterns, strict=True):
        if isinstance(pattern, str):
            progress.warn(f"Left out {season.id}. {pattern}")
        else:
            raster = Raster(season.grid, {band: pattern.astype(np.float32)}, units)
            placed.append((season, in_crs(raster, seasons[0].grid.crs)))
    if not placed:
        raise InputError(f"No field can be mapped. {seasons[0].id}: {patterns[0]}")
    boxes = [shapely.box(*raster.grid.bounds) for _, raster in placed]
    tree = shapely.STRtree(boxes)
    for index, (season, raster) in enumerate(placed):
        pixels = np.isfinite(raster.first).sum()
        for earlier in (placed[other][1] for other in tree.query(boxes[index]) if other < index):
            taken = np.isfinite(earlier.first[earlier.grid.window(raster.grid)])
            raster.first[raster.grid.window(earlier.grid)][taken] = np.nan
        if np.isfinite(raster.first).sum() <= pixels / 2:
            raise InputError(
                f"{season.id} lies on the ground of another season, and one raster can show only "
                "one. Choose with `years`, `crops` or `fields`."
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
