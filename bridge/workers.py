"""Calling tools in worker processes, which keep running between calls."""

import json
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.common.files import JOURNAL_VARIABLE, remove_unfinished, to_json
from . import backend
from .children import Child
from .errors import BackendError, CancelledError
from .reporter import Reporter

IDLE_SECONDS = 300


@dataclass(frozen=True)
class Call:
    tool: str
    parameters: Mapping[str, Any]
    variables: Mapping[str, str]
    scratch: Path  # a folder for this call alone


class Worker:
    def __init__(self) -> None:
        self.python, self._lease = backend.lease_python()
        # A file, because a pipe that nobody drains would hang the worker.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = Child(backend.command(self.python, "worker"), log=self._log)
        self.pid = self._child.process.pid
        self._stopped = False

    @property
    def alive(self) -> bool:
        return self._child.process.poll() is None

    def call(self, call: Call, reporter: Reporter) -> dict[str, Any]:
        """The worker's final reply. Without one, stop the worker and remove unfinished files."""
        journal = call.scratch / "unfinished.txt"
        variables = {**call.variables, JOURNAL_VARIABLE: str(journal)}
        request = {"tool": call.tool, "parameters": call.parameters, "variables": variables}
        self._child.send(to_json(request))
        try:
            return self._await_reply(reporter)
        except BaseException:
            self.stop()
            remove_unfinished(journal)
            raise

    def stop(self) -> None:
        self._stopped = True
        self._child.kill()
        self._log.close()
        self._lease.release()

    def _await_reply(self, reporter: Reporter) -> dict[str, Any]:
        for line in self._child.lines(reporter.cancelled):
            try:
                reply = json.loads(line)
            except ValueError:  # printed while Python started, or cut short by its death
                reporter.detail(line)
                continue
            match reply["type"]:
                case "progress":
                    reporter.advance(reply["fraction"], reply["text"])
                case "info":
                    reporter.info(reply["text"])
                case "warning":
                    reporter.warn(reply["text"])
                case "blocked":
                    reporter.on_blocked(reply["path"])
                case "result" | "error":
                    return reply
        raise CancelledError() if self._stopped else self._crash_error()

    def _crash_error(self) -> BackendError:
        self._child.kill()
        self._log.seek(0)
        return BackendError(
            f"The backend stopped unexpectedly (exit code {self._child.process.returncode}), "
            "perhaps for lack of memory. Run the tool again; if this repeats, repair the backend. "
            + backend.HOW_TO_INSTALL,
            details=self._log.read()[-4000:].decode(errors="replace"),
        )


class Workers:
    """Each running call has a worker to itself. One is kept warm for the next, for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: set[Worker] = set()
        self._idle: Worker | None = None
        self._timer: threading.Timer | None = None

    @property
    def pids(self) -> list[int]:
        with self._lock:
            return [worker.pid for worker in (*self._busy, self._idle) if worker and worker.alive]

    def run(self, call: Call, reporter: Reporter) -> dict[str, Any]:
        worker = self._acquire(backend.find_python())
        try:
            reply = worker.call(call, reporter)
        finally:
            self._release(worker)
        if reply["type"] == "error":
            raise BackendError(reply["text"], reply.get("details", ""))
        return reply["values"]

    def retire_idle(self) -> None:
        with self._lock:
            worker = self._pop_idle()
        if worker:
            worker.stop()

    def stop(self) -> None:
        """End every worker. Calls that are running end as cancelled."""
        with self._lock:
            busy, self._busy = self._busy, set()
        for worker in busy:
            worker.stop()
        self.retire_idle()

    def _acquire(self, python: Path) -> Worker:
        with self._lock:
            worker = self._pop_idle()
            if worker and (worker.python != python or not worker.alive):
                worker.stop()
                worker = None
            worker = worker or Worker()
            self._busy.add(worker)
            return worker

    def _release(self, worker: Worker) -> None:
        with self._lock:
            keep_warm = worker in self._busy and worker.alive and self._idle is None
            self._busy.discard(worker)
            if keep_warm:
                self._idle = worker
                self._timer = threading.Timer(IDLE_SECONDS, self.retire_idle)
                self._timer.daemon = True
                self._timer.start()
                return
        worker.stop()

    def _pop_idle(self) -> Worker | None:
        if self._timer:
            self._timer.cancel()
        worker, self._idle, self._timer = self._idle, None, None
        return worker
