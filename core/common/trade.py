"""The moisture that a crop is traded at in a country, for the docks and for reports alike."""

from configparser import ConfigParser
from functools import cache
from pathlib import Path

from .crops import Crop

# Names of these countries that no locale lists.
SPELLINGS = {"usa": "US", "united states of america": "US", "arg": "AR", "bra": "BR"}
SPELLINGS |= {"ury": "UY", "deu": "DE", "fra": "FR"}


def traded_moisture(crop: Crop, country: str, unit: str) -> float | None:
    """In %, by the country's ISO code. None leaves a map at its own basis."""
    if crop.is_bulky or crop.sold_fresh:
        return None
    if unit == "bu/ac" or country == "US":
        return crop.us_moisture
    return _markets().getfloat(country, crop.name, fallback=None)


def market_outlines() -> dict[str, str]:
    """Each country's sketch as WKT in lon/lat, which places a field whose country is not set."""
    return {code.upper(): outline for code, outline in _markets()["outlines"].items()}


@cache
def _markets() -> ConfigParser:
    markets = ConfigParser()
    markets.read_string(Path(__file__).with_name("trade.ini").read_text("utf-8"))
    return markets
