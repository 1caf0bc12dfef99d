"""Every tool by its id. A module of this package adds tools by listing them as `TOOLS`."""

import pkgutil
from collections.abc import Collection
from pathlib import Path
from typing import get_args

from .declaration import Group, Tool

TOOLS: dict[str, Tool] = {
    tool.id: tool
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name != "catalogue"
    # Not importlib: when the plugin is reloaded, QGIS forgets only what `__import__` has loaded.
    for tool in getattr(__import__(module.name, globals(), None, ["TOOLS"], 1), "TOOLS", ())
}


def by_group(tools: Collection[Tool]) -> dict[str, list[Tool]]:
    """The groups in workflow order. Within a group, the tools that import data come first."""
    ordered = sorted(tools, key=lambda tool: not tool.id.startswith(("import", "add")))
    return {group: [tool for tool in ordered if tool.group == group] for group in get_args(Group)}
