import imagecodecs
import numpy as np
import pytest
import shapely
import typst
from matplotlib.colors import to_rgb

from yieldsat.core.common.grid import Grid
from yieldsat.core.reporting.drawing import Box, Drawing
from yieldsat.core.reporting.figures import SERIES, new_figure
from yieldsat.core.reporting.maps import add_colour_bar, add_map, frame_map

RED_TO_BLUE = ("#ff0000", "#0000ff")
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def pixels_of(drawing):
    """As Typst shows it, at one pixel for each point."""
    page = b"#set page(width: auto, height: auto, margin: 0pt)\n"
    page += b'#image(bytes(sys.inputs.svg), format: "svg", width: %dpt)'
    given = {"svg": drawing.svg.decode()}
    png = typst.compile(page % drawing.width, format="png", ppi=72, sys_inputs=given)
    return imagecodecs.png_decode(png)[..., :3]


def where(pixels, colour):
    """The rows and columns of a colour."""
    return np.nonzero(np.abs(pixels.astype(int) - colour).max(axis=2) < 30)


def test_a_map_has_north_up_keeps_its_holes_and_outlines_its_marks():
    grid = Grid("EPSG:32632", 0, 100, 10, 10)
    values = np.repeat([[9.0], [1.0]], 5, axis=0).repeat(10, axis=1)  # high in the north
    values[9, 0] = np.nan
    outline = shapely.box(*grid.bounds) - shapely.box(40, 60, 60, 80)
    drawing = Drawing(400, 400)
    given = {"outline": outline, "marks": [shapely.box(70, 10, 90, 30)]}
    add_map(drawing, Box(0, 0, 400, 400), values, grid, colours=RED_TO_BLUE, limits=(1, 9), **given)
    pixels = pixels_of(drawing)
    (blue_rows, columns), (red_rows, _) = where(pixels, BLUE), where(pixels, RED)
    left, top, metre = columns.min(), blue_rows.min(), np.ptp(columns) / 100

    def at(east, north):
        return tuple(pixels[round(top + (100 - north) * metre), round(left + east * metre)])

    assert blue_rows.max() < red_rows.min()
    assert [at(20, 70), at(50, 70), at(20, 20), at(5, 5)] == [BLUE, WHITE, RED, WHITE]
    rows, columns = where(pixels, 255 * np.array(to_rgb(SERIES[3])))
    assert (columns.mean() - left) / metre == pytest.approx(80, abs=10)
    assert 100 - (rows.mean() - top) / metre == pytest.approx(20, abs=10)


@pytest.mark.parametrize(
    ("metres", "feet", "label", "length"),
    [
        (2000, False, "500 m", 500),
        (40_000, False, "10 km", 10_000),
        (2000, True, "2,000 ft", 609.6),
        (40_000, True, "5 mi", 8046.72),
    ],
)
def test_a_scale_bar_is_as_long_as_it_says_in_a_fitting_unit(metres, feet, label, length):
    with new_figure() as figure:
        frame_map(axes := figure.add_subplot(), (0, 0, metres, 100), feet)
    assert axes.texts[0].get_text() == label
    assert np.ptp(axes.lines[0].get_xdata()) * np.ptp(axes.get_xlim()) == pytest.approx(length)


def test_a_colour_bar_labels_each_value_at_its_place():
    drawing = Drawing(200, 40)
    add_colour_bar(drawing, Box(0, 0, 200, 10), RED_TO_BLUE, (5, 15))
    drawing.text(0, 35, "<b> & \x01")
    assert b'<text x="20.00" y="20.00"' in drawing.svg.split(b">6</text>")[0][-150:]
    pixels = pixels_of(drawing)
    assert where(pixels, RED)[1].max() < 50 < 150 < where(pixels, BLUE)[1].min()
