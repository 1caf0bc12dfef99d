"""The dialog that asks what was sown next on the fields of some seasons."""

from collections.abc import Iterable, Sequence
from datetime import date

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QWidget,
)

from ...bridge.date_line import DateLine, typed_day
from ...core.common.errors import InputError
from ...core.farm.season import Season, end_of
from ..farm.listing import crop_choices
from ..theme import LABEL_COLOURS
from ..widgets import plain_label


class NextCropDialog(QDialog):
    def __init__(self, parent: QWidget, about: str, seasons: Sequence[Season]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Next crop")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._seasons = seasons
        self.crop, self.seeding = QComboBox(), DateLine("")
        self.crop.addItems(sorted(crop_choices()))
        self.crop.setCurrentIndex(-1)
        self.fault = plain_label()
        self.fault.setStyleSheet(f"color: {LABEL_COLOURS['bad']}")
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QFormLayout(self)
        layout.addRow(plain_label(about))
        layout.addRow("Crop", self.crop)
        layout.addRow("Seeding date", self.seeding)
        layout.addRow(self.fault)
        layout.addRow(buttons)
        self.setMinimumWidth(24 * self.fontMetrics().height())

    @property
    def day(self) -> date:
        return typed_day(self.seeding.text())

    def accept(self) -> None:
        try:
            self._check()
        except InputError as error:
            self.fault.setText(str(error))
        else:
            super().accept()

    def _check(self) -> None:
        last = max(self._seasons, key=last_known_day)
        if not self.crop.currentText():
            raise InputError("Choose the crop.")
        if self.day < last_known_day(last):
            event = "harvested" if last.harvest_date else "sown"
            raise InputError(
                f"That is too early: {last.field} was {event} on {last_known_day(last)}."
            )


def standing_on(day: date, chosen: Sequence[Season], farm: Iterable[Season]) -> list[Season]:
    """The unharvested crops on the chosen seasons' fields that are not yet due on that day."""
    fields = {season.field_id for season in chosen}
    return [
        season
        for season in farm
        if season.field_id in fields and not season.harvest_date and day < end_of(season)
    ]


def last_known_day(season: Season) -> date:
    return season.harvest_date or season.seeding_date
