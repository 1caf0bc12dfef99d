"""One function over many items, on this machine's cores or on a Dask cluster."""

import importlib
import os
import runpy
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

from . import progress
from .errors import InputError, YieldSatError

T = TypeVar("T")
R = TypeVar("R")

MOST_WORKERS = 8  # each holds a field in memory
FEWEST_FOR_PROCESSES = 48  # items; fewer are done before the processes have started


def map_tasks(
    function: Callable[[T], R],
    items: Sequence[T],
    text: str,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    processes: bool = False,
    fewest: int = FEWEST_FOR_PROCESSES,  # items for which processes are started
) -> Iterator[R]:
    """Yield `function(item)` for each item in order, passing on what each task reports.

    A cluster may run a task twice, so `function` must be safe to repeat. It must be picklable for a
    cluster and for `processes`, which suit pure Python work that gains nothing from threads.
    With `workers=1` the tasks run in this thread, and also report their own progress.
    """
    if workers == 1 and not scheduler:
        for index, item in enumerate(items):
            with progress.stage(index / len(items), (index + 1) / len(items)):
                progress.advance(0, text)
                result = function(item)
            yield result
        return
    workers = workers or min(os.cpu_count() or 1, MOST_WORKERS)
    pool: AbstractContextManager[Executor]
    if scheduler:
        pool = _cluster(scheduler)
    elif processes and workers > 1 and len(items) >= fewest:
        pool = _processes(workers)
    else:
        pool = ThreadPoolExecutor(workers)
    with pool as executor:
        pending = [executor.submit(_recorded, function, item) for item in items][::-1]
        try:
            for _ in progress.track(items, text):
                yield _replayed(pending.pop())
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def in_background(
    function: Callable[[T], R], warm_up: Callable[[], object], most: int
) -> Iterator[Callable[[T], Callable[[], R]]]:
    """At `most` so many processes, for items that are still to be made. Each starts with `warm_up`.

    Gives a function that starts on an item, and returns a function that waits for its result.
    Once a process has died, both raise `BrokenExecutor`.
    """
    with _processes(workers := min(os.cpu_count() or 1, most)) as pool:
        started: list[Future[Any]] = [pool.submit(warm_up) for _ in range(workers)]

        def start(item: T) -> Callable[[], R]:
            started.append(pool.submit(_recorded, function, item))
            return partial(_replayed, started[-1])

        try:
            yield start
        finally:
            for future in started:
                future.cancel()


def in_threads(tasks: Sequence[Callable[[], R]]) -> list[R]:
    """The results of tasks that report nothing, and that spend their time outside Python."""
    if len(tasks) == 1:
        return [tasks[0]()]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_WORKERS)) as pool:
        return list(pool.map(lambda task: task(), tasks))


@contextmanager
def _processes(workers: int) -> Iterator[Executor]:
    # Unlike the standard library's pool, it does not run the caller's script again.
    from loky import ProcessPoolExecutor

    # Nested, so that it is pickled whole: a new process cannot import this package yet.
    def prepare(launcher: str, lifeline: Any) -> None:
        def exit_with_parent() -> None:
            with suppress(EOFError, OSError):
                lifeline.recv()
            os._exit(1)

        threading.Thread(target=exit_with_parent, daemon=True).start()
        runpy.run_path(launcher)
        importlib.import_module("yieldsat.core.common.memory").collect_seldom()

    launcher = str(Path(__file__).parents[1] / "launcher.py")
    lifeline, held = Pipe(duplex=False)
    try:
        pool = ProcessPoolExecutor(workers, initializer=prepare, initargs=(launcher, lifeline))
        with lifeline, held, pool:
            yield pool
    except BrokenExecutor as error:
        raise YieldSatError(
            "A process was ended, perhaps for lack of memory. Run again to do the rest."
        ) from error


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("`scheduler` needs the package 'distributed' in the backend.") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at `scheduler` {scheduler}.") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise YieldSatError(
                "One task killed several workers of the cluster, perhaps for lack of memory."
            ) from error


class _Recording(progress.Listener):
    def __init__(self) -> None:
        self.messages: list[tuple[Callable[[str], None], str]] = []

    def info(self, text: str) -> None:
        self.messages.append((progress.info, text))

    def warn(self, text: str) -> None:
        self.messages.append((progress.warn, text))


def _recorded(function: Callable[[T], R], item: T) -> tuple[R, _Recording]:
    recording = _Recording()
    with progress.listening(recording):
        return function(item), recording


def _replayed(future: Future[tuple[R, _Recording]]) -> R:
    result, recording = future.result()
    for report, message in recording.messages:
        report(message)
    return result
