"""`prescription`: the user's agronomy applied to zones or to a yield map."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from anyascii import anyascii

from ...common import progress
from ...common.errors import InputError
from ...common.grid import Grid
from ...common.units import RATE_UNITS
from ...farm.selection import NO_CLIENT
from ...gis.layer_writer import write_layer
from ...gis.output_folder import output_folder
from ...gis.warping import resample
from ...tables.writing import write_table
from ..clients import of_client
from ..fields import GriddedField, clip_to_fields, read_fields, trace_fields
from ..output_folder import file_stems
from ..yield_raster import MAX_TONNES, YieldRaster
from ..zones.provenance import check_zones
from .agronomy import Agronomy
from .rate_map import CellDemand, Demand, Prescription, ZoneDemand, prescribe
from .rates import RateLimits
from .taskdata import write_taskdata
from .zone_layer import ZonedField, ZoneLayer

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
    unit, limits = RATE_UNITS[rate_unit], RateLimits(minimum, maximum, step)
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
    source = input and YieldRaster.open(input, unit=input_unit, crop=crop, moisture=input_moisture)
    if zones:
        if boundaries:
            raise InputError("`zones` have their own outline. Leave `boundaries` empty.")
        layer = ZoneLayer.read(zones)
        zoned = layer.fields(layer.rows_of(client))
        check_zones([(field, layer.frame.iloc[rows]) for field, rows, _ in zoned])
        if rates or rate_column:
            wanted = layer.values(rate_column) if rate_column else layer.rates(rates, zone_column)
            demands = _by_zone(zoned, wanted)
        elif source:
            demands = _by_zone_from_map(zoned, source, agronomy)
        else:
            demands = _by_zone(zoned, agronomy.from_relative(layer.relative_yields()))
    elif source:
        fields = read_fields(boundaries) if boundaries else trace_fields([source], source.path.stem)
        origin = "boundaries" if boundaries else "input"
        fields = of_client(fields, lambda field: field.client, client, origin)
        demands = _by_cell(fields, source, agronomy, cell_size)
    else:
        raise InputError("Give `zones`, or a yield map as `input` with `removal` or `total`.")

    rate_maps = prescribe(demands, unit, limits, total, typed=bool(rates or rate_column))
    served = [(rate_map.field.name, rate_map.field.boundary) for rate_map in rate_maps]
    subject = str([client, product, sorted(name for name, _ in served)])
    customer = rate_maps[0].field.client or (client != NO_CLIENT and client) or "Client"
    others = "the prescription for another client, product or set of fields"
    with output_folder(output, "prescription", subject, served, others) as folder:
        _write_layers(folder, rate_maps, product)
        write_table(folder / TOTALS_FILE, _totals(rate_maps, product))
        write_taskdata(folder / "TASKDATA", rate_maps, product, customer, isoxml_version)
    return _results(rate_maps, total) | {"map": output / MAP_FILE}


def _by_zone(zoned: Sequence[ZonedField], rates: np.ndarray) -> list[Demand]:
    return [ZoneDemand(field, shapes, rates[rows]) for field, rows, shapes in zoned]


def _by_zone_from_map(
    zoned: Sequence[ZonedField], source: YieldRaster, agronomy: Agronomy
) -> list[Demand]:
    demands: list[Demand] = []
    for field, _, shapes in zoned:
        if (part := field.clip(source)) is None:
            raise InputError(f"`input` shows too little of the zones of {field.name}.")
        rates = agronomy.from_map(field, part)
        means = [rates[field.pixels_of(shape)].mean() for shape in shapes]
        demands.append(ZoneDemand(field, shapes, np.array(means, float)))
    return demands


def _by_cell(
    fields: Sequence[GriddedField], source: YieldRaster, agronomy: Agronomy, size: float
) -> list[Demand]:
    demands: list[Demand] = []
    for field, part in progress.track(clip_to_fields(source, fields), "Setting rates"):
        grid = Grid.covering(field.outline.bounds, field.grid.crs, size)
        rates = resample(agronomy.from_map(field, part), field.grid, grid)
        demands.append(CellDemand(field, grid, np.nan_to_num(rates).astype(float)))
    return demands


def _write_layers(folder: Path, rate_maps: Sequence[Prescription], product: str) -> None:
    layers = [
        rate_map.lon_lat.assign(unit=rate_map.unit.name, product=product, field=rate_map.field.name)
        for rate_map in rate_maps
    ]
    # Many terminals list only files whose names are ASCII.
    stems = file_stems(anyascii(rate_map.field.name) for rate_map in rate_maps)
    for stem, layer in zip(stems, layers, strict=True):
        write_layer(folder / "Rx" / f"{stem}.shp", layer)
    write_layer(folder / MAP_FILE, gpd.GeoDataFrame(pd.concat(layers, ignore_index=True)))


def _totals(rate_maps: Sequence[Prescription], product: str) -> pd.DataFrame:
    """Each field's rates, then the field, and at the end all fields."""
    unit = rate_maps[0].unit
    lines = []
    for rate_map in rate_maps:
        lines += [
            (rate_map.field.name, "zone", *zone) for zone in rate_map.hectares_by_rate.items()
        ]
        lines.append((rate_map.field.name, "whole field", rate_map.mean_rate, rate_map.hectares))
    hectares = sum(rate_map.hectares for rate_map in rate_maps)
    mean = sum(rate_map.mean_rate * rate_map.hectares for rate_map in rate_maps) / hectares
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


def _results(rate_maps: Sequence[Prescription], wanted: float | None) -> dict[str, Any]:
    unit = rate_maps[0].unit
    needed, hectares = (
        sum(rate_map.total for rate_map in rate_maps),
        sum(rate_map.hectares for rate_map in rate_maps),
    )
    mean = needed / hectares * unit.hectares
    progress.info(f"{needed:,.1f} {unit.amount} in all, at a mean of {mean:,.1f} {unit.name}.")
    if wanted and needed < wanted * (1 - TOTAL_TOLERANCE):
        progress.warn(
            f"{wanted - needed:,.1f} {unit.amount} of `total` is left over: one more `step` "
            "would exceed it."
        )
    fields = [
        {"field": rate_map.field.name, "area_ha": rate_map.hectares}
        | {"mean_rate": rate_map.mean_rate, "product_total": rate_map.total}
        for rate_map in rate_maps
    ]
    return {"product_total": needed, "mean_rate": mean, "area_ha": hectares, "summary": fields}
