from datetime import date
from types import SimpleNamespace

import pytest

from yieldsat.core.farm.ticket_matching import SeasonsByName, match_tickets, may_be_same_name
from yieldsat.core.tables.tickets import Ticket

SEASONS = [
    SimpleNamespace(id=f"North_{year}", field="North", year=year, harvest_date=date(year, 7, 20))
    for year in (2022, 2023)
]


def ticket(field, day=None, year=None):
    return Ticket(field, 9.0, None, day, year, None, None)


def test_a_ticket_fits_one_season_or_is_a_misfit():
    dated, by_year = ticket("NORTH", day=date(2022, 8, 1)), ticket("North", year="2022/23")
    vague, unknown = ticket("North"), ticket("South")
    matches, misfits = match_tickets([dated, by_year, vague, unknown], SEASONS, preferred=())
    assert matches == {"North_2022": [dated], "North_2023": [by_year]}
    assert misfits == [(vague, ["North_2022", "North_2023"]), (unknown, [])]


@pytest.mark.parametrize(
    ("name", "slips", "others"),
    [
        ("Nord", ["Nort", "Nrod", "Nor d", "Nordfeld", "Nord 2"], ["Süd", "N"]),
        ("Mühläcker", ["Muehlaecker", "Mühl."], ["Bachäcker"]),
        ("East 1", ["East1", "Esat 01", "East"], ["West 1", "East 2", "East 11"]),
    ],
)
def test_a_slip_of_the_pen_is_told_from_another_name(name, slips, others):
    assert [text for text in slips + others if may_be_same_name(text, name)] == slips


def test_a_preferred_season_gets_only_the_tickets_that_fit_it():
    vague, earlier = ticket("North"), ticket("North", year="2022")
    matches, misfits = match_tickets([vague, earlier], SEASONS, preferred={"North_2023"})
    assert (matches, misfits) == ({"North_2023": [vague], "North_2022": [earlier]}, [])


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("Hof 1", ["Hof1"]),
        ("Hof 01", ["Hof1"]),
        ("Hof 0", []),
        ("?", []),
        ("D2", ["D>2"]),
        ("Hof1-2", ["Hof 1/2"]),
        ("Hof 12", []),
        ("Hof", []),
    ],
)
def test_a_space_beside_a_number_makes_no_other_name(name, found):
    named = SeasonsByName([SimpleNamespace(id="", field=f) for f in ("Hof1", "D>2", "Hof 1/2")])
    assert [season.field for season in named.find(name)] == found
