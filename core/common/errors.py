"""Faults that are shown to the user as one plain message, without a traceback.

A message names a parameter in backticks, as in "Set `yield_unit`"; each front end respells it.
Messages are for people. Code that reacts to a fault reads its attributes instead.
"""

from dataclasses import dataclass


class YieldSatError(Exception):
    """Something that the user can act on."""


class InputError(YieldSatError, ValueError):
    """A fault in a parameter or in a file that the user gave.

    `needs` names the parameters that could mend it. `file` is shown before the message.
    """

    def __init__(self, message: str, *, needs: tuple[str, ...] = (), file: str = "") -> None:
        super().__init__(message)
        self.message, self.needs, self.file = message, needs, file

    def __str__(self) -> str:
        return f"{self.file}: {self.message}" if self.file else self.message


class OutputError(YieldSatError):
    """An output cannot be written: it is in use or read-only, or the disk is full."""


@dataclass(frozen=True)
class InputWarning:
    """A doubt about an input that was used anyway, and the parameters that would settle it."""

    message: str
    needs: tuple[str, ...] = ()
