"""The weighed totals that `distribute_total` spreads over the seasons."""

from collections.abc import Sequence
from pathlib import Path

from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.moisture import at_moisture
from ..farm.season import Season
from ..farm.ticket_matching import match_tickets
from ..gis.ticket_reader import read_tickets
from ..tables.tickets import Ticket, total_weight


def read_totals(path: Path, chosen: Sequence[Season], known: Sequence[Season]) -> dict[str, float]:
    """Tonnes at standard moisture by season id. Tickets of other `known` seasons are ignored."""
    tickets = read_tickets(path)
    chosen_ids = {season.id for season in chosen}
    matches, misfits = match_tickets(tickets, known, preferred=chosen_ids)
    for ticket, fitting in misfits:
        if not fitting:
            raise InputError(f"`totals` lists '{ticket}', which is no field's season.")
        if chosen_ids.intersection(fitting):
            titles = sorted(season.title for season in known if season.id in fitting)
            raise InputError(
                f"{ticket.field} in `totals` fits {', '.join(titles)}. "
                "Add a column 'year', 'crop' or 'region', or set `years`."
            )
    if not (weighed := [season for season in chosen if season.id in matches]):
        raise InputError(f"{path.name} gives no total for any of the chosen fields.")
    return {season.id: _standard_tonnes(matches[season.id], season) for season in weighed}


def _standard_tonnes(loads: Sequence[Ticket], season: Season) -> float:
    crop = find_crop(season.crop)
    if len(loads) > 1:
        report = progress.info if len(set(loads)) == len(loads) else progress.warn
        alike = "" if len(set(loads)) == len(loads) else ", though some are identical"
        report(f"The {len(loads)} rows of {season.field} were added up as loads{alike}.")
    wet, moisture = total_weight(loads)
    standard = crop.standard_moisture
    measured = standard if crop.sold_fresh else moisture or standard
    tonnes = at_moisture(wet, measured=measured, target=standard)
    if tonnes / season.area_ha > crop.max_yield:
        raise InputError(
            f"{tonnes:,.1f} t from the {season.area_ha:.2f} ha of {season.field} is more than "
            f"{crop.name} yields. Check the unit of `totals`."
        )
    return tonnes
