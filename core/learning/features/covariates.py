"""Weather, soil and terrain summarised in a few features, for `auto`'s residual corrections."""

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from ...common.covariates import SOIL_DEPTHS, SOIL_PROPERTIES, TERRAIN, WEATHER
from ..data.field_data import DailyWeather
from ..data.horizon import Horizon
from .pixels import PixelFeatures

WEATHER_EDGES = np.arange(-150, 1, 30)  # days from the expected harvest
MIN_DAYS = 10
STATIC_COUNTS = {"soil": 2 * len(SOIL_PROPERTIES), "terrain": 6}


def static_features(pixels: PixelFeatures, names: Collection[str]) -> Tensor:
    """(feature, pixel) for each of `names` in the order of `STATIC_COUNTS`; NaN where absent."""
    parts = [pixels.edges[:0]]
    for name, count in STATIC_COUNTS.items():
        if name in names and name in pixels.static:
            parts.append((_soil if name == "soil" else _terrain)(pixels.static[name]))
        elif name in names:
            parts.append(pixels.edges.new_full((count, pixels.edges.shape[1]), torch.nan))
    return torch.cat(parts)


def split_by_modality(static: Tensor, names: Collection[str]) -> dict[str, Tensor]:
    counts = {name: count for name, count in STATIC_COUNTS.items() if name in names}
    return dict(zip(counts, static.split(list(counts.values())), strict=True)) if counts else {}


def weather_features(weather: DailyWeather | None, horizon: Horizon) -> Tensor:
    """Each variable's mean in each month before the expected harvest; NaN where unknown."""
    features = np.full((len(WEATHER_EDGES) - 1, len(WEATHER)), np.nan, np.float32)
    if weather is not None:
        edges = np.maximum(WEATHER_EDGES + (horizon.end - weather.seeding).days, 0)
        for month, days in enumerate(np.split(weather.until(horizon.until), edges)[1:-1]):
            complete = days[np.isfinite(days).all(axis=1)]
            if len(complete) >= MIN_DAYS:
                features[month] = complete.mean(axis=0)
    return torch.from_numpy(features.ravel())


def _soil(bands: Tensor) -> Tensor:
    """Each property in the topsoil and in the subsoil."""
    return bands.view(2 * len(SOIL_PROPERTIES), len(SOIL_DEPTHS) // 2, -1).mean(1)


def _terrain(bands: Tensor) -> Tensor:
    band = dict(zip(TERRAIN, bands, strict=True))
    aspect = band.pop("aspect").deg2rad()
    return torch.stack([*band.values(), band["slope"] * aspect.sin(), band["slope"] * aspect.cos()])
