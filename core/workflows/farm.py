"""What a farm holds: `list_seasons` and `assess_quality`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely
from shapely.geometry import shape

from ..common import progress
from ..common.errors import InputError
from ..common.parallel import map_tasks
from ..common.text import some
from ..farm.forecasts import usable_forecast, withheld_note
from ..farm.history import History
from ..farm.manifest import load_manifest, season_notes
from ..farm.omitted_bands import describe_omitted
from ..farm.season import LABELS, Product, Season
from ..farm.selection import select_seasons, with_ids
from ..farm.store import Farm
from ..farm.weighed import weighed_tonnes
from ..gis.crs import LON_LAT
from ..gis.layer_writer import write_layer
from ..harvest.ingest.map_refresh import is_stale, refresh_yield_maps, update_quality
from ..harvest.quality import LIMITS

_DESCRIPTION = ("crop", "season_type", "year", "country", "region", "seeding_date")
_FIGURES = ("logged_tonnes", "mapped_tonnes", "weighed_tonnes", "logged_share", "moisture_basis")
_PRODUCTS: tuple[Product, ...] = ("sentinel2", "weather", "soil", "terrain")
# A column that is empty in one farm must have the type that it has in any other.
_TYPES = {
    **dict.fromkeys(("mean_yield", *_FIGURES, *LIMITS), "float64"),
    **dict.fromkeys(("label", "reviewer", "suggestion"), "string"),
    **dict.fromkeys(("seeding_date", "harvest_date"), "date32[pyarrow]"),
}


def list_seasons(*, farm: Path, output: Path, **filters: Any) -> dict[str, Any]:
    known = Farm.open(farm).seasons()
    seasons = select_seasons(known, **filters)
    write_layer(output, _layer(seasons, History(known)))
    return {"count": len(seasons)}


def assess_quality(*, farm: Path, output: Path | None, **filters: Any) -> dict[str, Any]:
    known = Farm.open(farm).seasons()
    seasons = select_seasons(with_ids(known, filters.pop("seasons")), **filters)
    with progress.stage(0, 0.5):
        refresh_yield_maps(seasons)
    if not (seasons := [season for season in seasons if season.has("yield")]):
        raise InputError("None of the seasons has a yield map. Run add_harvests first.")
    with progress.stage(0.5, 0.9):
        records = list(map_tasks(update_quality, seasons, "Assessing yield maps"))
    assessed = [
        {"id": season.id, **{name: record[name] for name in ("measures", "suggestion", "reasons")}}
        for season, record in zip(seasons, records, strict=True)
    ]
    for entry in assessed:
        if entry["suggestion"] != "good":
            progress.info(
                f"{entry['id']} looks {entry['suggestion']}. {' '.join(entry['reasons'])}"
            )
    if output:
        with progress.stage(0.9, 1):
            write_layer(output, _layer(seasons, History(known)))
    counts = Counter(entry["suggestion"] for entry in assessed)
    return {label: counts[label] for label in LABELS} | {"seasons": assessed}


def _layer(seasons: Sequence[Season], history: History) -> gpd.GeoDataFrame:
    tracked = progress.track(seasons, "Listing seasons")
    table = pd.DataFrame(_row(season, history) for season in tracked).astype(_TYPES)
    if overlapping := [season.title for season in seasons if history.overlap_note(season)]:
        progress.warn(f"Newer seasons overlap {some(overlapping)}. See the column flags.")
    outlines = [
        shapely.multipolygons(shapely.get_parts(shape(season.boundary))) for season in seasons
    ]
    return gpd.GeoDataFrame(table, geometry=outlines, crs=LON_LAT)


def _row(season: Season, history: History) -> dict[str, Any]:
    manifest, record, quality = load_manifest(season), *map(season.record, ("yield", "quality"))
    flags = season_notes(season, manifest, record)
    flags += [history.overlap_note(season), withheld_note(season), describe_omitted([season])]
    return {
        "season": season.id,
        "field": season.field,
        "ground": season.field_id,
        **{name: getattr(season, name) for name in _DESCRIPTION},
        "seeding_assumed": season.seeding_assumed,
        "harvest_date": season.harvest_date,
        "area_ha": season.area_ha,
        "status": _status(season),
        "mean_yield": record.get("mean"),
        **{name: record.get(name) for name in _FIGURES},
        "weighed_tonnes": weighed_tonnes(season) or record.get("weighed_tonnes"),
        "label": season.review.label,
        "reviewer": season.review.reviewer,
        "notes": season.review.notes,
        "suggestion": quality.get("suggestion"),
        **{name: quality.get("measures", {}).get(name) for name in LIMITS},
        "reasons": " ".join(quality.get("reasons", ())),
        "flags": " ".join(filter(None, flags)),
        **{product: season.has(product) for product in _PRODUCTS},
        "prediction": bool(usable_forecast(season)),
        "traced": season.traced,
        "simulated": season.simulated,
    }


def _status(season: Season) -> str:
    if is_stale(season):
        return "stale"
    if season.has("yield"):
        return "mapped"
    return "unmapped" if season.harvest_date else "standing"
