"""Swath, distance and speed, with their units checked against the spacing of the points."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .georeferencing import Positions
from .overrides import UNIT_PARAMETERS
from .raw_log import NotALog, RawLog, positive, positive_median, sample
from .vocabulary import Column, likely_units, system_of, units_of

# The median of a real harvest, in metres, km/h and seconds.
_PLAUSIBLE = {"swath": (1.4, 19), "distance": (0.1, 12), "speed": (1.5, 15), "interval": (0.02, 20)}
# Units lie at least 1.6 times apart, so they cannot be confused within this factor.
_TOLERANCE = 1.25


@dataclass(frozen=True)
class Motion:
    swath: np.ndarray | None  # m
    distance: np.ndarray | None  # m
    speed: np.ndarray | None  # km/h
    area_rate: np.ndarray | None  # m²/s, from the positions where nothing else tells


def read_motion(raw: RawLog, positions: Positions, times: np.ndarray) -> Motion:
    spacing, elapsed = _steps(raw, positions, times)
    interval = _read(raw, "interval")
    distance = _read(raw, "distance", spacing, "it matches the spacing of the points")
    _check_headerless_layout(raw, distance, spacing)
    pace = 3.6 * (spacing if distance is None else distance)
    pace /= elapsed if interval is None else interval
    speed = _read(raw, "speed", pace, "it matches the distance covered per second")
    width = raw.overrides.fixed_swath()
    swath = np.full(len(spacing), width) if width else _read(raw, "swath")
    logged_pace = distance is not None and interval is not None
    if interval is not None and distance is None and speed is not None:
        distance = speed / 3.6 * interval
    if speed is None and logged_pace:
        speed = np.where(np.isfinite(pace), pace, np.nan)
    if speed is not None and not logged_pace:
        pace = speed
    moving = swath is not None and np.isfinite(positive_median(pace))
    return Motion(swath, distance, speed, swath * pace / 3.6 if moving else None)


def _check_headerless_layout(raw: RawLog, distance: np.ndarray | None, spacing: np.ndarray) -> None:
    """Refuse a table without a header if its supposed distances do not match its positions."""
    by_place = raw.layout.positions and all(name.isdigit() for name in raw.names)
    if not by_place or any(column.chosen for column in raw.columns):
        return
    # A thinned export has wider spacing than its distances say, so only a steady ratio is asked.
    ratios = np.array([]) if distance is None else sample(positive(spacing / distance))
    if not len(ratios) or np.mean(np.abs(np.log(ratios / np.median(ratios))) < 0.3) < 0.4:
        raise NotALog(
            f"It has no header, and is not {raw.layout.name} text. If it is a harvest, number "
            "its columns in `columns`, such as x=1,y=2,wet_yield=3.",
            needs=("columns",),
        )


def _steps(raw: RawLog, positions: Positions, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """The metres and seconds since each point's predecessor in the same header section."""
    seconds = (times - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
    track = pd.DataFrame({"x": positions.x, "y": positions.y, "seconds": seconds}, copy=False)
    if section := raw.column_for("section"):
        steps = track.groupby(pd.factorize(raw.table[section.name])[0]).diff()
    else:
        steps = track.diff()
    elapsed = steps["seconds"].to_numpy()
    usual = positive_median(elapsed)
    steady = (elapsed >= 0) & (elapsed <= 3 * usual)
    if not usual < _PLAUSIBLE["interval"][1]:
        elapsed = np.full(len(elapsed), np.nan)
    elif (elapsed == 0).mean() > 0.2:
        # Several rows share each tick of the clock.
        elapsed = np.full(len(elapsed), elapsed[steady].mean())
    else:
        elapsed = np.where(steady & (elapsed > 0), elapsed, usual)
    return np.hypot(steps["x"].to_numpy(), steps["y"].to_numpy()), elapsed


def _read(
    raw: RawLog, role: str, measured: np.ndarray | None = None, agreement: str = ""
) -> np.ndarray | None:
    """A role's values in metric units; None if there are none or their unit stays unknown."""
    column = next(raw.measured_columns(role), None)
    if column is None:
        return None
    values, sizes = raw.numbers(column), units_of(role)
    if column.unit is None and measured is not None:
        ratio = positive_median(measured / values)
        for unit in likely_units(role):
            if 1 / _TOLERANCE < ratio / sizes[unit] < _TOLERANCE:
                column = raw.set_unit(column, unit, agreement)
    if column.unit is None:
        column = _unit_by_size(raw, column)
    if column.unit is None:
        return None
    raw.record_column(column)
    return values * sizes[column.unit]


def _unit_by_size(raw: RawLog, column: Column) -> Column:
    role, size = column.role, positive_median(raw.numbers(column))
    low, high = _PLAUSIBLE[role]
    if raw.column_for("section") and role == "swath":
        low = 0.3
    plausible = [unit for unit in likely_units(role) if low <= size * units_of(role)[unit] <= high]
    system = raw.unit_system or (None if raw.in_north_america else "metric")
    alike = [unit for unit in plausible if system_of(unit) == system]
    lengths = [length.unit for length in raw.columns_for("distance", "swath")]
    if shared := next((unit for unit in lengths if unit in plausible), None):
        return raw.set_unit(column, shared, "the file's other length is in this unit")
    if (usual := raw.usual_unit(role)) and usual in plausible:
        return raw.set_unit(column, usual, f"usual in {raw.layout.name}")
    if len(fitting := alike or plausible) == 1:
        kind = f"{system} unit" if alike and len(plausible) > 1 else "unit"
        return raw.set_unit(column, fitting[0], f"the only {kind} in which {size:.3g} is plausible")
    parameter = UNIT_PARAMETERS.get(role, "mapping")
    remedy = f"Set `{parameter}`" if role in UNIT_PARAMETERS else "State it in a `mapping`"
    raw.warn(
        f"'{column.name}' is left out, because its unit is not known. {remedy}: it could be "
        f"{' or '.join(plausible or likely_units(role))}.",
        needs=(parameter,),
    )
    return column
