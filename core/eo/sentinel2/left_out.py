"""The rasters that an import leaves out, so that one bad file stops no other."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ...common import progress
from ...common.errors import InputError
from ...common.text import some


class LeftOut:
    def __init__(self) -> None:
        self.unrelated = 0  # undated, or plainly not Sentinel-2 bands
        self._faults: dict[str, InputError] = {}

    @property
    def count(self) -> int:
        return self.unrelated + len(self._faults)

    def add(self, name: str, fault: InputError) -> None:
        self._faults.setdefault(name, fault)

    @contextmanager
    def on_fault(self, name: str) -> Iterator[None]:
        """End the block at an `InputError`, and note that as the reason for `name`."""
        try:
            yield
        except InputError as fault:
            self.add(name, fault)

    def refuse(self, otherwise: str) -> InputError:
        """The error of an import that has found nothing to store."""
        needs = {name: None for fault in self._faults.values() for name in fault.needs}
        return InputError(" ".join(self._reasons()[:3]) or otherwise, needs=tuple(needs))

    def report(self) -> None:
        for reason in self._reasons():
            progress.warn(reason)
        if self.unrelated:
            progress.info(
                f"Ignored {self.unrelated} rasters that are undated or not Sentinel-2 bands."
            )

    def _reasons(self) -> list[str]:
        names = defaultdict(list)
        for name, fault in self._faults.items():
            names[fault.message].append(name)
        return [f"Left out {some(files)}. {message}" for message, files in names.items()]
