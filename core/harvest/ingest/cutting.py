"""Dividing a stored harvest into the pieces that lie on each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.memory import collector_paused
from ...common.parallel import map_tasks
from ...farm.ledger import FieldBoundary, LoggedHarvest, Piece, to_ranges, to_rows
from ...farm.manifest import points_path
from ...farm.overlap import share_within
from ...gis.crs import LON_LAT, reproject
from ...gis.layer_reader import read_layer
from ..point_table import PointTable

AS_ADOPTED = "as adopted"
BORNE_OUT = 0.7  # of a boundary lies under the log
TOUCHING_DEGREES = 0.00005


class Cutter:
    """A harvest keeps its pieces in the ledger, and is read again only if its boundaries change."""

    def __init__(self, farm: Path, staging: Path, scheduler: str | None = None) -> None:
        self._farm, self._staging, self._scheduler = farm, staging, scheduler

    def path_of(self, harvest: LoggedHarvest) -> Path:
        staged = points_path(self._staging, harvest.points)
        return staged if staged.exists() else points_path(self._farm, harvest.points)

    def cut(
        self,
        harvests: Sequence[LoggedHarvest],
        dividing: Sequence[Sequence[FieldBoundary]],
        from_later: Sequence[Sequence[bool]],
    ) -> None:
        """Bring the pieces of each harvest in line with the boundaries that divide it."""
        stale = []
        for harvest, boundaries, later in zip(harvests, dividing, from_later, strict=True):
            # An adopted log has no other boundary than its season's, unless that is redrawn.
            whole = bool(harvest.adopted_from) and all(
                boundary.adopted_from or is_later
                for boundary, is_later in zip(boundaries, later, strict=True)
            )
            outlines = [boundary.outline for boundary in boundaries]
            if whole:
                outlines = [
                    boundary.outline for boundary in boundaries[:1] if boundary.adopted_from
                ]
                key = f"{AS_ADOPTED} {len(outlines)}"
            else:
                key = fingerprint([outline.wkb_hex for outline in outlines], later)
            if harvest.cut_by != key:
                job = _CutJob(
                    self.path_of(harvest), harvest.file_rows, outlines, list(later), whole
                )
                stale.append((harvest, key, job))
        if stale:
            jobs = [job for _, _, job in stale]
            cuts = map_tasks(
                _cut, jobs, "Finding fields", scheduler=self._scheduler, processes=True
            )
            for (harvest, key, _), pieces in zip(stale, cuts, strict=True):
                harvest.cut_by, harvest.pieces = key, pieces

    def trace(self, harvest: LoggedHarvest, piece: Piece) -> shapely.Geometry:
        """The area under a piece's swaths, which is seldom needed for one in a drawn boundary."""
        if piece.outline is None:
            points = PointTable.from_layer(read_layer(self.path_of(harvest)))
            piece.outline = _traced(points[to_rows(piece.rows)])
        return piece.outline


@dataclass(frozen=True)
class _CutJob:
    points: Path
    file_rows: list[list[int]]
    outlines: list[shapely.Geometry]
    from_later: list[bool]
    whole: bool


@collector_paused()
def _cut(job: _CutJob) -> list[Piece]:
    points = PointTable.from_layer(read_layer(job.points))
    fields = (
        [(np.arange(len(points.table)), 0 if job.outlines else None)]
        if job.whole
        else _fields(points, job)
    )
    file_rows = to_rows(job.file_rows)
    return [
        _piece(points[rows], rows, index, int(file_rows[rows[len(rows) // 2]]))
        for rows, index in fields
    ]


def _fields(points: PointTable, job: _CutJob) -> list[tuple[np.ndarray, int | None]]:
    """A boundary from a later year counts only if the log bears it out, as fields change."""
    from ..splitting import split_fields  # scipy is slow to import, and `add_fields` needs none

    crs, usable = points.crs.to_string(), list(range(len(job.outlines)))
    while True:
        found = split_fields(
            points, [reproject(job.outlines[index], LON_LAT, crs) for index in usable]
        )
        fields = [(rows, None if index is None else usable[index]) for rows, index in found]
        doubted = [
            (rows, index) for rows, index in fields if index is not None and job.from_later[index]
        ]
        outside = [_traced(points[rows]) for rows, index in fields if index is None and doubted]
        misfits = {
            index
            for rows, index in doubted
            if share_within(job.outlines[index], _traced(points[rows])) < BORNE_OUT
            or shapely.dwithin(job.outlines[index], outside, TOUCHING_DEGREES).any()
        }
        if not misfits:
            return fields
        usable = [index for index in usable if index not in misfits]


def _piece(points: PointTable, rows: np.ndarray, index: int | None, point: int) -> Piece:
    from ..points import harvest_days
    from ..splitting import is_harvesting

    yields = points.table["wet_yield"].to_numpy()[is_harvesting(points)]
    first_day, last_day = harvest_days(points.table) or (None, None)
    return Piece(
        rows=to_ranges(rows),
        boundary_index=index,
        outline=_traced(points) if index is None else None,
        point=point,
        harvesting_count=len(yields),
        first_day=first_day,
        last_day=last_day,
        field_label=commonest(points.table["field"]),
        has_moisture=bool((points.table["moisture"] > 0).any()),
        mean_yield=float(np.median(yields)) if len(yields) else 0.0,
    )


def _traced(points: PointTable) -> shapely.Geometry:
    """Empty where the points cover no area."""
    from ..boundary import harvested_area

    try:
        area = harvested_area(points)
    except InputError:
        return shapely.Polygon()
    return reproject(area, points.crs.to_string(), LON_LAT).buffer(0)


def commonest(values: pd.Series) -> str | None:
    return next(iter(values.mode()), None)
