"""Tonnes as logged, mapped and weighed, and scaling a harvest to the weighbridge."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely

from ..common import progress
from ..common.crops import Crop
from ..common.errors import InputError
from .boundary import harvested_area, logged_area
from .columns import is_kept, numbers, places
from .levelling import level, scaled
from .moisture import at_moisture
from .track import build_track, positive_median

__all__ = ["Weighed", "level", "logged_share", "scale_to_total", "tonnes"]

WHOLE_FIELD = 0.85  # the logged share from which a log stands for its field
_WORST_SENSOR = 2.0  # a total further from the map than this factor is not this field's
_WORST_WITHOUT_BOUNDARY = 1.25  # beyond this, missing ground is likelier than a poor sensor


@dataclass(frozen=True)
class Weighed:
    points: gpd.GeoDataFrame
    factor: float
    weighed_tonnes: float  # at the standard moisture, like the next
    mapped_tonnes: float  # of `points`, so after any scaling
    logged_share: float | None  # unknown without a boundary
    applied: bool


def tonnes(points: gpd.GeoDataFrame, column: str = "dry_yield") -> float | None:
    """The grain that the monitor recorded, or None if it gave no swath."""
    mass = numbers(points, column) * _hectares(points)
    return float(mass[mass > 0].sum()) if np.isfinite(mass).any() else None


def logged_share(points: gpd.GeoDataFrame, boundary: shapely.Geometry) -> float:
    boundary = shapely.make_valid(boundary)
    return min(logged_area(points).intersection(boundary).area / boundary.area, 1.0)


def mean_yield(points: gpd.GeoDataFrame) -> float:
    """The dry yield of the kept points, weighted by the ground that each stands for."""
    values, hectares = numbers(points, "dry_yield"), _hectares(points)
    usable = is_kept(points) & np.isfinite(values)
    if not (values[usable] > 0).any():
        raise InputError("No kept point has a dry yield above zero.")
    weights = np.where(hectares > 0, hectares, positive_median(hectares, 1.0))
    return float(np.average(values[usable], weights=weights[usable]))


def scale_to_total(
    points: gpd.GeoDataFrame,
    crop: Crop,
    weighed_tonnes: float,
    weighed_moisture: float | None = None,
    boundary: shapely.Geometry | None = None,
    standard_moisture: float | None = None,
) -> Weighed:
    """Scale yields so that their mean over the field's area gives the weighed total.

    A total without `weighed_moisture` is at the standard moisture. Where the log and the total
    cannot be of the same ground, this warns and scales nothing.
    """
    basis = crop.standard_moisture if standard_moisture is None else standard_moisture
    moisture = basis if weighed_moisture is None else weighed_moisture
    total = at_moisture(weighed_tonnes, measured=moisture, standard=basis)
    if boundary is None:
        share, hectares = None, harvested_area(points).area / 1e4
    else:
        share, hectares = logged_share(points, boundary), shapely.make_valid(boundary).area / 1e4
        hectares *= share if share < WHOLE_FIELD else 1
    unscaled = Weighed(points, 1.0, total, mean_yield(points) * hectares, share, applied=False)
    if objection := _objection(unscaled):
        progress.warn(f"Not scaled to the weighed {total:.1f} t: {objection}")
        return unscaled
    if boundary is None:
        progress.info(
            f"With no boundary, the {hectares:.1f} ha of the log are taken as the whole field."
        )
    factor = total / unscaled.mapped_tonnes
    points = scaled(points, factor)
    return replace(unscaled, points=points, factor=factor, mapped_tonnes=total, applied=True)


def _objection(harvest: Weighed) -> str:
    share, mapped = harvest.logged_share, harvest.mapped_tonnes
    if share is not None and share < WHOLE_FIELD:
        return f"the log covers only {share:.0%} of the field."
    factor = harvest.weighed_tonnes / mapped
    if not 1 / _WORST_SENSOR <= factor <= _WORST_SENSOR:
        return f"the map holds {mapped:.1f} t. Check the total's unit and field."
    if share is None and factor > _WORST_WITHOUT_BOUNDARY:
        return (
            f"the map holds {mapped:.1f} t, so part of the field may be unlogged. "
            "Give the field's boundary to settle it."
        )
    return ""


def _hectares(points: gpd.GeoDataFrame) -> np.ndarray:
    swath, distance = numbers(points, "swath"), numbers(points, "distance")
    if (swath > 0).any() and not (distance > 0).any():
        position = places(points)
        track = build_track(points, position, np.isfinite(position))
        distance = track.per_row(track.step, len(points), np.nan)
    # The first record after a pause can hold the whole way driven since.
    usual = positive_median(distance, np.inf)
    return swath * np.where(distance > 10 * usual, usual, distance) / 1e4
