"""Install conda-forge's packages for another system: install_conda.py PREFIX PLATFORM SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Platform, install, solve


async def create(prefix: Path, platform: Platform, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, platforms=[platform, Platform("noarch")])
    await install(records, target_prefix=prefix, platform=platform, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Platform(sys.argv[2]), sys.argv[3:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
