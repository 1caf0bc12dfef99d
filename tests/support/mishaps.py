"""Running a tool in a process of its own, to which something happens."""

import multiprocessing
import os
import sys
from itertools import count

import pytest
from support.harvests import add

from yieldsat import YieldSatError

NOBODY = 65534
WINDOWS = sys.platform == "win32"
# Windows has no such signal, and ends the process with this exit code.
SIGKILL = 9

needs_size_limit = pytest.mark.skipif(WINDOWS, reason="Windows cannot limit the size of a file")

# Where the system can, each process is a copy of one that has done the slow imports.
_context = multiprocessing.get_context("spawn" if WINDOWS else "forkserver")
_context.set_forkserver_preload(
    [
        "yieldsat.core.tools.catalogue",
        "yieldsat.core.harvest.ingest.add_harvests",
        "yieldsat.core.harvest.ingest.season_maps",
    ]
)


def start(mishap, *arguments, tool=add, **parameters):
    """Start a function, and return a function that waits for "done", "killed" or the error."""
    receiver, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=_run, args=(sender, mishap, tool, arguments, parameters))
    process.start()

    def outcome():
        process.join()
        if process.exitcode in (-SIGKILL, SIGKILL):
            return "killed"
        assert process.exitcode == 0
        return receiver.recv()

    return outcome


def _run(sender, mishap, tool, arguments, parameters):
    if mishap:
        mishap()
    try:
        tool(*arguments, **parameters)
    except YieldSatError as error:
        sender.send(f"{type(error).__name__}: {error}")
    else:
        sender.send("done")


def kill_at_step(step):
    """Die just before the step-th renaming or deletion, which are what changes a farm."""
    steps = count()

    def watch(event, _):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            os.kill(os.getpid(), SIGKILL)

    sys.addaudithook(watch)


def fill_disk(size):
    """Let the system refuse to write beyond this many bytes of any file."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    if os.geteuid() == 0:
        os.setuid(NOBODY)
