"""Showing stored t/ha in the user's unit, in the docks and in reports alike."""

from dataclasses import dataclass

from .crops import Crop
from .moisture import at_moisture
from .units import HECTARES_PER_ACRE, tonnes_per_hectare


@dataclass(frozen=True)
class DisplayUnits:
    unit: str
    crop: Crop | None
    stored_moisture: float | None  # %; None when the map does not say
    basis: float | None = None  # % moisture to show yields at, instead of the unit's or the map's

    def __post_init__(self) -> None:
        if self.unit == "bu/ac" and self.crop and self.crop.pounds_per_bushel is None:
            # Americans count roots, cane and silage in short tons, and cotton in pounds.
            object.__setattr__(self, "unit", "ton/ac" if self.crop.is_bulky else "lb/ac")

    @classmethod
    def for_stored(cls, unit: str, crop: Crop | None, basis: float | None) -> "DisplayUnits":
        """For a farm's own map, which is at standard moisture unless it records a `basis`."""
        return cls(unit, crop, basis or (crop.standard_moisture if crop else None))

    @property
    def amount_unit(self) -> str:
        return self.unit.partition("/")[0]

    @property
    def area_unit(self) -> str:
        return self.unit.partition("/")[2]

    @property
    def moisture(self) -> float | None:
        """A bushel is defined at the US standard moisture; other units keep the map's."""
        if self.basis is not None and self.stored_moisture is not None:
            return self.basis
        if self.unit == "bu/ac" and self.crop and self.stored_moisture is not None:
            return self.crop.us_moisture
        return self.stored_moisture

    @property
    def label(self) -> str:
        if (
            self.crop
            and self.crop.sold_fresh
            and self.moisture in (None, self.crop.standard_moisture)
        ):
            return f"{self.unit} as weighed"
        basis = "unstated" if self.moisture is None else f"{self.moisture:g}%"
        return f"{self.unit} at {basis} moisture"

    @property
    def per_tonne_per_hectare(self) -> float:
        """One stored t/ha in `unit`."""
        factor = 1 / tonnes_per_hectare(self.unit, self.crop)
        if self.moisture is None or self.stored_moisture is None:
            return factor
        return at_moisture(factor, measured=self.stored_moisture, target=self.moisture)

    @property
    def per_hectare(self) -> float:
        """One hectare in `area_unit`."""
        return 1 / HECTARES_PER_ACRE if self.area_unit == "ac" else 1.0

    @property
    def per_tonne(self) -> float:
        """One stored tonne in `amount_unit`."""
        return self.per_tonne_per_hectare * self.per_hectare

    @property
    def decimals(self) -> int:
        """Enough for a yield to show about 0.01 t/ha."""
        return {"t": 2, "ton": 2, "kg": 0, "lb": 0}.get(self.amount_unit, 1)

    def yield_text(self, tonnes_per_ha: float) -> str:
        return f"{tonnes_per_ha * self.per_tonne_per_hectare:,.{self.decimals}f}"

    def amount_text(self, tonnes: float) -> str:
        return f"{tonnes * self.per_tonne:,.{max(self.decimals - 1, 0)}f}"

    def area_text(self, hectares: float) -> str:
        return f"{hectares * self.per_hectare:,.2f}"
