"""The numbers and texts in a table's columns, however they are spelled."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..common.errors import InputError
from ..common.formats import NO_VALUE
from ..common.text import name_key

# A key of `DataFrame.attrs`: the marks that the table is known to use before decimals.
DECIMAL_MARKS = "decimal_marks"

NUMBER = r"^[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?$"
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_OTHER_MARK = {".": ",", ",": "."}
_NEITHER_MARK = "neither"
# What software writes where nobody entered a name, in lower-case words. Model-translated.
_PLACEHOLDER = re.compile(
    r"|n ?a|nan|null|none|undefined|unbekannt|unbenannt|desconocido|desconhecido|inconnu|ninguno"
    r"|not (set|specified|assigned|available|defined)|nicht (zugeordnet|zugewiesen|definiert)"
    r"|k a|n [dc]|n v t|s d|b d|н д|n[ée]ant|brak( danych)?|нет( данных)?|немає( даних)?"
    r"|onbekend|geen|ukendt|okänd|ingen|nieznan[aey]|neznám[áéý]|neuvedeno|ismeretlen|nincs( adat)?"
    r"|sconosciuto|nessun[ao]|неизвестно|невідомо|не (указан|задан|вказан)[аоы]?|без названия"
    r"|(non|no|não|sin|niet) (renseign|défini|attribu|sp[ée]cifi|disponib|applica|defini|especifica"
    r"|asigna|assegna|informad|atribuíd|toegewezen|opgegeven)\w*|niet van toepassing"
    # Without a noun, "NO" is north-east, and "Sem" a surname.
    r"|((no|sin|sem|sans)(?= )|unknown|default|unassigned|unspecified|unnamed|keine?|ohne|aucune?)"
    r"( (name|product|crop|field|farm|client|customer|grower|variety|data|produkt|frucht|kultur"
    r"|feld|schlag|kunde|betrieb|angabe|nombre|producto|cultivo|lote|campo|cliente|nome|produto"
    r"|cultura|nom|produit|culture|datos|dados|objet))?"
)


def as_text(column: pd.Series) -> pa.Array:
    """A column as one Arrow array of text."""
    array = pa.array(
        column if isinstance(column.dtype, pd.StringDtype) else column.astype("string")
    )
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def without_missing(text: pa.Array) -> pa.Array:
    """The text, with null for each way of writing "no value"."""
    missing = pc.is_in(pc.utf8_lower(text), pa.array(NO_VALUE, text.type))
    return pc.if_else(missing, None, text)


def texts(table: pd.DataFrame, column: str) -> list[str | None]:
    """The column as text. A field that a spreadsheet calls 12.0 is "12"."""
    return [cell_text(value) for value in table[column]]


def wkt_shapes(table: pd.DataFrame, column: str) -> np.ndarray:
    """The geometries in a column of WKT, with open rings closed; None for any other cell."""
    return shapely.from_wkt(table[column].to_numpy(object, na_value=None), on_invalid="fix")


def is_placeholder(name: str) -> bool:
    """Whether a name such as "NA", "---" or "NO Product" stands for no name."""
    return bool(_PLACEHOLDER.fullmatch(" ".join(re.findall(r"[^\W_]+", name_key(name)))))


def names(table: pd.DataFrame, column: str) -> list[str | None]:
    """The column as text, without placeholders."""
    return [None if not text or is_placeholder(text) else text for text in texts(table, column)]


def cell_text(value: object) -> str | None:
    if pd.isna(value):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() or None


def numbers(
    table: pd.DataFrame, column: str, *, junk_share: float = 0.0, large: bool = False
) -> np.ndarray:
    """The column as floats, NaN where empty. Up to `junk_share` of it may be other text.

    Among `large` numbers, 19.000 and 19,000 are thousands unless the column itself shows otherwise.
    """
    values = table[column]
    if pd.api.types.is_numeric_dtype(values):
        return _finite(values.to_numpy(float, na_value=np.nan))
    written, marks = as_text(values), _NEITHER_MARK if large else _table_marks(table)
    text = _with_decimal_points(written, column, marks)
    try:
        return _finite(text.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        # Spaces and apostrophes group digits; a typeset minus and a per cent sign do no harm.
        bare = pc.replace_substring_regex(pc.utf8_normalize(written, "NFKC"), r"[\s'’%]", "")
        bare = without_missing(pc.replace_substring(bare, "−", "-"))
        text = _with_decimal_points(bare, column, marks)
    valid = pc.match_substring_regex(text, _PLAIN_NUMBER)
    junk = written.filter(pc.invert(valid))
    if len(junk) > junk_share * len(text):
        raise InputError(f"The column '{column}' holds '{junk[0]}', which is not a number.")
    return _finite(pc.if_else(valid, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False))


def decimal_marks(cells: Iterable[str]) -> str:
    """The marks ("." or ",") that some cell shows to be decimal marks, not thousands marks."""
    distinct = set(cells)
    return "".join(
        mark for mark in ".," if any(map(re.compile(_surely_decimal(mark)).match, distinct))
    )


def _table_marks(table: pd.DataFrame) -> str | None:
    if DECIMAL_MARKS in table.attrs:
        return table.attrs[DECIMAL_MARKS]
    cells = table[:200].to_numpy(object).ravel()
    return decimal_marks(cell for cell in cells if isinstance(cell, str)) or None


def _surely_decimal(mark: str) -> str:
    this, other = re.escape(mark), re.escape(_OTHER_MARK[mark])
    uneven = rf"\d+{this}|\d*{this}(\d{{1,2}}|\d{{4,}}|\d+[eE][+-]?\d+)"
    return rf"^[+-]?({uneven}|(0?|\d{{4,}}|\d+({other}\d{{3}})+){this}\d+)$"


def _with_decimal_points(text: pa.Array, column: str, table_marks: str | None) -> pa.Array:
    """Rewrite the numbers with a decimal point and without grouping."""

    def anywhere(pattern: str) -> bool:
        # The top of the column nearly always settles it.
        parts = (text[:200], text)
        return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in parts)

    buffer = text.buffers()[2]
    content = buffer.to_pybytes() if buffer else b""
    present = [mark for mark in ".," if mark.encode() in content]
    decimal = [mark for mark in present if anywhere(_surely_decimal(mark))]
    for mark in present:
        grouped = rf"^[+-]?[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})+"
        other = _OTHER_MARK[mark]
        if mark in decimal or not anywhere(grouped):
            continue
        twice = anywhere(rf"{grouped}{re.escape(mark)}\d{{3}}")
        known = "." if table_marks is None else table_marks
        if twice or other in decimal or (table_marks and mark not in table_marks):
            text = pc.replace_substring(text, mark, "")
        elif mark not in known:
            example = text.filter(pc.match_substring_regex(text, grouped))[0]
            raise InputError(
                f"'{example}' in the column '{column}' could have decimals or thousands. "
                "Write the numbers without a thousands mark, and with one or two decimals."
            )
    return pc.replace_substring(text, ",", ".") if "," in present else text


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
