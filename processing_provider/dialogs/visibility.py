"""Showing only the parameters that the chosen rule uses."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from qgis.core import QgsProcessingContext, QgsProject
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...core.tools.declaration import Parameter, Tool
from ..definitions import files_name
from ..values import plain, value_of

Wrapper: TypeAlias = QgsAbstractProcessingParameterWidgetWrapper


class Visibility:
    """A hidden widget holds its default, so neither the run nor the history gets a stale value.

    What it held is put aside, and comes back with the widget.
    """

    def __init__(self, tool: Tool, wrappers: Mapping[str, Wrapper]) -> None:
        self.wrappers = wrappers
        self.context = QgsProcessingContext()
        self.context.setProject(QgsProject.instance())
        self.conditional = [parameter for parameter in tool.parameters if parameter.when]
        named = {name for item in self.conditional for when in item.when for name in when.names}
        self.deciding = [parameter for parameter in tool.parameters if parameter.name in named]
        self.hidden: set[str] = set()
        self.put_aside: dict[str, Any] = {}
        self._is_updating = False
        # Hidden widgets too: a script or the history may fill them in.
        for parameter in {*self.conditional, *self.deciding}:
            for name in self._widgets_of(parameter):
                wrappers[name].widgetValueHasChanged.connect(self.update)
        # Opening the advanced parameters shows every one of them.
        self.group = next(filter(None, map(advanced_group, wrappers.values())), None)
        if self.group:
            self.group.collapsedStateChanged.connect(self._show_widgets)
        self.update()

    def update(self) -> None:
        if self._is_updating:
            return
        self._is_updating = True
        try:
            for parameter in self.conditional * 2:  # One parameter's going may bring back another.
                self._follow_conditions(parameter)
        finally:
            self._is_updating = False
        self._show_widgets()

    def _follow_conditions(self, parameter: Parameter) -> None:
        names = {name for condition in parameter.when for name in condition.names}
        values = {item.name: self._value(item) for item in self.deciding if item.name in names}
        is_used = all(condition.holds(values) for condition in parameter.when)
        for name in self._widgets_of(parameter):
            wrapper = self.wrappers[name]
            if is_used:
                self.hidden.discard(name)
                if name in self.put_aside:
                    wrapper.setParameterValue(self.put_aside.pop(name), self.context)
                continue
            self.hidden.add(name)
            value = wrapper.parameterValue()
            default = wrapper.parameterDefinition().defaultValueForGui()
            if plain(value, self.context) != plain(default, self.context):
                self.put_aside[name] = value
                wrapper.setParameterValue(default, self.context)
                # A layer's widget ignores an empty value. Its first entry is the empty one.
                if (widget := wrapper.wrappedWidget()).inherits("QgsProcessingMapLayerComboBox"):
                    widget.findChild(QComboBox).setCurrentIndex(0)

    def _value(self, parameter: Parameter) -> Any:
        shown = set(self._widgets_of(parameter)) - self.hidden
        given = {name: self.wrappers[name].parameterValue() for name in shown}
        return value_of(parameter, given, self.context)

    def _show_widgets(self) -> None:
        for name in (name for item in self.conditional for name in self._widgets_of(item)):
            wrapper = self.wrappers[name]
            group = advanced_group(wrapper)
            is_shown = name not in self.hidden and not (group and group.property("collapsed"))
            for widget in filter(None, (wrapper.wrappedLabel(), wrapper.wrappedWidget())):
                widget.setVisible(is_shown)

    def _widgets_of(self, parameter: Parameter) -> list[str]:
        names = parameter.name.upper(), files_name(parameter)
        return [name for name in names if name in self.wrappers]


def advanced_group(wrapper: Wrapper) -> QWidget | None:
    """Python sees a plain group box, so use its properties and signals, not its methods.

    `sip.cast` would make a second wrapper, which outlives the box and points at freed memory.
    """
    parent = wrapper.wrappedWidget().parentWidget()
    return parent if parent.inherits("QgsCollapsibleGroupBoxBasic") else None
