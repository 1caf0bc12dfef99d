"""Taking several small jobs through their steps together.

A small field passes through a dozen libraries, and each pushes the others' code out of the
processor's caches. It is faster to do one step for several fields, and then the next.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import starmap
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A job yields between its steps, and returns its result.
Steps = Generator[None, None, R]


def in_lockstep(job: Callable[..., Steps[R]], arguments: Sequence[tuple[Any, ...]]) -> list[R]:
    running, results = dict(enumerate(starmap(job, arguments))), {}
    while running:
        for index, steps in list(running.items()):
            try:
                next(steps)
            except StopIteration as end:
                results[index] = end.value
                del running[index]
    return [results[index] for index in range(len(arguments))]


def batches(items: Sequence[T], sizes: Sequence[float], limit: float) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item is on its own."""
    batch, total = list[T](), 0.0
    for item, size in zip(items, sizes, strict=True):
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0.0
        batch.append(item)
        total += size
    if batch:
        yield batch
