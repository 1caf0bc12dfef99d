"""The toolbar's lists of seasons, and of bands and indices."""

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QCompleter

from ...core.common.scenes import BANDS, INDICES
from ...core.farm.season import Season
from ..farm.open_farm import OpenFarm

BAND_NAMES = (
    *("aerosol", "blue", "green", "red", "red edge 1", "red edge 2", "red edge 3"),
    *("near infrared", "narrow NIR", "water vapour", "SWIR 1", "SWIR 2"),
)


def variable_box() -> QComboBox:
    box = QComboBox()
    box.setToolTip("The index or band to plot")
    for index in INDICES:
        box.addItem(index, index)
    for band, name in zip(BANDS, BAND_NAMES, strict=True):
        box.addItem(f"{band} {name}", band)
    box.setMaxVisibleItems(box.count())
    box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 24)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(4)
    return box


class SeasonChooser(QComboBox):
    """Every season of the farm. Typing narrows the list."""

    moved = pyqtSignal()  # the user went to another season here

    def __init__(self, farm: OpenFarm) -> None:
        super().__init__()
        self._farm = farm
        self._names: dict[str, str] = {}
        self.setEditable(True)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(22)
        self.completer().setFilterMode(Qt.MatchFlag.MatchContains)
        self.completer().setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        self.activated.connect(self._go)
        for signal in (farm.opened, farm.listed, farm.updated):
            signal.connect(self._fill)
        farm.chosen.connect(self._follow_farm)
        self._fill()

    def _fill(self) -> None:
        names = {key: season_title(entry.season) for key, entry in self._farm.entries.items()}
        if names != self._names:
            self._names = names
            self.clear()
            self.addItems(list(names.values()))
            self._follow_farm()

    def _go(self, row: int) -> None:
        self._farm.choose(list(self._names)[row])
        self.moved.emit()

    def _follow_farm(self) -> None:
        season, ids = self._farm.season, list(self._names)
        self.setCurrentIndex(ids.index(season.id) if season and season.id in ids else -1)
        self.lineEdit().setCursorPosition(0)


def season_title(season: Season) -> str:
    return " · ".join(filter(None, [season.field, f"{season.crop} {season.year}", season.region]))
