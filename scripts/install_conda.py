"""Install packages from conda-forge, for another platform or with launchers for QGIS.

Each launcher activates the environment for its own program only, because QGIS's GDAL and PROJ
variables would break the backend's own copies of those libraries.
"""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from rattler import Platform, VirtualPackage, install, solve
from rattler.shell import ActivationVariables, PathModificationBehavior, Shell, activate

LAUNCHERS = {"qgis": "qgis", "qgis_process": "qgis_process", "qgis-python": "python"}


async def create(prefix: Path, specs: list[str], platform: Platform | None) -> None:
    if platform:
        records = await solve(["conda-forge"], specs, platforms=[platform, Platform("noarch")])
    else:
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, platform=platform, show_progress=False)


def write_launchers(prefix: Path, folder: Path) -> None:
    windows = sys.platform == "win32"
    variables = ActivationVariables(None, None, PathModificationBehavior.Prepend)
    activation = activate(prefix, variables, Shell.cmd_exe if windows else Shell.bash).script
    folder.mkdir(exist_ok=True)
    for name, program in LAUNCHERS.items():
        if windows:
            (folder / f"{name}.bat").write_text(f"@setlocal\n{activation}\n@{program}.exe %*\n")
        else:
            script = f'#!/usr/bin/env bash\n{activation}\nexec "$CONDA_PREFIX/bin/{program}" "$@"\n'
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--platform", type=Platform)
    parser.add_argument("--launchers", type=Path)
    given = parser.parse_args()
    asyncio.run(create(given.prefix, given.specs, given.platform))
    if given.launchers:
        write_launchers(given.prefix, given.launchers)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
