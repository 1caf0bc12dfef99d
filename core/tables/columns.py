"""Finding a column of a user's table by its name, in any of several languages."""

import re
from functools import cache
from pathlib import Path

import pandas as pd

from ..common.errors import InputError
from ..common.text import plain_words
from .vocabulary import VOCABULARY, load_words

SHAPEFILE_NAME_LENGTH = 10
_ROLES_OF_LOGS = ("field", "crop", "region", "year", "moisture")
# Outside a log, these are as likely a time of year and the French month.
_ONLY_IN_LOGS = {"season", "mois"}


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The column with one of these names or their translations, even if a shapefile cut it."""
    columns = {
        _squeezed(re.sub(r"[(\[].*", "", str(column))): column for column in table.columns[::-1]
    }
    wanted = [spelling for name in names for spelling in _spellings(name)]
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


def words_for(role: str) -> list[str]:
    """What logs call a role, in all languages."""
    return [word for word in VOCABULARY["roles"][role]["names"] if word not in _ONLY_IN_LOGS]


@cache
def _spellings(name: str) -> list[str]:
    """The best first: the words of logs, alone or as in "Nazwa pola", then column_names.toml's."""
    phrases = [name]
    if name in _ROLES_OF_LOGS:
        beside = VOCABULARY["roles"][name]["with"]
        # A field's name says more than its id, even under a bare "Name".
        ids = [word for word in words_for(name) if word.endswith((" id", " nr"))]
        for word in (word for word in words_for(name) if word not in ids):
            phrases += [word, *(word + other for other in beside)]
            phrases += [other + word for other in beside]
        phrases += [*beside, *ids] if name == "field" else []
    return list(map(_squeezed, phrases + _other_names().get(name, [])))


@cache
def _other_names() -> dict[str, list[str]]:
    return load_words("column_names.toml")
