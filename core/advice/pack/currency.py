"""The currency that a user's prices are in. It only labels them: nothing is converted."""

from collections.abc import Iterable

from babel.numbers import get_territory_currencies, is_currency

from ...common import progress
from ...common.errors import InputError

_SIGNS = {"€": "EUR", "£": "GBP", "R$": "BRL", "US$": "USD", "U$S": "USD"}
# Where these are the money, crops are priced in it. In many other countries, such as Argentina,
# some price them in dollars and some do not, and a wrong sign is worse than none.
_USED_FOR_CROPS = {"EUR", "GBP", "CHF", "CZK", "DKK", "NOK", "PLN", "SEK"}
_USED_FOR_CROPS |= {"USD", "CAD", "BRL", "AUD", "NZD", "ZAR"}
_IN_DOLLARS = {"UY", "PY"}


def parse_currency(typed: str | None) -> str:
    """Its ISO code; empty for none."""
    code = (typed or "").upper()
    if code and not is_currency(code := _SIGNS.get(code, code)):
        raise InputError(f"`currency` must be a code such as EUR, USD or BRL, not '{typed}'.")
    return code


def usual_currency(countries: Iterable[str]) -> str:
    """The one that crops are priced in throughout these countries; empty if that is not sure."""
    found = {
        "USD" if country in _IN_DOLLARS else "".join(get_territory_currencies(country))
        for country in countries
    }
    if len(found) == 1 and found <= _USED_FOR_CROPS:
        progress.info(f"Prices are taken to be in {min(found)}. Set `currency` for another.")
        return min(found)
    progress.warn("Money is shown without a currency. Set `currency`, such as USD.")
    return ""
