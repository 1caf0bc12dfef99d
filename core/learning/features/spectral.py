"""Each clear scene as the field's mean, and as every pixel's departure from it.

Interpolating the two apart keeps the outline of a cloud out of the map.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...common.scenes import BANDS, INDICES, REFLECTANCE_SCALE, Scenes
from ..data.field_data import Observations, Tile
from .blur import blurred

# A channel is a band's square root, or the normalised difference of two bands.
CHANNELS: dict[str, tuple[str, ...]] = {
    "NDVI": INDICES["NDVI"],
    "NDRE": ("B8A", "B05"),
    "NDMI": ("B8A", "B11"),
    "red-edge slope": ("B07", "B06"),
    "B08": ("B08",),
    "B11": ("B11",),
    "GNDVI": INDICES["GNDVI"],
    **{band: (band,) for band in ("B03", "B04", "B05", "B07", "B12")},
}
# Each neighbourhood's Gaussian width in pixels, and how many of the first channels it averages.
NEIGHBOURHOODS = {"near": (1.0, 6), "far": (3.0, 4)}

MIN_CLEAR_SHARE = 0.3
PIXELS_AT_ONCE = 50_000  # over several scenes; they then stay in the processor's cache
# No crop or soil is this bright in blue: it is snow or a cloud that the mask missed.
MAX_BLUE = 0.25 * REFLECTANCE_SCALE


@dataclass(frozen=True)
class Curve:
    """The field's mean in the scenes that show enough of it."""

    usable: np.ndarray  # which of all scenes those are
    dates: np.ndarray
    means: Tensor  # (scene, channel)

    @classmethod
    def of(cls, field: Observations, device: torch.device) -> "Curve":
        overview = field.overview
        usable = _clear(overview).mean(axis=(1, 2)) >= MIN_CLEAR_SHARE
        scenes = overview.select(usable)
        clear = torch.from_numpy(_clear(scenes)).to(device)[:, None]
        totals = (_channels(scenes, device) * clear).sum((2, 3))
        return cls(usable, scenes.dates, totals / clear.sum((2, 3)))


@dataclass(frozen=True)
class Signals:
    curve: Curve
    departures: Tensor  # (scene, channel then neighbourhood channel, pixel); 0 where hidden
    clear: Tensor  # (scene, pixel), 0 or 1

    @classmethod
    def of(cls, tile: Tile, curve: Curve) -> "Signals":
        device, scenes = curve.means.device, tile.layers.scenes
        core = torch.from_numpy(np.flatnonzero(tile.core)).to(device)
        counts = [len(CHANNELS), *(count for _, count in NEIGHBOURHOODS.values())]
        departures = torch.empty(len(curve.dates), sum(counts), len(core), device=device)
        seen = torch.empty(len(curve.dates), len(core), device=device)
        usable, at_once = np.flatnonzero(curve.usable), max(PIXELS_AT_ONCE // tile.mask.size, 1)
        for start in range(0, len(usable), at_once):
            some = slice(start, start + at_once)
            chosen = scenes.select(usable[some])
            clear = torch.from_numpy(_clear(chosen) & tile.mask).to(device, torch.float32)[:, None]
            departure = _channels(chosen, device).sub_(curve.means[some, :, None, None]).mul_(clear)
            own, *around = departures[some].split(counts, 1)
            own.copy_(_at(departure, core))
            seen[some] = _at(clear, core)[:, 0]
            for target, (width, count) in zip(around, NEIGHBOURHOODS.values(), strict=True):
                sums = _at(blurred(torch.cat([departure[:, :count], clear], 1), width), core)
                target.copy_(sums[:, :-1]).mul_(seen[some, None] / sums[:, -1:].clamp(min=1e-6))
        return cls(curve, departures, seen)

    def select(self, pixels: Tensor | slice) -> "Signals":
        return replace(self, departures=self.departures[..., pixels], clear=self.clear[:, pixels])

    @classmethod
    def joined(cls, parts: Sequence["Signals"]) -> "Signals":
        departures = torch.cat([part.departures for part in parts], -1)
        return cls(parts[0].curve, departures, torch.cat([part.clear for part in parts], -1))


def _at(planes: Tensor, pixels: Tensor) -> Tensor:
    return planes.flatten(2).gather(2, pixels.expand(*planes.shape[:2], -1))


def _clear(scenes: Scenes) -> np.ndarray:
    return scenes.clear & (scenes.reflectance[:, BANDS.index("B02")] < MAX_BLUE)


def _channels(scenes: Scenes, device: torch.device) -> Tensor:
    reflectance = torch.from_numpy(scenes.reflectance).to(device)
    needed = {band for bands in CHANNELS.values() for band in bands}
    band = {name: reflectance[:, BANDS.index(name)].float().clamp_(min=1) for name in needed}
    channels = []
    for names in CHANNELS.values():
        first, second = band[names[0]], band[names[-1]]
        if len(names) == 1:
            channels.append((first / REFLECTANCE_SCALE).sqrt_())
        else:
            channels.append((first - second).div_(first + second))
    return torch.stack(channels, 1)
