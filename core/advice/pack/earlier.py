"""What a new pack takes over from the one that it replaces."""

from pathlib import Path

from ...common.files import safe_name
from ...common.messages import LANGUAGES
from ...gis.output_folder import last_note

TOOL = "field_report"


def language_in(folder: Path, otherwise: str, farm: Path | None, client: str) -> str:
    """Clients differ in their language, and one run may serve them all.

    The dialogs of field_report and update_farm each propose a folder beside the farm. A client's
    first pack in one follows its pack in the other.
    """
    name = safe_name(client or "no client")
    beside = [Path(f"{farm} {ending}", name) for ending in ("packs", "updates")] if farm else []
    languages = (last_note(place, TOOL, "language") for place in (folder, *beside))
    return next((str(language) for language in languages if language in LANGUAGES), otherwise)
