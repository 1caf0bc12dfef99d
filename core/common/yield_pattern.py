"""A field's yield pattern from its season's imagery, with no trained model."""

import numpy as np

from .scenes import Scenes
from .smoothing import fill_gaps, gaussian_smooth

# The index, the window and the blur were chosen, and the slope fitted, on 31 cereal fields near
# Freising. The `advice` benchmark repeats all of that with each field held out.
INDEX = "NDMI"
WINDOW_DAYS = 90
BLUR_PIXELS = 1.0
SLOPE = 2.2  # relative yield per unit of the index

BARE_NDVI = 0.3
# Around a cloud, haze and shadow that no mask found look like a pattern.
MIN_CLEAR_SHARE = 0.8
MAX_DAYS_PER_SCENE = 30
# The linear fit has no data beyond these limits, and must not reach zero.
RELATIVE_LIMITS = (0.1, 1.9)
# No part of a field yields three times its mean: such a pixel is a fault of the log.
MAX_RELATIVE = 3.0


def normalised(values: np.ndarray) -> np.ndarray:
    """One season of one field as a share of its mean, which removes crop, year and unit."""
    capped = np.minimum(values, MAX_RELATIVE * np.median(values[values > 0]))
    return capped / np.nanmean(capped)


def relative_yield(scenes: Scenes, inside: np.ndarray) -> np.ndarray | None:
    """Yield as a share of the field's mean; None where no clear scene shows a green crop."""
    anomaly = canopy_anomaly(scenes, inside)
    if anomaly is None:
        return None
    relative = np.clip(1 + SLOPE * anomaly, *RELATIVE_LIMITS)
    return relative / relative[inside].mean()


def canopy_anomaly(
    scenes: Scenes,
    inside: np.ndarray,
    *,
    index: str = INDEX,
    window_days: int = WINDOW_DAYS,
    blur: float = BLUR_PIXELS,
) -> np.ndarray | None:
    """How far each pixel's index lay above the field's while the crop was green.

    Differences and not ratios: an index has no true zero, and NDMI even changes sign.
    """
    scenes = scenes.select(scenes.clear[:, inside].mean(axis=1) >= MIN_CLEAR_SHARE)
    clear = scenes.clear[:, inside]
    values = np.ma.masked_invalid(np.where(clear, scenes.values(index)[:, inside], np.nan))
    ndvi = np.ma.masked_invalid(np.where(clear, scenes.values("NDVI")[:, inside], np.nan))
    greenness = np.maximum(ndvi.mean(axis=1).filled(0) - BARE_NDVI, 0)
    greenness[values.count(axis=1) == 0] = 0
    if not greenness.any():
        return None
    days = (scenes.dates - scenes.dates[greenness > 0][-1]).astype(float)
    spans = np.minimum(np.gradient(days), MAX_DAYS_PER_SCENE) if len(days) > 1 else 1.0
    weights = greenness * spans * (days > -window_days)
    differences = values - values.mean(axis=1, keepdims=True)
    anomaly = np.full(inside.shape, np.nan)
    anomaly[inside] = np.ma.filled(np.ma.average(differences, axis=0, weights=weights), np.nan)
    anomaly = np.where(inside, fill_gaps(gaussian_smooth(anomaly, blur), inside), np.nan)
    return anomaly - anomaly[inside].mean()
