"""The columns that name things: crop, field, machine and the state of the header."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from ...common.crop_names import SeasonType
from ...common.crops import Crop, crops, find_crop, recognise_crop, stated_type
from ...common.text import plain_words
from ...tables.values import cell_text, is_placeholder
from .georeferencing import Positions
from .raw_log import RawLog
from .vocabulary import VOCABULARY, YIELD_ROLES, Column

_STATES = {
    plain_words(word): state == "on"
    for state, words in VOCABULARY["header_on"].items()
    for word in words
}


def read_label(raw: RawLog, role: str) -> pd.Series | str | None:
    """A name for each point, or the one that metadata gives them all."""
    read = [
        (column, map_distinct(raw.table[column.name], _name, "string"))
        for column in raw.columns_for(role)
    ]
    # A name says more than a number, except that two machines of one model share their name.
    if role != "machine":
        read.sort(key=lambda pair: all(name.isdecimal() for name in pair[1].dropna().unique()))
    for column, names in read:
        if names.notna().any():
            raw.record_column(column)
            return names
    if stated := _name(raw.metadata.get(role, "")):
        raw.record_value(role, stated, "the metadata")
    return stated


def read_product(raw: RawLog) -> pd.Series | str | None:
    """Each point's product as the log spells it, which may be a crop, a variety or both."""
    for column in raw.columns_for("crop"):
        if plain_words(column.name).startswith("produ"):
            return map_distinct(raw.table[column.name], _name, "string")
    return raw.metadata.get("product")


def drop_false_machines(raw: RawLog, positions: Positions) -> None:
    """Drop a "machine" column that keeps changing along one track: it holds some other code."""
    for column in raw.columns_for("machine"):
        changes = np.flatnonzero(np.diff(pd.factorize(raw.table[column.name])[0]))
        steps = np.hypot(np.diff(positions.x)[changes], np.diff(positions.y)[changes])
        if len(changes) > 10 and np.mean(steps < 5) > 0.8 and not column.chosen:
            raw.columns.remove(column)


def read_crop(raw: RawLog) -> pd.Series | str | None:
    """Each point's crop: its name in the crop table, or else as the log spells it."""
    if raw.overrides.crop:
        crop = find_crop(raw.overrides.crop).name
        raw.record_value("crop", crop, "`crop`")
        return crop

    def named(text: str) -> str | None:
        text = _name(text) or ""
        if text.isdigit():
            return raw.layout.crops.get(text, stated)
        if recognise_crop(text) is None:
            return text or None
        return crop.name if (crop := crop_in(text, raw)) else None

    stated = None
    if "crop" in raw.metadata:
        stated = named(raw.metadata["crop"])
    read = [
        (column, map_distinct(raw.table[column.name], named, "string"))
        for column in raw.columns_for("crop")
    ]
    # "Product" may hold a variety while another column holds the crop.
    read.sort(key=lambda pair: not any(map(recognise_crop, pair[1].dropna().unique()[:20])))
    headed = (column for column in raw.columns_for(*YIELD_ROLES) if column.crop)
    in_header = next(
        (column for column in headed if column.crop != "beans" or crop_in(column.name, raw)), None
    )
    for column, names in read:
        if names.isin(list(crops())).any() or (names.notna().any() and not in_header):
            raw.record_column(column)
            return names
    if in_header:
        raw.record_value("crop", str(in_header.crop), f"the name of '{in_header.name}'")
        return in_header.crop
    if stated:
        raw.record_value("crop", stated, "the metadata")
    return stated


def crop_in(text: str, raw: RawLog) -> Crop | None:
    """The crop that a text names. In North America, plain "beans" may be soybeans or dry beans."""
    crop = recognise_crop(text)
    if crop and crop.name == "beans" and raw.in_north_america:
        words = set(plain_words(text).split())
        if words & {"bean", "beans"} and not words & {"dry", "edible", "navy", "pinto", "black"}:
            return None
    return crop


def read_season_types(
    raw: RawLog, fields: pd.Series | str | None
) -> dict[tuple[str, str | None], SeasonType]:
    """The type in a name such as "Spring wheat", by crop and field. None stands for all fields."""
    found = defaultdict(set)
    if kind := stated_type(raw.metadata.get("crop")):
        found[find_crop(raw.metadata["crop"]).name, None].add(kind)
    for column in raw.columns_for("crop"):
        spelled = raw.table[column.name]
        for text in spelled.dropna().unique():
            if kind := stated_type(str(text)):
                rows = (spelled == text).to_numpy(bool, na_value=False)
                places = fields[rows].dropna().unique() if isinstance(fields, pd.Series) else []
                for place in (*places, None):
                    found[find_crop(text).name, place].add(kind)
    return {key: kinds.pop() for key, kinds in found.items() if len(kinds) == 1}


def read_header_state(raw: RawLog, wet_yield: np.ndarray) -> pd.Series | None:
    """Whether the header was working: off where any believable column says so."""
    combined = None
    for column in raw.columns_for("header_on"):
        state = map_distinct(raw.table[column.name], _state, "boolean")
        if state.notna().any() and _is_believable(raw, column, state, wet_yield):
            raw.record_column(column)
            combined = state if combined is None else combined.fillna(state) & state.fillna(True)
    return combined


def map_distinct(values: pd.Series, meaning: Callable[[str], object], dtype: str) -> pd.Series:
    """Apply `meaning` to the text of every value, calling it once for each distinct value."""
    codes, distinct = pd.factorize(values)
    texts = map(cell_text, distinct)
    meanings = pd.array([text and meaning(text) for text in texts], dtype=dtype)
    return pd.Series(meanings.take(codes, allow_fill=True))


def _is_believable(raw: RawLog, column: Column, state: pd.Series, wet_yield: np.ndarray) -> bool:
    off = ~state.to_numpy(bool, na_value=True)
    if (off & (wet_yield > 0)).sum() <= 0.8 * (wet_yield > 0).sum():
        return True
    raw.warn(f"'{column.name}' is left out: by it, most of the grain came in with the header off.")
    return False


def _state(text: str) -> bool | None:
    return _STATES.get(plain_words(re.sub(r"[.,]0+$", "", text)))


def _name(text: str) -> str | None:
    # Ag Leader numbers its fields, as in "F28:North", and some exports keep the quotes.
    text = " ".join(unicodedata.normalize("NFC", text).split())
    name = re.sub(r"^F\d+:|(?<=\d)\.0$", "", text.strip('" ')).strip()
    return None if is_placeholder(name) else name
