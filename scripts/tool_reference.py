"""Write docs/tools.md from the tools' declarations."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from yieldsat.bridge.install_tool import INSTALL_BACKEND
from yieldsat.core.tools.catalogue import TOOLS, by_group
from yieldsat.core.tools.declaration import Kind, Parameter, Tool

PAGE = Path(__file__).resolve().parent.parent / "docs" / "tools.md"

INTRODUCTION = """\
# Tools

<!-- Made by: python scripts/dev.py run python scripts/tool_reference.py -->

Each tool is a Processing algorithm, a command and a Python function; [batch use](batch.md) shows
all three. The parameter `yield_unit` is `YIELD_UNIT` in Processing and `--yield-unit` on the
command line. A tool returns its output paths and its farm, besides the results listed here.
`install_backend` exists only in Processing.
"""

KINDS = {
    Kind.FLAG: "true or false",
    Kind.INTEGER: "whole number",
    Kind.CRS: "CRS",
    Kind.FILE_OR_FOLDER: "file or folder",
    Kind.LOG: "file or layer",
    Kind.FARM: "farm folder",
}


def reference() -> str:
    groups = by_group([*TOOLS.values(), INSTALL_BACKEND])
    lines = [INTRODUCTION, "| Group | Tools |", "|---|---|"]
    for group, members in groups.items():
        lines.append(_row(group, ", ".join(f"[`{tool.id}`](#{tool.id})" for tool in members)))
    for group, members in groups.items():
        lines += ["", f"## {group}", *(line for tool in members for line in _section(tool))]
    return "\n".join(lines) + "\n"


def _section(tool: Tool) -> Iterator[str]:
    yield from ("", f"### {tool.id}", "", f"**{tool.title}.** {_text(tool.help)}", "")
    yield from ("| Parameter | Takes | Default | Meaning |", "|---|---|---|---|")
    for parameter in tool.parameters:
        label = parameter.label + (" (advanced)" if parameter.advanced else "")
        meaning = f"{label}. {_text(parameter.help)}"
        yield _row(f"`{parameter.name}`", _takes(parameter), _default(parameter), meaning)
    if tool.results:
        yield from ("", "| Result | Is | Meaning |", "|---|---|---|")
    for result in tool.results:
        yield _row(f"`{result.name}`", _kind(result.kind), result.label)


def _kind(kind: Kind) -> str:
    return KINDS.get(kind, kind.name.lower().replace("_", " "))


def _takes(parameter: Parameter) -> str:
    parts = [", ".join(f"`{choice}`" for choice in parameter.choices) or _kind(parameter.kind)]
    if parameter.geometry in {"point", "polygon"}:
        parts.append(f"of {parameter.geometry}s")
    if parameter.suffix:
        parts.append(f"(`{parameter.suffix}`)")
    for sign, limit in (("≥", parameter.minimum), ("≤", parameter.maximum)):
        if math.isfinite(limit):
            parts.append(f"{sign} {limit:g}")
    return " ".join(parts) + ("; one or more" if parameter.multiple else "")


def _default(parameter: Parameter) -> str:
    if parameter.default is None:
        return "required" if parameter.required else ""
    return f"`{parameter.default_text}`"


def _text(text: str) -> str:
    return re.sub(r"([<*])", r"\\\1", " ".join(text.split()))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
