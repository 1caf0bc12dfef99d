"""The pack's PDF: a cover, an overview, a page for each field, and the annexes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ...common import progress
from ...common.colours import Ramp
from ...reporting.blocks import Bullets, Section
from ...reporting.language import day_text, is_english, joined, tr
from ...reporting.pdf import write_pdf
from ...reporting.units import span_of_years
from .cover import cover_sections
from .field_page import field_section
from .field_summary import FieldSummary, by_field, credits_of
from .overview import note_section, said_of_all, total_sections

# Inches that a page has beyond those of a letter page, which the layouts are measured for.
SPARE_HEIGHT = {"A4": 1.0, "letter": 0.0}


@dataclass(frozen=True, kw_only=True)
class Style:
    client: str
    author: str
    comment: str
    logo: str  # SVG
    paper: str
    ramp: Ramp


def write_document(
    path: Path,
    summaries: Sequence[FieldSummary],
    style: Style,
    urgent: Sequence[Section],
    annexes: Sequence[Section],
) -> None:
    """The `urgent` sections open the overview, and each of the `annexes` gets a page."""
    fields = by_field(summaries)
    said = said_of_all(summaries) if len(fields) > 1 else []
    credits = credits_of(summaries)
    credits += [] if is_english() else [tr("The texts of this report are model-translated.")]
    sources = [Section(tr("Data sources"), [Bullets(credits)])] if credits else []
    spare = SPARE_HEIGHT[style.paper]
    if len(fields) == 1:  # There is nothing to add up.
        pages = [[*cover_sections(fields, style.comment, spare - 2.0), *urgent, *sources]]
    else:
        notes = filter(None, [note_section(summaries, said)])
        overview = [*urgent, *total_sections(summaries), *notes, *sources]
        pages = [cover_sections(fields, style.comment, spare), overview]
    for seasons in progress.track(fields, "Drawing the pages"):
        pages.append([field_section(seasons, said, style.ramp, spare)])
    pages += [[section] for section in annexes]
    span = span_of_years(summary.year_name for summary in summaries)
    title = tr("Yield report {years}", years=span).strip()
    author = style.author and tr("Prepared by {author}", author=style.author)
    write_pdf(
        path,
        title,
        pages,
        subtitle=joined(style.client, author, day_text(date.today())),
        footer=joined(title, style.client, style.author),
        paper=style.paper,
        logo=style.logo,
    )
