"""Yields in the unit that the user chose in the options, at the moisture of the client's pack."""

from dataclasses import replace
from functools import cache

from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import QLocale

from ..bridge import settings
from ..core.common.crops import known_crop
from ..core.common.display_units import DisplayUnits
from ..core.common.text import plain_words
from ..core.common.trade import SPELLINGS, market_outlines, traded_moisture
from ..core.farm.season import Season


def display_units(
    season: Season, stored_moisture: float | None = None, unit: str | None = None
) -> DisplayUnits:
    """For one of the season's maps, in `unit` or else the options' unit."""
    if not (crop := known_crop(season.crop)):  # It is not in this user's crop table.
        return DisplayUnits("t/ha", None, None)
    unit = unit or settings.DISPLAY_UNIT.value
    country = _country_codes().get(plain_words(season.country)) or _country_at(*season.corner)
    units = DisplayUnits.for_stored(unit, crop, stored_moisture)
    return replace(units, basis=traded_moisture(crop, country, unit))


@cache
def _country_at(lon: float, lat: float) -> str:
    outlines = market_outlines().items()
    return next((code for code, wkt in outlines if QgsGeometry.fromWkt(wkt).contains(lon, lat)), "")


@cache
def _country_codes() -> dict[str, str]:
    """Each country's code, by itself and by its English and native names. QGIS has no Babel."""
    locales = QLocale.matchingLocales(
        QLocale.Language.AnyLanguage, QLocale.Script.AnyScript, QLocale.Country.AnyCountry
    )
    codes = dict(SPELLINGS)
    for locale in locales:
        code = locale.name().partition("_")[2]
        names = code, QLocale.countryToString(locale.country()), locale.nativeCountryName()
        codes |= dict.fromkeys(filter(None, map(plain_words, names)), code)
    return codes
