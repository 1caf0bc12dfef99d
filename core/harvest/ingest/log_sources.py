"""Entering harvests in the ledger, where a new export of a harvest replaces the old one."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from ...common import progress
from ...farm.ledger import LoggedHarvest, to_rows
from ...gis.crs import LON_LAT
from ...gis.layer_reader import read_layer
from ..points import positions
from ..splitting import FEWEST_POINTS, FIELD_GAP
from .updating import FarmUpdate

SAME_RECORDS = 0.5  # of the smaller export


def add_logs(update: FarmUpdate, files: Sequence[Sequence[LoggedHarvest]]) -> None:
    """Enter the harvests of each file. Of two files on the same ground, the later is believed."""
    ledger, earlier = update.ledger, defaultdict(list)
    for harvest in ledger.harvests:
        earlier[harvest.digest].append(harvest)
        earlier[harvest.origin or harvest.file].append(harvest)
    replaced: dict[str, LoggedHarvest] = {}  # by the id of the old harvest
    for harvests in filter(None, files):
        file, order = harvests[0], ledger.next_order()
        same_content = earlier[file.digest]
        same_path = [*earlier[file.origin or ""], *earlier[file.file]]
        for harvest in harvests:
            harvest.order = order
        for old in same_content:  # The same file has been read with other settings.
            replaced[old.id] = max(harvests, key=partial(_shared_rows, old))
        for old in same_path:
            candidates = () if old.id in replaced else harvests
            if new := next((new for new in candidates if _is_same_driving(update, old, new)), None):
                progress.info(f"{new.file} replaces an earlier export of the same harvest.")
                replaced[old.id] = new
    _take_over(update, replaced)
    kept = [harvest for harvest in ledger.harvests if harvest.id not in replaced]
    taken = {harvest.id for harvest in kept}
    for harvest in (harvest for harvests in files for harvest in harvests):
        while harvest.id in taken:  # An export that was replaced has come back under another name.
            harvest.id += "+"
        taken.add(harvest.id)
        kept.append(harvest)
    ledger.harvests = kept


def _take_over(update: FarmUpdate, replaced: dict[str, LoggedHarvest]) -> None:
    """Let each new harvest have the identity of the old ones, and so their decisions."""
    heirs: dict[int, str] = {}
    for old in (harvest for harvest in update.ledger.harvests if harvest.id in replaced):
        new = replaced[old.id]
        new.id = heirs.setdefault(id(new), old.id)
        new.fallbacks = old.fallbacks | new.fallbacks
        new.layer, new.layer_order, new.last_said = old.layer, old.layer_order, old.last_said
        new.added_on, new.settled = old.added_on, old.settled
        new.first_order = old.entered
        new.earlier_digests = sorted(
            {*new.earlier_digests, *old.earlier_digests, old.digest} - {new.digest}
        )
        if old.digest == new.digest:
            new.order = old.order
    for decision in update.ledger.decisions if replaced else []:
        ids = (replaced[source].id if source in replaced else source for source in decision.sources)
        decision.sources = list(dict.fromkeys(ids))
    update.ledger.pass_on_totals({old_id: [new.id] for old_id, new in replaced.items()})


def _shared_rows(old: LoggedHarvest, new: LoggedHarvest) -> int:
    return len(np.intersect1d(to_rows(old.file_rows), to_rows(new.file_rows)))


def _is_same_driving(update: FarmUpdate, old: LoggedHarvest, new: LoggedHarvest) -> bool:
    """Whether two exports differ in at most one of place, time and yield, and no field is lost.

    The same path alone proves nothing: a stick holds the same names year after year.
    """
    before, after = (read_layer(update.cutter.path_of(side)) for side in (old, new))
    first, second = _records(before), _records(after)
    if first[["time", "yield"]].equals(second[["time", "yield"]]):
        return True
    smaller = min(len(first), len(second))
    return any(
        len(first[columns].drop_duplicates().merge(second[columns])) >= SAME_RECORDS * smaller
        for columns in (["lon", "lat", "time"], ["lon", "lat", "yield"])
    ) and _covers(after, before)


def _covers(new: gpd.GeoDataFrame, old: gpd.GeoDataFrame) -> bool:
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    tree = KDTree(np.column_stack(positions(new.to_crs(old.crs))))
    distances, _ = tree.query(np.column_stack(positions(old)), distance_upper_bound=FIELD_GAP)
    return int(np.isinf(distances).sum()) < FEWEST_POINTS


def _records(points: gpd.GeoDataFrame) -> pd.DataFrame:
    lon, lat = np.round(positions(points.to_crs(LON_LAT)), 6)
    columns = {"time": points["time"].to_numpy(), "yield": points["wet_yield"].round(2).to_numpy()}
    return pd.DataFrame({"lon": lon, "lat": lat} | columns)
