"""`download_eo`: add the given fields to a farm, and download what its seasons lack."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from ..common import progress
from ..common.errors import InputError
from ..common.text import some
from ..eo.download import PRODUCTS, download_missing
from ..eo.web import ServiceError
from ..farm.season import Product
from ..farm.selection import select_seasons, with_ids
from ..farm.store import Farm
from ..harvest.ingest.add_fields import refuse_without_polygons, register_fields


def download_eo(
    *,
    farm: Path,
    input: Path | None,
    products: Sequence[Product],
    until: date | None,
    weather_source: str | None,
    catalogue: str | None,
    keep_cloudy: bool,
    years: Sequence[int],
    regions: Sequence[str],
    fields: Sequence[str],
    scheduler: str | None,
    **field_parameters: Any,
) -> dict[str, Any]:
    ids = field_parameters.pop("seasons")
    if input:
        seasons = register_fields(input, Farm.open_or_plan(farm), **field_parameters)
    else:
        refuse_without_polygons(field_parameters)
        seasons = Farm.open(farm).seasons()
    if not seasons:
        raise InputError(f"The farm {farm} has no seasons yet. Give polygons as `input`.")
    seasons = select_seasons(with_ids(seasons, ids), years=years, regions=regions, fields=fields)
    if simulated := sum(season.simulated for season in seasons):
        progress.info(f"{simulated} simulated seasons keep their simulated data.")

    products = products or PRODUCTS
    Farm(farm).sweep()
    result = download_missing(
        seasons,
        products,
        until=until,
        weather_source=weather_source,
        catalogue=catalogue,
        scheduler=scheduler,
        keep_cloudy=keep_cloudy,
    )
    if result.failures and not result.updated:
        raise ServiceError(f"Nothing could be downloaded. {result.failures[0]}")
    if result.gaps and not any(season.has(name) for season in seasons for name in products):
        raise ServiceError(f"Nothing could be downloaded. {result.gaps[0].reason}")
    if "sentinel2" in products:
        failed = {gap.season for gap in result.gaps if gap.product == "sentinel2"}
        empty = [season for season in seasons if not season.has("sentinel2")]
        if cloudy := [season.title for season in empty if season.id not in failed]:
            progress.warn(f"No clear scene of {some(cloudy)} from seeding on.")
    return {
        "seasons": len(result.updated),
        "scenes": result.scenes,
        "complete": not result.gaps,
        "missing": [asdict(gap) for gap in result.gaps],
    }
