"""What a dialog starts with because its last run had it. No default changes, so no script does."""

from collections.abc import Mapping

from qgis.core import QgsProcessingContext

from ...bridge.settings import Option
from ...core.common.files import fingerprint
from ...core.tools.declaration import Tool
from ..values import plain
from .visibility import Wrapper

# Nothing of a pack's style: it would overrule what each client's pack keeps.
OF_FARM = {"update_farm": ("MODEL", "TYPICAL_YIELD", "LEVEL")}


class Memory:
    def __init__(self, tool: Tool, wrappers: Mapping[str, Wrapper]) -> None:
        self.wrappers, self.context = wrappers, QgsProcessingContext()
        self.names = OF_FARM.get(tool.id, ())
        for name in self.names:
            if self._value(name) == self._default(name) and (last := self._option(name).value):
                wrappers[name].setParameterValue(last, self.context)
        if self.names:
            window = wrappers[self.names[0]].wrappedWidget().window()
            window.algorithmFinished.connect(self._remember)

    def _remember(self, succeeded: bool) -> None:
        for name in self.names if succeeded else ():
            self._option(name).set(str(self._value(name) or ""))

    def _option(self, name: str) -> Option:
        return Option(f"last_run/{fingerprint(name, self._value('FARM'))}")

    def _value(self, name: str) -> object:
        return plain(self.wrappers[name].parameterValue(), self.context)

    def _default(self, name: str) -> object:
        return plain(self.wrappers[name].parameterDefinition().defaultValueForGui(), self.context)
