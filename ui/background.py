"""Reading files without holding up the interface."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..core.common.errors import YieldSatError


class BackgroundReader(QObject):
    """A worker thread that delivers only its latest request's result, on the main thread."""

    _finished = pyqtSignal(object, object)

    def __init__(self, parent: QObject, on_failure: Callable[[str], None]) -> None:
        super().__init__(parent)
        self._on_failure = on_failure
        self._thread = ThreadPoolExecutor(1, "yieldsat-dock")
        self._latest: Future | None = None
        self._finished.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def request(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        self.cancel()
        self._latest = self._thread.submit(work)
        self._latest.add_done_callback(lambda future: self._finished.emit(future, then))

    def cancel(self) -> None:
        abandoned, self._latest = self._latest, None
        if abandoned:
            abandoned.cancel()

    def stop(self) -> None:
        self.cancel()
        self._thread.shutdown()

    def _deliver(self, future: Future, then: Callable[[Any], None]) -> None:
        if future is not self._latest:
            return
        self._latest = None
        try:
            result = future.result()
        except (YieldSatError, OSError) as error:
            self._on_failure(str(error))
        else:
            then(result)
