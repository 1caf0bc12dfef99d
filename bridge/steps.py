"""Running one step of the set-up, reporting its progress, and explaining its failure."""

import re
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from .children import Child
from .errors import BackendError
from .reporter import Reporter

NEWS_SECONDS = 10

NETWORK_FAULTS = ("Failed to fetch", "Failed to download", "error sending request")
# What to tell the user when a failed step's output holds one of these patterns.
REMEDIES = {
    ("WinError 126", "WinError 1114", "DLL load failed"): "Install the Microsoft Visual C++ "
    "Redistributable (x64) from Microsoft, and try again.",
    ("No space left", "not enough space"): "Free some disk space, and try again.",
    ("certificate",): "The network replaces certificates with ones that this system does not "
    "trust. Ask its administrator, or install offline from `wheels`.",
    NETWORK_FAULTS: "Check the connection "
    "and the proxy in QGIS's network options, or install offline from `wheels`.",
    ("provided package locations",): "Add the missing wheel to `wheels`.",
}


class StepError(BackendError):
    def __init__(self, step: str, output: Sequence[str], code: int) -> None:
        details = "\n".join(output)
        self.cause = output[-1].strip(" ├╰─▶×.") if output else f"exit code {code}"
        if "UV_HTTP_TIMEOUT" in self.cause:  # uv advises a setting that the user cannot change.
            self.cause = "the connection brought nothing for too long"
        remedy = next(
            (
                text
                for patterns, text in REMEDIES.items()
                if any(pattern in details for pattern in patterns)
            ),
            "",
        )
        super().__init__(f"{step} failed: {self.cause}. {remedy}".strip(), details)


class InstallStep:
    def __init__(self, reporter: Reporter, fraction: float, text: str) -> None:
        self.reporter, self.fraction, self.text = reporter, fraction, text
        self._downloads: dict[str, str] = {}  # the size of each download in progress
        self._started = self._reported = time.monotonic()

    def run(
        self,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        may_be_silent: bool = False,
    ) -> Sequence[str]:
        """Run the command, and return the last lines of its output."""
        self.reporter.advance(self.fraction, self.text)
        child = Child(command, variables)
        output: deque[str] = deque(maxlen=30)
        try:
            for line in child.lines(
                self.reporter.cancelled, self._report if may_be_silent else None
            ):
                output.append(line)
                self._track_downloads(line)
            code = child.process.wait()
        finally:
            child.kill()
        if code:
            raise StepError(self.text, output, code)
        return output

    def _track_downloads(self, line: str) -> None:
        self.reporter.detail(line)
        if started := re.match(r"\s*Downloading (\S+).* (\(.+\))", line):
            self._downloads[started[1]] = started[2]
        elif ended := re.match(r"\s*Downloaded (\S+)", line):
            self._downloads.pop(ended[1], None)
            # uv names no total, so each download takes a share of what is left.
            self.fraction += (0.8 - self.fraction) / 12
            self.reporter.advance(self.fraction, self.text)

    def _report(self) -> None:
        if (now := time.monotonic()) - self._reported >= NEWS_SECONDS:
            self._reported = now
            minutes, seconds = divmod(int(now - self._started), 60)
            names = ", ".join(f"{name} {size}" for name, size in self._downloads.items())
            text = f"{self.text}, for {minutes} min {seconds} s"
            self.reporter.advance(self.fraction, f"{text}. Downloading {names}" if names else text)
