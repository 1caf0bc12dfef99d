"""A user's table, which QGIS may hand over as a layer."""

from pathlib import Path

import pandas as pd

from ..tables.reading import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, read_table
from .layers import read_layer


def read_attributes(path: Path) -> pd.DataFrame:
    """The table in a text file or workbook, or the attributes of a layer."""
    if path.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES:
        return read_table(path)
    return pd.DataFrame(read_layer(path).drop(columns="geometry", errors="ignore"))
