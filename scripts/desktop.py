"""Calling a function inside the real QGIS desktop, in a fresh profile that has the plugin."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import environments

STARTER = """\
import faulthandler, json, os, runpy, sys, traceback
from pathlib import Path
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface, unloadPlugin

def report(*error):
    traceback.print_exception(*error, file=sys.__stderr__)
    os._exit(1)

def call():
    sys.excepthook = report
    sys.path.append({scripts!r})
    result = runpy.run_path({file!r})[{function!r}](iface, *json.loads({arguments!r}))
    unloadPlugin("yieldsat")
    Path({answer!r}).write_text(json.dumps(result))
    os._exit(0)

faulthandler.enable(sys.__stderr__)
QTimer.singleShot(500, call)
"""


def in_desktop(
    function: Callable[..., Any], *arguments: object, theme: str = "default", **overrides: str
) -> Any:
    """Call `function(iface, *arguments)`, whose file QGIS's Python must be able to import.

    `overrides` are environment variables; an empty one is removed.
    """
    with tempfile.TemporaryDirectory(prefix="profile é ") as name:
        folder = Path(name)
        profile = environments.make_profile(folder)
        for path in profile.glob("QGIS/QGIS?.ini"):
            with path.open("a", encoding="utf-8") as settings:
                settings.write(f"\n[UI]\nUITheme={theme}\n")
        starter = STARTER.format(
            scripts=str(Path(__file__).parent),
            file=function.__code__.co_filename,
            function=function.__name__,
            arguments=json.dumps(arguments, default=str),
            answer=str(folder / "answer.json"),
        )
        (folder / "start.py").write_text(starter, "utf-8")
        variables = environments.variables() | {
            "QGIS_CUSTOM_CONFIG_PATH": name,
            "YIELDSAT_DATA_HOME": name,
            "QGIS_PLUGINPATH": str(environments.DEV / "link"),
            "QT_QPA_PLATFORM": "",
            "PYTHONDONTWRITEBYTECODE": "",
            **overrides,
        }
        variables = {name: value for name, value in variables.items() if value}
        program = shutil.which("qgis", path=variables["PATH"])
        command = [program, "--nologo", "--noversioncheck", "--code", folder / "start.py"]
        if environments.HEADLESS:
            if not shutil.which("xvfb-run"):
                raise SystemExit("QGIS's desktop needs a display. Install xvfb, or set DISPLAY.")
            command = ["xvfb-run", "-a", "-s", "-screen 0 1920x1200x24", *command]
        subprocess.run(command, env=variables, check=True)
        return json.loads((folder / "answer.json").read_text())


def wait_until(condition: Callable[[], object], seconds: float = 120) -> None:
    """Keep the desktop's event loop going until the condition holds."""
    from qgis.PyQt.QtCore import QEventLoop, QTimer

    loop, deadline = QEventLoop(), time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        QTimer.singleShot(1, loop.quit)
        loop.exec()


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)
