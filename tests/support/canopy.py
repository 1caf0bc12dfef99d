"""What may happen to a simulated or a real canopy, written into a season's scenes."""

import numpy as np
from scipy import ndimage
from support.learning import change_scenes

from yieldsat.core.common.scenes import SCL_CLOUD
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.simulation.imagery import CLOUD, SOIL, STRAW

SPECTRA = {
    "soil": SOIL,
    "wet soil": [percent / 2 for percent in SOIL],
    "straw": STRAW,
    "water": (4, 4.5, 6, 5.5, 5.5, 4, 4, 3.5, 3, 2, 1.2, 0.8),  # muddy
    "haze": CLOUD,
    "cloud": CLOUD,
    "shadow": [0] * len(SOIL),
}


def disc(season, radius=3.5):
    """Pixels around the point that lies deepest in the field."""
    depth = ndimage.distance_transform_edt(np.pad(field_mask(season), 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    rows, columns = np.indices(depth.shape)
    return np.hypot(rows - row, columns - column) <= radius


def cover(season, what, share, first, last="9999-01-01", where=True):
    """Mix a spectrum into the scenes of these days. Only a cloud shows in their classes."""

    def change(scenes):
        days = (scenes.dates >= np.datetime64(first)) & (scenes.dates <= np.datetime64(last))
        chosen = days[:, None, None] & where & scenes.reflectance.any(axis=1)
        mixed = (1 - share) * scenes.reflectance + share * 100 * np.c_[[SPECTRA[what]]].T[..., None]
        np.copyto(scenes.reflectance, mixed, "unsafe", chosen[:, None])
        scenes.scl[chosen & (what == "cloud")] = SCL_CLOUD

    change_scenes(season, change)
