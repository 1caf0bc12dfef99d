"""Splitting a log into its harvests and fields, before anything is cleaned. No point is lost.

`split_harvests` separates crops and harvest periods. Within those, the Harvest tools take the
fields that the points name, while a farm, which needs outlines, finds them with `split_fields`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from .columns import as_xy
from .point_table import PointTable
from .points import harvest_days, is_possible_day
from .repeats import is_harvested_again
from .track import positive_median

PAUSE = np.timedelta64(90, "D")  # between two harvests of one crop
REGROWTH = np.timedelta64(14, "D")  # between two cuts of the same ground
FEWEST_POINTS = 50  # in a harvest or field; fewer are an operator's slip, and join their neighbours
FIELD_GAP = 30.0  # m of unharvested land between two fields that have no polygons
EDGE = 8.0  # m that a turn or a poor fix reaches into the next field

_CELL = 10.0
# A cell with this many occupied cells within 25 m is part of an area, and not of a road.
_AREA_NEIGHBOURS, _FEWEST_AREA_CELLS = 10, 8
_FEWEST_STRIP_CELLS = 4
_ROAD_SPEED = 20.0  # km/h
_TRICKLE = 0.25  # share of the usual yield, below which a lone track is a machine running empty
_UNASSIGNED = -1


def is_harvesting(points: PointTable) -> np.ndarray:
    """Which points have a position and took in grain."""
    lowered = points.table["header_on"].to_numpy(bool, na_value=True)
    return lowered & (points.table["wet_yield"].to_numpy() > 0) & np.isfinite(points.position)


def holds_several_harvests(points: PointTable) -> bool:
    """Whether most of the ground was harvested more than once."""
    harvesting = is_harvesting(points)
    return bool(harvesting.any()) and is_harvested_again(points.track(), harvesting)


def split_harvests(points: PointTable) -> list[np.ndarray]:
    """The rows of each crop and harvest."""
    days = points.table["time"].to_numpy().astype("datetime64[D]")
    crops, _ = pd.factorize(points.table["crop"])
    possible = is_possible_day(days)
    harvesting, labels = is_harvesting(points), np.full(len(days), _UNASSIGNED)
    for of_crop in _groups(crops):
        distinct, index = _distinct(days[of_crop])
        pauses = ~(np.diff(distinct) <= PAUSE)
        for period in _groups(np.r_[0, pauses.cumsum()][index]):
            rows = of_crop[period]
            # A blank crop or an unset clock in a small part of a log is no harvest of its own.
            doubtful = crops[rows[0]] < 0 or not possible[rows[0]]
            if harvesting[rows].sum() >= max(FEWEST_POINTS, doubtful * harvesting.sum() / 10):
                for cut in _cuts(points, rows, days[rows]):
                    labels[cut] = cut[0]
    # In a log so small that every group is a slip, the crops still stay apart.
    return _groups(_forward_filled(labels if (labels >= 0).any() else crops))


def _cuts(points: PointTable, rows: np.ndarray, days: np.ndarray) -> list[np.ndarray]:
    """Split one period's rows at each pause after which the same ground was harvested again."""
    distinct, index = _distinct(days)
    first, *later = _groups(np.r_[0, (np.diff(distinct) >= REGROWTH).cumsum()][index])
    cuts = [rows[first]]
    for spell in later:
        joined = np.sort(np.r_[cuts[-1], rows[spell]])
        if holds_several_harvests(points[joined]):
            cuts.append(rows[spell])
        else:
            cuts[-1] = joined
    return cuts


def _distinct(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with its inverse, which is slow to sort many equal days."""
    index, distinct = pd.factorize(days.view(np.int64))
    distinct, rank = np.unique(distinct.view(days.dtype), return_inverse=True)
    return distinct, rank[index]


def split_by_name(points: PointTable) -> list[tuple[str, np.ndarray]]:
    """The rows of each named field in each harvest, titled by what tells it from the others."""
    groups, keys = [], []
    for rows in split_harvests(points):
        harvest = points.table[["field", "crop", "time"]].iloc[rows]
        crop, days = next(iter(harvest["crop"].mode()), None), harvest_days(harvest)
        for named in _groups(pd.factorize(harvest["field"])[0]):
            groups.append(rows[named])
            keys.append((harvest["field"].iloc[named[0]], crop, days and str(days[0])))
    titles = pd.DataFrame(keys, dtype="string").sort_values([0, 1, 2])
    titles = titles.loc[:, titles.nunique(dropna=False) > 1]
    return [(", ".join(key.dropna()) or "Unnamed", groups[row]) for row, key in titles.iterrows()]


def split_fields(
    points: PointTable, polygons: Sequence[shapely.Geometry]
) -> list[tuple[np.ndarray, int | None]]:
    """The rows of each field of one harvest, and the index of its polygon if it has one.

    Polygons are in the points' CRS; where they overlap, the earlier wins.
    """
    xy, harvesting = as_xy(points.position), is_harvesting(points)
    labels = np.full(len(harvesting), _UNASSIGNED)
    for index, polygon in enumerate(polygons):
        inside = (labels == _UNASSIGNED) & shapely.intersects_xy(polygon, *xy.T)
        if _was_harvested(polygon, xy[inside & harvesting], harvesting.sum()):
            labels[inside] = index
    drawn = shapely.union_all([polygons[index] for index in np.unique(labels) if index >= 0])
    harvesting &= ~(points.table["speed"].to_numpy() > _ROAD_SPEED)
    rest = np.flatnonzero(harvesting & (labels == _UNASSIGNED))
    # Names only propose fields: those that touch are joined again when they enter the farm.
    for named in _groups(pd.factorize(points.table["field"].array[rest])[0]):
        for area in _areas(xy[rest[named]], drawn):
            rows = rest[named[area]]
            labels[rows] = len(polygons) + rows[0]
    for rows in _strips(points, xy, harvesting, labels != _UNASSIGNED):
        labels[rows] = len(polygons) + rows[0]
    labels = _forward_filled(_with_nearest(labels, xy))
    fields = [(rows, int(labels[rows[0]])) for rows in _groups(labels)]
    return [(rows, label if 0 <= label < len(polygons) else None) for rows, label in fields]


def _was_harvested(polygon: shapely.Geometry, xy: np.ndarray, log_size: int) -> bool:
    """Whether the points within a polygon are its harvest, and not turns from the next field."""
    if 2 * len(xy) > log_size:
        return True
    if len(xy) < FEWEST_POINTS:
        return False
    core = polygon.buffer(-min(EDGE, polygon.area / polygon.length / 2))
    return shapely.contains_xy(core, *xy.T).sum() >= FEWEST_POINTS / 2


def _areas(xy: np.ndarray, drawn: shapely.Geometry) -> Iterator[np.ndarray]:
    """The rows of each connected area, leaving out roads and the rims of the `drawn` fields."""
    if len(xy) < FEWEST_POINTS:
        return
    cell_of, centres, area_of = _connected_cells(xy)
    tree = KDTree(centres)
    solid = tree.query_ball_point(centres, 2.5 * _CELL, return_length=True) > _AREA_NEIGHBOURS
    if not drawn.is_empty:
        solid &= ~shapely.contains_xy(drawn.buffer(2 * EDGE), *centres.T)
    solid_cells = np.bincount(area_of, solid)
    for rows in _groups(area_of[cell_of]):
        enough = solid_cells[area_of[cell_of[rows[0]]]] >= _FEWEST_AREA_CELLS
        if enough and len(rows) >= FEWEST_POINTS:
            yield rows


def _strips(
    points: PointTable, xy: np.ndarray, harvesting: np.ndarray, assigned: np.ndarray
) -> Iterator[np.ndarray]:
    """The rows of each field that is as narrow as a road, and lies apart from all the others.

    Unlike a road, it gave a crop's worth of grain, at the pace of harvesting.
    """
    rest = np.flatnonzero(harvesting & ~assigned)
    if len(rest) < FEWEST_POINTS:
        return
    track = points.track(harvesting)
    speed, wet = track.per_row(track.speed, len(xy), np.nan), points.column("wet_yield")
    usual = harvesting & assigned if (harvesting & assigned).any() else harvesting
    fastest, least = 2 * positive_median(speed[usual], np.inf), _TRICKLE * np.median(wet[usual])
    fields = KDTree(xy[harvesting & assigned], balanced_tree=False)
    cell_of, _, area_of = _connected_cells(xy[rest])
    for area in _groups(area_of[cell_of]):
        rows = rest[area]
        if (
            len(rows) >= FEWEST_POINTS
            and len(np.unique(cell_of[area])) >= _FEWEST_STRIP_CELLS
            and np.median(wet[rows]) >= least
            and positive_median(speed[rows], 0) <= fastest
            and np.isinf(fields.query(xy[rows], distance_upper_bound=FIELD_GAP)[0]).all()
        ):
            yield rows


def _connected_cells(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's cell, and each cell's centre and the number of its connected area."""
    cell_of, keys = pd.factorize(np.floor(xy / _CELL) @ [1, 1j])
    centres = (np.column_stack([keys.real, keys.imag]) + 0.5) * _CELL
    first, second = KDTree(centres).query_pairs(FIELD_GAP + _CELL / 2, output_type="ndarray").T
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(len(keys),) * 2)
    return cell_of, centres, sparse.csgraph.connected_components(links, directed=False)[1]


def _with_nearest(labels: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Give each placed point without a label that of the nearest point with one."""
    known = labels != _UNASSIGNED
    if len(np.unique(labels[known])) > 1:
        open_rows = ~known & np.isfinite(xy).all(axis=1)
        _, nearest = KDTree(xy[known], balanced_tree=False).query(xy[open_rows])
        labels = labels.copy()
        labels[open_rows] = labels[known][nearest]
    return labels


def _forward_filled(labels: np.ndarray) -> np.ndarray:
    """Give each row without a label that of the row before it."""
    known = np.flatnonzero(labels != _UNASSIGNED)
    if len(known) in (0, len(labels)):
        return labels
    before = np.searchsorted(known, np.arange(len(labels)), side="right") - 1
    return labels[known[np.maximum(before, 0)]]


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each label, in their order."""
    if (labels == labels[:1]).all():
        return [np.arange(len(labels))] if len(labels) else []
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
