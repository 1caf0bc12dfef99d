"""A harvester's log: one source, understood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import geopandas as gpd
import numpy as np
import pandas as pd

from ...common.crops import Crop, crops, find_crop, recognise_crop
from ...common.errors import InputError
from ...common.units import tonnes_per_hectare
from ..points import harvest_days, make_points
from .clock import driving_order, move_to, read_times
from .georeferencing import Positions, read_positions
from .labels import drop_false_machines, read_crop, read_header_state, read_label, translate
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
    warnings: Sequence[str] = ()
    yield_unit: str | None = None  # in the file; None if the yield comes from the flow
    in_bushels: bool = False
    region: str | None = None
    year: int | None = None  # where the file states one apart from its times
    mapping: SavedMapping | None = None  # reads such a file the same way again

    @property
    def geometry(self) -> gpd.GeoSeries:
        return self.frame.geometry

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
                names = translate(pd.Series(given), lambda name: find_crop(name).name, "string")
                filling = names.array.repeat(len(points)) if len(given) == 1 else names.array
                points["crop"] = points["crop"].mask(unknown & ~filling.isna(), filling)
        if self.in_bushels:
            points["wet_yield"] = points["wet_yield"] * self._bushel_sizes(points["crop"])
        return points

    def _bushel_sizes(self, names: pd.Series) -> np.ndarray:
        sizes = {name: tonnes_per_hectare("bu/ac", crop) for name, crop in crops().items()}
        each = translate(names, sizes.get, "float64").to_numpy()
        if np.isnan(each).mean() > 0.5:
            raise InputError(
                f"{self.name}: Its yield is in {self.yield_unit}, whose weight depends on the "
                f"crop. Set `crop` to one of {', '.join(crops())}."
            )
        return each


def interpret(raw: RawLog) -> Iterator[Log]:
    """The log of a source; one for each season, where only a column of years tells them apart."""
    if not len(raw.table):
        raise InputError("It has no points.")
    raw.take_given_units()
    # Units are told from ratios, and logs are full of zeros.
    with np.errstate(all="ignore"):
        log, years = _understand(raw)
    seasons = sorted(set(years[np.isfinite(years)].astype(int).tolist()))
    dated = harvest_days(log.frame) and not raw.overrides.date
    if len(seasons) < 2 or dated:
        stated = raw.stated.get("year", "")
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


def _understand(raw: RawLog) -> tuple[Log, np.ndarray]:
    """The log, and the year that a column states for each point, if one does."""
    positions, times = read_positions(raw), read_times(raw)
    drop_false_machines(raw, positions)
    if (order := driving_order(raw, positions, times)) is not None:
        raw.take_rows(order)
        positions = Positions(positions.x[order], positions.y[order], positions.crs)
        times = times[order]
    crop = read_crop(raw)
    motion = read_motion(raw, positions, times)
    found = read_yield(raw, motion, _main_crop(crop) or _crop_in(raw.name))
    columns = {
        "wet_yield": found.values,
        "moisture": found.moisture,
        "time": times,
        "swath": motion.swath,
        "distance": motion.distance,
        "speed": motion.speed,
        "heading": _heading(raw),
        "header_on": read_header_state(raw, found.values),
        "pass_id": _passes(raw),
        "machine": read_label(raw, "machine"),
        "field": read_label(raw, "field"),
        "crop": crop,
    }
    region, years = _commonest(read_label(raw, "region")), _years(raw)
    raw.release()
    points = make_points(columns, x=positions.x, y=positions.y, crs=positions.crs)
    # A row with neither a place nor a yield is a note, or a line of units.
    if (blank := np.isnan(positions.x) & np.isnan(found.values)).any():
        points, years = points[~blank].reset_index(drop=True), years[~blank]
    log = Log(
        raw.name,
        raw.layout.name,
        points,
        raw.evidence,
        raw.warnings,
        found.unit,
        found.in_bushels,
        region,
        mapping=_mapping(raw),
    )
    return log, years


def _heading(raw: RawLog) -> np.ndarray | None:
    for column in raw.measured("heading"):
        raw.note(column, unit="degrees")
        return raw.numbers(column) % 360
    return None


def _passes(raw: RawLog) -> pd.Series | None:
    for column in raw.all("pass_id"):
        raw.note(column)
        return translate(raw.table[column.name], _whole_number, "Int64")
    return None


def _years(raw: RawLog) -> np.ndarray:
    if (column := raw.first("year")) is None:
        return np.broadcast_to(np.nan, len(raw.table))
    years = translate(raw.table[column.name], _whole_number, "float64").to_numpy()
    return np.where((years > 1980) & (years < 2100), years, np.nan)


def _whole_number(text: str) -> int | None:
    digits = text.replace(",", ".").partition(".")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


def _commonest(names: pd.Series | str | None) -> str | None:
    return names.value_counts().idxmax() if isinstance(names, pd.Series) else names


def _main_crop(names: pd.Series | str | None) -> Crop | None:
    return crops().get(_commonest(names) or "")


def _crop_in(name: str) -> Crop | None:
    return recognise_crop(PurePosixPath(name).name)


def _mapping(raw: RawLog) -> SavedMapping:
    columns = tuple(
        Column(each.column, each.role, each.unit if each.unit in units_of(each.role) else None)
        for each in raw.evidence
        if each.column
    )
    return SavedMapping(columns, raw.overrides.crs, raw.overrides.moisture_basis)
