"""Comparing the tonnes that a monitor logged with those on the weighbridge."""

from datetime import date
from itertools import compress
from typing import Any

import numpy as np
import shapely

from ..common import progress
from ..common.errors import InputError
from ..common.moisture import at_moisture
from ..farm.overlap import WHOLE_FIELD
from ..farm.weighed import Verdict, covered_share, judge_total
from .boundary import harvested_area, logged_area, shows_all_ground
from .moisture import basis_of
from .point_table import PointTable
from .track import positive_median

_NIGHTS_REST = np.timedelta64(4, "h")
_ADVICE = {
    Verdict.LACKS_LOADS: "Loads may be missing. Add them. If none is, give the total with a year "
    "in place of dates.",
    Verdict.TOO_FAR: "Check the total's unit and field.",
    Verdict.MORE_GROUND: "Part of the field may be unlogged. Check the total's unit, or give the "
    "field's boundary.",
}


def logged_tonnes(points: PointTable) -> float | None:
    """The grain that the monitor recorded, or None if it gave no swath."""
    mass = points.column("dry_yield") * _hectares(points)
    return float(mass[mass > 0].sum()) if np.isfinite(mass).any() else None


def logged_share(logged: shapely.Geometry, boundary: shapely.Geometry) -> float:
    """The share of a field that lies under the logged swaths."""
    boundary = shapely.make_valid(boundary)
    return min(logged.intersection(boundary).area / boundary.area, 1.0)


def traced_field(points: PointTable) -> shapely.Geometry:
    """The ground that a weighed total came from, for want of a boundary."""
    area = harvested_area(points)
    return weighed_ground(area, logged_area(points)) if shows_all_ground(points) else area


def compare_with_total(
    points: PointTable,
    tonnes: float,
    moisture: float | None,
    field: shapely.Geometry,
    share: float | None,
    *,
    last_load: date | None = None,
) -> dict[str, Any]:
    """Report the `factor` that makes mean yield × the field's area equal the weighed `tonnes`.

    A total without a `moisture` is at the standard moisture. `share` is the field's logged share,
    unless it was traced, and `last_load` the day after which more loads may follow. Where log and
    total cannot be of the same ground, this warns and gives 1.
    """
    if (basis := basis_of(points)) is None:
        basis = points.crop.standard_moisture
    if points.crop.sold_fresh:
        moisture = None
    total = at_moisture(tonnes, measured=basis if moisture is None else moisture, target=basis)
    whole = _mean_yield(points) * shapely.make_valid(field).area / 1e4
    factor, mapped = total / whole if whole else np.inf, whole * covered_share(share)
    verdict = judge_total(factor, share, _cut_by(points, last_load) if last_load else None)
    objections = []
    if covered_share(share) < 1:
        objections.append(f"the log covers only {share:.0%} of the field")
    if verdict != Verdict.FITS:
        objections.append(f"the map holds {mapped:.1f} t")
    report = {"verdict": verdict, "standard_tonnes": total}
    if objections:
        text = f"Not scaled to the weighed {total:.1f} t: {', and '.join(objections)}."
        progress.warn(f"{text} {_ADVICE.get(verdict, '')}".strip())
        return report | {"factor": 1.0, "applied": False, "mapped_tonnes": mapped}
    if share is None:
        hectares = field.area / 1e4
        progress.info(
            f"With no boundary, the {hectares:.1f} ha of the log are taken as the whole field."
        )
    return report | {"factor": factor, "applied": True, "mapped_tonnes": total}


def weighed_ground(traced: shapely.Geometry, logged: shapely.Geometry) -> shapely.Geometry:
    """The part of a traced outline that a weighed total came from.

    Tracing closes gaps. A few are grass strips and wet spots, but many are another combine's work.
    """
    cut = logged.intersection(traced)
    return cut if cut.area >= WHOLE_FIELD * traced.area else traced


def _cut_by(points: PointTable, day: date) -> float:
    """The share of the kept points cut by the end of a day's work; 1 if none is that early.

    Work ends at a night's rest: it may go on past midnight, and the log's clock may be in UTC.
    """
    times = np.sort(points.table["time"].to_numpy()[points.is_kept])
    shifts = np.split(times, np.flatnonzero(np.diff(times) >= _NIGHTS_REST) + 1)
    # In Australia, UTC's day ends in the morning, so there a shift's middle tells its date.
    is_far_east = (zone := points.crs.area_of_use) and zone.west >= 90
    dates = (shift[len(shift) // 2 if is_far_east else 0] for shift in shifts)
    is_cut = [time < np.datetime64(day) + 1 for time in dates]
    return sum(map(len, compress(shifts, is_cut))) / len(times) or 1


def _mean_yield(points: PointTable) -> float:
    """The dry yield of the kept points, weighted by the ground that each stands for."""
    values, hectares = points.column("dry_yield"), _hectares(points)
    usable = points.is_kept & np.isfinite(values)
    if not (values[usable] > 0).any():
        raise InputError("No kept point has a dry yield above zero.")
    weights = np.where(hectares > 0, hectares, positive_median(hectares, 1.0))
    return float(np.average(values[usable], weights=weights[usable]))


def _hectares(points: PointTable) -> np.ndarray:
    swath, distance = points.column("swath"), points.column("distance")
    if (swath > 0).any() and not (distance > 0).any():
        track = points.track()
        distance = track.per_row(track.step, len(swath), np.nan)
    # The first record after a pause can hold the whole way driven since.
    usual = positive_median(distance, np.inf)
    return swath * np.where(distance > 10 * usual, usual, distance) / 1e4
