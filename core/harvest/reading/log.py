"""Turning a raw table into a harvester log: points in metric units, with their evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import geopandas as gpd
import numpy as np
import pandas as pd

from ...common.crops import Crop, crops, find_crop, recognise_crop
from ...common.errors import InputError, InputWarning
from ...common.units import tonnes_per_hectare
from ..points import harvest_days, make_points
from .clock import driving_order, move_to, read_times
from .georeferencing import Positions, read_positions
from .labels import drop_false_machines, map_distinct, read_crop, read_header_state, read_label
from .motion import read_motion
from .overrides import Overrides, SavedMapping
from .raw_log import ColumnEvidence, RawLog
from .vocabulary import Column, units_of
from .yields import read_yield


@dataclass(frozen=True)
class Log:
    name: str  # unique within its file
    format: str
    frame: gpd.GeoDataFrame  # complete only once `points` has settled the crop
    evidence: Sequence[ColumnEvidence]
    warnings: Sequence[InputWarning] = ()
    yield_unit: str | None = None  # in the file; None if the yield comes from the flow
    in_bushels: bool = False
    region: str | None = None
    year: int | None = None  # where the file states one apart from its times
    mapping: SavedMapping | None = None  # the columns and units that were used

    @property
    def crop_in_name(self) -> Crop | None:
        return _crop_in(self.name)

    def points(self, crop: str | Sequence[str | None] | None = None) -> gpd.GeoDataFrame:
        """The points. Where the log names no known crop, `crop` does, or else the file's name."""
        points = self.frame.copy(deep=False)
        named = self.crop_in_name
        for fallback in (crop, named.name if named else None):
            unknown = ~points["crop"].isin(list(crops()))
            if fallback is not None and unknown.any():
                given = [fallback] if isinstance(fallback, str) else list(fallback)
                names = map_distinct(pd.Series(given), lambda name: find_crop(name).name, "string")
                filling = names.array.repeat(len(points)) if len(given) == 1 else names.array
                points["crop"] = points["crop"].mask(unknown & ~filling.isna(), filling)
        if self.in_bushels:
            points["wet_yield"] = points["wet_yield"] * self._bushel_sizes(points["crop"])
        return points

    def _bushel_sizes(self, names: pd.Series) -> np.ndarray:
        sizes = {name: tonnes_per_hectare("bu/ac", crop) for name, crop in crops().items()}
        per_point = map_distinct(names, sizes.get, "float64").to_numpy()
        if np.isnan(per_point).mean() > 0.5:
            raise InputError(
                f"Its yield is in {self.yield_unit}, whose weight depends on the crop. Set `crop` "
                f"to one of {', '.join(crops())}.",
                needs=("crop",),
                file=self.name,
            )
        return per_point


def interpret(raw: RawLog) -> Iterator[Log]:
    """A raw table's log, or one log per year if it has a column of years and no dates."""
    if not len(raw.table):
        raise InputError("It has no points.")
    raw.apply_given_units()
    # Units are inferred from ratios, and logs are full of zeros to divide by.
    with np.errstate(all="ignore"):
        log, years = _build_log(raw)
    seasons = sorted(set(years[np.isfinite(years)].astype(int).tolist()))
    dated = harvest_days(log.frame) and not raw.overrides.date
    if len(seasons) < 2 or dated:
        stated = raw.metadata.get("year", "")
        year = seasons[0] if len(seasons) == 1 else int(stated) if stated.isdecimal() else None
        yield replace(log, year=year)
        return
    for year in seasons:
        frame = log.frame[(years == year) | (np.isnan(years) & (year == seasons[0]))]
        yield replace(log, name=f"{log.name} {year}", frame=frame.reset_index(drop=True), year=year)


def imported_log(name: str, points: gpd.GeoDataFrame, overrides: Overrides) -> Log:
    """Points that were imported before. Only their crop and date can still be overridden."""
    if overrides.crop and (points["crop"] != find_crop(overrides.crop).name).fillna(True).any():
        # A dry yield belongs to the old crop's standard moisture.
        crop = pd.Series(find_crop(overrides.crop).name, points.index, "string")
        points = points.assign(crop=crop, dry_yield=np.nan)
    if overrides.date:
        points = points.assign(time=move_to(points["time"].to_numpy(), overrides.date))
    evidence = [ColumnEvidence("wet_yield", "wet_yield", "t/ha", "imported before")]
    return Log(name, "YieldSAT points", points, evidence, yield_unit="t/ha")


def _build_log(raw: RawLog) -> tuple[Log, np.ndarray]:
    """The log, and the year that a column states for each point, if one does."""
    positions, times = read_positions(raw), read_times(raw)
    drop_false_machines(raw, positions)
    if (order := driving_order(raw, positions, times)) is not None:
        raw.take_rows(order)
        positions = Positions(positions.x[order], positions.y[order], positions.crs)
        times = times[order]
    crop = read_crop(raw)
    motion = read_motion(raw, positions, times)
    wet_yield = read_yield(raw, motion, crops().get(_commonest(crop) or "") or _crop_in(raw.name))
    columns = {
        "wet_yield": wet_yield.values,
        "moisture": wet_yield.moisture,
        "time": times,
        "swath": motion.swath,
        "distance": motion.distance,
        "speed": motion.speed,
        "heading": _heading(raw),
        "header_on": read_header_state(raw, wet_yield.values),
        "pass_id": _passes(raw),
        "machine": read_label(raw, "machine"),
        "field": read_label(raw, "field"),
        "crop": crop,
    }
    region, years = _commonest(read_label(raw, "region")), _years(raw)
    raw.free_rows()
    points = make_points(columns, x=positions.x, y=positions.y, crs=positions.crs)
    # A row with neither a place nor a yield is a note, or a line of units.
    if (blank := np.isnan(positions.x) & np.isnan(wet_yield.values)).any():
        points, years = points[~blank].reset_index(drop=True), years[~blank]
    log = Log(
        raw.name,
        raw.layout.name,
        points,
        raw.evidence,
        raw.warnings,
        region=region,
        mapping=_mapping(raw),
        yield_unit=wet_yield.unit,
        in_bushels=wet_yield.in_bushels,
    )
    return log, years


def _heading(raw: RawLog) -> np.ndarray | None:
    for column in raw.measured_columns("heading"):
        raw.record_column(column, unit="degrees")
        return raw.numbers(column) % 360
    return None


def _passes(raw: RawLog) -> pd.Series | None:
    for column in raw.columns_for("pass_id"):
        raw.record_column(column)
        return map_distinct(raw.table[column.name], _whole_number, "Int64")
    return None


def _years(raw: RawLog) -> np.ndarray:
    if (column := raw.column_for("year")) is None:
        return np.broadcast_to(np.nan, len(raw.table))
    years = map_distinct(raw.table[column.name], _whole_number, "float64").to_numpy()
    return np.where((years > 1980) & (years < 2100), years, np.nan)


def _whole_number(text: str) -> int | None:
    digits = text.replace(",", ".").partition(".")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


def _commonest(names: pd.Series | str | None) -> str | None:
    return names.value_counts().idxmax() if isinstance(names, pd.Series) else names


def _crop_in(name: str) -> Crop | None:
    return recognise_crop(PurePosixPath(name).name)


def _mapping(raw: RawLog) -> SavedMapping:
    columns = tuple(
        Column(used.column, used.role, used.unit if used.unit in units_of(used.role) else None)
        for used in raw.evidence
        if used.column
    )
    return SavedMapping(columns, raw.overrides.crs, raw.overrides.moisture_basis)
