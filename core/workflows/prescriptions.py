"""`prescription`: the user's agronomy applied to zones or to a map, for a terminal."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ..advice.agronomy import Agronomy
from ..advice.any_map import MAX_TONNES, YieldMap
from ..advice.fields import Field, read_fields, shown_by, trace_fields
from ..advice.handover import file_stems, handover_folder
from ..advice.prescriptions import CellDemand, Demand, Prescription, ZoneDemand, prescribe
from ..advice.rates import RATE_UNITS, Limits
from ..advice.taskdata import write_taskdata
from ..advice.zone_layer import ZoneLayer
from ..common import progress
from ..common.errors import InputError
from ..common.grid import Grid
from ..gis.layers import write_layer
from ..gis.warping import resample
from ..tables.writing import write_table

MAP_FILE, TOTALS_FILE = "prescription.gpkg", "totals.xlsx"
TOTAL_TOLERANCE = 0.005


def prescription(
    *,
    input: Path | None,
    zones: Path | None,
    boundaries: Path | None,
    rates: list[str],
    zone_column: str | None,
    rate_column: str | None,
    removal: float | None,
    content: float,
    yield_goal: float | None,
    yield_unit: str | None,
    input_unit: str | None,
    crop: str | None,
    input_moisture: float | None,
    rate_unit: str,
    minimum: float | None,
    maximum: float | None,
    step: float | None,
    total: float | None,
    product: str,
    client: str | None,
    cell_size: float,
    isoxml_version: str,
    output: Path,
) -> dict[str, Any]:
    unit, limits = RATE_UNITS[rate_unit], Limits(minimum, maximum, step)
    rules = [bool(rates), bool(rate_column), removal is not None]
    if sum(rules) > 1:
        raise InputError("Set only one of `rates`, `rate_column` and `removal`.")
    if not any(rules) and total is None:
        raise InputError(
            "Set the agronomy: `rates` per zone, a `removal` coefficient or a `total`."
        )
    if removal is None and (yield_goal or content != 100):
        raise InputError(
            "`yield_goal` and `content` go with `removal`. Other rates are of product."
        )
    if input and (rates or rate_column):
        raise InputError("`input` plays no part in rates that are given per zone. Leave it empty.")
    yield_unit = yield_unit or ("bu/ac" if unit.area == "ac" else "t/ha")
    if yield_goal and yield_unit == "t/ha" and yield_goal > MAX_TONNES:
        progress.warn(f"No grain yields a `yield_goal` of {yield_goal:g} t/ha. Check `yield_unit`.")
    agronomy = Agronomy(removal, content, yield_goal, yield_unit, unit)
    source = input and YieldMap.open(input, unit=input_unit, crop=crop, moisture=input_moisture)
    if zones:
        if boundaries:
            raise InputError("`zones` have their own outline. Leave `boundaries` empty.")
        layer = ZoneLayer.read(zones)
        if rates or rate_column:
            wanted = layer.values(rate_column) if rate_column else layer.rates(rates, zone_column)
            demands = _by_zone(layer, wanted)
        elif source:
            demands = _by_zone_from_map(layer, source, agronomy)
        else:
            demands = _by_zone(layer, agronomy.from_relative(layer.relative_yields()))
    elif source:
        fields = read_fields(boundaries) if boundaries else trace_fields([source], source.path.stem)
        demands = _by_cell(fields, source, agronomy, cell_size)
    else:
        raise InputError("Give `zones`, or a yield map as `input` with `removal` or `total`.")

    plans = prescribe(demands, unit, limits, total)
    subject = str([client, product, sorted(plan.field.name for plan in plans)])
    others = "the prescription for another client, product or set of fields"
    fields_served = [(plan.field.name, plan.field.boundary) for plan in plans]
    with handover_folder(output, "prescription", subject, fields_served, others) as folder:
        _write_layers(folder, plans, product)
        write_table(folder / TOTALS_FILE, _totals(plans, product))
        write_taskdata(
            folder / "TASKDATA",
            plans,
            product=product,
            client=client or "Client",
            version=int(isoxml_version),
        )
    return _results(plans, total) | {"map": output / MAP_FILE}


def _by_zone(layer: ZoneLayer, rates: np.ndarray) -> list[Demand]:
    return [ZoneDemand(field, shapes, rates[rows]) for field, rows, shapes in layer.fields()]


def _by_zone_from_map(layer: ZoneLayer, source: YieldMap, agronomy: Agronomy) -> list[Demand]:
    demands: list[Demand] = []
    for field, _, shapes in layer.fields():
        if (part := field.cut(source)) is None:
            raise InputError(f"`input` shows too little of the zones of {field.name}.")
        rates = agronomy.from_map(field, part)
        means = [rates[field.pixels_of(shape)].mean() for shape in shapes]
        demands.append(ZoneDemand(field, shapes, np.array(means, float)))
    return demands


def _by_cell(
    fields: Sequence[Field], source: YieldMap, agronomy: Agronomy, size: float
) -> list[Demand]:
    demands: list[Demand] = []
    for field, part in progress.track(shown_by(source, fields), "Setting rates"):
        grid = Grid.covering(field.outline.bounds, field.grid.crs, size)
        rates = resample(agronomy.from_map(field, part), field.grid, grid)
        demands.append(CellDemand(field, grid, np.nan_to_num(rates).astype(float)))
    return demands


def _write_layers(folder: Path, plans: Sequence[Prescription], product: str) -> None:
    layers = [
        plan.lon_lat.assign(unit=plan.unit.name, product=product, field=plan.field.name)
        for plan in plans
    ]
    # Many terminals list only files whose names are ASCII.
    names = (
        unicodedata.normalize("NFKD", plan.field.name).encode("ascii", "ignore") for plan in plans
    )
    for stem, layer in zip(file_stems(name.decode() for name in names), layers, strict=True):
        write_layer(folder / "Rx" / f"{stem}.shp", layer)
    write_layer(folder / MAP_FILE, gpd.GeoDataFrame(pd.concat(layers, ignore_index=True)))


def _totals(plans: Sequence[Prescription], product: str) -> pd.DataFrame:
    """Each field's rates, then the field, and at the end all fields."""
    unit = plans[0].unit
    lines = []
    for plan in plans:
        lines += [(plan.field.name, "zone", *each) for each in plan.hectares_by_rate.items()]
        lines.append((plan.field.name, "whole field", plan.mean_rate, plan.hectares))
    hectares = sum(plan.hectares for plan in plans)
    mean = sum(plan.mean_rate * plan.hectares for plan in plans) / hectares
    lines.append(("All fields", "total", mean, hectares))
    per_hectare = 1 / unit.hectares if unit.area == "ac" else 1
    return pd.DataFrame(
        {
            "Field": name,
            "Part": part,
            "Product": product,
            f"Rate ({unit.name})": round(rate, 3),
            f"Area ({unit.area})": round(area * per_hectare, 3),
            f"Amount ({unit.amount})": round(rate * area / unit.hectares, 2),
        }
        for name, part, rate, area in lines
    )


def _results(plans: Sequence[Prescription], wanted: float | None) -> dict[str, Any]:
    unit = plans[0].unit
    needed, hectares = sum(plan.total for plan in plans), sum(plan.hectares for plan in plans)
    mean = needed / hectares * unit.hectares
    progress.info(f"{needed:,.1f} {unit.amount} in all, at a mean of {mean:,.1f} {unit.name}.")
    if wanted and needed < wanted * (1 - TOTAL_TOLERANCE):
        progress.warn(
            f"{wanted - needed:,.1f} {unit.amount} of `total` is left over: one more `step` "
            "would exceed it."
        )
    fields = [
        {"field": each.field.name, "area_ha": each.hectares}
        | {"mean_rate": each.mean_rate, "product_total": each.total}
        for each in plans
    ]
    return {"product_total": needed, "mean_rate": mean, "area_ha": hectares, "summary": fields}
