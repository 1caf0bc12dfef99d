"""Yields, totals and areas as a report writes them, in its reader's language."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..common.crops import Crop
from ..common.display_units import DisplayUnits
from ..common.moisture import at_moisture
from .language import number, short_number, tr


@dataclass(frozen=True)
class ReportUnits(DisplayUnits):
    @property
    def moisture_factor(self) -> float:
        """From the stored moisture to the one that is shown."""
        if self.moisture == self.stored_moisture:
            return 1.0
        return at_moisture(1.0, measured=self.stored_moisture, target=self.moisture)

    @property
    def condition(self) -> str:
        """The state of the crop that its weights refer to."""
        crop = self.crop
        if crop and crop.sold_fresh and self.moisture in (None, crop.standard_moisture):
            return tr("as weighed")
        if self.moisture is None:
            return tr("at unstated moisture")
        return tr("at {moisture}% moisture", moisture=short_number(self.moisture))

    @property
    def label(self) -> str:
        return f"{self.unit} {self.condition}"

    def yield_text(self, tonnes_per_ha: float, *, signed: bool = False) -> str:
        return number(tonnes_per_ha * self.per_tonne_per_hectare, self.decimals, signed=signed)

    def amount_text(self, tonnes: float) -> str:
        return number(tonnes * self.per_tonne, max(self.decimals - 1, 0))

    def area_text(self, hectares: float) -> str:
        return number(hectares * self.per_hectare, 2)

    def yield_with_unit(self, tonnes_per_ha: float, *, signed: bool = False) -> str:
        return f"{self.yield_text(tonnes_per_ha, signed=signed)}\xa0{self.unit}"

    def amount_with_unit(self, tonnes: float) -> str:
        return f"{self.amount_text(tonnes)}\xa0{self.amount_unit}"

    def area_with_unit(self, hectares: float) -> str:
        return f"{self.area_text(hectares)}\xa0{self.area_unit}"


def crop_name(crop: Crop | None) -> str:
    """A crop of the user's own table keeps the name that it was given."""
    return tr(crop.name).capitalize() if crop else ""


def year_name(crop: Crop | None, year: int | None, *, southern: bool) -> str:
    """South of the equator, a season runs from the winter crops' seeding to the next winter.

    So the wheat of December 2023 and the soybean of April 2024 both belong to 2023/24.
    """
    if not (southern and crop and year):
        return str(year or "")
    first = year - (crop.usual_season(year, lat=-1)[1].month <= 7)
    return f"{first}/{(first + 1) % 100:02}"


def span_of_years(names: Iterable[str]) -> str:
    known = sorted(filter(None, names))
    return " – ".join(dict.fromkeys(known[:1] + known[-1:]))


def rate_unit(name: str) -> str:
    """The unit of an applied rate, such as kg/ha or seeds/ac, in the report's language."""
    amount, slash, area = name.partition("/")
    return (tr("seeds") if amount == "seeds" else amount) + slash + area
