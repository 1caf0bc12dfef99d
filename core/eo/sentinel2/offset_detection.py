"""Detecting the reflectance offset of the user's files, which often do not state it."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from ...common.errors import InputError
from ...common.scenes import BANDS, REFLECTANCE_SCALE, is_clear
from .clips import Clip
from .files import LocalProduct
from .names import CLOUD, OWN_RUN, SCL
from .offsets import FIRST_OFFSET_BASELINE, proves_no_offset, suggests_offset

# Scenes from this day on were all processed with the offset.
OFFSET_INTRODUCED = date(2022, 1, 25)


class UnsettledOffsetError(Exception):
    """A product's offset cannot be decided until all other products have been seen."""


class OffsetDetector:
    """Dark pixels prove that there is no offset, but ripe crops and clouds have none.

    Such a scene is given the offset of other files of the same kind (see `_kind`).
    """

    def __init__(self, given: int | None) -> None:
        self.given = given
        self.has_seen_all = False
        self._kinds_without_offset: set[tuple[bool, ...]] = set()
        self._kinds_with_offset: set[tuple[bool, ...]] = set()

    def offset_of(self, product: LocalProduct, clips: Sequence[Clip]) -> int | None:
        """None if its values prove nothing and its kind occurs both with and without offset."""
        names = clips[0].keys() & BANDS
        bands = {name: np.concatenate([clip[name].ravel() for clip in clips]) for name in names}
        masks = [clip[SCL if SCL in clip else CLOUD].ravel() for clip in clips]
        clear = is_clear(np.concatenate(masks))
        _check_scale(product, bands, clear)
        if product.offset is not None:
            return product.offset
        kind = _kind(product)
        if self.given == 0 or proves_no_offset(bands, clear):
            self._kinds_without_offset.add(kind)
            return 0
        if kind in self._kinds_without_offset and not clear.any():
            return 0  # no model reads it, so it is not worth a second look
        if is_bright := suggests_offset(bands, clear):
            self._kinds_with_offset.add(kind)
        if not self.has_seen_all:
            raise UnsettledOffsetError
        if kind in self._kinds_without_offset and not is_bright:
            return None if kind in self._kinds_with_offset else 0
        if self.given is not None:
            return self.given
        if kind in self._kinds_without_offset:
            raise InputError(
                f"{product.name} seems to have 1000 added to its reflectance, unlike other files "
                "there. Set `offset` to 1000 to remove it from such files only, or to 0 if the "
                "scene is just hazy."
            )
        raise InputError(
            f"Neither the metadata nor the values of {product.name} show whether 1000 was added "
            "to its reflectance, as ESA has done since baseline 04.00. Set `offset` to 1000 or 0."
        )


def _kind(product: LocalProduct) -> tuple[bool, ...]:
    """Files that agree in these properties are assumed to have been processed alike."""
    is_recent = product.day >= OFFSET_INTRODUCED
    if product.baseline is not None:
        is_recent = product.baseline >= FIRST_OFFSET_BASELINE
    return is_recent, product.baseline == OWN_RUN, product.files[-1].is_float


def _check_scale(product: LocalProduct, bands: dict[str, np.ndarray], clear: np.ndarray) -> None:
    for name, values in sorted(bands.items()):
        if np.count_nonzero(values[clear] > 1.6 * REFLECTANCE_SCALE) > 0.5 * max(clear.sum(), 10):
            raise InputError(
                f"{name} of {product.name} is neither reflectance nor reflectance × 10,000. "
                "Export it again without stretching."
            )
