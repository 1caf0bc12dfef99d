"""`create_demo`: a simulated farm, made from its harvester logs like a real one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.files import atomic_folder
from ..farm.store import Farm
from ..harvest.ingest.add_harvests import add_harvests
from ..simulation import Scenario
from ..simulation.scenario import SeasonPlan
from ..simulation.seasons import OBSERVED, write_boundaries, write_logs, write_seasons

STANDING_YEAR = 2025
REGIONS = 3
FIELD_HA = 4
NOTE_FILE = "SIMULATED.txt"


def create_demo(
    *, output: Path, field_count: int, year_count: int, crops: Sequence[str], seed: int
) -> dict[str, Any]:
    scenario = Scenario(
        fields=field_count,
        years=range(STANDING_YEAR - year_count, STANDING_YEAR),
        standing_year=STANDING_YEAR,
        regions=min(REGIONS, field_count),
        crops=[find_crop(name).name for name in crops],
        field_ha=FIELD_HA,
        seed=seed,
    )
    plans, note = scenario.plans(), _note(scenario)
    if not _holds_demo(output, note):
        with atomic_folder(output) as folder:
            _simulate(plans, **_parts_in(folder))
            (folder / NOTE_FILE).write_bytes(note)
    as_of = min(plan.last_observed for plan in plans if plan.standing)
    found = {"seasons": len(plans), "standing_year": STANDING_YEAR, "as_of": str(as_of)}
    return _parts_in(output) | found


def _parts_in(folder: Path) -> dict[str, Path]:
    return {"farm": folder / "farm", "logs": folder / "logs", "fields": folder / "fields.gpkg"}


def _note(scenario: Scenario) -> bytes:
    return (
        "YieldSAT simulated this farm, its logs and its boundaries. None is a measurement.\n"
        f"Fields: {scenario.fields}. Harvested years: {len(scenario.years)}. "
        f"Crops: {', '.join(scenario.crops)}. Seed: {scenario.seed}.\n"
    ).encode()


def _holds_demo(output: Path, note: bytes) -> bool:
    """Never mix simulated data into a real farm, or into a demo with other fields."""
    parts, written = _parts_in(output).values(), output / NOTE_FILE
    taken = [path.name for path in parts if path.exists()]
    if len(taken) == len(parts) and written.is_file() and written.read_bytes() == note:
        progress.info(f"{output} holds this demo already.")
        return True
    if taken:
        raise InputError(f"`output` already holds '{taken[0]}'. Choose an empty folder.")
    return False


def _simulate(plans: Sequence[SeasonPlan], *, farm: Path, logs: Path, fields: Path) -> None:
    write_boundaries(fields, plans)
    with progress.stage(0, 0.15):
        write_logs(logs, [plan for plan in plans if not plan.standing])
    with progress.stage(0.15, 0.45):
        write_seasons(Farm.open_or_create(farm), plans, ("truth", *OBSERVED))
    with progress.stage(0.45, 1):
        add_harvests(input=[logs], farm=farm, fields=fields)
