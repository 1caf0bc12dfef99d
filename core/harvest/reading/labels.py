"""The columns that name things: crop, field, machine and the state of the header."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from ...common.crops import find_crop, recognise_crop
from ...common.text import plain_words
from ...tables.values import cell_text
from .placing import Positions
from .source import Evidence, Source
from .vocabulary import VOCABULARY, Column

_STATES = {
    plain_words(word): state == "on"
    for state, words in VOCABULARY["header_on"].items()
    for word in words
}


def read_label(source: Source, role: str) -> pd.Series | str | None:
    """A name for each point, or the one that metadata gives them all."""
    for column in source.all(role):
        names = translate(source.table[column.name], _name, "string")
        if names.notna().any():
            source.note(column)
            return names
    if role in source.stated:
        source.evidence.append(Evidence(role, None, source.stated[role], "the metadata"))
    return source.stated.get(role)


def drop_false_machines(source: Source, positions: Positions) -> None:
    """Two combines do not take turns on one track: such a column holds some other code."""
    for column in source.all("machine"):
        changes = np.flatnonzero(np.diff(pd.factorize(source.table[column.name])[0]))
        steps = np.hypot(
            *(each[changes + 1] - each[changes] for each in (positions.x, positions.y))
        )
        if len(changes) > 10 and np.mean(steps < 5) > 0.8 and not column.chosen:
            source.columns.remove(column)


def read_crop(source: Source) -> pd.Series | str | None:
    """Each point's crop: its name in the crop table, or else as the log spells it."""
    if source.overrides.crop:
        crop = find_crop(source.overrides.crop).name
        source.evidence.append(Evidence("crop", None, crop, "`crop`"))
        return crop

    def named(text: str) -> str | None:
        text = _name(text) or ""
        if text.isdigit():
            return source.layout.crops.get(text, stated)
        crop = recognise_crop(text)
        return crop.name if crop else text or None

    stated = None
    if "crop" in source.stated:
        stated = named(source.stated["crop"])
    read = [
        (each, translate(source.table[each.name], named, "string")) for each in source.all("crop")
    ]
    # "Product" may hold a variety while another column holds the crop.
    read.sort(key=lambda pair: not any(map(recognise_crop, pair[1].dropna().unique()[:20])))
    for column, names in read:
        if names.notna().any():
            source.note(column)
            return names
    if stated:
        source.evidence.append(Evidence("crop", None, stated, "the metadata"))
    return stated


def read_header_state(source: Source, wet_yield: np.ndarray) -> pd.Series | None:
    """Whether the header was working: off where any believable column says so."""
    combined = None
    for column in source.all("header_on"):
        state = translate(source.table[column.name], _state, "boolean")
        if state.notna().any() and _is_believable(source, column, state, wet_yield):
            source.note(column)
            combined = state if combined is None else combined.fillna(state) & state.fillna(True)
    return combined


def translate(values: pd.Series, meaning: Callable[[str], object], dtype: str) -> pd.Series:
    """The meaning of each value, worked out once for each distinct one."""
    codes, distinct = pd.factorize(values)
    texts = map(cell_text, distinct)
    meanings = pd.array([text and meaning(text) for text in texts], dtype=dtype)
    return pd.Series(meanings.take(codes, allow_fill=True))


def _is_believable(source: Source, column: Column, state: pd.Series, wet_yield: np.ndarray) -> bool:
    off = ~state.to_numpy(bool, na_value=True)
    if (off & (wet_yield > 0)).sum() <= 0.8 * (wet_yield > 0).sum():
        return True
    source.warnings.append(
        f"'{column.name}' is left out: by it, most of the grain came in with the header off."
    )
    return False


def _state(text: str) -> bool | None:
    return _STATES.get(plain_words(re.sub(r"[.,]0+$", "", text)))


def _name(text: str) -> str | None:
    # Ag Leader numbers its fields, as in "F28:North", and some exports keep the quotes.
    return re.sub(r"^F\d+:|(?<=\d)\.0$", "", text.strip('" ')).strip() or None
