"""What differs between the systems' paths. Safe to import in QGIS."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TypeVar

P = TypeVar("P", bound=PurePath)


def sorted_paths(paths: Iterable[P]) -> list[P]:
    """Use this in place of `sorted`, which ignores the case of paths on Windows only."""
    return sorted(paths, key=lambda path: path.parts)


def data_folder() -> Path:
    """Our folder among the user's local application data, which does not roam."""
    variable, usual = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("", "~/Library/Application Support"),
    }.get(sys.platform, ("XDG_DATA_HOME", "~/.local/share"))
    parent = os.environ.get("YIELDSAT_DATA_HOME") or os.environ.get(variable) or usual
    return Path(parent).expanduser().absolute() / "yieldsat"
