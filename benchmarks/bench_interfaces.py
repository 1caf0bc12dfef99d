"""Every tool through Python, Processing and the command, on a small input and on ten times that.

All inputs are simulated. Small is one log of 3 ha; a farm of one 4 ha field with a harvested and a
standing season; or, for the model tools and the shift analysis, six fields of 1 ha. Large has ten
times the area or the fields. Downloads come from a loopback server. Each run gets a fresh copy of
its farm. Python and Processing are warm: the tool has run there before. The command starts a
process, so its time includes imports, and it gives the peak memory. Growth is the warm Python time
on the large input over that on the small one.

The table of all times is printed as Markdown. `install_backend` is not timed.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from support.services import Services, season_of_scenes

from yieldsat.core.tools.catalogue import TOOLS, by_group

from .harness import Figure, seconds, with_peak_memory
from .remote_qgis import remote_qgis
from .workloads import workloads

Parameters = Mapping[str, Any]
SCALE = 10
HEADER = """
| Tool (small / large) | Python, s | Processing, s | Command, s | Peak memory, GB | Growth |
|---|---|---|---|---|---|"""


@dataclass(frozen=True)
class Row:
    """Each pair is of the small input and the large one."""

    python: list[float]
    processing: list[float]
    command: list[float]
    peaks: list[float]

    @property
    def growth(self) -> float:
        return self.python[1] / self.python[0]

    def __str__(self) -> str:
        pairs = (f"{small:.2f} / {large:.2f}" for small, large in astuple(self))
        return f"{' | '.join(pairs)} | {self.growth:.1f}×"


def measure() -> Iterator[Figure]:
    tools = [tool.id for group in by_group(TOOLS.values()).values() for tool in group]
    with tempfile.TemporaryDirectory() as name, Services(season_of_scenes()) as services:
        os.environ.update(services.variables, no_proxy="127.0.0.1")
        small, large = (workloads(Path(name, f"{scale}x"), scale) for scale in (1, SCALE))
        with remote_qgis() as in_qgis:
            rows = {tool: _row(tool, small[tool], large[tool], in_qgis) for tool in tools}
    print(HEADER, *(f"| `{tool}` | {row} |" for tool, row in rows.items()), sep="\n")
    yield Figure("yieldsat --help", seconds(lambda: with_peak_memory("yieldsat", "-h"), 3), "s")
    for tool, row in rows.items():
        yield Figure(f"{tool}, growth at {SCALE}× the input", row.growth, at_most=1.2 * SCALE)
        yield Figure(f"{tool}, peak memory", max(row.peaks), "GB", at_most=2)


def _row(tool: str, small: Parameters, large: Parameters, in_qgis: Callable[..., float]) -> Row:
    peaks = []

    def command(parameters: Parameters) -> float:
        words = [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]
        return seconds(lambda: peaks.append(with_peak_memory("yieldsat", tool, *words)[1]))

    def warm(run: Callable[[Parameters], float]) -> list[float]:
        return [_afresh(run, workload) for workload in (small, small, large)][1:]

    return Row(
        python=warm(lambda parameters: seconds(lambda: TOOLS[tool].run(parameters))),
        processing=warm(partial(in_qgis, tool)),
        command=[_afresh(command, workload) for workload in (small, large)],
        peaks=peaks,
    )


def _afresh(run: Callable[[Parameters], float], parameters: Parameters) -> float:
    with tempfile.TemporaryDirectory() as name:
        paths = {
            key: Path(name, Path(parameters[key]).name)
            for key in {"farm", "output"} & {*parameters}
        }
        if "farm" in paths and parameters["farm"].exists():
            shutil.copytree(parameters["farm"], paths["farm"])
        return run({**parameters, **paths})
