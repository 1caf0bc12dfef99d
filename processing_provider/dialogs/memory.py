"""What a dialog starts with because its last run had it. No default changes, so no script does."""

from collections.abc import Mapping

from qgis.core import QgsProcessingContext

from ...bridge.settings import Option
from ...core.common.files import fingerprint
from ...core.tools.declaration import Tool
from ..values import plain
from .visibility import Wrapper

OF_USER = ("AUTHOR", "LOGO")
# Not the language: each client's pack keeps its own.
OF_PACKS = ("UNIT", "TRADE_MOISTURE", "PAPER", "COLOURS")
OF_FARM = {"update_farm": ("MODEL", "TYPICAL_YIELD", "LEVEL", *OF_PACKS)}
# One client's pack starts like the weekly ones, but sets nothing for the other clients.
BORROWED = {"field_report": OF_PACKS}


class Memory:
    def __init__(self, tool: Tool, wrappers: Mapping[str, Wrapper]) -> None:
        self.wrappers, self.context = wrappers, QgsProcessingContext()
        self.names = [name for name in (*OF_USER, *OF_FARM.get(tool.id, ())) if name in wrappers]
        for name in (*self.names, *BORROWED.get(tool.id, ())):
            if self._value(name) == self._default(name) and (last := self._option(name).value):
                wrappers[name].setParameterValue(last, self.context)
        if self.names:
            window = wrappers[self.names[0]].wrappedWidget().window()
            window.algorithmFinished.connect(self._remember)

    def _remember(self, succeeded: bool) -> None:
        for name in self.names if succeeded else ():
            self._option(name).set(str(self._value(name) or ""))

    def _option(self, name: str) -> Option:
        """A new default from the options page replaces what was remembered."""
        farm = "" if name in OF_USER else self._value("FARM")
        return Option(f"last_run/{fingerprint(name, farm, self._default(name))}")

    def _value(self, name: str) -> object:
        return plain(self.wrappers[name].parameterValue(), self.context)

    def _default(self, name: str) -> object:
        return plain(self.wrappers[name].parameterDefinition().defaultValueForGui(), self.context)
