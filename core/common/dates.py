"""A date as people and spreadsheets spell it. Safe to import in QGIS."""

import re
from datetime import date, timedelta

from .text import plain_words

SPREADSHEET_EPOCH = date(1899, 12, 30)
SPREADSHEET_DAYS = range(20_000, 80_000)  # 1954 to 2119
FIRST_FIGURES = ("day", "month", "year")
PLANNED_YEARS = 2  # A year of two digits lies no further ahead.

# How each month's name starts in English, Spanish, Portuguese, German and French.
_MONTHS = (
    *("jan|ene", "feb|fev", "mar|mrz|maer", "apr|abr|avr", "may|mai", "jun|juin"),
    *("jul|juil", "aug|ago|aou", "sep|set", "oct|okt|out", "nov", "dec|dez|dic"),
)


def parse_day(text: str, first: str) -> date | None:
    """None if it is no date. `first` decides only where the spelling leaves the order open."""
    text = text.strip()
    if not text:
        return date(1970, 1, 1)
    if serial := re.fullmatch(r"([0-9]{5})([.,]\d*)?", text):
        days = int(serial[1])
        return SPREADSHEET_EPOCH + timedelta(days) if days in SPREADSHEET_DAYS else None
    compact = re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0)?", text)
    figures = list(compact.groups()) if compact else re.findall("[0-9]+", text)
    named = [
        str(number)
        for word in re.findall("[a-z]+", plain_words(text))
        for number, start in enumerate(_MONTHS, 1)
        if re.match(start, word)
    ]
    if len(figures) == 2 and named:
        # The last name, because a weekday such as "martes" may come first.
        figures.insert(1, named[-1])
        first = "day"
    if len(figures) != 3:
        return None
    is_swedish = first == "year" and re.fullmatch(r"\d\d-\d\d-\d\d", text)
    if len(figures[0]) == 4 or is_swedish:
        year, month, day = figures
    elif first != "month" or re.fullmatch(r"\d+\. ?\d+\. ?\d+\.?", text):
        day, month, year = figures
    else:
        month, day, year = figures
    if len(year) == 2:
        year = ("19" if year >= "70" else "20") + year
        if int(year) > date.today().year + PLANNED_YEARS:
            return None
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except (ValueError, OverflowError):
        return None
