"""`profit_map`: the fields and their seasons, the raster and the table."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common import progress
from ...common.errors import InputError
from ...common.text import name_key
from ...common.units import HECTARES_PER_ACRE
from ...farm.history import History, Holding
from ...farm.season import Season
from ...farm.selection import client_tag, select_seasons
from ...farm.store import Farm
from ...gis.mosaic import write_mosaic
from ...gis.rasters import Raster
from ...tables.writing import check_table_name, write_table
from ..fields import GriddedField, read_boundaries, trace_fields, warn_of_unmapped
from ..pack.currency import parse_currency, usual_currency
from ..pack.display import Display, country_of, parse_moistures
from ..pack.field_summary import FieldSummary, summarise_season, with_map
from ..pack.wording import SIMULATED
from ..provenance import Provenance, RefreshMaps
from ..treatments import Coverage
from ..yield_raster import YieldRaster
from .accounts import Account, SeasonAmounts, profit_raster, season_account, with_input

# A field, its mapped seasons, and the seasons of a farm that were read for it.
MappedField = tuple[GriddedField, list[FieldSummary], list[Holding]]
DisplayOf = Callable[[str | None, GriddedField], Display]  # by the country that is stated


def write_profit(
    refresh_maps: RefreshMaps,
    rates_in: Callable[[str], Coverage] | None,
    *,
    input: Sequence[Path],
    farm: Path | None,
    boundaries: Path | None,
    price: Sequence[str],
    costs: Sequence[str],
    input_price: float | None,
    currency: str | None,
    unit: str,
    trade_moisture: Sequence[str],
    input_unit: str | None,
    crop: str | None,
    input_moisture: float | None,
    output: Path,
    table: Path | None,
    **filters: Any,
) -> dict[str, Any]:
    """`rates_in` gives the applied rates in a CRS."""
    prices, flat = SeasonAmounts(price, "price"), SeasonAmounts(costs or ["0"], "costs")
    if (rates_in is None) != (input_price is None):
        raise InputError("`rates` and `input_price` go together. Give both, or neither.")
    if not (costs or rates_in):
        raise InputError("Give `costs`, or `rates` with `input_price`.")
    if table:
        check_table_name(table)
    moistures, currency = parse_moistures(trade_moisture), parse_currency(currency)
    countries = set[str]()

    def display(country: str | None, field: GriddedField) -> Display:
        """A price is for the crop as it is traded."""
        countries.add(code := country_of([country], [field.boundary]))
        return Display(unit, code, moistures)

    if farm and not (input or boundaries):
        found = _of_farm(Farm.open(farm).seasons(), filters, display, refresh_maps)
    elif input and not farm:
        stated: dict[str, Any] = {"unit": input_unit, "crop": crop, "moisture": input_moisture}
        found = _of_maps([YieldRaster.open(path, **stated) for path in input], boundaries, display)
    else:
        raise InputError("Give either a `farm`, or yield maps as `input` with any `boundaries`.")
    warn_of_unmapped([field for field, seasons, _ in found if not seasons], len(found))
    found = [(field, seasons, holdings) for field, seasons, holdings in found if seasons]
    summaries = [summary for _, seasons, _ in found for summary in seasons]
    crop_years = [(summary.field.crop, summary.year) for summary in summaries]
    prices.refuse_shared(crop_years)
    prices.refuse_unused(crop_years)
    flat.refuse_unused(crop_years)
    if rates_in and len(summaries) > len(found):
        raise InputError("`rates` belong to one season. Choose one, or put their cost in `costs`.")

    rasters, rows, provenance, terms = [], [], [], []
    for field, seasons, holdings in progress.track(found, "Working out the profit"):
        accounts = [season_account(field, summary, prices, flat) for summary in seasons]
        if not all(account.price for account in accounts):
            raise InputError("`price` must be above zero.")
        if rates_in and input_price is not None:
            accounts = [with_input(accounts[0], field, rates_in(field.grid.crs), input_price)]
        rasters.append(profit_raster(field, accounts))
        rows += [_row(field, account, rasters[-1]) for account in accounts if account.hectares]
        terms.append([account.terms for account in accounts if account.hectares])
        years = [summary.year for summary in seasons]
        provenance.append(asdict(Provenance.of(field.boundary, field.client, years, holdings)))
        for summary in seasons:
            for notice in (text for text in summary.notices if text != SIMULATED):
                progress.warn(f"{field.name} {summary.year or ''}".strip() + f": {notice}")
    tags = {"profit_unit": unit, "terms": json.dumps(terms), "provenance": json.dumps(provenance)}
    tags["currency"] = currency = currency or usual_currency(countries)
    rows = [row | {"currency": currency} for row in rows]
    tags |= {"simulated": "yes"} if any(item.simulated for item in summaries) else {}
    write_mosaic(output, rasters, tags | client_tag(field.client for field, *_ in found))
    if table:
        write_table(table, pd.DataFrame(rows).round(2))
    return {
        "profit": sum(float(np.nansum(part.first * part.bands["area"])) for part in rasters),
        "losing_ha": sum(map(_losing_hectares, rasters)),
        "summary": rows,
    }


def _of_farm(
    known: Sequence[Season], filters: dict[str, Any], display: DisplayOf, refresh_maps: RefreshMaps
) -> list[MappedField]:
    """Each field as it was last outlined, with that season or, given `years`, all of those."""
    history = History(known)
    chosen = history.counted(select_seasons(known, **filters))
    usable = [season for season in chosen if season.has("yield") or season.has("prediction")]
    if not usable:
        raise InputError("No chosen season has a yield map or a forecast.")
    ids, found = {season.id for season in usable}, []
    for holding in history.latest(usable) if filters["years"] else history.present(usable):
        seasons, client = [holding.season], name_key(holding.season.region)
        if filters["years"]:
            past = history.on_outline(holding.outline)
            seasons = [old for old in past if old.id in ids and name_key(old.region) == client]
        refresh_maps(seasons)
        sources = list(map(history.holding, seasons))
        field = GriddedField.from_holding(holding)
        shown = display(holding.season.country, field)
        summaries = (summarise_season(source, shown, None) for source in sources)
        mapped = [summary for summary in summaries if summary.maps]
        found.append((field, mapped, sources))
    return found


def _of_maps(
    maps: Sequence[YieldRaster], boundaries: Path | None, display: DisplayOf
) -> list[MappedField]:
    if boundaries:
        polygons = read_boundaries(boundaries)
        fields = [(GriddedField.from_polygon(polygon), polygon.country) for polygon in polygons]
    else:
        fields = [(field, None) for field in trace_fields(maps, maps[0].path.stem)]
    return [
        (
            field,
            [
                with_map(FieldSummary(field), part, display(country, field))
                for part in map(field.clip, maps)
                if part
            ],
            [],
        )
        for field, country in fields
    ]


def _losing_hectares(raster: Raster) -> float:
    """The ground that lost money in most of its seasons."""
    area = float(raster.bands["area"][raster.bands["loss_share"] > 0.5].sum())
    return area * (HECTARES_PER_ACRE if raster.units["area"] == "ac" else 1)


def _row(field: GriddedField, account: Account, raster: Raster) -> dict[str, Any]:
    summary, source, hectares = account.summary, account.source, account.hectares
    tonnes, costs = account.total(account.yields), account.total(account.costs)
    lower, upper = (
        [tonnes * account.price * end / source.tonnes - costs for end in source.interval]
        if source.interval
        else (None, None)
    )
    return {
        "field": field.name,
        "client": field.client,
        "year": summary.year,
        "crop": summary.crop.lower(),
        "map": source.kind.lower(),
        "area_ha": hectares,
        "tonnes": tonnes,
        "moisture_basis": source.units.moisture,
        "revenue": tonnes * account.price,
        "costs": costs,
        "profit": account.total(account.profit),
        "profit_lower": lower,
        "profit_upper": upper,
        "break_even_t_ha": costs / account.price / hectares,
        "losing_ha": account.total(account.profit < 0),
        "mostly_losing_ha": _losing_hectares(raster),
    }
