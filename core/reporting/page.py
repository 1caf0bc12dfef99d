"""A report as one self-contained HTML file."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..common.files import write_bytes
from .blocks import Section


def write_page(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    template = environment.get_template("page.html")
    page = template.render(title=title, subtitle=subtitle, sections=sections)
    write_bytes(path, page.encode())
