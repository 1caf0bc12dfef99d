"""Comparing the tonnes that a monitor logged with those on the weighbridge."""

from typing import Any

import numpy as np
import shapely

from ..common import progress
from ..common.errors import InputError
from ..common.moisture import at_moisture
from ..farm.overlap import WHOLE_FIELD
from ..farm.weighed import LEAST_DELIVERED, WORST_SENSOR
from .boundary import harvested_area, logged_area, shows_all_ground
from .moisture import basis_of
from .point_table import PointTable
from .track import positive_median

_WORST_WITHOUT_BOUNDARY = 1.25  # beyond this, missing ground is likelier than a poor sensor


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
    may_lack_loads: bool = False,
) -> dict[str, Any]:
    """Report the `factor` that makes mean yield × the field's area equal the weighed `tonnes`.

    A total without a `moisture` is at the standard moisture. `share` is the field's logged share,
    unless it was traced. Where log and total cannot be of the same ground, this warns and gives 1.
    """
    if (basis := basis_of(points)) is None:
        basis = points.crop.standard_moisture
    if points.crop.sold_fresh:
        moisture = None
    total = at_moisture(tonnes, measured=basis if moisture is None else moisture, target=basis)
    hectares = shapely.make_valid(field).area / 1e4 * covered_share(share)
    mapped = _mean_yield(points) * hectares
    if objection := _objection(total / mapped if mapped else np.inf, mapped, share, may_lack_loads):
        progress.warn(f"Not scaled to the weighed {total:.1f} t: {objection}")
        return {"factor": 1.0, "applied": False, "mapped_tonnes": mapped, "standard_tonnes": total}
    if share is None:
        progress.info(
            f"With no boundary, the {hectares:.1f} ha of the log are taken as the whole field."
        )
    factor = total / mapped
    return {"factor": factor, "applied": True, "mapped_tonnes": total, "standard_tonnes": total}


def weighed_ground(traced: shapely.Geometry, logged: shapely.Geometry) -> shapely.Geometry:
    """The part of a traced outline that a weighed total came from.

    Tracing closes gaps. A few are grass strips and wet spots, but many are another combine's work.
    """
    cut = logged.intersection(traced)
    return cut if cut.area >= WHOLE_FIELD * traced.area else traced


def covered_share(share: float | None) -> float:
    """The share of a field that a map stands for, given the share that was logged."""
    return share if share is not None and share < WHOLE_FIELD else 1


def _objection(factor: float, mapped: float, share: float | None, may_lack_loads: bool) -> str:
    if covered_share(share) < 1:
        return f"the log covers only {share:.0%} of the field."
    if may_lack_loads and factor < LEAST_DELIVERED:
        return (
            f"the map holds {mapped:.1f} t, so loads may be missing. Add them. If none is, give "
            "the total with a year in place of dates."
        )
    if not 1 / WORST_SENSOR <= factor <= WORST_SENSOR:
        return f"the map holds {mapped:.1f} t. Check the total's unit and field."
    if share is None and factor > _WORST_WITHOUT_BOUNDARY:
        return (
            f"the map holds {mapped:.1f} t, so part of the field may be unlogged. "
            "Give the field's boundary to settle it."
        )
    return ""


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
