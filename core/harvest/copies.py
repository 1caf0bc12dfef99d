"""Rows that a log holds twice."""

from collections.abc import Collection

import numpy as np
import pandas as pd

_CHANCE = 0.005  # share of a log's rows that may be equal because the receiver stalled


def copied_rows(
    table: pd.DataFrame,
    position: np.ndarray,
    distance: np.ndarray | None,
    metres: Collection[float] = (1.0,),
) -> np.ndarray:
    """Which rows repeat an earlier one in place and in every column.

    `distance` is the logged one, in a unit that has one of the sizes `metres`.
    """
    copied = np.zeros(len(table), bool)
    places = position.real + np.pi * position.imag
    ranked = np.sort(places)
    shared = pd.Series(places).isin(ranked[1:][ranked[1:] == ranked[:-1]])
    rows = np.flatnonzero(shared.to_numpy() & np.isfinite(position))
    if len(rows) <= _CHANCE * len(table):
        return copied
    cells = table.iloc[rows].assign(_east=position[rows].real, _north=position[rows].imag)
    content = pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
    copied[rows] = pd.Series(content).duplicated()
    if copied.mean() < _CHANCE:
        return np.zeros(len(table), bool)
    if distance is None:
        return copied
    # Equal rows in succession are records of their own if the machine stood, or if the monitor
    # logs faster than its receiver: then only all their distances together reach the next fix.
    run = np.cumsum(np.r_[True, (np.diff(content) != 0) | (np.diff(rows) != 1)]) - 1
    first, length = rows[np.flatnonzero(np.diff(run, prepend=-1))], np.bincount(run)
    moving = distance[first] > 0
    judged = moving & (length > 1) & (first + length < len(position))
    gap = np.abs(position[(first + length)[judged]] - position[first[judged]])

    def misfit(records: np.ndarray | int) -> float:
        ratios = (gap / (records * distance[first[judged]]))[gap > 0]
        ratio = np.median(ratios) if len(ratios) else 1.0
        return min(abs(np.log(ratio / size)) for size in metres)

    genuine = ~copied[first] & (~moving | (misfit(length[judged]) < misfit(1)))
    copied[rows[genuine[run]]] = False
    return copied


def copies_left_out(count: int) -> str:
    return f"{count:,} row(s) repeat an earlier row exactly, and are left out."
