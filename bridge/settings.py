"""What the user has chosen, kept in the QGIS profile."""

import os
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..core.common.colours import DEFAULT_COLOURS, YIELD_RAMPS, Ramp
from ..core.common.messages import LANGUAGES
from ..core.common.services import CHOSEN, CROP_TABLE, Setting
from ..core.common.units import YIELD_UNITS


@dataclass(frozen=True)
class Option:
    name: str
    default: str = ""
    choices: tuple[str, ...] = ()

    @property
    def value(self) -> str:
        stored = str(QgsSettings().value(f"yieldsat/{self.name}", self.default))
        return stored if not self.choices or stored in self.choices else self.default

    def set(self, value: str) -> None:
        """A default is not stored, so that a later release can improve it."""
        if value in ("", self.default):
            QgsSettings().remove(f"yieldsat/{self.name}")
        else:
            QgsSettings().setValue(f"yieldsat/{self.name}", value)


DEVICE = Option("device", "auto", ("auto", "cpu", "cuda", "mps"))
DISPLAY_UNIT = Option("display_unit", "t/ha", YIELD_UNITS)
LANGUAGE = Option("report_language", "en", LANGUAGES)
AUTHOR = Option("report_author")
LOGO = Option("report_logo")
COLOURS = Option("colours", DEFAULT_COLOURS, tuple(YIELD_RAMPS))
LAST_FARM = Option("last_farm")

# The tool parameters that take their default from an option.
PARAMETER_DEFAULTS = {
    "device": DEVICE,
    "unit": DISPLAY_UNIT,
    "first_unit": DISPLAY_UNIT,
    "first_colours": COLOURS,
    "first_language": LANGUAGE,
    "author": AUTHOR,
    "logo": LOGO,
}


def open_farm() -> Path | None:
    """The farm that the docks show, or will show once they are opened."""
    folder = LAST_FARM.value
    return Path(folder) if folder and os.path.isdir(folder) else None  # noqa: PTH112 (never raises)


def yield_ramp() -> Ramp:
    return YIELD_RAMPS[COLOURS.value]


def option_for(setting: Setting) -> Option:
    return Option(f"services/{setting.variable}", setting.default, setting.choices)


def share_crop_table() -> None:
    """Give the user's crop table to the docks, which look crops up without the backend."""
    CHOSEN[CROP_TABLE.variable] = option_for(CROP_TABLE).value


class _Changes(QObject):
    applied = pyqtSignal()
    farm_made = pyqtSignal(Path)  # by a tool's dialog, for the docks to show


changes = _Changes()
changes.applied.connect(share_crop_table)
