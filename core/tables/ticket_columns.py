"""The weights and moistures in a table of weigh tickets, whatever their columns are called."""

import re

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.text import plain_words
from ..common.units import KILOGRAMS_PER_POUND
from .columns import find_column, words_for
from .values import numbers
from .vocabulary import VOCABULARY

_MOISTURE_LIMITS = (1.0, 90.0)  # %
# No trailer holds this little, so such a weight has lost its thousands.
_LIGHTEST_LOAD = 0.05  # t

_TONNES_PER_UNIT = {
    **dict.fromkeys(("t", "mt", "tn", "tonne", "tonnes", "tonnen", "toneladas", "т"), 1.0),
    **dict.fromkeys(("dt", "qq", "q", "qx", "quintaux", "hkg", "ц"), 0.1),
    **dict.fromkeys(("kg", "kgs", "kilos", "kilograms", "кг"), 0.001),
    **dict.fromkeys(("lb", "lbs", "pounds"), KILOGRAMS_PER_POUND / 1000),
}
# Tons are short in America and metric elsewhere, and a bushel depends on crop and moisture.
_UNCLEAR_UNITS = {"ton", "tons", "bu", "bushels"}
_LINKING_WORDS = {"in", "en", "em", "metric"}
# What a header says besides its unit.
_WEIGHT = (
    "weight|wt|gewicht|menge|peso|poids|vægt|vikt|waga|masa|hmotnost|suly|tomeg|вес|масса|вага|маса"
)
_NET, _GROSS, _TARE = (
    rf"(({_WEIGHT}) )?({words})( ?({_WEIGHT}))?"
    for words in (
        "net|nett|neto|netos|netto|liquido|нетто",
        "gross|brut|bruto|brutto|lordo|брутто",
        "tare|tara|tarra|тара",
    )
)
_PLAIN = rf"(total ?)?({_WEIGHT}|weighed|delivered|quantity|qty|erntemenge|cantidad|quantidade)?"

_MOISTURE = re.compile(
    r"\b(moist|mst\b|m ?c\b|h2o\b|h?umid|humed|wasser)|feucht"
    rf"|\b({'|'.join(map(plain_words, words_for('moisture')))})"
    r"(percentage|procent)?\b"
)
_DRY_MATTER = re.compile(
    r"\b(ts|trockensubstanz|mat\w+ (seca|seche)"
    rf"|{'|'.join(map(plain_words, VOCABULARY['roles']['yield']['marks']['dry_matter']))})\b"
)
# With one of these words, a column holds something that is only derived from the moisture.
_DERIVED = re.compile(
    r"disc|shrink|dock|deduc|adj|corr|charge|cost|standard|std|bas[ei]|target|abzug|desc|merma"
    r"|refaction|norme|\b(ha|ac|air)\b|luft|aftrek|korting|fradrag|avdrag|potrac|srazk|скидк|базис"
)


def has_weights(table: pd.DataFrame) -> bool:
    """Whether some column is meant as a weight, be its unit clear or not."""
    return any(_columns_named(table, pattern) for pattern in (_NET, _GROSS, _PLAIN))


def with_units_in_header(table: pd.DataFrame) -> pd.DataFrame:
    """The table, with a row of units under its header made part of the names."""
    units = table[:1].to_numpy(object, na_value="").ravel()
    words = [plain_words(str(unit)) for unit in units]
    if not _TONNES_PER_UNIT.keys() & words or re.search(r"\d", "".join(words)):
        return table
    names = [f"{name} ({unit})" if unit else name for name, unit in zip(table, units, strict=True)]
    return table[1:].set_axis(names, axis="columns")


def read_tonnes(table: pd.DataFrame) -> np.ndarray:
    """Each row's net weight; NaN where it has none."""
    if (net := _weights(table, _NET)) is not None:
        return net
    if (tare := _weights(table, _TARE)) is not None:
        # Beside a tare, a plain "weight" is the net one only if there is a gross one too.
        if (gross := _weights(table, _GROSS)) is not None:
            return gross - tare
    elif (plain := _weights(table, _PLAIN)) is not None:
        return plain
    raise InputError(
        "It needs a column named 'tonnes', or a net weight with its unit, such as 'Net (kg)'. "
        f"It has: {', '.join(map(str, table.columns))}."
    )


def read_moisture(table: pd.DataFrame) -> np.ndarray:
    """Each row's moisture in per cent; NaN where the load was not tested."""
    for pattern in (_MOISTURE, _DRY_MATTER):
        if column := _percentage_column(table, pattern):
            values = numbers(table, column)
            values = np.where(values == 0, np.nan, values)
            # A spreadsheet stores 14.5% as 0.145.
            percent = values if (values >= 1).any() else 100 * values
            moisture = percent if pattern is _MOISTURE else 100 - percent
            if (odd := (moisture < _MOISTURE_LIMITS[0]) | (moisture > _MOISTURE_LIMITS[1])).any():
                raise InputError(
                    f"The column '{column}' holds {values[odd][0]:g}. Give the moisture in per "
                    "cent, such as 14.5."
                )
            return moisture
    return np.full(len(table), np.nan)


def _percentage_column(table: pd.DataFrame, pattern: re.Pattern[str]) -> str | None:
    found = [
        column
        for column in table.columns
        if pattern.search(words := plain_words(str(column)))
        and not _DERIVED.search(words)
        and not _TONNES_PER_UNIT.keys() & words.split()
    ]
    if len(found) < 2:
        return next(iter(found), None)
    if column := find_column(table[found], "moisture"):
        return column
    raise InputError(
        f"Both '{found[0]}' and '{found[1]}' could be the moisture. Name the one that was measured "
        "at the scale 'moisture'."
    )


def _columns_named(table: pd.DataFrame, pattern: str) -> list[str]:
    ignored = _TONNES_PER_UNIT.keys() | _UNCLEAR_UNITS | _LINKING_WORDS
    return [
        column
        for column in table.columns
        if (words := _words(column))
        and re.fullmatch(pattern, " ".join(word for word in words if word not in ignored))
    ]


def _weights(table: pd.DataFrame, pattern: str) -> np.ndarray | None:
    """In tonnes, from the first such column with a unit: in its cells, its header or a column."""
    unit_column = find_column(table, "unit")
    for column in _columns_named(table, pattern):
        figures, units = table[[column]].copy(), pd.Series(pd.NA, table.index, "string")
        if not pd.api.types.is_numeric_dtype(table[column]):
            suffix = rf"(?i)(?<=\d)\s*({'|'.join(_TONNES_PER_UNIT)})\.?$"
            cells = table[column].astype("string[python]")
            units = cells.str.extract(suffix)[0]
            figures[column] = cells.str.replace(suffix, "", regex=True).astype("string")
        if len(stated := _TONNES_PER_UNIT.keys() & _words(column)) == 1:
            units = units.fillna(stated.pop())
        elif unit_column:
            units = units.fillna(table[unit_column].astype("string"))
        factors = units.str.lower().map(_TONNES_PER_UNIT).to_numpy(float, na_value=np.nan)
        if np.isfinite(factors).any() or not len(table):
            return _in_tonnes(figures, column, factors)
    return None


def _in_tonnes(figures: pd.DataFrame, column: str, factors: np.ndarray) -> np.ndarray:
    small_unit = factors < 0.01
    values = np.full(len(figures), np.nan)
    for rows, large in ((small_unit, True), (~small_unit, False)):
        if rows.any():
            values[rows] = numbers(figures[rows], column, large=large)
    tonnes = values * factors
    if (bare := np.isfinite(values) & np.isnan(factors)).any():
        raise InputError(f"{values[bare][0]:g} in the column '{column}' has no known unit.")
    if (light := small_unit & (tonnes > 0) & (tonnes < _LIGHTEST_LOAD)).any():
        raise InputError(
            f"{values[light][0]:g} in the column '{column}' is too light for a load. If a "
            "thousands mark was taken for a decimal one, write the weights without it."
        )
    return tonnes


def _words(column: object) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column))
    return plain_words(re.sub(r"(?i)metric[ _]tons?\b", "t", name)).split()
