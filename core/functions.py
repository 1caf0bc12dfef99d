"""The tools as Python functions, with signatures and docstrings made from their declarations."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any, Literal

from .tools.declaration import Kind, Parameter, Result, Tool

_TYPES = {Kind.FLAG: bool, Kind.INTEGER: int, Kind.NUMBER: float, Kind.DATE: date | str}


def as_function(tool: Tool) -> Callable[..., dict[str, Any]]:
    """The first parameter may be given by position, and all others only by keyword."""
    argument = inspect.Parameter
    arguments = [
        argument(
            parameter.name,
            argument.KEYWORD_ONLY if index else argument.POSITIONAL_OR_KEYWORD,
            default=argument.empty if parameter.required else parameter.default,
            annotation=_annotation(parameter),
        )
        for index, parameter in enumerate(tool.parameters)
    ]
    signature = inspect.Signature(arguments, return_annotation=dict[str, Any])

    def function(*args: Any, **kwargs: Any) -> dict[str, Any]:
        return tool.run(signature.bind_partial(*args, **kwargs).arguments)

    function.__module__ = "yieldsat"
    function.__name__ = function.__qualname__ = tool.id
    function.__doc__ = _docstring(tool)
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _annotation(parameter: Parameter) -> Any:
    item: Any = str | os.PathLike[str] if parameter.is_path else _TYPES.get(parameter.kind, str)
    if parameter.kind is Kind.CHOICE:
        item = Literal[parameter.choices]
    annotation = item | Iterable[item] if parameter.multiple else item
    return annotation | None if parameter.optional else annotation


def _docstring(tool: Tool) -> str:
    def wrap(text: str, indent: str = "    ") -> str:
        return textwrap.fill(text, 88, initial_indent=indent, subsequent_indent=indent)

    lines = [f"{tool.title}.", "", wrap(tool.help, ""), "", "Parameters", "----------"]
    for parameter in tool.parameters:
        lines += [parameter.name, wrap(f"{parameter.label}. {parameter.full_help}")]
    lines += ["", "Returns", "-------", "dict"]
    entries: list[Parameter | Result] = [*tool.outputs, *tool.results]
    lines += [wrap(f"- ``{entry.name}``: {entry.label}") for entry in entries]
    return "\n".join(lines)
