"""Windows's rule that an open file cannot be renamed or replaced, simulated on Linux."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

needs_sharing_rules = pytest.mark.skipif(
    sys.platform not in ("linux", "win32"), reason="The simulation reads /proc."
)


def obey_windows_sharing(patch, pid):
    """Refuse to move what the process `pid` has open. On Windows, the system does that."""
    replace = os.replace

    def replace_unless_open(source, target):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if descriptor.readlink() in (Path(source), Path(target)):
                    raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    if sys.platform == "linux":
        patch.setattr(os, "replace", replace_unless_open)
