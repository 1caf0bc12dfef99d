"""Removal flags: which cleaning rule removed each point."""

from collections.abc import Collection
from enum import IntEnum, auto

import numpy as np
import pandas as pd


class Reason(IntEnum):
    KEPT = 0
    POSITION = auto()
    TIME = auto()
    MOISTURE = auto()
    HEADER_UP = auto()
    STANDING = auto()
    NO_YIELD = auto()
    ZERO_YIELD = auto()
    CROP_MAXIMUM = auto()
    THREE_SIGMA = auto()
    OUTSIDE_BOUNDARY = auto()
    TURN = auto()
    PASS_START = auto()
    PASS_END = auto()
    SPEED = auto()
    SPEED_CHANGE = auto()
    NARROW_SWATH = auto()
    OVERLAP = auto()
    LOCAL_OUTLIER = auto()

    def __str__(self) -> str:
        return self.name.lower()


class RemovalFlags:
    """The first rule that each point broke, of those that are not `skipped`."""

    def __init__(self, count: int, skipped: Collection[str]) -> None:
        self.codes = np.zeros(count, np.int8)
        self.skipped = skipped
        self.checked: list[str] = []  # the rules that this log came to, in their order

    @property
    def kept(self) -> np.ndarray:
        return self.has(Reason.KEPT)

    def has(self, reason: Reason) -> np.ndarray:
        return self.codes == reason.value  # NumPy would widen the codes for an enum.

    def remove(self, reason: Reason, broken: np.ndarray) -> None:
        if str(reason) not in self.checked:
            self.checked.append(str(reason))
        if str(reason) not in self.skipped:
            self.codes[broken & self.kept] = reason

    def names(self) -> pd.api.extensions.ExtensionArray:
        names = [str(reason) if reason else None for reason in Reason]
        return pd.array(names, dtype="string").take(self.codes)
