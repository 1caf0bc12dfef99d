"""The unit and the moisture basis that a client reads yields in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import shapely
from babel import Locale

from ...common.crops import Crop, find_crop
from ...common.errors import InputError
from ...common.messages import LANGUAGES
from ...common.text import plain_words
from ...common.trade import SPELLINGS, market_outlines, traded_moisture
from ...reporting.units import ReportUnits
from ..prices import ALL, amounts_by_name

_WETTEST_GRAIN = 40  # %


@dataclass(frozen=True)
class Display:
    unit: str
    country: str = ""  # an ISO code; without one, maps keep their own basis
    moistures: Mapping[str, float] = field(default_factory=dict)  # the user's, by crop or for ALL

    def units(self, crop: Crop | None, stored_moisture: float | None) -> ReportUnits:
        return ReportUnits(self.unit, crop, stored_moisture, self._basis(crop))

    def units_of_farm(self, crop: Crop | None, recorded: float | None) -> ReportUnits:
        """A farm's own map is at standard moisture, unless it has recorded another."""
        return self.units(crop, ReportUnits.for_stored(self.unit, crop, recorded).stored_moisture)

    def units_of_prices(self, crop: Crop | None, stored_moisture: float | None) -> ReportUnits:
        """A price is shown at the moisture that it was applied at, so that it reads as typed."""
        return ReportUnits(self.unit, crop, stored_moisture)

    def _basis(self, crop: Crop | None) -> float | None:
        if crop and crop.name in self.moistures:
            return self.moistures[crop.name]
        if crop and not takes_common_moisture(crop):
            return None
        if ALL in self.moistures or not crop:
            return self.moistures.get(ALL)
        return traded_moisture(crop, self.country, self.unit)


def takes_common_moisture(crop: Crop) -> bool:
    return not (crop.is_bulky or crop.sold_fresh)


def parse_moistures(items: Sequence[str]) -> dict[str, float]:
    moistures = {}
    for name, value in amounts_by_name(items, "trade_moisture", "13.5", "corn=14.5").items():
        crop = find_crop(name) if name else None
        if 0 < value < 1 or value > (90 if crop and crop.is_bulky else _WETTEST_GRAIN):
            raise InputError(f"`trade_moisture` must be in per cent, such as 13.5, not {value:g}.")
        moistures[crop.name if crop else ALL] = value
    return moistures


def country_of(stated: Iterable[str | None], boundaries: Sequence[shapely.Geometry]) -> str:
    """The ISO code of a client's country, by its name or else by where most fields lie."""
    names = [plain_words(name) for name in stated if name]
    codes = Counter(_codes()[name] for name in names if name in _codes())
    if not codes:
        centres = shapely.centroid(boundaries)
        for code, outline in market_outlines().items():
            codes[code] = int(shapely.contains(shapely.from_wkt(outline), centres).sum())
    return next((code for code, count in codes.most_common(1) if count), "")


@cache
def _codes() -> dict[str, str]:
    """Each country's code, by itself and by its name in the pack's languages."""
    return SPELLINGS | {
        plain_words(text): code
        for language in LANGUAGES
        for code, name in Locale(language).territories.items()
        for text in (code, name)
    }
