"""A ceiling on the yield of ground that is bare while the rest of its field is green.

A model has seen too little of such ground to learn it, and past maps know nothing of a new loss.
"""

from datetime import date

import numpy as np
from scipy import ndimage

from ...common.development import BARE_NDVI
from ...common.scenes import Scenes
from ..data.field_data import FieldData
from ..features.canopy_loss import shows_loss

# A scene shows the full canopy if this much of the field is clear, and the median NDVI reaches this
# value and this share of its peak. Later, a bare patch may merely have ripened first.
CLEAR_SHARE, CLOSED_NDVI, NEAR_PEAK = 0.8, 0.6, 0.9
# The greener of so many such scenes counts, so that one cloud does not.
VIEWS = 2
# Under this share of the field's green, yield is at most in proportion. Near Freising, pixels with
# 0.45 of their field's green yielded 0.46 of its mean, where the ceiling is 0.68.
THIN = 2 / 3


def yield_ceiling(data: FieldData, day: date) -> np.ndarray | None:
    """As a share of the field's mean, on its flattened grid. None if no ground is bare."""
    overview = data.overview
    seen = data.screened_overview[:, 0] & (overview.dates <= np.datetime64(day))[:, None]
    ndvi = np.sort(np.where(seen, _ndvi(overview)[:, 0], np.nan))  # NaN last
    counts = np.isfinite(ndvi).sum(1)
    shares = counts / seen.shape[1]
    if (partly := (shares >= 0.5) & (shares < CLEAR_SHARE)).any():  # The rest may have drowned.
        shares[partly] = _with_losses(overview, data.screened_overview)[partly, 0].mean(1)
    medians = np.where(shares >= CLEAR_SHARE, ndvi[np.arange(len(ndvi)), counts // 2], 0)
    views = np.flatnonzero(medians >= max(CLOSED_NDVI, NEAR_PEAK * medians.max(initial=0)))[-VIEWS:]
    if len(views) < VIEWS:
        return None
    ceiling = np.full(data.mask.size, np.inf)
    for tile in data.tiles():
        scenes = tile.rasters.scenes.select(views)
        green = (_ndvi(scenes) - BARE_NDVI) / (medians[views, None, None] - BARE_NDVI)
        green = green.max(0)
        if (thin := (green < THIN) & tile.mask).any():
            seen = tile.rasters.screened
            if not seen[views][:, thin].all():
                thin &= _with_losses(tile.rasters.scenes, seen)[views].all(0)
            # An edge pixel may be part road, so it counts only beside a thin inner one.
            thin &= ndimage.binary_dilation(thin & ndimage.binary_erosion(tile.mask))
            ceiling[tile.indices] = np.where(thin, green.clip(0) / THIN, np.inf)[tile.core]
    return ceiling if np.isfinite(ceiling).any() else None


def _with_losses(scenes: Scenes, screened: np.ndarray) -> np.ndarray:
    return screened | shows_loss(scenes, screened)


def _ndvi(scenes: Scenes) -> np.ndarray:
    return scenes.with_near_infrared().values("NDVI")
