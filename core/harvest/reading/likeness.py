"""Whether a table that could not be read as a harvest looks like one all the same."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
import shapely

from ...common.errors import InputError
from ...common.text import plain_words
from ...tables.values import numbers
from .raw_log import JUNK_SHARE, RawLog, positive, positive_median
from .vocabulary import YIELD_ROLES

_FEWEST_POINTS, _ROWS = 50, 5000
_STEP = (0.2, 15)  # m from one point to the next
_METRES_PER_DEGREE = 100_000  # between that of a meridian and that of a parallel
_SIZE = (0.3, 150_000)  # of a yield, from t/ha of a poor crop to kg/ha of beet
_SURVEY = re.compile(r"\b(eca?|ec ?(sh|dp)|conductivity|ndvi|ndre|ph|soil|depth|singulation)\b")
_BARE_MASS = re.compile(r"\b(kgs?|lbs?|кг)$")
_MOST_PER_POINT = 300  # kg or lb. Above that, "kg" is short for kg/ha.


def is_mass_per_point(raw: RawLog, name: str) -> bool:
    """Whether one of the `possible_yields` has the unit and the size of what one point takes in."""
    values = numbers(raw.table[:_ROWS], name, junk_share=JUNK_SHARE)
    return bool(_BARE_MASS.search(plain_words(name))) and positive_median(values) < _MOST_PER_POINT


def possible_yields(raw: RawLog) -> list[str]:
    """The columns that could be a yield, if the rows are passes that a machine drove."""
    if raw.column_for("rate") or _SURVEY.search(plain_words(" ".join(raw.names))):
        return []
    table, values = raw.table[:_ROWS], {}
    for name in raw.names if len(table) >= _FEWEST_POINTS else ():
        with suppress(InputError, TypeError, ValueError):
            values[name] = numbers(table, name, junk_share=JUNK_SHARE)
    if not any(map(_is_driven, _tracks(raw, values))):
        return []
    taken = {column.name for column in raw.columns if column.role not in (*YIELD_ROLES, "flow")}
    if raw.layout.positions:  # Those roles were a guess.
        taken = set()
    return [name for name in values if name not in taken and _varies_like_yield(values[name])]


def _tracks(raw: RawLog, values: dict[str, np.ndarray]) -> Iterator[np.ndarray]:
    """Each way to read positions, as complex numbers: the geometry, or two adjacent columns."""
    if raw.shapes is not None:
        x, y, _, _ = shapely.bounds(shapely.centroid(np.asarray(raw.shapes.array[:_ROWS]))).T
        yield x + 1j * y
    for x, y in pairwise(values.values()):
        yield x + 1j * y


def _is_driven(track: np.ndarray) -> bool:
    steps = np.diff(track[np.isfinite(track)])
    steps = steps[steps != 0]
    if len(steps) < _FEWEST_POINTS - 1:
        return False
    step = np.median(np.abs(steps))
    # Two counters also run straight, but they never turn round.
    turns_round = (np.abs(np.angle(steps / steps[0])) > 2).any()
    straight = np.mean(np.abs(np.angle(steps[1:] / steps[:-1])) < 0.35) > 0.7
    in_reach = any(_STEP[0] < step * scale < _STEP[1] for scale in (1, _METRES_PER_DEGREE))
    return bool(in_reach and straight and turns_round)


def _varies_like_yield(values: np.ndarray) -> bool:
    values = positive(values)
    if len(np.unique(values)) < 10 or (np.diff(values) >= 0).all():
        return False
    low, median, high = np.percentile(values, [10, 50, 90])
    return bool(_SIZE[0] < median < _SIZE[1] and 1.02 < high / low < 30)
