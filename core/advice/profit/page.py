"""A field's profit page in a client's pack. It shows only the pixels within that field."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ...common.colours import LOSS_TO_PROFIT, SAFE_TO_RISKY, Ramp
from ...common.crops import known_crop
from ...common.errors import InputError
from ...common.grid import Grid
from ...common.pixel_statistics import colour_limits
from ...common.smoothing import extend_outward
from ...common.text import name_key
from ...farm.overlap import share_within
from ...gis.crs import LON_LAT, reproject
from ...gis.rasters import Raster, first_pixel, open_raster, read_raster
from ...gis.warping import resample
from ...reporting.blocks import Block, Headline, Headlines, Notice, Picture, Section, Table
from ...reporting.figures import new_figure
from ...reporting.language import (
    currency_sign,
    joined,
    money,
    number,
    percent,
    price_text,
    tr,
    tr_plural,
)
from ...reporting.maps import draw_map
from ...reporting.units import ReportUnits, crop_name, span_of_years, year_name
from ..fields import MIN_COVER, GriddedField
from ..pack.annex import Annex, Row
from ..pack.display import Display
from ..pack.wording import SIMULATED
from ..provenance import Provenance, Recipient

Terms = dict[str, Any]  # of one season, as `Account.terms` gives them

_SLIVER = 0.05  # of a field: what a neighbour's outline may overlap by being drawn loosely


def profit_annexes(
    path: Path,
    fields: Sequence[GriddedField],
    recipient: Recipient,
    other_years: Sequence[GriddedField],
    display: Display,
) -> list[Annex]:
    """`other_years` are the client's fields that have no season in the pack."""
    with open_raster(path) as dataset:
        if "provenance" not in dataset.tags() or "terms" not in dataset.tags():
            raise InputError(f"`profit`: {path.name} is not a map that profit_map has written.")
        crs, stored = first_pixel(dataset).crs, json.loads(dataset.tags()["provenance"])
        terms = json.loads(dataset.tags()["terms"])
    mapped = [Provenance(**entry) for entry in stored]
    grounds = [provenance.outline for provenance in mapped]
    fields = list(fields)
    for field in other_years:
        is_mapped = any(
            name_key(provenance.client) in ("", name_key(field.client))
            and share_within(field.boundary, ground) > _SLIVER
            for provenance, ground in zip(mapped, grounds, strict=True)
        )
        if is_mapped and all(
            share_within(field.boundary, shown.boundary) < 0.5 for shown in fields
        ):
            fields.append(field)
    outlines = shapely.STRtree(shapely.make_valid([field.boundary for field in fields]))
    for provenance, ground in zip(mapped, grounds, strict=True):
        near = outlines.geometries[outlines.query(ground)]
        if any(
            max(share_within(ground, other), share_within(other, ground)) > _SLIVER
            for other in near
        ):
            recipient.check(provenance, f"`profit`: {path.name}", "profit_map")

    def terms_of(field: GriddedField) -> list[Terms]:
        shares = [share_within(field.boundary, ground) for ground in grounds]
        return terms[int(np.argmax(shares))]

    parts = [(field, _clipped(path, crs, field)) for field in fields]
    annexes = [
        _annex(field, part, terms_of(field), display)
        for field, part in parts
        if field.cover(part.first) > MIN_COVER
    ]
    if not annexes:
        raise InputError(f"`profit`: {path.name} shows none of this pack's fields.")
    return annexes


def _clipped(path: Path, crs: str, field: GriddedField) -> Raster:
    stored = read_raster(path, Grid.covering(reproject(field.boundary, LON_LAT, crs).bounds, crs))
    bands = {
        name: np.where(field.inside, resample(values, stored.grid, field.grid), np.nan)
        for name, values in stored.bands.items()
    }
    return Raster(field.grid, bands, stored.units, stored.tags)


def _annex(field: GriddedField, raster: Raster, terms: Sequence[Terms], display: Display) -> Annex:
    bands, priced_in = raster.bands, raster.tags["profit_unit"]
    units = display.units(known_crop(terms[0]["crop"]), terms[0]["moisture"])
    priced = ReportUnits(priced_in, units.crop, units.stored_moisture)
    area_unit, per_area = units.area_unit, priced.per_hectare / units.per_hectare
    areas, seasons = bands["area"] / per_area, int(np.nanmax(bands["seasons"]))
    area, losing = float(np.nansum(areas)), float(areas[bands["loss_share"] > 0.5].sum())

    def mean(name: str) -> float:
        return float(np.nansum(bands[name] * areas, dtype=float) / area)

    profit, costs = mean("profit") * per_area, mean("costs") * per_area
    currency, forecasts = raster.tags.get("currency", ""), np.nanmax(bands["forecasts"])
    name = tr("Predicted profit") if forecasts == seasons else tr("Profit")
    per = tr("per {area}", area=area_unit)
    total = tr(
        "{amount} from {area}",
        amount=money(number(profit * area), currency),
        area=f"{number(area, 2)} {area_unit}",
    )
    headlines = [Headline(f"{name} {per}", money(number(profit), currency), total)]
    years = span_of_years(_year(season, field) for season in terms)
    row: Row = {tr("Field"): field.name, tr("Year"): years, f"{tr('Area')} ({area_unit})": area}
    row |= {
        tr("Map"): tr("Predicted") if forecasts == seasons else None,
        tr("Currency"): currency,
        f"{tr('Profit')} {per}": profit,
        tr("Profit"): profit * area,
        tr("Costs per {area}", area=area_unit): costs,
    }
    if seasons == 1:  # The yields of a rotation's crops have no common measure.
        break_even = mean("break_even") / priced.per_tonne_per_hectare
        headlines.append(
            Headline(tr("Break-even yield"), units.yield_with_unit(break_even), units.condition)
        )
        row[f"{tr('Break-even yield')} ({units.unit})"] = break_even * units.per_tonne_per_hectare
    label = tr("At a loss") if seasons == 1 else tr("At a loss in most seasons")
    share = tr("{share} of the area", share=percent(losing / area))
    row[f"{label} ({area_unit})"] = losing
    label = tr("Predicted at a loss") if forecasts == seasons == 1 else label
    headlines.append(Headline(label, f"{number(losing, 2)} {area_unit}", share))
    notices = [tr(SIMULATED)] * ("simulated" in raster.tags)
    if forecasts:
        notices.append(tr("This rests on a prediction. The harvest will differ from it."))
    notices += [
        tr(
            "{year}: {share} of the field has no yield map. It is shown at the mean yield of the "
            "weighed total, so a loss there cannot be seen.",
            year=_year(season, field),
            share=percent(season["filled"]),
        )
        for season in terms
        if season.get("filled")
    ]
    blocks: list[Block] = [Headlines(headlines), *map(Notice, notices)]
    scale = f"{name}, {currency_sign(currency)} {per}" if currency else f"{name} {per}"
    loss_share = bands["loss_share"] if seasons > 1 else None
    blocks.append(_picture(field, raster.first * per_area, scale, loss_share, area_unit == "ac"))
    blocks.append(_terms_table(field, terms, currency, display))
    mean_of = tr_plural("mean of {count} season", "mean of {count} seasons", seasons)
    title = tr("{subject}: {text}", subject=field.name, text=name)
    return Annex(
        Section(title, blocks, joined(years, seasons > 1 and mean_of)), {tr("Profit"): [row]}
    )


def _year(season: Terms, field: GriddedField) -> str:
    return year_name(known_crop(season["crop"]), season["year"], southern=field.southern)


def _terms_table(
    field: GriddedField, terms: Sequence[Terms], currency: str, display: Display
) -> Table:
    rows = []
    for season in sorted(terms, key=lambda season: season["year"] or 0):
        crop = known_crop(season["crop"])
        units = display.units_of_prices(crop, season["moisture"])
        price = price_text(season["price"] / units.per_tonne, currency)
        name = f"{crop_name(crop)} {_year(season, field)}".strip() or None
        per_amount = tr(
            "{price} per {unit}", price=price, unit=f"{units.amount_unit} {units.condition}"
        )
        costs = money(number(season["costs"] / units.per_hectare), currency)
        rows.append([name, per_amount, costs])
    header = [tr("Season"), tr("Price"), tr("Costs per {area}", area=units.area_unit)]
    return Table(header, rows, caption=tr("Profit is yield × price − costs."))


def _picture(
    field: GriddedField, profit: np.ndarray, scale: str, loss_share: np.ndarray | None, feet: bool
) -> Picture:
    grid, reach = field.grid, max(*map(abs, colour_limits(profit)), 1)
    panels: list[tuple[np.ndarray, str, Ramp, tuple[float, float]]] = [
        (profit, scale, LOSS_TO_PROFIT, (-reach, reach))
    ]
    if loss_share is not None:
        panels.append((100 * loss_share, tr("Seasons at a loss, %"), SAFE_TO_RISKY, (0, 100)))
    count = len(panels)
    height = float(np.clip(7.0 / count * grid.height / grid.width, 2.5, 5.5))
    with new_figure(7.0, height, fit_labels=False) as figure:
        for index, (values, label, colours, limits) in enumerate(panels):
            draw_map(
                figure.add_axes((index / count, 0, 0.92 / count, 0.98)),
                extend_outward(values, field.inside),
                grid,
                label,
                colours=colours,
                limits=limits,
                outline=field.outline,
                feet=feet,
            )
    return Picture(figure, tr("Red marks a loss, and blue a profit."))
