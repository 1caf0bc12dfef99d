"""The moisture that a crop is traded at in a country, for the docks and for reports alike."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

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
    return _markets().get(country, {}).get("moisture", {}).get(crop.name)


def market_outlines() -> dict[str, str]:
    """Each country's sketch as WKT in lon/lat, which places a field whose country is not set."""
    return {code: market["outline"] for code, market in _markets().items()}


@cache
def _markets() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("trade.toml").read_text("utf-8"))
