"""Windows's rules for open files and long paths, simulated on Linux."""

import errno
import io
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

needs_sharing_rules = pytest.mark.skipif(
    sys.platform not in ("linux", "win32"), reason="The simulation reads /proc."
)


def obey_windows_sharing(patch, pid):
    """Refuse to move or delete what the process `pid` has open. On Windows, the system does."""

    def unless_open(change):
        def guarded(*paths, **options):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    if descriptor.readlink() in map(Path, paths):
                        raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]))
            change(*paths, **options)

        return guarded

    if sys.platform == "linux":
        for name in ("replace", "unlink"):
            patch.setattr(os, name, unless_open(getattr(os, name)))


def obey_max_path(patch):
    """Windows cannot find a folder of over 247 characters or a file of over 259. Wine can."""
    for module, name, limit in ((os, "mkdir", 247), (os, "open", 259), (io, "open", 259)):
        function = getattr(module, name)

        def guarded(path, *arguments, function=function, limit=limit, **options):
            if len(str(path)) > limit:
                raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(path))
            return function(path, *arguments, **options)

        patch.setattr(module, name, guarded)
