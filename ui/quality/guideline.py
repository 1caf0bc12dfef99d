"""What each label means, after the guideline of the YieldSAT paper's appendix A.2.1."""

from qgis.PyQt.QtWidgets import QTextBrowser

from ...core.farm.season import LABELS
from ..theme import LABEL_COLOURS

MEANINGS = {
    "good": "Passes on all four counts.",
    "average": "Usable with care: a flaw shows, but it does not dominate the map.",
    "bad": "At least one flaw dominates the map. Training leaves it out.",
}
CRITERIA = {
    "Stripes": ("none, or faint", "visible in places", "the passes stand out"),
    "Coverage": ("whole field", "some gaps", "thin, or large parts missing"),
    "Variation": ("follows the land", "rather flat", "wide areas of one value"),
    "Jumps": ("gradual changes", "a few odd pixels", "spots unlike all around them"),
}


def guideline() -> QTextBrowser:
    names = {label: f"<b style='color: {LABEL_COLOURS[label]}'>{label}</b>" for label in LABELS}
    rows = [("", *names.values()), *((f"<b>{name}</b>", *row) for name, row in CRITERIA.items())]
    table = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    meanings = "<br>".join(f"{names[label]} &nbsp;{MEANINGS[label]}" for label in LABELS)
    page = QTextBrowser()
    page.setFrameShape(QTextBrowser.Shape.NoFrame)
    page.setHtml(
        "<p>Judge the measurement, not the crop: a poor harvest can be a good map.</p>"
        f"<table cellpadding='3' width='100%'>{table}</table><p>{meanings}</p>"
        "<p>If one spot spoils a sound map, exclude that area instead.</p>"
    )
    return page
