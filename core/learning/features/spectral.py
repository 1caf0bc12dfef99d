"""Spectral features of each clear scene: the field's mean, and every pixel's anomaly from it.

Interpolating the two separately in time keeps the outline of a cloud out of the map.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...common.development import MIN_CLEAR_SHARE, GreenCurve
from ...common.scenes import BANDS, INDICES, NARROW_NIR_INDICES, REFLECTANCE_SCALE, Scenes
from ...common.screening import MAX_BLUE, screened_clear
from ..data.field_data import FieldData, Tile
from .blur import gaussian_blur

# A model stores the version that it was trained with. Version 1 had no screen for shadows and haze,
# and the normalised difference of B07 and B06 in the place of the red edge's position.
FEATURE_VERSION = 2
RED_EDGE = "red-edge position"
# A channel is a band's square root, the normalised difference of two bands, or the red edge's
# position. Model files and `metrics.json` hold feature importances under these keys.
CHANNELS: dict[str, tuple[str, ...]] = {
    "NDVI": INDICES["NDVI"],
    "NDRE": NARROW_NIR_INDICES["NDRE_B8A"],
    "NDMI": NARROW_NIR_INDICES["NDMI_B8A"],
    RED_EDGE: ("B04", "B05", "B06", "B07"),
    "B08": ("B08",),
    "B11": ("B11",),
    "GNDVI": INDICES["GNDVI"],
    **{band: (band,) for band in ("B03", "B04", "B05", "B07", "B12")},
}
# Each neighbourhood's Gaussian sigma in pixels, and how many of the first channels it averages.
NEIGHBOURHOODS = {"near": (1.0, 6), "far": (3.0, 4)}

MIN_RED_EDGE_RISE = 0.05 * REFLECTANCE_SCALE  # bare soil has no edge to locate
PIXELS_AT_ONCE = 50_000  # over several scenes; they then stay in the processor's cache


@dataclass(frozen=True)
class MeanCurve:
    """The field's mean in the scenes that show enough of it."""

    usable: np.ndarray  # marks those scenes among all
    dates: np.ndarray
    means: Tensor  # (scene, channel)
    version: int  # of the features

    @classmethod
    def of(
        cls, field: FieldData, device: torch.device, version: int = FEATURE_VERSION
    ) -> "MeanCurve":
        scenes, seen = _prepared(field.overview, version)
        usable = seen.mean(axis=(1, 2)) >= MIN_CLEAR_SHARE
        scenes, clear = scenes.select(usable), torch.from_numpy(seen[usable]).to(device)[:, None]
        totals = (_channels(scenes, device, version) * clear).sum((2, 3))
        return cls(usable, scenes.dates, totals / clear.sum((2, 3)), version)

    @property
    def green(self) -> GreenCurve:
        means = self.means.cpu().numpy()
        return GreenCurve(self.dates, means[:, list(CHANNELS).index("NDVI")], means)


def spectral_anomalies(tile: Tile, curve: MeanCurve) -> tuple[Tensor, Tensor]:
    """The `anomalies` and the `clear` mask of `PixelFeatures`, for the tile's core."""
    device = curve.means.device
    core = torch.from_numpy(np.flatnonzero(tile.core)).to(device)
    counts = [len(CHANNELS), *(count for _, count in NEIGHBOURHOODS.values())]
    anomalies = torch.empty(len(curve.dates), sum(counts), len(core), device=device)
    seen = torch.empty(len(curve.dates), len(core), device=device)
    usable, at_once = np.flatnonzero(curve.usable), max(PIXELS_AT_ONCE // tile.mask.size, 1)
    all_scenes, all_clear = _prepared(tile.rasters.scenes, curve.version)
    for start in range(0, len(usable), at_once):
        chunk = slice(start, start + at_once)
        scenes = all_scenes.select(usable[chunk])
        inside = all_clear[usable[chunk]] & tile.mask
        clear = torch.from_numpy(inside).to(device, torch.float32)[:, None]
        anomaly = _channels(scenes, device, curve.version)
        anomaly.sub_(curve.means[chunk, :, None, None]).mul_(clear)
        unsmoothed, *smoothed = anomalies[chunk].split(counts, 1)
        unsmoothed.copy_(_gather(anomaly, core))
        seen[chunk] = _gather(clear, core)[:, 0]
        for target, (sigma, count) in zip(smoothed, NEIGHBOURHOODS.values(), strict=True):
            sums = _gather(gaussian_blur(torch.cat([anomaly[:, :count], clear], 1), sigma), core)
            target.copy_(sums[:, :-1]).mul_(seen[chunk, None] / sums[:, -1:].clamp(min=1e-6))
    return anomalies, seen


def _gather(planes: Tensor, pixels: Tensor) -> Tensor:
    return planes.flatten(2).gather(2, pixels.expand(*planes.shape[:2], -1))


def _prepared(scenes: Scenes, version: int) -> tuple[Scenes, np.ndarray]:
    """The scenes as the model reads them, and their clear pixels."""
    if version > 1:
        scenes = scenes.with_near_infrared()
        return scenes, screened_clear(scenes)
    return scenes, scenes.clear & (scenes.reflectance[:, BANDS.index("B02")] < MAX_BLUE)


def _channels(scenes: Scenes, device: torch.device, version: int) -> Tensor:
    reflectance = torch.from_numpy(scenes.reflectance).to(device)
    needed = {band for bands in CHANNELS.values() for band in bands}
    band = {name: reflectance[:, BANDS.index(name)].float().clamp_(min=1) for name in needed}
    channels = []
    for names in (CHANNELS if version > 1 else CHANNELS | {RED_EDGE: ("B07", "B06")}).values():
        first, second = band[names[0]], band[names[-1]]
        if len(names) == 1:
            channels.append((first / REFLECTANCE_SCALE).sqrt_())
        elif len(names) == 2:
            channels.append((first - second).div_(first + second))
        else:
            channels.append(_red_edge_position(*(band[name] for name in names)))
    return torch.stack(channels, 1)


def _red_edge_position(red: Tensor, lower: Tensor, upper: Tensor, infrared: Tensor) -> Tensor:
    """Where reflectance is halfway from red to infrared, from 0 at 705 nm to 1 at 740 nm.

    It follows the canopy's chlorophyll long after NDVI has saturated.
    """
    rise = (upper - lower).clamp_(min=MIN_RED_EDGE_RISE)
    return (red + infrared).div_(2).sub_(lower).div_(rise).clamp_(0, 1)
