"""`create_demo`: a simulated farm, made from its harvester logs like a real one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd

from ..common import progress
from ..common.crops import find_crop
from ..common.errors import InputError
from ..common.files import atomic_folder, safe_name
from ..farm.store import Farm
from ..gis.layers import LON_LAT, write_layer
from ..harvest.ingest.add_harvests import add_harvests
from ..simulation import Scenario
from ..simulation.harvester import harvest_log
from ..simulation.scenario import Plan
from ..simulation.seasons import OBSERVED, write_seasons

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


def _simulate(plans: Sequence[Plan], *, farm: Path, logs: Path, fields: Path) -> None:
    _write_boundaries(fields, plans)
    with progress.stage(0, 0.15):
        _write_logs(logs, [plan for plan in plans if not plan.standing])
    with progress.stage(0.15, 0.45):
        write_seasons(Farm.open_or_create(farm), plans, ("truth", *OBSERVED))
    with progress.stage(0.45, 1):
        add_harvests(input=[logs], farm=farm, fields=fields)


def _write_boundaries(path: Path, plans: Sequence[Plan]) -> None:
    fields = {plan.field.name: plan.field for plan in plans}.values()
    rows = [(f.name, f.region.name, f.region.country, f.boundary) for f in fields]
    columns = ["field", "region", "country", "geometry"]
    write_layer(path, gpd.GeoDataFrame(rows, columns=columns, crs=LON_LAT))


def _write_logs(folder: Path, plans: Sequence[Plan]) -> None:
    for plan in progress.track(plans, "Simulating harvests"):
        client = folder / plan.field.region.name
        client.mkdir(parents=True, exist_ok=True)
        name = f"{safe_name(plan.field.name)}_{plan.harvest.year}.csv"
        harvest_log(plan).to_csv(client / name, index=False)
