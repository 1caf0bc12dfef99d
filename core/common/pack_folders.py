"""The folders that the dialogs propose for packs, and what they keep. Safe to import in QGIS."""

from pathlib import Path

from .files import safe_name

PACKS, UPDATES = "packs", "updates"  # of field_report and of update_farm
UNNAMED_CLIENT = "No client"
# A pack keeps these until others are given. A `comment` is for one pack only.
KEPT_STYLE = ("language", "author", "logo", "unit", "trade_moisture", "paper", "colours")


def folder_beside(farm: Path, ending: str, client: str | None = None) -> Path:
    """For all clients, or else for `client`, which is empty for the fields that have none."""
    folder = Path(f"{farm} {ending}")
    return folder if client is None else folder / safe_name(client or UNNAMED_CLIENT)
