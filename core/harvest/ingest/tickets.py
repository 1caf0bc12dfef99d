"""Giving each season the weigh tickets of its harvest."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from ...common import progress
from ...farm.season import Season
from ...farm.weighings import Weighing, total_of
from ..calibration import WHOLE_FIELD


def weighed_totals(
    tickets: Sequence[Weighing], seasons: Sequence[Season], current: Collection[str]
) -> dict[str, dict[str, Any]]:
    """Tonnes and moisture by season id. Of several that fit a ticket, a `current` one gets it."""
    names = {ticket.field: ticket for ticket in tickets}
    named = {name: [each for each in seasons if one.names(each)] for name, one in names.items()}
    loads, faults = defaultdict(list), {}
    for ticket in tickets:
        fitting = [each for each in named[ticket.field] if ticket.fits(each)]
        fitting = [each for each in fitting if each.id in current] or fitting
        if len(fitting) == 1:
            loads[fitting[0].id].append(ticket)
        elif fitting:
            ids = ", ".join(each.id for each in fitting)
            faults[ticket.field] = f"it fits {ids}. Add a year, crop or region column"
        else:
            faults[ticket.field] = "no logged season has that name, crop, region and date"
    for name, fault in faults.items():
        progress.warn(f"A ticket for {name} was not used: {fault}.")
    return {
        season.id: _total(loads[season.id]) | {"field": _larger_field(season, seasons)}
        for season in seasons
        if season.id in loads
    }


def _total(loads: Sequence[Weighing]) -> dict[str, Any]:
    tonnes, moisture = total_of(loads)
    return {"tonnes": tonnes, "moisture": moisture}


def _larger_field(season: Season, seasons: Sequence[Season]) -> dict[str, Any] | None:
    """The field's boundary in another year, if that shows a traced one to be only a part."""
    if not season.traced:
        return None
    ground = [each for each in seasons if each.field_id == season.field_id]
    largest = max(ground, key=lambda each: each.area_ha)
    return largest.boundary if season.area_ha < WHOLE_FIELD * largest.area_ha else None
