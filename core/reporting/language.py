"""A report's texts, numbers and dates in its reader's language. Outside `written_in`, English.

The catalogues in `locale` hold each text that is given to `tr`, `tr_plural` or `tr_noop`.
"""

import io
import math
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from functools import cache, lru_cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

from babel import Locale, localedata
from babel.dates import format_date
from babel.lists import format_list
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.numbers import format_decimal, format_percent, get_currency_symbol

CATALOGUES = Path(__file__).with_name("locale")
_ENGLISH = Locale("en", "GB")
_locale = ContextVar("locale", default=_ENGLISH)
# Page after page has the same ticks and days, and Babel parses its pattern for each.
_decimal, _date = lru_cache(1024)(format_decimal), lru_cache(1024)(format_date)


@contextmanager
def written_in(language: str, country: str = "") -> Iterator[None]:
    """`country` is an ISO code. It matters where, as in Mexico, numbers are written differently."""
    # English has variants such as en_DE, whose decimal comma no reader of English expects.
    is_local = localedata.exists(f"{language}_{country}") and (language != "en" or country == "US")
    usual = _ENGLISH if language == "en" else Locale(language)
    token = _locale.set(Locale(language, country) if is_local else usual)
    try:
        yield
    finally:
        _locale.reset(token)


def locale() -> Locale:
    return _locale.get()


def is_english() -> bool:
    return locale().language == "en"


def tr(text: str, /, **values: object) -> str:
    """The translation, with `values` in its {placeholders}. Give numbers and dates as text."""
    translated = text and _translations(locale().language).gettext(text)
    return translated.format(**values) if values else translated


def tr_plural(one: str, many: str, count: int, /, **values: object) -> str:
    translated = _translations(locale().language).ngettext(one, many, count)
    return translated.format(count=number(count), **values)


def tr_noop(text: str) -> str:
    """Marks a text for the catalogues, which `tr` is given later."""
    return text


def number(value: float, decimals: int = 0, *, signed: bool = False) -> str:
    # Python rounds first, so that every language shows the same digits, and none a minus zero.
    rounded = f"{value:z.{decimals}f}"
    pattern = f"#,##0.{'0' * decimals}".rstrip(".")
    text = _decimal(rounded, pattern, locale()).replace("-", "−")
    return f"+{text}" if signed and float(rounded) >= 0 else text


def short_number(value: float, digits: int = 6) -> str:
    """To at most `digits` significant digits, without trailing zeros."""
    text = _decimal(f"{value:z.{digits}g}", locale=locale(), decimal_quantization=False)
    return text.replace("-", "−")


def percent(share: float, *, signed: bool = False) -> str:
    if not math.isfinite(share):
        return "–"
    rounded = f"{share:z.2f}"
    text = format_percent(rounded, locale=locale()).replace("-", "−")
    return f"+{text}" if signed and float(rounded) > 0 else text


def currency_sign(currency: str) -> str:
    """For an ISO code, such as € or US$. Empty for none."""
    return currency and get_currency_symbol(currency, locale())


def money(amount: str, currency: str) -> str:
    """A number's text, with the currency's sign on the side where the reader expects it."""
    sign, pattern = currency_sign(currency), locale().currency_formats["standard"].pattern
    if not (sign and pattern.startswith("¤")):
        return f"{amount}\xa0{sign}".strip()
    digits = amount.lstrip("+−")
    gap = "\xa0" * (pattern[1].isspace() or sign[-1].isalpha())
    return f"{amount.removesuffix(digits)}{sign}{gap}{digits}"


def price_text(price: float, currency: str) -> str:
    """A typed price keeps its digits, and one that was converted is rounded."""
    # That of one seed lies far below a cent, and still needs three significant digits.
    rounded = max(2, 2 - math.floor(math.log10(abs(price) or 1)))
    typed = (0, *range(2, rounded + 3))
    exact = (digits for digits in typed if math.isclose(round(price, digits), price))
    return money(number(price, next(exact, rounded)), currency)


def day_text(day: date | str, style: str = "long") -> str:
    """`style` is one of Babel's, or a pattern. A day may be given as records store it."""
    return _date(date.fromisoformat(day) if isinstance(day, str) else day, style, locale())


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most and len(items) > most + 1:
        items = [*items[:most], tr("{count} more", count=number(len(items) - most))]
    return format_list(list(map(_closed, items)), locale=locale())


def joined(*parts: object) -> str:
    return "  ·  ".join(_closed(str(part)) for part in parts if part)


def _closed(text: str) -> str:
    """Keep a name that runs from right to left from pulling the next number in front of it."""
    leftward = any(unicodedata.bidirectional(char) in ("R", "AL") for char in text)
    return f"{text}\N{LEFT-TO-RIGHT MARK}" if leftward else text


@cache
def _translations(language: str) -> NullTranslations:
    if language == "en":
        return NullTranslations()
    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        write_mo(compiled, read_po(source))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))
