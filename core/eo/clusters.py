"""Groups of neighbouring seasons, which share searches and blocks of pixels."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry import shape

from ..farm.season import Season

MOST_SEASONS = 400
MOST_PIXELS = 3_000_000


def clusters_of(seasons: Sequence[Season], degrees: float) -> list[list[Season]]:
    """Split until each group spans at most `degrees` and fits in memory."""
    centres = shapely.get_coordinates([shape(season.boundary).centroid for season in seasons])
    pixels = np.array([season.grid.width * season.grid.height for season in seasons])

    def split(members: np.ndarray) -> list[np.ndarray]:
        extent = np.ptp(centres[members], axis=0)
        is_light = len(members) <= MOST_SEASONS and pixels[members].sum() <= MOST_PIXELS
        if len(members) == 1 or (is_light and extent.max() <= degrees):
            return [members]
        along = centres[members, extent.argmax()]
        order = np.argsort(along, kind="stable")
        # A wide gap cuts through no block; a cut near the middle keeps the groups few.
        before = np.arange(1, len(members))
        score = (np.diff(along[order]) + 1e-9) * np.sqrt(np.minimum(before, before[::-1]))
        first, second = np.split(members[order], [score.argmax() + 1])
        return split(first) + split(second)

    groups = split(np.arange(len(seasons))) if seasons else []
    return [[seasons[index] for index in np.sort(group)] for group in groups]
