"""Serves tool calls for QGIS, one at a time, as lines of JSON on standard input and output.

A request holds `tool`, `parameters` and the environment `variables` for that call. Each reply
has a `type`: any number of `alive`, `progress`, `info`, `warning` and `blocked`, then `result` or
`error`. `blocked` asks QGIS to close a file that cannot be replaced while it is open.
"""

import gc
import json
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from .common import progress
from .common.errors import YieldSatError
from .common.files import JOURNAL_VARIABLE, remove_unfinished, to_json
from .common.memory import collect_seldom
from .common.publishing import blocked_file_listeners
from .tools.catalogue import TOOLS

HEARTBEAT_SECONDS = 5
PROGRESS_SECONDS = 0.1
LONG_CALL_SECONDS = 1


def main() -> None:
    collect_seldom()
    incoming, outgoing = _private_streams()
    replies = _Replies(outgoing)
    blocked_file_listeners.append(lambda path: replies.send(type="blocked", path=path))
    pending: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(incoming, pending), daemon=True).start()
    threading.Thread(target=replies.send_heartbeats, daemon=True).start()
    while True:
        request, start = json.loads(pending.get()), time.monotonic()
        replies.send(**_handle(request, replies))
        # Free what the call left in cycles. A full collection would delay a batch of short calls.
        gc.collect(2 if time.monotonic() - start > LONG_CALL_SECONDS else 1)


class _Replies(progress.Listener):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._last_text, self._last_time = "", 0.0

    def send(self, **message: Any) -> None:
        with self._lock:
            print(to_json(message), file=self._stream, flush=True)

    def send_heartbeats(self) -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            self.send(type="alive")

    def advance(self, fraction: float, text: str) -> None:
        now = time.monotonic()
        if text != self._last_text or now - self._last_time > PROGRESS_SECONDS:
            self._last_text, self._last_time = text, now
            self.send(type="progress", fraction=fraction, text=text)

    def info(self, text: str) -> None:
        self.send(type="info", text=text)

    def warn(self, text: str) -> None:
        self.send(type="warning", text=text)


def _handle(request: Mapping[str, Any], listener: progress.Listener) -> dict[str, Any]:
    try:
        with _environment(request["variables"]), progress.listening(listener):
            return {"type": "result", "values": TOOLS[request["tool"]].run(request["parameters"])}
    except YieldSatError as error:
        return {"type": "error", "text": str(error)}
    except Exception as error:
        return {
            "type": "error",
            "text": f"YieldSAT met a fault of its own: {type(error).__name__}: {error}",
            "details": traceback.format_exc(),
        }


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous)


def _private_streams() -> tuple[TextIO, TextIO]:
    """Move the protocol's streams off the file descriptors 0 and 1.

    Native libraries print to 1, and on Windows a pending read of 0 hangs the loading of DLLs.
    """
    incoming = os.fdopen(os.dup(0), encoding="utf-8")
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return incoming, outgoing


def _read_requests(incoming: TextIO, pending: queue.SimpleQueue[str]) -> None:
    """Queue the requests. The input ends when QGIS has exited, so exit too, even during a call."""
    for line in incoming:
        pending.put(line)
    if journal := os.environ.get(JOURNAL_VARIABLE):
        remove_unfinished(Path(journal))
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)
