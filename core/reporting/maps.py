"""A raster drawn as a map, with colour bar, scale bar and north arrow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from ..common.colours import YIELD_RAMP, Ramp
from ..common.grid import Bounds, Grid
from ..common.pixel_statistics import colour_limits
from ..common.units import METRES
from .drawing import INCH, Box, Drawing
from .figures import INK, MUTED, SERIES, local_numbers, tick_text
from .language import short_number

# The share of the frame's height that is kept free below the map, for the scale bar.
FOOTER = 0.1
# Some PDF viewers blur an image with fewer pixels than this along its side.
SHARP_PIXELS = 500
SCALE_METRES = METRES | {"km": 1000.0, "mi": 5280 * METRES["ft"]}


@dataclass(frozen=True)
class Frame:
    """What surrounds a map. Its shapes are (x, y) in shares of its width and height."""

    shown: Bounds
    bar: tuple[tuple[float, ...], tuple[float, ...]]
    bar_label: tuple[float, float, str]
    arrow: tuple[np.ndarray, np.ndarray]
    arrow_label: tuple[float, float, str]


@cache
def colour_map(ramp: Ramp) -> Colormap:
    return LinearSegmentedColormap.from_list("", ramp).with_extremes(bad=(1, 1, 1, 0))


def draw_map(
    axes: Axes,
    values: np.ndarray,
    grid: Grid,
    label: str,
    *,
    colours: Ramp = YIELD_RAMP,
    limits: tuple[float, float] | None = None,
    outline: shapely.Geometry | None = None,
    feet: bool = False,
) -> Colorbar:
    """Draw `values` clipped to `outline`. The grid is in metres; `label` states the unit."""
    low, high = limits or colour_limits(values)
    west, south, east, north = grid.bounds
    image = axes.imshow(
        _enlarged(values),
        extent=(west, east, south, north),
        cmap=colour_map(colours),
        vmin=low,
        vmax=high,
        interpolation="none",
    )
    if outline is not None:
        border = PathPatch(path_of(outline), fill=False, edgecolor=INK, linewidth=0.7)
        image.set_clip_path(axes.add_artist(border))  # type: ignore[arg-type]
    frame_map(axes, grid.bounds, feet)
    axes.text(0, 1, label, transform=axes.transAxes, va="top", fontsize=8)
    return colour_bar(axes.inset_axes((0.88, FOOTER + 0.03, 0.03, 0.62)), image)


def colour_bar(axes: Axes, image: ScalarMappable) -> Colorbar:
    bar = axes.figure.colorbar(image, cax=axes, ticks=_scale_ticks(), format=local_numbers())
    axes.spines["outline"].set_visible(False)
    axes.tick_params(length=2, pad=2, labelsize=7.5)
    return bar


def add_map(
    drawing: Drawing,
    box: Box,
    values: np.ndarray,
    grid: Grid,
    *,
    colours: Ramp,
    limits: tuple[float, float],
    outline: shapely.Geometry,
    marks: Sequence[shapely.Geometry] = (),
    feet: bool = False,
) -> None:
    """As `draw_map`, on a drawing and without the colour bar. The `marks` are outlined."""
    frame = _frame(grid.bounds, box.width / INCH, box.height / INCH, feet)

    def rings(area: shapely.Geometry) -> list[np.ndarray]:
        parts = map(shapely.get_coordinates, shapely.get_parts(area.boundary))
        return [box.place(ring[:, 0], ring[:, 1], frame.shown) for ring in parts]

    west, south, east, north = grid.bounds
    corner, opposite = box.place((west, east), (north, south), frame.shown)
    low, high = limits
    rgb = colour_map(colours)((values - low) / (high - low), bytes=True)[..., :3]
    drawing.image(Box(*corner, *opposite - corner), _enlarged(rgb), border := rings(outline))
    drawing.lines(border, INK, 0.7)
    for mark in map(rings, marks):
        drawing.lines(mark, "white", 2.6)
        drawing.lines(mark, SERIES[3], 1.3)
    drawing.lines([box.place(*frame.bar)], INK, 0.9)
    drawing.area(box.place(*frame.arrow), INK)
    ((x, y),) = box.place(*frame.bar_label[:2])
    drawing.text(x, y, frame.bar_label[2])
    ((x, y),) = box.place(*frame.arrow_label[:2])
    drawing.text(x, y, frame.arrow_label[2], size=8, anchor="middle", bold=True)


def add_colour_bar(drawing: Drawing, box: Box, colours: Ramp, limits: tuple[float, float]) -> None:
    low, high = limits
    ticks = [tick for tick in _scale_ticks().tick_values(low, high) if low <= tick <= high]
    places = box.place(ticks, 0, (low, 0, high, 1))
    drawing.ramp(box, colours)
    drawing.lines([((x, y), (x, y + 2)) for x, y in places], MUTED, 0.8)
    for tick, (x, y) in zip(ticks, places, strict=True):
        drawing.text(x, y + 10, tick_text(tick), anchor="middle", colour=MUTED)


def path_of(outline: shapely.Geometry) -> Path:
    rings = shapely.get_parts(shapely.orient_polygons(outline).boundary)
    return Path.make_compound_path(*(Path(ring.coords, closed=True) for ring in rings))


def frame_map(axes: Axes, bounds: Bounds, feet: bool) -> None:
    """Fit `bounds`, in metres, beside the colour bar, and add the scale bar and north arrow."""
    box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    frame = _frame(bounds, box.width / axes.figure.dpi, box.height / axes.figure.dpi, feet)
    axes.set(xlim=frame.shown[::2], ylim=frame.shown[1::2])
    axes.set_axis_off()
    axes.plot(*frame.bar, transform=axes.transAxes, color=INK, linewidth=0.9)
    axes.text(*frame.bar_label, transform=axes.transAxes, fontsize=7.5)
    axes.fill(*frame.arrow, transform=axes.transAxes, color=INK, linewidth=0)
    axes.text(*frame.arrow_label, transform=axes.transAxes, ha="center", fontsize=8, weight="bold")


def _frame(bounds: Bounds, width: float, height: float, feet: bool) -> Frame:
    """`width` and `height` are in inches, as the north arrow has one size on every map."""
    west, south, east, north = bounds
    shape = height / width
    span = max((east - west) / 0.84, (north - south) / (0.92 - FOOTER) / shape)
    left = (west + east) / 2 - 0.42 * span
    bottom = (south + north) / 2 - (0.46 + FOOTER / 2) * span * shape
    small, large = ("ft", "mi") if feet else ("m", "km")
    unit = large if 0.3 * span >= SCALE_METRES[large] else small
    longest = 0.3 * span / SCALE_METRES[unit]
    power = 10 ** math.floor(math.log10(longest))
    length = max(step * power for step in (1, 2, 5) if step * power <= longest)
    start, end = 0.01, 0.01 + length * SCALE_METRES[unit] / span
    return Frame(
        shown=(left, bottom, left + span, bottom + span * shape),
        bar=((start, start, end, end), (0.045, 0.025, 0.025, 0.045)),
        bar_label=(end + 0.015, 0.02, f"{short_number(length)} {unit}"),
        arrow=(
            0.895 + np.array([0, 0.05, 0, -0.05]) / width,
            0.88 + np.array([0, -0.2, -0.15, -0.2]) / height,
        ),
        arrow_label=(0.895, 0.89, "N"),
    )


def _enlarged(pixels: np.ndarray) -> np.ndarray:
    zoom = max(SHARP_PIXELS // max(pixels.shape[:2]), 1)
    return pixels.repeat(zoom, axis=1).repeat(zoom, axis=0)


def _scale_ticks() -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 2.5, 5, 10])
