"""`add_totals`: what the weighbridge said, for fields with or without a yield map."""

from pathlib import Path
from typing import Any

from ...common.errors import InputError
from ...farm.store import Farm
from ...gis.ticket_reader import read_tickets
from .map_refresh import refresh_yield_maps
from .summary import tell_changes
from .total_sources import add_tickets
from .updating import updating


def add_totals(*, input: Path, farm: Path, crop: str | None) -> dict[str, Any]:
    if not (tickets := read_tickets(input)):
        raise InputError(f"{input.name} has no row with a field and a weight.")
    with updating(Farm.open(farm)) as update:
        totals, faults = add_tickets(update, update.seasons(), tickets, input, crop)
        if not totals:
            raise InputError(faults[0])
        placed = update.commit()
    refresh_yield_maps(changed := [season.season for season in placed if season.changed])
    tell_changes(changed)
    ids = {total.id for total in totals}
    weighed = [season.stored.id for season in placed if ids.intersection(season.draft.sources)]
    return {
        "count": len(weighed),
        "failed_count": len(faults),
        "seasons": weighed,
        "failed": faults,
    }
