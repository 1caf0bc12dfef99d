"""What a new pack takes over from the one that it replaces."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import shapely

from ...common.crops import Crop
from ...common.pack_folders import KEPT_STYLE, PACKS, UPDATES, folder_beside
from ...farm.store import Farm
from ...gis.output_folder import has_same_fields, has_subject, last_records
from ..prices import ALL

TOOL = "field_report"


def with_logo(given: Mapping[str, Any]) -> dict[str, Any]:
    """The logo as SVG, since a pack must hold no path of the computer that made it."""
    if not isinstance(given["logo"], Path):
        return dict(given)
    from ...reporting.logo import read_logo  # It is slow to import.

    return {**given, "logo": read_logo(given["logo"])}


def kept_style(
    given: Mapping[str, Any],
    folder: Path,
    farm: Path | None,
    client: str,
    fields: Sequence[tuple[str, shapely.Geometry]],
) -> dict[str, Any]:
    """Each setting as given, or as in the client's earlier pack, or as for a first pack.

    Clients differ in them, and one run may serve them all. Its `fields` tell one from a namesake.
    """
    found = _earlier_record(folder, farm, client, fields).get("style")
    earlier = dict(found) if isinstance(found, dict) else {}
    earlier = {name: earlier[name] for name in earlier if name not in given["reset_style"]}
    style = {
        name: given[name] or earlier.get(name) or given.get(f"first_{name}") for name in KEPT_STYLE
    }
    if given["trade_moisture"] and earlier.get("trade_moisture"):
        from .display import parse_moistures  # It is slow to import.

        if ALL not in (moistures := parse_moistures(given["trade_moisture"])):
            style["trade_moisture"] = _items(parse_moistures(earlier["trade_moisture"]) | moistures)
    return style


def _earlier_record(
    folder: Path, farm: Path | None, client: str, fields: Sequence[tuple[str, shapely.Geometry]]
) -> dict[str, Any]:
    """The packs that the dialogs propose beside the farm share their settings.

    Any other folder has its own, once it holds a pack.
    """
    shelves = [folder_beside(farm, ending) for ending in (PACKS, UPDATES)] if farm else []
    beside = [folder_beside(farm, ending, client) for ending in (PACKS, UPDATES)] if farm else []
    is_shared = folder.parent.resolve() in map(Path.resolve, shelves)
    for folders in [[folder, *beside]] if is_shared else [[folder], beside]:
        for record in last_records(folders, TOOL, fields):
            if has_subject(record, client):
                return record
    if not farm:
        return {}
    # A client was renamed if the last pack of just its fields has a name that the farm has lost.
    packs = (pack for shelf in {folder.parent, *shelves} for pack in shelf.glob("*"))
    records = last_records(packs, TOOL, fields)
    if not records or not has_same_fields(records[0], fields):
        return {}
    clients = {season.region for season in Farm.open(farm).seasons()} - {""}
    is_renamed = client in clients and not any(has_subject(records[0], name) for name in clients)
    return records[0] if is_renamed else {}


def with_crops_named(style: Mapping[str, Any], crops: Iterable[Crop | None]) -> dict[str, Any]:
    """One moisture for all crops is kept only for these, since next year's trade at others."""
    if not style["trade_moisture"]:
        return {**style, "trade_moisture": []}
    from .display import parse_moistures, takes_common_moisture  # It is slow to import.

    moistures = parse_moistures(style["trade_moisture"])
    if (common := moistures.pop(ALL, None)) is not None:
        names = (crop.name for crop in crops if crop and takes_common_moisture(crop))
        moistures = dict.fromkeys(names, common) | moistures
    return {**style, "trade_moisture": _items(moistures)}


def _items(moistures: Mapping[str, float]) -> list[str]:
    return [f"{name}={moisture:.4f}" for name, moisture in sorted(moistures.items())]
