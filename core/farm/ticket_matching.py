"""Ticket matching: finding the season that each weigh ticket belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import cache

from ..common.crops import find_crop
from ..common.text import is_year, name_key, plain_words
from ..tables.tickets import Ticket
from .overlap import SAME_SEASON
from .season import Season

# A ticket, and the ids of the seasons that it fits: none, or more than one.
Misfit = tuple[Ticket, list[str]]
# What tells neighbours apart, as in "North 2", "North B" and "North II".
_NUMBERING = re.compile(r"\d+|[ivx]+|\w")


class SeasonsByName:
    def __init__(self, seasons: Sequence[Season], tickets: Sequence[Ticket] = ()) -> None:
        self._listed = {(_words(ticket.field), _digits(ticket.field)) for ticket in tickets}
        self._exact: defaultdict[str, list[Season]] = defaultdict(list)
        self._plain: defaultdict[tuple[str, ...], list[Season]] = defaultdict(list)
        for season in seasons:
            for key in {name_key(season.field), name_key(season.id)}:
                self._exact[key].append(season)
            self._plain[_words(season.field)].append(season)

    def find(self, name: str) -> list[Season]:
        """Those of that field or id. Failing that, accents and punctuation may differ.

        So may leading zeros, but tickets that list both "1" and "01" may mean two fields.
        """
        return self._exact.get(name_key(name)) or [
            season
            for season in self._plain.get(_words(name), [])
            if _digits(name) == _digits(season.field)
            or (_words(name), _digits(season.field)) not in self._listed
        ]


def _digits(name: str) -> str:
    return re.sub(r"\D", "", name)


@cache
def _words(name: str) -> tuple[str, ...]:
    """Numbers stand apart and lose their leading zeros, so that "North02" is "North 2"."""
    return tuple(re.findall(r"[1-9]\d*|0(?!\d)|[^\d ]+", plain_words(name))) or (name,)


def match_tickets(
    tickets: Sequence[Ticket], seasons: Sequence[Season], preferred: Collection[str]
) -> tuple[dict[str, list[Ticket]], list[Misfit]]:
    """The tickets of each season, by its id, and the tickets that do not fit exactly one season.

    If a ticket fits a season whose id is in `preferred`, seasons that are not in it do not count.
    """
    named, matches, misfits = SeasonsByName(seasons, tickets), defaultdict(list), []
    for ticket in tickets:
        fitting = [season.id for season in named.find(ticket.field) if _fits(ticket, season)]
        fitting = [season_id for season_id in fitting if season_id in preferred] or fitting
        if len(fitting) == 1:
            matches[fitting[0]].append(ticket)
        else:
            misfits.append((ticket, fitting))
    return dict(matches), misfits


def may_be_same_name(name: str, other: str) -> bool:
    """Whether one may be the other, misspelt or shortened. Another number is another name."""
    shorter, longer = sorted((_words(name), _words(other)), key=len)
    return "".join(shorter) == "".join(longer) or all(
        any(_may_be_same_word(word, candidate) for candidate in longer) for word in shorter
    )


def _may_be_same_word(word: str, other: str) -> bool:
    if _NUMBERING.fullmatch(word) or _NUMBERING.fullmatch(other):
        return word == other
    if word.startswith(other) or other.startswith(word) or sorted(word) == sorted(other):
        return True
    # "East" shares as many letters with "West" as "Nord" does with "Nort".
    return bool(get_close_matches(word, [other], cutoff=0.75 if word[0] == other[0] else 0.8))


def _fits(ticket: Ticket, season: Season) -> bool:
    if ticket.day and season.harvest_date:
        same_harvest = abs(ticket.day - season.harvest_date) <= SAME_SEASON
    else:
        year = ticket.year or (ticket.day and str(ticket.day.year))
        same_harvest = not year or is_year(year, season.year)
    return (
        same_harvest
        and (not ticket.crop or find_crop(ticket.crop).name == season.crop)
        and (not ticket.region or not season.region or _same(ticket.region, season.region))
    )


def _same(name: str, other: str) -> bool:
    return name_key(name) == name_key(other)
