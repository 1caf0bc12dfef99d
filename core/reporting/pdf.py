"""A report as a PDF, set by Typst. The text reaches the template as data, never as markup."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import typst

from ..common import progress
from ..common.files import write_bytes
from .blocks import Block, Details, Picture, Section, Table
from .language import locale

PAPERS = {"A4": "a4", "letter": "us-letter"}


def write_pdf(
    path: Path,
    title: str,
    pages: Sequence[Sequence[Section]],
    *,
    subtitle: str = "",
    footer: str = "",
    paper: str = "A4",
    logo: str = "",
) -> None:
    """Write the sections, starting each group of `pages` on a new page. `logo` is an SVG."""
    document = {
        "title": title,
        "subtitle": subtitle,
        "footer": footer,
        "logo": logo,
        "language": locale().language,
        "paper": PAPERS[paper],
        "pages": [[_section(section) for section in page] for page in pages],
    }
    compiler = typst.Compiler(
        str(Path(__file__).with_name("pdf.typ")),
        font_paths=_fonts(),
        sys_inputs={"document": json.dumps(document)},
    )
    try:
        # PDF/A also refuses a character that no font can draw.
        content = compiler.compile(format="pdf", pdf_standards="a-2b")
    except typst.TypstError as error:
        content = compiler.compile(format="pdf")
        _fonts.cache_clear()  # A warm worker must find the font that the user installs now.
        progress.warn(
            f"{path.name} shows boxes for some characters. Install a font for their script, "
            f"such as Noto, and run again ({error.message})."
        )
    write_bytes(path, content)  # type: ignore[arg-type]
    _empty_cache()


def _empty_cache() -> None:
    """Typst keeps its last ten documents, at 1 MB a page, and has no call that drops them."""
    for _ in range(11):
        typst.compile(b"", font_paths=_fonts(), format="svg")


@cache
def _fonts() -> typst.Fonts:
    """The figures' font. The system's fonts supply the scripts that it lacks."""
    folder, names = Path(matplotlib.get_data_path(), "fonts", "ttf"), ("Sans", "Sans-Bold")
    return typst.Fonts(font_paths=[str(folder / f"DejaVu{name}.ttf") for name in names])


def _section(section: Section) -> dict[str, Any]:
    blocks = [_block(block) for block in section.blocks]
    return {"heading": section.heading, "subheading": section.subheading, "blocks": blocks}


def _block(block: Block) -> dict[str, Any]:
    content: dict[str, Any]
    match block:
        case Picture():
            content = {"svg": block.svg.decode(), "caption": block.caption}
        case Details():
            content = {"summary": block.summary, "blocks": list(map(_block, block.blocks))}
        case Table():
            content = asdict(block) | {"rows": block.cells, "highlighted": list(block.highlighted)}
        case _:
            content = asdict(block)
    return content | {"kind": type(block).__name__}
