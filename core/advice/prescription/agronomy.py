"""Nutrient removal: from a yield to the rate that replaces what the crop takes away."""

from dataclasses import dataclass

import numpy as np

from ...common.display_units import DisplayUnits
from ...common.errors import InputError
from ...common.smoothing import fill_gaps
from ...common.units import RateUnit, tonnes_per_hectare
from ...gis.rasters import Raster
from ..fields import GriddedField
from ..yield_raster import crop_of, in_tonnes, is_relative, moisture_of

MAX_BAGGED = 2000  # kg or l per hectare


@dataclass(frozen=True)
class Agronomy:
    """How yield turns into a rate. Without `removal`, rates only follow yield in proportion."""

    removal: float | None
    content: float
    yield_goal: float | None
    yield_unit: str
    rate_unit: RateUnit

    def from_relative(self, relative: np.ndarray) -> np.ndarray:
        if self.removal is None:
            return relative
        if self.yield_goal is None:
            raise InputError("`removal` needs a yield: set `yield_goal`, or give a map as `input`.")
        return self._rates(relative * self.yield_goal)

    def from_map(self, field: GriddedField, part: Raster) -> np.ndarray:
        """Rates for every pixel of the field's grid."""
        field.warn_of_gaps(part.first)
        if self.removal is None:
            return fill_gaps(part.first, field.inside)
        if self.yield_goal is not None or is_relative(part):
            values = fill_gaps(part.first, field.inside)
            return self.from_relative(values / values[field.inside].mean())
        crop = crop_of(part) or field.crop
        tonnes = in_tonnes(part, crop).first
        tonnes_per_hectare(self.yield_unit, crop)  # `removal` cannot be per bushel of potatoes.
        units = DisplayUnits(self.yield_unit, crop, moisture_of(part, crop))
        return self._rates(fill_gaps(tonnes, field.inside) * units.per_tonne_per_hectare)

    def _rates(self, yields: np.ndarray) -> np.ndarray:
        per_hectare = yields * DisplayUnits(self.yield_unit, None, None).per_hectare
        product = per_hectare * (self.removal or 0) / (self.content / 100)
        if self.rate_unit.is_bulk:
            return product / self.rate_unit.size
        if self.content < 1 and product.mean() * self.rate_unit.size > MAX_BAGGED:
            raise InputError(
                f"A `content` of {self.content:g}% needs tonnes of product on each hectare. Give "
                "it in per cent, such as 46, or for manure set `rate_unit` to t/ha or m3/ha."
            )
        return product * self.rate_unit.hectares
