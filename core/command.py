"""The `yieldsat` command."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .common import progress
from .common.errors import YieldSatError
from .common.files import to_json
from .common.memory import collect_seldom
from .common.release import version
from .tools.catalogue import TOOLS, by_group
from .tools.declaration import Kind, Parameter, Tool

EXIT_INPUT_ERROR, EXIT_INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A pipe on Windows has a narrower code page.
    # Job schedulers stop a job with SIGTERM. Treat it as Ctrl+C, which removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    collect_seldom()
    # OpenBLAS's threads would spin for 2²⁸ cycles as it loads and after each call, on needed cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    words = sys.argv[1:] if arguments is None else arguments
    given = vars(_parser(words[:1]).parse_args(words))
    tool, as_json = given.pop("tool"), given.pop("json")
    try:
        with _progress_bar() as bar, progress.listening(_TerminalListener(tool, bar)):
            results = tool.run(given)
    except YieldSatError as error:
        print(f"Error: {tool.respell(str(error), _option)}", file=sys.stderr)
        return EXIT_INPUT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    if as_json:
        print(to_json(results))
    else:
        for name, value in results.items():
            if not isinstance(value, list | dict | None):
                print(f"{name}: {round(value, 4) if isinstance(value, float) else value}")
    return 0


@contextmanager
def _progress_bar() -> Iterator[Any]:
    """None in a script or a pipe, which is spared tqdm's import."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, bar_format=layout, leave=False) as bar:
        yield bar


class _TerminalListener(progress.Listener):
    def __init__(self, tool: Tool, bar: Any) -> None:
        self.tool, self.bar = tool, bar

    def advance(self, fraction: float, text: str) -> None:
        if self.bar is not None:
            self.bar.set_description_str(text, refresh=False)
            self.bar.update(fraction - self.bar.n)

    def info(self, text: str) -> None:
        write = print if self.bar is None else self.bar.write
        write(self.tool.respell(text, _option), file=sys.stderr)

    def warn(self, text: str) -> None:
        self.info(f"Warning: {text}")


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parser(first_word: Sequence[str] = ()) -> argparse.ArgumentParser:
    """If the first word names a tool, the parser knows only that one."""
    named = [TOOLS[word] for word in first_word if word in TOOLS]
    parser = argparse.ArgumentParser(
        "yieldsat",
        description="From harvester logs to yield maps and yield predictions.",
        epilog="\n\n".join(
            "\n".join([f"{group}:", *(f"  {tool.id:<20}{tool.title}" for tool in tools)])
            for group, tools in by_group(TOOLS.values()).items()
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version())
    commands = parser.add_subparsers(
        metavar="TOOL", required=True, help="one of those below; each has its own --help"
    )
    for tool in named or TOOLS.values():
        command = commands.add_parser(
            tool.id,
            aliases=[tool.id.replace("_", "-")] if "_" in tool.id else [],
            usage=_usage(tool),
            description=tool.respell(tool.help, _option),
            allow_abbrev=False,
        )
        command.set_defaults(tool=tool)
        advanced = command.add_argument_group("advanced options")
        for parameter in tool.parameters:
            section = advanced if parameter.advanced else command
            section.add_argument(_option(parameter.name), **_argument(tool, parameter))
        command.add_argument("--json", action="store_true", help="Print all results as JSON.")
    return parser


def _usage(tool: Tool) -> str:
    required = (parameter for parameter in tool.parameters if parameter.required)
    options = (f"{_option(parameter.name)} {_placeholder(parameter)}" for parameter in required)
    return " ".join(["%(prog)s", *options, "[OPTIONS]"])


def _placeholder(parameter: Parameter) -> str:
    return "PATH" if parameter.is_path else parameter.kind.name


def _argument(tool: Tool, parameter: Parameter) -> dict[str, Any]:
    text = tool.respell(parameter.full_help, _option)
    settings: dict[str, Any] = {"help": text.replace("%", "%%"), "required": parameter.required}
    if parameter.kind is Kind.FLAG:
        return settings | {"action": argparse.BooleanOptionalAction}
    if parameter.multiple:
        settings |= {"nargs": "+", "action": "extend"}
    return settings | {"metavar": _placeholder(parameter)}
