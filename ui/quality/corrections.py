"""The dialog that corrects the crop, dates and country of one season or of many."""

from collections.abc import Sequence

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QWidget,
)

from ...bridge.date_line import DateLine, harvest_day, typed_day
from ...core.common.errors import YieldSatError
from ...core.farm.season import CORRECTABLE, Season
from ..farm.listing import crop_choices
from ..farm.reviews import ReviewEditor
from ..theme import LABEL_COLOURS
from ..widgets import plain_label

# A new client goes through `edit_seasons`, which keeps two of its fields from sharing a name.
MATTERS = [name for name in CORRECTABLE if name != "region"]


class CorrectionDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        reviews: ReviewEditor,
        seasons: Sequence[Season],
        farm: Sequence[Season],
    ) -> None:
        super().__init__(parent)
        self._reviews, self._seasons = reviews, seasons
        count = len(seasons)
        self.setWindowTitle("Correct a season" if count == 1 else f"Correct {count:,} seasons")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.ticks: dict[str, QCheckBox] = {}
        self.editors: dict[str, QComboBox | DateLine] = {}
        self.fault = plain_label()
        self.fault.setStyleSheet(f"color: {LABEL_COLOURS['bad']}")

        layout = QFormLayout(self)
        layout.addRow(plain_label("Only ticked values change. The source files stay as they are."))
        for name in MATTERS:
            self.ticks[name] = QCheckBox(name.replace("_", " ").capitalize())
            self.editors[name] = self._editor(name, farm)
            layout.addRow(self.ticks[name], self.editors[name])
        layout.addRow(plain_label("To change the client, right-click the seasons in the list."))
        layout.addRow(self.fault)

        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        self.discard = self.buttons.addButton(
            "Discard earlier corrections", QDialogButtonBox.ButtonRole.ResetRole
        )
        self.discard.setEnabled(any(season.review.corrections for season in seasons))
        self.discard.clicked.connect(lambda: self._save(discarding=True))
        self.buttons.accepted.connect(self._save)
        self.buttons.rejected.connect(self.reject)
        layout.addRow(self.buttons)

    def _editor(self, name: str, farm: Sequence[Season]) -> QComboBox | DateLine:
        value, tick = getattr(self._seasons[0], name), self.ticks[name]
        if name.endswith("_date"):
            line = DateLine(str(value or ""))
            line.textChanged.connect(lambda: tick.setChecked(True))
            return line
        box = QComboBox()
        known = crop_choices() if name == "crop" else {getattr(season, name) for season in farm}
        box.addItems(sorted(filter(None, known)))
        box.setEditable(name != "crop")
        box.setCurrentText(value)
        box.currentTextChanged.connect(lambda: tick.setChecked(True))
        box.activated.connect(lambda: tick.setChecked(True))
        return box

    def _value(self, name: str) -> str:
        if isinstance(editor := self.editors[name], DateLine):
            return str((harvest_day if name == "harvest_date" else typed_day)(editor.text()))
        return editor.currentText().strip()

    def _save(self, *, discarding: bool = False) -> None:
        try:
            if discarding:
                self._reviews.discard_corrections(self._seasons)
            else:
                ticked = (name for name, tick in self.ticks.items() if tick.isChecked())
                self._reviews.correct(self._seasons, {name: self._value(name) for name in ticked})
        except (YieldSatError, OSError) as error:
            self.fault.setText(str(error))
        else:
            self.accept()
