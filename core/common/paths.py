"""One order of paths for every system. Safe to import in QGIS."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import TypeVar

P = TypeVar("P", bound=PurePath)


def sorted_paths(paths: Iterable[P]) -> list[P]:
    """Use this in place of `sorted`, which ignores the case of paths on Windows only."""
    return sorted(paths, key=lambda path: path.parts)
