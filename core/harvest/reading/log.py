"""Turning a raw table into a harvester log: points in metric units, with their evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import PurePosixPath

import geopandas as gpd
import numpy as np
import pandas as pd

from ...common.crop_names import SeasonType
from ...common.crops import Crop, crops, find_crop, recognise_crop, stated_type
from ...common.errors import InputError, InputWarning
from ...common.text import some
from ...common.units import tonnes_per_hectare
from ...tables.values import numbers
from ..columns import as_complex
from ..copies import copied_rows, copies_left_out
from ..point_table import PointTable
from ..points import COLUMNS, harvest_days, typed_table
from .clock import driving_order, move_to, read_times
from .georeferencing import Positions, read_positions
from .labels import (
    crop_in,
    drop_false_machines,
    map_distinct,
    read_crop,
    read_header_state,
    read_label,
    read_product,
    read_season_types,
)
from .motion import read_motion
from .overrides import Overrides, SavedMapping
from .raw_log import JUNK_SHARE, ColumnEvidence, Glance, IncompleteLog, NotALog, RawLog
from .vocabulary import Column, likely_units, system_of, units_of
from .yields import read_yield

_MOST_CUTS = 20
_REGROWTH = timedelta(14)  # Cuts that lie further apart are split by their dates.
_LENGTHS = ("distance", "swath")


@dataclass(frozen=True)
class Log:
    name: str  # unique within its file
    format: str
    rows: PointTable  # complete only once `points` has settled the crop
    evidence: Sequence[ColumnEvidence]
    warnings: Sequence[InputWarning] = ()
    yield_unit: str | None = None  # in the file; None if the yield comes from the flow
    unit_by_place: bool = False  # Only local custom chose it.
    in_bushels: bool = False
    region: str | None = None
    year: int | None = None  # where the file states one apart from its times
    mapping: SavedMapping | None = None  # the columns and units that were used
    crop_in_name: Crop | None = None
    season_types: Mapping[tuple[str, str | None], SeasonType] = field(default_factory=dict)

    @property
    def frame(self) -> pd.DataFrame:
        return self.rows.table

    def season_type(self, crop: str, field: str | None) -> SeasonType | None:
        """The type that the log states for this crop, or else that the file's name does."""
        stated = self.season_types.get((crop, field)) or self.season_types.get((crop, None))
        if stated or not self.crop_in_name or self.crop_in_name.name != crop:
            return stated
        return stated_type(PurePosixPath(self.name).stem)

    def points(self, crop: str | Sequence[str | None] | None = None) -> PointTable:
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
        return replace(self.rows, table=points)

    def _bushel_sizes(self, names: pd.Series) -> np.ndarray:
        grains = {name: crop for name, crop in crops().items() if crop.pounds_per_bushel}
        sizes = {name: tonnes_per_hectare("bu/ac", crop) for name, crop in grains.items()}
        per_point = map_distinct(names, sizes.get, "float64").to_numpy()
        if np.isnan(per_point).mean() > 0.5:
            raise InputError(
                f"Its yield is in {self.yield_unit}, whose weight depends on the crop. Set `crop` "
                f"to one of {', '.join(grains)}.",
                needs=("crop",),
                file=self.name,
            )
        return per_point


def interpret(raw: RawLog) -> Iterator[Log]:
    """A raw table's log, or, if it has no dates, one for each year or cut that a column names."""
    if not len(raw.table):
        raise InputError("It has no points.")
    contradicted = raw.apply_given_units()
    # Units are inferred from ratios, and logs are full of zeros to divide by.
    with np.errstate(all="ignore"):
        try:
            log, years, cuts = _build_log(raw)
        except InputError as error:
            if error.needs and not isinstance(error, NotALog) and (glance := _glance_at(raw)):
                incomplete = IncompleteLog(error.message, needs=error.needs)
                incomplete.glance = glance
                raise incomplete from error
            raise
    used = {item.column for item in log.evidence}
    doubts = [warning for name, warning in contradicted.items() if name in used]
    if raw.overrides.yield_unit not in (None, log.yield_unit):
        source = f"a column in {log.yield_unit}" if log.yield_unit else "the flow"
        doubts.append(InputWarning(f"`yield_unit` was not used: the yield comes from {source}."))
    log = replace(log, warnings=[*doubts, *log.warnings])
    seasons = sorted(set(years[np.isfinite(years)].astype(int).tolist()))
    days = None if raw.overrides.date else harvest_days(log.frame)
    if len(seasons) < 2 or days:
        stated = raw.metadata.get("year", "")
        year = seasons[0] if len(seasons) == 1 else int(stated) if stated.isdecimal() else None
        log = replace(log, year=year)
        yield from [log] if days and days[1] - days[0] >= _REGROWTH else _by_cut(log, cuts)
        return
    for year in seasons:
        rows = log.rows.take((years == year) | (np.isnan(years) & (year == seasons[0])))
        yield replace(log, name=f"{log.name} {year}", rows=rows, year=year)


def _by_cut(log: Log, cuts: pd.Series | None) -> list[Log]:
    """A log for each of the cuts, if they are harvests of the same ground and not its parts."""
    if cuts is None or not 1 < cuts.nunique() <= _MOST_CUTS:
        return [log]
    from ..splitting import holds_several_harvests  # SciPy is slow to import

    if not holds_several_harvests(log.rows):
        return [log]
    note = (
        f"The file covers its ground several times, as {some(list(cuts.dropna().unique()))}. "
        "A map holds one of them."
    )
    log, logs = replace(log, warnings=[*log.warnings, InputWarning(note, ("field",))]), []
    cut_of = cuts.ffill().bfill().to_numpy()
    for cut in np.unique(cut_of):
        rows = log.rows.take(cut_of == cut)
        named = rows.assign(field=(rows.table["field"] + f" {cut}").fillna(cut))
        logs.append(replace(log, name=f"{log.name} {cut}", rows=named))
    return logs


def imported_log(name: str, points: gpd.GeoDataFrame, overrides: Overrides) -> Log:
    """Points that were imported before. Only their crop and date can still be overridden."""
    if overrides.crop and (points["crop"] != find_crop(overrides.crop).name).fillna(True).any():
        # A dry yield belongs to the old crop's standard moisture.
        crop = pd.Series(find_crop(overrides.crop).name, points.index, "string")
        points = points.assign(crop=crop, dry_yield=np.nan)
    if overrides.date:
        points = points.assign(time=move_to(points["time"].to_numpy(), overrides.date))
    evidence = [ColumnEvidence("wet_yield", "wet_yield", "t/ha", "imported before")]
    named = recognise_crop(PurePosixPath(name).name)
    rows = PointTable.from_layer(points)
    return Log(name, "YieldSAT points", rows, evidence, yield_unit="t/ha", crop_in_name=named)


def _build_log(raw: RawLog) -> tuple[Log, np.ndarray, pd.Series | None]:
    """The log, and the year and the cut that columns state for each point, if any do."""
    positions = _without_copies(raw, read_positions(raw))
    times = read_times(raw)
    drop_false_machines(raw, positions)
    if (order := driving_order(raw, positions, times)) is not None:
        raw.take_rows(order)
        positions = Positions(positions.x[order], positions.y[order], positions.crs)
        times = times[order]
    crop = read_crop(raw)
    named = _crop_in_name(raw)
    motion = read_motion(raw, positions, times)
    wet_yield = read_yield(raw, motion, crops().get(_commonest(crop) or "") or named)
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
        "variety": read_label(raw, "variety"),
        "product": read_product(raw),
        "elevation": _elevation(raw),
    }
    region, years = _commonest(read_label(raw, "region")), _years(raw)
    cut = raw.column_for("cut")
    cuts = map_distinct(raw.table[cut.name], str.strip, "string") if cut else None
    season_types = read_season_types(raw, columns["field"])
    extras = {
        extra: raw.table[name].array
        for extra, name in raw.overrides.extras_among(raw.names).items()
        if extra not in COLUMNS
    }
    raw.free_rows()
    table = typed_table(columns, len(positions.x)).assign(**extras)
    points = PointTable(table, as_complex(positions.x, positions.y), positions.crs)
    # A row with neither a place nor a yield is a note, or a line of units.
    if (blank := np.isnan(positions.x) & np.isnan(wet_yield.values)).any():
        points, years = points.take(~blank), years[~blank]
        cuts = None if cuts is None else cuts[~blank]
    log = Log(
        raw.name,
        raw.layout.name,
        points,
        raw.evidence,
        raw.warnings,
        region=region,
        mapping=_mapping(raw),
        yield_unit=wet_yield.unit,
        unit_by_place=raw.unit_by_place,
        in_bushels=wet_yield.in_bushels,
        crop_in_name=named,
        season_types=season_types,
    )
    return log, years, cuts


def _glance_at(raw: RawLog) -> Glance | None:
    try:
        years = _years(raw)
        # A dry yield brings a moisture of its own.
        moistures = raw.measured_columns("moisture", "dry_matter", "dry_yield")
        return Glance(
            client=_commonest(read_label(raw, "region")),
            field=_commonest(read_label(raw, "field")),
            crop=crops().get(_commonest(read_crop(raw)) or "") or _crop_in_name(raw),
            year=int(np.nanmax(years)) if np.isfinite(years).any() else None,
            has_date=bool(harvest_days(pd.DataFrame({"time": read_times(raw)}))),
            has_moisture=any(moistures) or raw.overrides.moisture_basis is not None,
        )
    except InputError:
        return None


def _crop_in_name(raw: RawLog) -> Crop | None:
    in_title = crop_in(raw.metadata.get("title", ""), raw)
    return in_title or crop_in(PurePosixPath(raw.name).name, raw)


def _without_copies(raw: RawLog, positions: Positions) -> Positions:
    """Drop the rows that repeat an earlier one, before their spacing is taken as evidence."""
    distance, metres = None, []
    if column := raw.column_for("distance"):
        units = [column.unit] if column.unit else likely_units("distance")
        distance, metres = raw.numbers(column), [units_of("distance")[unit] for unit in units]
    # A program that appends one export to another may number the rows anew.
    numbering = {column.name for column in raw.columns_for("record")}
    table = raw.table[[name for name in raw.used_names if name not in numbering]]
    copied = copied_rows(table, as_complex(positions.x, positions.y), distance, metres)
    if not copied.any():
        return positions
    raw.warn(copies_left_out(copied.sum()))
    raw.take_rows(np.flatnonzero(~copied))
    return Positions(positions.x[~copied], positions.y[~copied], positions.crs)


def _elevation(raw: RawLog) -> np.ndarray | None:
    """In metres. Without a stated unit, it is in feet if the file's other lengths are US units."""
    for column in raw.columns_for("elevation"):
        try:
            values = numbers(raw.table, column.name, junk_share=JUNK_SHARE)
        except InputError:
            continue  # no map depends on it
        lengths = {system_of(length.unit) for length in raw.columns_for(*_LENGTHS) if length.unit}
        usual = "ft" if lengths == {"US"} else "m" if lengths or not raw.in_north_america else None
        if (unit := column.unit or usual) and np.nan_to_num(values).any():
            raw.record_column(column, "" if column.unit else "like the file's other lengths", unit)
            return values * units_of("elevation")[unit]
    return None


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
    if not isinstance(names, pd.Series):
        return names
    return next(iter(names.value_counts().index), None)


def _mapping(raw: RawLog) -> SavedMapping:
    columns = tuple(
        Column(used.column, used.role, used.unit if used.unit in units_of(used.role) else None)
        for used in raw.evidence
        if used.column
    )
    return SavedMapping(columns, raw.overrides.crs, raw.overrides.moisture_basis)
