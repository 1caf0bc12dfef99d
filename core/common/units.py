"""Units of measure. Stored data are always metric, and yields t/ha."""

from dataclasses import dataclass

from .crops import Crop
from .errors import InputError

HECTARES_PER_ACRE = 0.40468564224
KILOGRAMS_PER_POUND = 0.45359237
LITRES_PER_US_GALLON = 3.785411784
LITRES_PER_BUSHEL = 35.23907016688
_POUND_PER_ACRE = KILOGRAMS_PER_POUND / 1000 / HECTARES_PER_ACRE  # in t/ha

# Conversion factors into the unit that each table is named after.
TONNES_PER_HECTARE = {
    "t/ha": 1.0,
    "kg/ha": 0.001,
    "dt/ha": 0.1,
    "qq/ha": 0.1,
    "sc/ha": 0.06,
    "mg/m²": 1e-5,
    "kg/m²": 10.0,
    "kg/da": 0.01,
    "kg/ac": 0.001 / HECTARES_PER_ACRE,
    "tonne/ac": 1 / HECTARES_PER_ACRE,
    "lb/ac": _POUND_PER_ACRE,
    "cwt/ac": 100 * _POUND_PER_ACRE,
    "ton/ac": 2000 * _POUND_PER_ACRE,
}
BUSHELS_PER_ACRE = {
    "bu/ac": 1.0,
    "L/ha": HECTARES_PER_ACRE / LITRES_PER_BUSHEL,
    "ml/m²": 10 * HECTARES_PER_ACRE / LITRES_PER_BUSHEL,
}
KILOGRAMS_PER_SECOND = {
    "kg/s": 1.0,
    "t/h": 1 / 3.6,
    "kg/h": 1 / 3600,
    "g/s": 0.001,
    "mg/s": 1e-6,
    "lb/s": KILOGRAMS_PER_POUND,
    "lb/h": KILOGRAMS_PER_POUND / 3600,
}
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
KILOMETRES_PER_HOUR = {"km/h": 1.0, "m/s": 3.6, "mm/s": 0.0036, "mph": 1.609344, "ft/s": 1.09728}
SECONDS = {"s": 1.0, "ms": 0.001}

# The units in which people state a grain yield.
YIELD_UNITS = ("t/ha", "kg/ha", "dt/ha", "qq/ha", "sc/ha", "lb/ac", "bu/ac")


@dataclass(frozen=True)
class RateUnit:
    """A unit of application rate."""

    name: str
    quantity: str  # mass, volume or count
    size: float  # of its amount, in kilograms, litres or seeds
    hectares: float  # its area

    @property
    def amount(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_bulk(self) -> bool:
        """True for tonnes and cubic metres, with which nutrient removal stays in kilograms."""
        return self.size == 1000

    @property
    def area(self) -> str:
        return "ac" if self.hectares == HECTARES_PER_ACRE else "ha"


RATE_UNITS = {
    unit.name: unit
    for unit in (
        RateUnit("kg/ha", "mass", 1, 1),
        RateUnit("t/ha", "mass", 1000, 1),
        RateUnit("l/ha", "volume", 1, 1),
        RateUnit("m3/ha", "volume", 1000, 1),
        RateUnit("seeds/ha", "count", 1, 1),
        RateUnit("seeds/m2", "count", 1, 0.0001),
        RateUnit("lb/ac", "mass", KILOGRAMS_PER_POUND, HECTARES_PER_ACRE),
        RateUnit("gal/ac", "volume", LITRES_PER_US_GALLON, HECTARES_PER_ACRE),
        RateUnit("seeds/ac", "count", 1, HECTARES_PER_ACRE),
    )
}


def tonnes_per_hectare(unit: str, crop: Crop | None) -> float:
    """One `unit` of this crop in t/ha, at the same moisture."""
    if unit in TONNES_PER_HECTARE:
        return TONNES_PER_HECTARE[unit]
    if crop is None:
        raise InputError("A bushel's weight depends on the crop. Set `crop`.")
    if crop.pounds_per_bushel is None:
        raise InputError(f"{unit} is no unit for {crop.name}, which has no bushel. Use a weight.")
    return yield_factor(unit, crop.pounds_per_bushel)


def yield_factor(unit: str, pounds_per_bushel: float) -> float:
    """One `unit` in t/ha. The weight of a bushel matters only to units of volume."""
    if unit in BUSHELS_PER_ACRE:
        return BUSHELS_PER_ACRE[unit] * pounds_per_bushel * _POUND_PER_ACRE
    return TONNES_PER_HECTARE[unit]
