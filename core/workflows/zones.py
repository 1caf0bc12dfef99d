"""`yield_zones`: from one or many seasons' maps to productivity, stability and zones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from ..advice.any_map import RELATIVE_UNIT, YieldMap
from ..advice.fields import Field, read_fields, trace_fields, warn_of_unmapped
from ..advice.history import STABILITY, history_of, normalised
from ..advice.zones import Zoning, zone_field, zone_numbers
from ..common import progress
from ..common.errors import InputError
from ..common.grid import PIXEL_SIZE
from ..farm.season import Season
from ..farm.selection import select_seasons
from ..farm.store import Farm
from ..gis.layers import reproject, write_layer
from ..gis.mosaic import check_reach, write_mosaic
from ..gis.rasters import Raster
from ..harvest.ingest.map_refresh import refresh_yield_maps


def yield_zones(
    *,
    input: list[Path],
    farm: Path | None,
    boundaries: Path | None,
    zones: int | None,
    min_area: float,
    smoothing: float,
    unstable_above: float,
    output: Path,
    productivity: Path | None,
    stability: Path | None,
    **filters: Any,
) -> dict[str, Any]:
    if not input and not farm:
        raise InputError("Give yield rasters as `input`, or a `farm`.")
    seasons = _trusted_seasons(Farm.open(farm), filters) if farm else []
    paths = dict.fromkeys([*input, *filter(None, map(_best_map, seasons))])
    if not paths:
        raise InputError("No chosen season has a prediction, or a yield map not labelled bad.")
    maps = [YieldMap.open(path) for path in paths]
    if boundaries:
        fields = read_fields(boundaries)
    else:
        fields = _grounds(seasons) or trace_fields(maps, "Field" if input[1:] else input[0].stem)
    check_reach([field.grid for field in fields])
    with progress.stage(0.0, 0.3):
        mapped = _seasons_of(fields, maps)

    zonings, productivities, stabilities = [], [], []
    with progress.stage(0.3, 0.95):
        for field, years in progress.track(mapped, "Drawing zones"):
            history = history_of(years, smoothing / PIXEL_SIZE)
            classes = history.stability(unstable_above / 100)
            zoning = zone_field(field, history, classes, zones, min_area)
            field.warn_of_gaps(history.productivity)
            _comment(field, zoning, zones)
            zonings.append((field, zoning, len(years)))
            productivities.append(_productivity(field, history.productivity, history.variation))
            stabilities.append(_stability(field, classes))
    if stability and all(len(years) < 2 for _, years in mapped):
        progress.warn("The stability map is empty: it needs at least two seasons of a field.")
    for path, rasters in ((productivity, productivities), (stability, stabilities)):
        if path:
            write_mosaic(path, rasters)
    layer = _layer(zonings)
    write_layer(output, layer)
    summary = [
        {"field": field.name, "seasons": count, "zones": len(zoning.zones)}
        | {"suggested": zoning.suggested, "explained": zoning.explained}
        for field, zoning, count in zonings
    ]
    suggested = max(zoning.suggested for _, zoning, _ in zonings)
    return {"count": len(layer), "suggested": suggested, "summary": summary}


def _trusted_seasons(farm: Farm, filters: dict[str, Any]) -> list[Season]:
    seasons = select_seasons(farm.seasons(), **filters)
    if not filters["labels"]:
        seasons = [season for season in seasons if season.review.label != "bad"]
    refresh_yield_maps(seasons)
    return seasons


def _best_map(season: Season) -> Path | None:
    path = season.path("yield" if season.has("yield") else "prediction")
    return path if path.exists() else None


def _grounds(seasons: Sequence[Season]) -> list[Field]:
    """Each piece of land once: as large as it ever was, under its latest name."""
    grounds = defaultdict(list)
    for season in sorted(seasons, key=lambda season: season.seeding_date):
        grounds[season.field_id].append(season)
    namesakes = Counter(own[-1].field for own in grounds.values())
    fields = []
    for own in grounds.values():
        largest, latest = Field.of(max(reversed(own), key=lambda each: each.area_ha)), own[-1]
        shared = namesakes[latest.field] > 1 and latest.region
        name = f"{latest.field} ({latest.region})" if shared else latest.field
        fields.append(Field(name, largest.boundary, largest.grid))
    return fields


def _seasons_of(
    fields: Sequence[Field], maps: Sequence[YieldMap]
) -> list[tuple[Field, list[np.ndarray]]]:
    """Each field that the maps show, with its normalised seasons."""
    tree = shapely.STRtree([each.extent for each in maps])
    found, unused = [], {each.path for each in maps}
    for field in progress.track(fields, "Reading maps"):
        near = [maps[index] for index in sorted(tree.query(field.boundary))]
        parts = {each.path: part for each in near if (part := field.cut(each))}
        unused -= parts.keys()
        found.append((field, [normalised(part.first) for part in parts.values()]))
    warn_of_unmapped([field for field, years in found if not years], len(fields))
    if unused:
        progress.warn(
            f"Unused, showing too little of any field: {', '.join(map(str, sorted(unused)))}."
        )
    return [(field, years) for field, years in found if years]


def _comment(field: Field, zoning: Zoning, asked: int | None) -> None:
    progress.info(
        f"{field.name}: {len(zoning.zones)} zone(s), {zoning.suggested} suggested, explaining "
        f"{zoning.explained:.0%} of the differences in productivity."
    )
    if asked and len(zoning.zones) < asked:
        progress.warn(
            f"{field.name} holds only {len(zoning.zones)} of {asked} zones at `min_area`."
        )


def _layer(zonings: Sequence[tuple[Field, Zoning, int]]) -> gpd.GeoDataFrame:
    crs = zonings[0][0].grid.crs
    most = max(len(zoning.zones) for _, zoning, _ in zonings)
    rows = [
        {
            "field": field.name,
            "zone": number,
            "area_ha": round(zone.shape.area / 10_000, 4),
            "share": round(zone.shape.area / field.outline.area, 4),
            "relative": round(zone.relative, 4),
            "spread": round(zone.spread, 4),
            "variation": round(zone.variation, 4),
            "stability": zone.stability,
            "seasons": seasons,
            "geometry": zone.shape
            if field.grid.crs == crs
            else reproject(zone.shape, field.grid.crs, crs),
        }
        for field, zoning, seasons in zonings
        for number, zone in zip(zone_numbers(len(zoning.zones), most), zoning.zones, strict=True)
    ]
    return gpd.GeoDataFrame(rows, crs=crs).astype({"stability": "string"})


def _productivity(field: Field, mean: np.ndarray, variation: np.ndarray) -> Raster:
    bands = {"productivity": mean, "variation": variation}
    return Raster(field.grid, bands, dict.fromkeys(bands, RELATIVE_UNIT))


def _stability(field: Field, classes: np.ndarray) -> Raster:
    legend = ", ".join(f"{value} = {name}" for value, name in STABILITY.items())
    return Raster(field.grid, {"stability": classes}, tags={"classes": legend})
