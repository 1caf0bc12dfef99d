"""Reading weigh tickets from a text file, a workbook or a layer's attribute table."""

from pathlib import Path

from ..tables.reading import WORKBOOK_SUFFIXES, read_workbook
from ..tables.ticket_sheets import parse_sheet, parse_workbook
from ..tables.tickets import Ticket
from .layer_reader import read_attributes


def read_tickets(path: Path) -> list[Ticket]:
    """A ticket for each load or field total in the file, with no weight counted twice."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return parse_workbook(dict(read_workbook(path)), path.name)
    return parse_sheet(read_attributes(path), path.name)
