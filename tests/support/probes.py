"""Tools that show what a worker received, or misbehave on demand. Run, it serves them."""

import os
import subprocess
import sys
import time

from yieldsat.core import worker
from yieldsat.core.common import progress
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.files import atomic
from yieldsat.core.tools.catalogue import TOOLS
from yieldsat.core.tools.declaration import Kind, Parameter, Tool


class Probe(Tool):
    def implementation(self):
        return globals()[self.id]


def echo(**values):
    return values | {"pid": os.getpid(), "variables": dict(os.environ)}


def echo_services(**values):
    return echo(**values)


def misbehave(how, output):
    with atomic(output) as temporary:
        temporary.write_text("half")
        match how:
            case "stall":
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
                progress.warn(f"stalled {os.getpid()} {child.pid}")
                time.sleep(600)
            case "sleep":
                progress.warn("stalled")
                time.sleep(600)
            case "hold_the_interpreter":
                progress.warn(f"stalled {os.getpid()}")
                sum(range(10**11))
            case "die":
                print("last words", file=sys.stderr, flush=True)
                os._exit(3)
            case "refuse":
                raise InputError("Set `how` otherwise.")
            case "fail":
                raise KeyError("oops")
            case "chatter":
                for descriptor in (1, 2):
                    os.write(descriptor, b'{"type": "error"}\n\xff' * 20_000)
                progress.advance(0.5, "Halfway")
                progress.warn("Größe <b>")
    return {}


def _optional(name, kind, **details):
    return Parameter(name, kind, name.title(), "Help.", optional=True, **details)


def _probe(id, group, *parameters):
    return Probe(id=id, group=group, title=id, help="Help.", parameters=parameters, runs="")


PROBES = (
    _probe(
        "echo",
        "Farm",
        _optional("text", Kind.TEXT),
        _optional("years", Kind.INTEGER, multiple=True),
        _optional("number", Kind.NUMBER, maximum=100),
        _optional("flag", Kind.FLAG, default=True),
        _optional("day", Kind.DATE),
        _optional("crs", Kind.CRS),
        _optional("choice", Kind.CHOICE, choices=("0", "1000")),
        _optional("choices", Kind.CHOICE, choices=("good", "bad"), multiple=True),
        _optional("unit", Kind.CHOICE, choices=("t/ha", "bu/ac"), default="t/ha"),
        _optional("paths", Kind.FILE_OR_FOLDER, multiple=True),
        _optional("log", Kind.LOG),
        _optional("layer", Kind.LAYER),
        _optional("rasters", Kind.RASTER, multiple=True),
        _optional("farm", Kind.FARM),
    ),
    _probe("echo_services", "Imagery"),
    _probe("misbehave", "Farm", _optional("how", Kind.TEXT), _optional("output", Kind.NEW_FILE)),
)

if __name__ == "__main__":
    TOOLS.update({probe.id: probe for probe in PROBES})
    if sys.argv[1:]:
        from yieldsat.core.command import main

        sys.exit(main())
    worker.main()
