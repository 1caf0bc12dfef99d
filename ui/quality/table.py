"""The farm's seasons as a table model.

It sorts and filters itself, because a proxy model would call into Python for every comparison.
Rows keep their place when they change, so that the list does not move under someone labelling.
"""

from collections.abc import Callable
from dataclasses import replace
from html import escape
from typing import Any

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt

from ...bridge import settings
from ...core.common.sorting import natural_key
from ...core.farm.season import LABELS
from ..farm.listing import SeasonEntry
from ..farm.open_farm import OpenFarm
from ..theme import LABEL_COLOURS, RIGHT, dot
from ..units import display_units

COLUMNS: dict[str, Callable[[SeasonEntry], Any]] = {
    "Field": lambda entry: entry.season.field,
    "Year": lambda entry: entry.season.year,
    "Crop": lambda entry: entry.season.crop,
    "Client": lambda entry: entry.season.region or None,
    "Yield": lambda entry: entry.mean_yield,
    "Suggested": lambda entry: entry.quality.get("suggestion"),
    "Label": lambda entry: entry.season.review.label,
}
TITLES = tuple(COLUMNS)
LABEL_COLUMNS = ("Suggested", "Label")
_ROLES = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole, Qt.ItemDataRole.ToolTipRole


def _labelled(label: str) -> Callable[[SeasonEntry], bool]:
    return lambda entry: entry.season.review.label == label


def _disputed(entry: SeasonEntry) -> bool:
    suggested, label = (COLUMNS[title](entry) for title in LABEL_COLUMNS)
    return bool(suggested and label and suggested != label)


FILTERS: dict[str, Callable[[SeasonEntry], bool]] = {
    "All seasons": lambda _: True,
    "Unlabelled": lambda entry: entry.awaits_label,
    **{label.capitalize(): _labelled(label) for label in LABELS},
    "Not as suggested": _disputed,
    "No yield map": lambda entry: not entry.mapped,
}


class SeasonTable(QAbstractTableModel):
    def __init__(self, farm: OpenFarm, parent: QObject) -> None:
        super().__init__(parent)
        self.ids: list[str] = []
        self.is_compact = False
        self._farm = farm
        self._unit = settings.DISPLAY_UNIT.value
        self._words: list[str] = []
        self._filter = FILTERS["All seasons"]
        self._order = TITLES[0], False
        self._dots = {
            (title, label): dot(LABEL_COLOURS[label], filled=title == "Label")
            for title in LABEL_COLUMNS
            for label in LABELS
        }
        farm.opened.connect(self.arrange)
        farm.listed.connect(self.arrange)
        farm.updated.connect(self.repaint)

    def narrow(self, text: str, kind: str) -> None:
        self._words, self._filter = text.casefold().split(), FILTERS[kind]
        self.arrange()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = TITLES[column], order == Qt.SortOrder.DescendingOrder
        self.arrange()

    def arrange(self) -> None:
        title, descending = self._order
        values = {
            key: COLUMNS[title](entry)
            for key, entry in self._farm.entries.items()
            if self._filter(entry) and self._matches(entry)
        }
        filled = [key for key, value in values.items() if value is not None]
        filled.sort(key=lambda key: self._farm.entries[key].season.year)  # among equals
        filled.sort(key=lambda key: _sort_key(title, values[key]), reverse=descending)
        self.beginResetModel()
        self.ids = filled + [key for key, value in values.items() if value is None]
        self.endResetModel()

    def repaint(self) -> None:
        self._unit = settings.DISPLAY_UNIT.value
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(TITLES) - 1)
        if self.ids:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.ids) - 1, len(TITLES) - 1))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.ids)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(TITLES)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole:
            return self._unit if TITLES[section] == "Yield" else TITLES[section]
        if role == Qt.ItemDataRole.TextAlignmentRole and section == TITLES.index("Yield"):
            return Qt.AlignmentFlag.AlignCenter
        return None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        title = TITLES[index.column()]
        if role == Qt.ItemDataRole.TextAlignmentRole and title == "Yield":
            return RIGHT
        if role not in _ROLES:
            return None
        entry = self._farm.entries.get(self.ids[index.row()])
        if entry is None or (value := COLUMNS[title](entry)) is None:
            return None
        if role == Qt.ItemDataRole.DecorationRole:
            return self._dots.get((title, value))
        if title == "Yield":
            return self._yield_cell(entry, value, role)
        if role == Qt.ItemDataRole.ToolTipRole:  # The columns that may be cut short.
            is_cut = title in ("Field", "Client", "Label")
            return f"<nobr>{escape(value)}</nobr>" if is_cut else None
        if title == "Label" and self.is_compact:
            return value[0].upper()
        return str(value)

    def _yield_cell(self, entry: SeasonEntry, value: float, role: int) -> str:
        units = display_units(entry.season, entry.moisture_basis, self._unit)
        text = units.yield_text(value)
        if role == Qt.ItemDataRole.ToolTipRole:
            about = f"{'Forecast' if entry.forecast else 'Measured'}: {text} {units.label}"
            if units.moisture != units.stored_moisture:
                stored = replace(units, unit="t/ha", basis=None)
                about += f", as traded.\nStored as {stored.yield_text(value)} {stored.label}."
            return about
        unit = "  " if units.unit == self._unit else f" {units.unit}"
        return f"{'≈' if entry.forecast else ''}{text}{unit}"

    def _matches(self, entry: SeasonEntry) -> bool:
        season, review = entry.season, entry.season.review
        parts = season.field, season.crop, season.year, season.region, season.country
        text = " ".join(map(str, (*parts, review.notes, review.reviewer or ""))).casefold()
        return all(word in text for word in self._words)


def _sort_key(title: str, value: Any) -> Any:
    if title in LABEL_COLUMNS:
        return LABELS.index(value) if value in LABELS else len(LABELS)
    return natural_key(value) if isinstance(value, str) else value
