import ast
from datetime import date
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.pofile import read_po

import yieldsat
from yieldsat.core.advice.pack.wording import CREDITS, FLAGS, REASONS, SOURCES
from yieldsat.core.common.crops import crops
from yieldsat.core.common.messages import LANGUAGES
from yieldsat.core.eo import terrain, weather
from yieldsat.core.harvest.cleaning.removal_flags import Reason
from yieldsat.core.reporting.language import (
    CATALOGUES,
    day_text,
    money,
    number,
    percent,
    price_text,
    short_number,
    tr_plural,
    written_in,
)
from yieldsat.core.reporting.units import year_name

CORE = Path(yieldsat.__file__).parent / "core"


def calls(folders, names):
    """Babel's own extractor misses the calls within f-strings."""
    for path in (path for folder in folders for path in (CORE / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in names:
                yield node


@pytest.fixture(scope="module")
def messages():
    found = set(crops())
    for call in calls(["advice", "reporting"], {"tr", "tr_noop", "tr_plural"}):
        if texts := [arg.value for arg in call.args if isinstance(arg, ast.Constant)]:
            found.add(tuple(texts) if texts[1:] else texts[0])
    return found


def placeholders(text):
    return sorted(name for _, name, _, _ in Formatter().parse(text) if name is not None)


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_every_message_is_translated_with_its_placeholders(messages, language):
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        catalogue = [message for message in read_po(source, abort_invalid=True) if message.id]
    assert {message.id for message in catalogue} == messages
    for message in catalogue:
        pairs = [(message.id, message.string)]
        for original, text in zip(*pairs[0], strict=True) if message.pluralizable else pairs:
            assert text, original
            assert placeholders(text) == placeholders(original), text


def test_all_that_records_hold_as_a_code_has_its_words():
    codes = {
        call.args[1].value
        for call in calls(["learning"], {"Remark"})
        if isinstance(call.args[1], ast.Constant)
    }
    assert codes - {"basis", "harvests"} == FLAGS.keys() | SOURCES.keys()
    assert {str(reason) for reason in Reason if reason} <= REASONS.keys()
    assert {weather.ERA5.attribution, terrain.SOURCES[0].attribution} <= set(CREDITS)


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        (("en", "DE"), ("6,156.5", "−0.25", "+3%", "5 March 2024")),
        (("en", "US"), ("6,156.5", "−0.25", "+3%", "March 5, 2024")),
        (("de", ""), ("6.156,5", "−0,25", "+3\xa0%", "5. März 2024")),
        (("es", "AR"), ("6.156,5", "−0,25", "+3%", "5 de marzo de 2024")),
        (("es", "MX"), ("6,156.5", "−0.25", "+3%", "5 de marzo de 2024")),
        (("pt", "AR"), ("6.156,5", "−0,25", "+3%", "5 de março de 2024")),
        (("fr", "FR"), ("6\u202f156,5", "−0,25", "+3\u202f%", "5 mars 2024")),
    ],
)
def test_numbers_and_dates_are_the_readers(reader, expected):
    with written_in(*reader):
        texts = (
            number(6156.46, 1),
            short_number(-0.25),
            percent(0.031, signed=True),
            day_text(date(2024, 3, 5)),
        )
    assert ["".join(text.split()) for text in texts] == ["".join(text.split()) for text in expected]
    assert number(-0.001, 2) == "0.00"


@pytest.mark.parametrize(
    ("reader", "currency", "expected"),
    [
        (("en", "US"), "USD", "−$1,200"),
        (("en", ""), "CHF", "−CHF 1,200"),
        (("de", "DE"), "EUR", "−1.200 €"),
        (("es", "UY"), "USD", "−US$ 1.200"),
        (("pt", "BR"), "BRL", "−R$ 1.200"),
        (("fr", "FR"), "", "−1 200"),
    ],
)
def test_money_is_written_as_the_reader_does(reader, currency, expected):
    with written_in(*reader):
        assert money(number(-1200), currency).split() == expected.split()


def test_a_price_has_its_cents_and_no_digits_of_a_conversion():
    prices = (210, 4.5, 4.5275, 330 / 36.5, 0.1 / 3, 0.00375, 0.000025, 0)
    texts = ["€210", "€4.50", "€4.5275", "€9.04", "€0.0333", "€0.00375", "€0.000025", "€0"]
    assert [price_text(price, "EUR") for price in prices] == texts


def test_a_southern_season_has_two_years():
    harvests = [("wheat", 2023), ("soybean", 2024), ("corn", 2024), ("wheat", 1999)]
    names = [year_name(crops()[crop], year, southern=True) for crop, year in harvests]
    assert names == ["2023/24", "2023/24", "2023/24", "1999/00"]
    assert year_name(crops()["wheat"], 2024, southern=False) == "2024"
    assert year_name(None, 2024, southern=True) == "2024"


def test_plurals():
    with written_in("de"):
        texts = [
            tr_plural("{count} earlier yield map", "{count} earlier yield maps", n) for n in (1, 2)
        ]
    assert texts == ["1 frühere Ertragskarte", "2 frühere Ertragskarten"]
