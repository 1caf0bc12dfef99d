"""ISOXML's binary time logs.

A log's XML template leaves empty each attribute that the binary holds instead. A record is those
attributes, a count, and that many pairs of an index into the template's DLV list and an int32.
"""

from collections.abc import Collection
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from ...common.errors import InputError
from .raw_log import MAX_POINTS, check_size

_MOMENT = [("ms", "<u4"), ("days", "<u2")]
_TIME_FIELDS: dict[str, object] = {"A": _MOMENT, "B": _MOMENT, "C": "<u4"}  # start, stop, duration
# North, east, up, status, PDOP, HDOP, satellites, UTC time and UTC date.
_POSITION_FIELDS: dict[str, object] = dict(
    zip("ABCDEFGHI", ["<i4", "<i4", "<i4", "u1", "<u2", "<u2", "u1", "<u4", "<u2"], strict=True)
)
_PAIR_BYTES = 5
_FIRST_DAY = np.datetime64("1980-01-01", "ms")


@dataclass(frozen=True)
class TimeLog:
    time: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    up: np.ndarray  # mm
    values: dict[int, np.ndarray]  # by index in the DLV list; NaN until first logged
    truncated: bool


def decode(template: Element, data: bytes, wanted: Collection[int]) -> TimeLog:
    head_type = _head_type(template)
    starts, end = _record_starts(data, head_type.itemsize)
    heads = _gather(data, head_type, starts)
    present = head_type.names or ()

    def coordinate(name: str) -> np.ndarray:
        return heads[name].astype(float) if name in present else np.full(len(starts), np.nan)

    time = np.full(len(starts), "NaT", "datetime64[ms]")
    if "TIM A" in present:
        start = heads["TIM A"]
        time = _FIRST_DAY + start["days"].astype("timedelta64[D]") + start["ms"].astype("m8[ms]")
    declared = len(template.findall("DLV"))
    values = _values(data, starts + head_type.itemsize, heads["count"], wanted, declared)
    lon, lat = coordinate("PTN B") / 1e7, coordinate("PTN A") / 1e7
    return TimeLog(time, lon, lat, coordinate("PTN C"), values, end < len(data))


def _head_type(template: Element) -> np.dtype:
    parts = [(template, _TIME_FIELDS), (template.find("PTN"), _POSITION_FIELDS)]
    fields = [
        (f"{element.tag} {name}", kind)
        for element, kinds in parts
        for name, kind in kinds.items()
        if element is not None and element.get(name) == ""
    ]
    return np.dtype([*fields, ("count", "u1")])


def _record_starts(data: bytes, head_size: int) -> tuple[np.ndarray, int]:
    """Where each whole record starts, and where the last one ends."""
    starts = np.empty(min(len(data) // head_size, MAX_POINTS + 1), np.int64)
    start = count = 0
    while count < len(starts) and start + head_size <= len(data):
        end = start + head_size + _PAIR_BYTES * data[start + head_size - 1]
        if end > len(data):
            break
        starts[count], start = start, end
        count += 1
    check_size(count)
    return starts[:count], start


def _values(
    data: bytes, starts: np.ndarray, counts: np.ndarray, wanted: Collection[int], declared: int
) -> dict[int, np.ndarray]:
    values = {index: np.full(len(starts), np.nan) for index in wanted}
    # The first pair of every record at once, then the second, and so on.
    for slot in range(int(counts.max(initial=0))):
        records = np.flatnonzero(counts > slot)
        places = starts[records] + _PAIR_BYTES * slot
        indices = _gather(data, np.dtype("u1"), places)
        if indices.max() >= declared:
            raise InputError("Its binary time log does not match its template.")
        for index, column in values.items():
            here = indices == index
            column[records[here]] = _gather(data, np.dtype("<i4"), places[here] + 1)
    return {index: _carried_forward(column) for index, column in values.items()}


def _gather(data: bytes, dtype: np.dtype, places: np.ndarray) -> np.ndarray:
    if not len(places):
        return np.empty(0, dtype)
    at_every_byte = np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))
    return at_every_byte[places]


def _carried_forward(values: np.ndarray) -> np.ndarray:
    """A value is logged only when it changes."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
