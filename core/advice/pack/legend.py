"""The range and the classes of yield that a field's maps share, so that they can be compared."""

from collections.abc import Sequence
from itertools import pairwise

from matplotlib.ticker import MaxNLocator

from ...common.display_units import DisplayUnits
from ...common.pixel_statistics import colour_limits
from .field_summary import FieldSummary


def limits_of(summary: FieldSummary) -> tuple[float, float]:
    """The ends of the colour stretch, in t/ha."""
    return colour_limits(*(field_map.raster.first for field_map in summary.maps))


def class_breaks(summary: FieldSummary, most: int) -> list[float]:
    """Class limits in t/ha, placed at round numbers of the display unit."""
    factor = summary.maps[0].units.per_tonne_per_hectare
    low, high = (end * factor for end in limits_of(summary))
    ticks = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    return [float(tick / factor) for tick in ticks if low <= tick <= high]


def class_labels(breaks: Sequence[float], units: DisplayUnits) -> list[str]:
    texts = [f"{value * units.per_tonne_per_hectare:,.6g}" for value in breaks]
    return [f"below {texts[0]}", *map(" – ".join, pairwise(texts)), f"above {texts[-1]}"]
