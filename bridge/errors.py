"""How a call to another process ends without a result."""

from ..core.common.errors import YieldSatError


class BackendError(YieldSatError):
    """The backend is missing, has died or has refused a call."""

    def __init__(self, message: str, details: str = "", *, remedy: str = "") -> None:
        super().__init__(f"{message} {remedy}".strip())
        self.message, self.details = message, details


class CancelledError(YieldSatError):
    def __init__(self) -> None:
        super().__init__("Cancelled.")
