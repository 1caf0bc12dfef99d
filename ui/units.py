"""Yields in the unit that the user chose in the options."""

from ..bridge import settings
from ..core.common.crops import find_crop
from ..core.common.display_units import DisplayUnits
from ..core.common.errors import InputError


def display_units(crop: str, basis: float | None = None, unit: str | None = None) -> DisplayUnits:
    """For a map of this crop and moisture basis, in `unit` or else the options' unit."""
    try:
        return DisplayUnits.for_stored(unit or settings.DISPLAY_UNIT.value, find_crop(crop), basis)
    except InputError:  # The crop is not in this user's crop table.
        return DisplayUnits("t/ha", None, None)
