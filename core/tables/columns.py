"""Finding a column of a user's table by its name, in any of several languages."""

import re
import tomllib
from functools import cache
from pathlib import Path

import pandas as pd

from ..common.errors import InputError
from ..common.text import plain_words

SHAPEFILE_NAME_LENGTH = 10


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The column with one of these names or their translations, even if a shapefile cut it."""
    columns = {
        _squeezed(re.sub(r"[(\[].*", "", str(column))): column for column in table.columns[::-1]
    }
    wanted = [
        _squeezed(spelling) for name in names for spelling in (name, *_translations().get(name, ()))
    ]
    cut = {key: name for key, name in columns.items() if len(str(name)) == SHAPEFILE_NAME_LENGTH}
    matches = [columns[name] for name in wanted if name in columns] + [
        column
        for name in wanted
        for key, column in cut.items()
        if len(key) > 6 and name.startswith(key)
    ]
    return matches[0] if matches else None


def require_column(table: pd.DataFrame, *names: str, source: Path) -> str:
    if (column := find_column(table, *names)) is None:
        found = ", ".join(map(str, table.columns))
        raise InputError(f"{source.name} needs a column named '{names[0]}'. It has: {found}.")
    return column


def _squeezed(name: str) -> str:
    return plain_words(name).replace(" ", "")


@cache
def _translations() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("column_names.toml").read_text("utf-8"))
