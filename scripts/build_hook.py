"""Adds `__init__.pyi` to the wheel, so that type checkers and editors see the lazily loaded API.

The tools' signatures and docstrings in it come from their declarations.
"""

import inspect
import runpy
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HEADER = """\
import collections.abc
import datetime
import os
import typing
from typing import Any, Literal, Optional, Union

from . import harvest
from .api import Farm, Model, Season, load_model, open_farm
from .core.common.errors import InputError, OutputError, YieldSatError

__version__: str
"""


class StubHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # It has no package folder that could hold the stub.
            return
        # The launcher makes the source tree importable as `yieldsat`, whatever its folder's name.
        runpy.run_path(str(Path(self.root, "core", "launcher.py")))
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name, "__init__.pyi")
        path.write_text(stub(), "utf-8")
        build_data["force_include"][str(path)] = path.name


def stub() -> str:
    import yieldsat
    from yieldsat.core.tools.catalogue import TOOLS

    parts = [f'"""{yieldsat.__doc__}"""\n', HEADER, f"__all__ = {dir(yieldsat)!r}\n"]
    for name in TOOLS:
        function = getattr(yieldsat, name)
        docstring = textwrap.indent(f'r"""{function.__doc__}\n"""', "    ")
        parts.append(f"def {name}{inspect.signature(function)}:\n{docstring}\n")
    return "\n".join(parts)
