"""Keeping the garbage collector from scanning millions of small objects."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """For a process of our own. It would scan the libraries as they load, and again at the exit."""
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which spends 40% of a run scanning a layer's point objects."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
