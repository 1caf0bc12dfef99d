"""Choosing the device that torch computes on, and sharing its threads among tasks."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

import torch
from loky import cpu_count

from ..common import progress
from ..common.errors import InputError
from ..common.parallel import MOST_WORKERS, map_tasks

T = TypeVar("T")
R = TypeVar("R")

# Inside `sparing_a_core`: torch's threads before it. Separate tasks may still use them all.
_all_threads: ContextVar[int | None] = ContextVar("all_threads", default=None)


def find_device(name: str) -> torch.device:
    """A GPU is used only after a check that it computes the same values as the processor."""
    if name == "cpu":
        return torch.device("cpu")
    gpu = find_gpu()
    if name != "auto" and name != gpu:
        raise InputError(f"This backend cannot use {name}. Set `device` to auto or cpu.")
    if gpu and (fault := gpu_fault(gpu)):
        if name != "auto":
            raise InputError(f"The GPU failed its check: {fault}. Set `device` to auto or cpu.")
        progress.warn(f"The processor is used, because the GPU failed its check: {fault}.")
        return torch.device("cpu")
    return torch.device(gpu or "cpu")


def find_gpu() -> str | None:
    """The device name of a GPU that is worth checking."""
    if torch.cuda.is_available():
        return "cuda"
    if not torch.mps.is_available():
        return None
    # These two read past the end of long matrix products. A check can miss that, since the error
    # depends on what memory holds.
    return None if re.search(r"\bM[12]\b", torch.backends.mps.get_name()) else "mps"


@cache
def gpu_fault(name: str) -> str:
    """Why this GPU cannot be trusted, or "" if it can."""
    from .device_check import find_fault  # it runs the models, which import this module

    if name == "cuda":
        # By default cuDNN rounds to TF32's three digits, and varies from run to run.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.deterministic = True
    return find_fault(torch.device(name))


def has_fast_bfloat16(device: torch.device) -> bool:
    """On a GPU these small networks wait for Python, so lower precision would gain nothing."""
    in_hardware = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    # ONEDNN_MAX_CPU_ISA can switch it off, and an LSTM in bfloat16 then fails.
    return bool(in_hardware and torch.ops.mkldnn._is_mkldnn_bf16_supported())


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """Keep torch's threads off one logical core, so that another program need not share theirs.

    They wait for each other hundreds of times in a step of training, and spin while they do. If one
    loses its core, all stall: on two cores, training then took three times as long.
    """
    threads = torch.get_num_threads()
    token = _all_threads.set(_all_threads.get() or threads)
    _set_threads(_spared(threads))
    try:
        yield
    finally:
        _set_threads(threads)
        _all_threads.reset(token)


def map_on_cores(
    function: Callable[[T], R],
    items: Sequence[T],
    text: str,
    device: torch.device,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Iterator[R]:
    """As `map_tasks`, with torch's threads shared out among the tasks that run at once."""
    before = torch.get_num_threads()
    threads = _all_threads.get() or before
    # A GPU is one queue anyway, and Apple's aborts the process when two threads use it.
    workers = min(workers or MOST_WORKERS, threads, len(items) or 1) if device.type == "cpu" else 1
    share = max(_spared(threads) // workers, 1)
    task = function if scheduler else partial(_with_threads, share, function)
    try:
        yield from map_tasks(task, items, text, scheduler=scheduler, workers=workers)
    finally:
        torch.set_num_threads(before)


def _spared(threads: int) -> int:
    return max(min(threads, _logical_cores() - 1), 1)


@cache
def _logical_cores() -> int:
    """Those that this process may use, also in a container."""
    return cpu_count()


def _with_threads(threads: int, function: Callable[[T], R], item: T) -> R:
    _set_threads(threads)
    return function(item)


def _set_threads(threads: int) -> None:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
