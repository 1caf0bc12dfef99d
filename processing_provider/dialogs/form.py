"""The widgets of one dialog, or of one row of a batch."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from qgis.core import Qgis, QgsProcessingContext, QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit

from ...bridge.settings import open_farm
from ...core.common.messages import LANGUAGE_NAMES
from ...core.common.pack_folders import folder_beside
from ...core.farm.selection import NO_CLIENT
from ...core.tools.shared import SEASON_ATTRIBUTES
from ...resources import icon
from ..values import plain
from .choices import choices_for
from .memory import Memory
from .pick_list import PickList
from .visibility import Visibility, Wrapper


class Form:
    def __init__(self, wrappers: Mapping[str, Wrapper]) -> None:
        self.wrappers, first = wrappers, next(iter(wrappers.values()))
        self.farm = FarmSuggestion(wrappers) if "FARM" in wrappers else None
        tool = getattr(first.parameterDefinition().algorithm(), "tool", None)  # A model has none.
        parameters = tool.parameters if tool else ()
        self.folders = [
            FolderSuggestion(wrappers, wrappers[item.name.upper()], item.beside_farm)
            for item in parameters
            if self.farm and item.beside_farm and item.name.upper() in wrappers  # A batch has none.
        ]
        several = {item.name for item in parameters if item.multiple}
        self.lists = {
            name: PickList(box, partial(self._choices, name), several=name in several)
            for name, attribute in SEASON_ATTRIBUTES.items()
            if (wrapper := wrappers.get(name.upper()))
            and isinstance(box := wrapper.wrappedWidget(), QLineEdit)
            # Without a farm, a field's name is one in the user's file, which no list knows.
            and (self.farm or attribute != "field")
        }
        for name in wrappers.keys() & {"LANGUAGE", "FIRST_LANGUAGE", "UNIT", "PAPER", "COLOURS"}:
            if isinstance(combo := wrappers[name].wrappedWidget(), QComboBox):
                for code, language in LANGUAGE_NAMES.items() if "LANGUAGE" in name else ():
                    combo.setItemText(combo.findData(code), language)
                if "RESET_STYLE" in wrappers and not combo.itemData(0):
                    combo.setItemText(0, "As in the earlier pack")
        # A batch's columns serve rows with different rules.
        if tool and first.type() == Qgis.ProcessingMode.Standard:
            self.memory = Memory(tool, wrappers)
            if tool.id == "prescription":
                _suggest_zones(wrappers)
            self.visibility = Visibility(tool, wrappers)

    def _choices(self, name: str) -> list[str]:
        if self.farm:
            farm = self.farm.chooser.filePath()
        else:  # Its maps most likely come from the open farm.
            farm = str(open_farm() or "") if name == "client" else ""
        others = {other: pick.box.text() for other, pick in self.lists.items() if other != name}
        return choices_for(name, Path(farm).expanduser() if farm else None, others)


def _suggest_zones(wrappers: Mapping[str, Wrapper]) -> None:
    """The project's topmost layer from yield_zones, unless the caller gave a source."""
    from ..styles import STYLE_PROPERTY  # It loads GDAL and numpy.

    layers = QgsProject.instance().layerTreeRoot().layerOrder()
    zones = next(
        (layer for layer in layers if layer.customProperty(STYLE_PROPERTY) == "zones"), None
    )
    if zones and not any(wrappers[name].parameterValue() for name in ("ZONES", "INPUT")):
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        wrappers["ZONES"].setParameterValue(zones.id(), context)


class FarmSuggestion:
    """Puts the open farm into an empty box. As it is no default, no script ever gets it."""

    def __init__(self, wrappers: Mapping[str, Wrapper]) -> None:
        farm = wrappers["FARM"]
        self.chooser: QgsFileWidget = farm.wrappedWidget()
        self.is_suggested = not self.chooser.filePath()
        self.chooser.fileChanged.connect(self._leave_to_user)
        is_optional = farm.parameterDefinition().flags() & Qgis.ProcessingParameterFlag.Optional
        self.input = wrappers.get("INPUT") if is_optional else None
        if self.input:
            self.input.widgetValueHasChanged.connect(self._suggest)
        self._suggest()
        if open_farm():
            place = QLineEdit.ActionPosition.LeadingPosition
            action = self.chooser.lineEdit().addAction(icon("farm"), place)
            action.setToolTip("Take the open farm")
            action.triggered.connect(self._take_open_farm)

    def _suggest(self) -> None:
        """With an input of its own, a tool reads or writes only a farm that the user chose."""
        if self.is_suggested:
            has_input = self.input and self.input.parameterValue()
            self.chooser.setFilePath("" if has_input else str(open_farm() or ""))
            self.is_suggested = True

    def _take_open_farm(self) -> None:
        self.chooser.setFilePath(str(open_farm() or ""))
        self._leave_to_user()

    def _leave_to_user(self) -> None:
        self.is_suggested = False


class FolderSuggestion:
    """Proposes a folder beside the dialog's farm, and in it one for the dialog's client.

    A default would be saved with a model.
    """

    def __init__(self, wrappers: Mapping[str, Wrapper], output: Wrapper, ending: str) -> None:
        self.output, self.ending, self.context = output, ending, QgsProcessingContext()
        self.proposed = output.parameterDefinition().defaultValueForGui()
        self.farm = wrappers["FARM"]
        self.clients = [wrappers["CLIENT"], wrappers["REGIONS"]] if "CLIENT" in wrappers else []
        for wrapper in (self.farm, *self.clients):
            wrapper.widgetValueHasChanged.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        farm = Path(self.farm.wrappedWidget().filePath())
        if farm.name and plain(self.output.parameterValue(), self.context) == self.proposed:
            client = None
            if self.clients:
                names = (plain(box.parameterValue(), self.context) for box in self.clients)
                client = next(filter(None, names), NO_CLIENT).strip()
                client = "" if client == NO_CLIENT else client
            folder = folder_beside(farm, self.ending, client)
            self.output.setParameterValue(str(folder), self.context)
            self.proposed = plain(self.output.parameterValue(), self.context)
