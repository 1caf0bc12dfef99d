"""What every benchmark shares. A benchmark is a module whose `measure()` yields figures."""

import json
import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "×"
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        limits = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{word} {x:g}" for word, x in limits.items() if math.isfinite(x))
        verdict = f" ({target}: {'met' if self.met else 'MISSED'})" if target else ""
        return f"{self.name}: {self.value:.4g} {self.unit}".rstrip() + verdict


def seconds(
    work: Callable[[], object], repeats: int = 1, before: Callable[[], object] = lambda: None
) -> float:
    """The best wall time of several runs, each after an untimed call of `before`."""
    best = math.inf
    for _ in range(repeats):
        before()
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def with_peak_memory(*command: object) -> tuple[str, float]:
    """Run a command: what it printed, and its peak memory in GB."""
    # Through a small parent, because Linux starts a child's peak at its parent's size.
    parent = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-IS", "-c", parent, *map(str, command)]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    printed, _, peak = output.strip().rpartition("\n")
    return printed, float(peak) / (1e9 if sys.platform == "darwin" else 1e6)


def in_fresh_process(tool: str, **parameters: object) -> tuple[float, float]:
    """Run a tool in a new process: its seconds once its module is loaded, and its peak GB."""
    code = (
        "import json, sys, time\n"
        "from yieldsat.core.tools.catalogue import TOOLS\n"
        "tool = TOOLS[sys.argv[1]]\n"
        "tool.implementation()\n"
        "start = time.perf_counter()\n"
        "tool.run(json.loads(sys.argv[2]))\n"
        "print(time.perf_counter() - start)"
    )
    given = json.dumps(parameters, default=str)
    printed, peak = with_peak_memory(sys.executable, "-c", code, tool, given)
    return float(printed.split()[-1]), peak
