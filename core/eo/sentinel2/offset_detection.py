"""Detecting the reflectance offset of the user's files, which often do not state it."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from ...common.errors import InputError
from ...common.scenes import BANDS, is_clear
from .clips import Clip
from .files import LocalProduct
from .names import CLOUD, OWN_RUN, SCL
from .offsets import FIRST_OFFSET_BASELINE, proves_no_offset, suggests_offset
from .plausibility import ScaleError, check_land

# Scenes from this day on were all processed with the offset.
OFFSET_INTRODUCED = date(2022, 1, 25)


class UnsettledOffsetError(Exception):
    """A product's offset cannot be decided until all other products have been seen."""


class OffsetQuestionError(Exception):
    """Only the user can tell a product's offset. The text asks for it."""


class OffsetDetector:
    """Dark pixels prove that there is no offset, but ripe crops and clouds have none.

    Such a scene is given the offset of other files of the same kind (see `_kind`).
    """

    def __init__(self, given: int | None) -> None:
        self.given = given
        self.has_seen_all = False
        self._kinds_without_offset: set[tuple[bool, ...]] = set()
        self._kinds_with_offset: set[tuple[bool, ...]] = set()
        self._scale_faults: dict[tuple[bool, ...], ScaleError] = {}

    def offset_of(self, product: LocalProduct, clips: Sequence[Clip]) -> int:
        """Raises an `InputError` for a product that must be left out."""
        names = clips[0].keys() & BANDS
        bands = {name: np.concatenate([clip[name].ravel() for clip in clips]) for name in names}
        masks = [clip[SCL if SCL in clip else CLOUD].ravel() for clip in clips]
        clear = is_clear(np.concatenate(masks))
        kind = _kind(product)
        try:
            check_land(bands, clear)
        except ScaleError as fault:
            self._scale_faults[kind] = fault
            raise
        if product.offset is not None:
            return product.offset
        if proves_no_offset(bands, clear):
            self._kinds_without_offset.add(kind)
            return 0
        if kind in self._kinds_without_offset and not clear.any():
            return 0  # no model reads it, so it is not worth a second look
        if is_bright := suggests_offset(bands, clear):
            self._kinds_with_offset.add(kind)
        elif self.given is None and product.files[-1].is_scaled:
            return 0
        if not self.has_seen_all:
            raise UnsettledOffsetError
        # Stretched, dark soil passes for bright soil, so the files around it decide.
        if kind in self._scale_faults and kind not in self._kinds_without_offset:
            raise self._scale_faults[kind]
        if self.given != 0 and kind in self._kinds_without_offset and not is_bright:
            if kind in self._kinds_with_offset:
                raise InputError(
                    "`input` mixes files with and without the offset, and these values fit both. "
                    "Import them from a folder of their own, with `offset` set.",
                    needs=("offset",),
                )
            # A given offset is meant for these files, unless others plainly have it.
            if self.given is None or self._kinds_with_offset:
                return 0
        if self.given is not None:
            return self.given
        if kind in self._kinds_without_offset:
            raise OffsetQuestionError(
                f"{product.name} seems to have 1000 added to its reflectance, unlike other files "
                "there. Set `offset` to 1000 to remove it from such files only, or to 0 if the "
                "scene is just hazy."
            )
        raise OffsetQuestionError(
            f"Neither the metadata nor the values of {product.name} show whether 1000 was added "
            "to its reflectance, as ESA has done since baseline 04.00. Set `offset` to 1000 or 0."
        )


def _kind(product: LocalProduct) -> tuple[bool, ...]:
    """Files that agree in these properties are assumed to have been processed alike."""
    is_recent = product.day >= OFFSET_INTRODUCED
    if product.baseline is not None:
        is_recent = product.baseline >= FIRST_OFFSET_BASELINE
    return is_recent, product.baseline == OWN_RUN, product.files[-1].is_float
