"""Drawing a random sample of a season's labelled pixels, with their features."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch

from ..features.pixels import PixelFeatures, tile_features
from ..features.spectral import MeanCurve
from .field_data import DailyWeather
from .labelled_season import LabelledSeason

SPECTRA = 256


@dataclass(frozen=True)
class PixelSample:
    """The pixels are in random order, so any leading slice is a random sample too."""

    season: LabelledSeason
    pixels: PixelFeatures
    yields: torch.Tensor  # t/ha
    indices: np.ndarray  # in the field's flattened grid
    weather: DailyWeather | None
    position: tuple[float, float] | None
    spectra: np.ndarray  # (band, some clear pixels of any date)
    map_pixels: int  # labelled pixels in the whole yield map
    map_mean: float


def sample_pixels(
    season: LabelledSeason, size: int, modalities: Collection[str], device: torch.device
) -> PixelSample | None:
    """None if the map is empty or all zero, or no labelled pixel was ever seen clear."""
    key = (size, *sorted(modalities), device)
    if key not in season.sample_cache:
        season.sample_cache.clear()
        season.sample_cache[key] = _draw(season, size, modalities, device)
    return season.sample_cache[key]


def _draw(
    season: LabelledSeason, size: int, modalities: Collection[str], device: torch.device
) -> PixelSample | None:
    field, yields = season.load(modalities)
    labelled = np.flatnonzero(field.mask & np.isfinite(yields))
    curve = MeanCurve.of(field, device)
    if not (yields.ravel()[labelled] > 0).any() or not len(curve.dates):
        return None
    random = np.random.default_rng(zlib.crc32(season.id.encode()))
    wanted = random.choice(labelled, min(size, len(labelled)), replace=False)
    parts, kept = [], []
    for tile, pixels in tile_features(field, curve):
        keep = np.isin(tile.indices, wanted) & pixels.clear.any(0).cpu().numpy()
        parts.append(pixels.select(torch.from_numpy(np.flatnonzero(keep)).to(device)))
        kept.append(tile.indices[keep])
    order = random.permutation(sum(map(len, kept)))
    if not len(order):
        return None
    indices = np.concatenate(kept)[order]
    scenes, _, columns = random.choice(np.argwhere(field.overview.clear), SPECTRA).T
    return PixelSample(
        season,
        PixelFeatures.concatenate(parts).select(torch.from_numpy(order).to(device)),
        torch.from_numpy(yields.ravel()[indices]).to(device),
        indices,
        field.weather,
        field.position,
        field.overview.reflectance[scenes, :, 0, columns].T,
        len(labelled),
        float(yields.ravel()[labelled].mean()),
    )
