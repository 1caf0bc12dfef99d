"""The columns that name things: crop, field, machine and the state of the header."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from ...common.crops import find_crop, recognise_crop
from ...common.text import plain_words
from ...tables.values import cell_text
from .georeferencing import Positions
from .raw_log import ColumnEvidence, RawLog
from .vocabulary import VOCABULARY, Column

_STATES = {
    plain_words(word): state == "on"
    for state, words in VOCABULARY["header_on"].items()
    for word in words
}


def read_label(raw: RawLog, role: str) -> pd.Series | str | None:
    """A name for each point, or the one that metadata gives them all."""
    for column in raw.all(role):
        names = translate(raw.table[column.name], _name, "string")
        if names.notna().any():
            raw.note(column)
            return names
    if role in raw.stated:
        raw.evidence.append(ColumnEvidence(role, None, raw.stated[role], "the metadata"))
    return raw.stated.get(role)


def drop_false_machines(raw: RawLog, positions: Positions) -> None:
    """Two combines do not take turns on one track: such a column holds some other code."""
    for column in raw.all("machine"):
        changes = np.flatnonzero(np.diff(pd.factorize(raw.table[column.name])[0]))
        steps = np.hypot(
            *(each[changes + 1] - each[changes] for each in (positions.x, positions.y))
        )
        if len(changes) > 10 and np.mean(steps < 5) > 0.8 and not column.chosen:
            raw.columns.remove(column)


def read_crop(raw: RawLog) -> pd.Series | str | None:
    """Each point's crop: its name in the crop table, or else as the log spells it."""
    if raw.overrides.crop:
        crop = find_crop(raw.overrides.crop).name
        raw.evidence.append(ColumnEvidence("crop", None, crop, "`crop`"))
        return crop

    def named(text: str) -> str | None:
        text = _name(text) or ""
        if text.isdigit():
            return raw.layout.crops.get(text, stated)
        crop = recognise_crop(text)
        return crop.name if crop else text or None

    stated = None
    if "crop" in raw.stated:
        stated = named(raw.stated["crop"])
    read = [
        (each, translate(raw.table[each.name], named, "string")) for each in raw.all("crop")
    ]
    # "Product" may hold a variety while another column holds the crop.
    read.sort(key=lambda pair: not any(map(recognise_crop, pair[1].dropna().unique()[:20])))
    for column, names in read:
        if names.notna().any():
            raw.note(column)
            return names
    if stated:
        raw.evidence.append(ColumnEvidence("crop", None, stated, "the metadata"))
    return stated


def read_header_state(raw: RawLog, wet_yield: np.ndarray) -> pd.Series | None:
    """Whether the header was working: off where any believable column says so."""
    combined = None
    for column in raw.all("header_on"):
        state = translate(raw.table[column.name], _state, "boolean")
        if state.notna().any() and _is_believable(raw, column, state, wet_yield):
            raw.note(column)
            combined = state if combined is None else combined.fillna(state) & state.fillna(True)
    return combined


def translate(values: pd.Series, meaning: Callable[[str], object], dtype: str) -> pd.Series:
    """The meaning of each value, worked out once for each distinct one."""
    codes, distinct = pd.factorize(values)
    texts = map(cell_text, distinct)
    meanings = pd.array([text and meaning(text) for text in texts], dtype=dtype)
    return pd.Series(meanings.take(codes, allow_fill=True))


def _is_believable(raw: RawLog, column: Column, state: pd.Series, wet_yield: np.ndarray) -> bool:
    off = ~state.to_numpy(bool, na_value=True)
    if (off & (wet_yield > 0)).sum() <= 0.8 * (wet_yield > 0).sum():
        return True
    raw.warnings.append(
        f"'{column.name}' is left out: by it, most of the grain came in with the header off."
    )
    return False


def _state(text: str) -> bool | None:
    return _STATES.get(plain_words(re.sub(r"[.,]0+$", "", text)))


def _name(text: str) -> str | None:
    # Ag Leader numbers its fields, as in "F28:North", and some exports keep the quotes.
    return re.sub(r"^F\d+:|(?<=\d)\.0$", "", text.strip('" ')).strip() or None
