from base64 import b64decode
from re import search

import matplotlib
import numpy as np
import pytest
from support.advice import pdf_text, warnings_given

from yieldsat.core.common.grid import Grid
from yieldsat.core.reporting.blocks import Details, Paragraph, Picture, Section, Table
from yieldsat.core.reporting.figures import new_figure
from yieldsat.core.reporting.maps import draw_map
from yieldsat.core.reporting.page import write_page
from yieldsat.core.reporting.pdf import write_pdf

NAME = "<script>$a_$ #b *c* Ωμέγα"


@pytest.fixture
def sections():
    with new_figure(3, 2) as figure:
        figure.subplots().bar([NAME], [1])
    rows = [[NAME, 1234.5, 2024], ["b", np.nan, None]]
    table = Table([NAME, "x", "y"], rows, groups=[("", 1), (NAME, 2)], highlighted={(0, 1)})
    return [Section(NAME, [Paragraph(NAME), Details(NAME, [table, Picture(figure, NAME)])])]


def test_text_stays_text_in_a_page(tmp_path, sections):
    write_page(tmp_path / "page.html", NAME, sections)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script>" not in page
    assert "<mark>1,234.50</mark>" in page
    assert "<td>2024</td>" in page
    assert "&lt;script&gt;$a_$" in b64decode(search('base64,([^"]+)', page)[1]).decode()
    assert matplotlib.rcParams["text.parse_math"]


def test_text_stays_text_in_a_pdf(tmp_path, sections):
    write_pdf(tmp_path / "page.pdf", "Title", [sections])
    assert pdf_text(tmp_path / "page.pdf").count(NAME) == 8


def test_a_character_that_no_font_has_is_reported(tmp_path):
    with warnings_given() as given:
        write_pdf(tmp_path / "page.pdf", "Unassigned \U0005aaaa", [])
    assert "Install a font" in given[0]


@pytest.mark.parametrize(("feet", "metres"), [(False, 1), (True, 0.3048)])
def test_the_scale_bar_is_as_long_as_it_says(feet, metres):
    with new_figure() as figure:
        axes = figure.subplots()
        draw_map(axes, np.ones((20, 90)), Grid("EPSG:32632", 0, 0, 90, 20), "t/ha", feet=feet)
        figure.draw_without_rendering()
    (bar,) = axes.lines
    drawn = np.ptp((bar.get_transform() - axes.transData).transform(bar.get_xydata())[:, 0])
    stated, _ = axes.texts[0].get_text().split()
    assert drawn == pytest.approx(float(stated.replace(",", "")) * metres)
