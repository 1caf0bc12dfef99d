"""What a new pack takes over from the one that it replaces."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import shapely

from ...common.crops import Crop
from ...common.pack_folders import KEPT_STYLE, PACKS, UPDATES, folder_beside
from ...gis.output_folder import last_note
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

    Clients differ in them, and one run may serve them all. A client's first pack in `folder`
    follows its pack in a folder that the dialogs propose. Its `fields` tell it from a namesake.
    """
    beside = [folder_beside(farm, ending, client) for ending in (PACKS, UPDATES)] if farm else []
    styles = (last_note(place, TOOL, client, fields, "style") for place in (folder, *beside))
    found = next((style for style in styles if isinstance(style, dict)), {})
    earlier = {name: found[name] for name in found if name not in given["reset_style"]}
    return {
        name: given[name] or earlier.get(name) or given.get(f"first_{name}") for name in KEPT_STYLE
    }


def with_crops_named(style: Mapping[str, Any], crops: Iterable[Crop | None]) -> dict[str, Any]:
    """One moisture for all crops is kept only for these, since next year's trade at others."""
    if not style["trade_moisture"]:
        return {**style, "trade_moisture": []}
    from .display import parse_moistures, takes_common_moisture  # It is slow to import.

    moistures = parse_moistures(style["trade_moisture"])
    if (common := moistures.pop(ALL, None)) is not None:
        names = (crop.name for crop in crops if crop and takes_common_moisture(crop))
        moistures = dict.fromkeys(names, common) | moistures
    items = [f"{name}={moisture:.4f}" for name, moisture in sorted(moistures.items())]
    return {**style, "trade_moisture": items}
