"""What a new pack takes over from the one that it replaces."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from ...common.colours import DEFAULT_COLOURS
from ...common.files import fingerprint
from ...common.pack_folders import PACKS, UPDATES, folder_beside
from ...gis.output_folder import last_note

TOOL = "field_report"
# A pack keeps these until others are given. A `comment` is for one pack only.
KEPT = ("language", "author", "logo", "unit", "trade_moisture", "paper", "colours")


def with_logo(given: Mapping[str, Any]) -> dict[str, Any]:
    """The logo as SVG, since a pack must hold no path of the computer that made it."""
    if not isinstance(given["logo"], Path):
        return dict(given)
    from ...reporting.logo import read_logo  # It is slow to import.

    return {**given, "logo": read_logo(given["logo"])}


def kept_style(
    given: Mapping[str, Any], folder: Path, farm: Path | None, client: str
) -> dict[str, Any]:
    """The `KEPT` settings: each as given, or as in the client's earlier pack, or its default.

    Clients differ in them, and one run may serve them all. A client's first pack in `folder`
    follows its pack in a folder that the dialogs propose.
    """
    beside = [folder_beside(farm, ending, client) for ending in (PACKS, UPDATES)] if farm else []
    # Two clients' names may give the same folder name.
    its = (place for place in beside if last_note(place, TOOL, "subject") == fingerprint(client))
    places = () if given["reset_style"] else chain([folder], its)
    styles = (last_note(place, TOOL, "style") for place in places)
    earlier = next((style for style in styles if isinstance(style, dict)), {})
    first = {
        "language": given["first_language"],
        "unit": "t/ha",
        "trade_moisture": [],
        "colours": DEFAULT_COLOURS,
    }
    return {name: given[name] or earlier.get(name) or first.get(name) for name in KEPT}
