"""The weighed totals that `add_harvests` stores with the seasons."""

from collections.abc import Collection, Sequence
from typing import Any

from ...common import progress
from ...farm.season import Season
from ...farm.ticket_matching import match_tickets
from ...tables.tickets import Ticket, total_weight
from ..calibration import WHOLE_FIELD


def weighed_totals(
    tickets: Sequence[Ticket], seasons: Sequence[Season], current: Collection[str]
) -> dict[str, dict[str, Any]]:
    """Tonnes and moisture by season id. A ticket that fits no single season gives a warning."""
    matches, misfits = match_tickets(tickets, seasons, preferred=current)
    for name, fitting in {ticket.field: fitting for ticket, fitting in misfits}.items():
        fault = "no logged season has that name, crop, region and date"
        if fitting:
            fault = f"it fits {', '.join(fitting)}. Add a year, crop or region column"
        progress.warn(f"A ticket for {name} was not used: {fault}.")
    totals = {}
    for season in seasons:
        if season.id in matches:
            tonnes, moisture = total_weight(matches[season.id])
            boundary = _larger_boundary(season, seasons)
            totals[season.id] = {"tonnes": tonnes, "moisture": moisture, "field": boundary}
    return totals


def _larger_boundary(season: Season, seasons: Sequence[Season]) -> dict[str, Any] | None:
    """The field's boundary in another year, if it shows that this traced one is incomplete."""
    if not season.traced:
        return None
    same_field = [other for other in seasons if other.field_id == season.field_id]
    largest = max(same_field, key=lambda other: other.area_ha)
    return largest.boundary if season.area_ha < WHOLE_FIELD * largest.area_ha else None
