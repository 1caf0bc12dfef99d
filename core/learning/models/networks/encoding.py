"""Encoding a tile's data as the standardised tensors that a network reads."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from ....common.steps import choose_scenes, cloudy_pixels
from ...config import MAX_Z_SCORE
from ...data.field_data import FieldData, Tile
from ...data.horizon import Horizon
from ...data.training_set import TrainingSet
from .base import CHANNELS, STATIC, Batch


@dataclass(frozen=True)
class EncodedTile:
    """A tile's scenes on the network's time axis."""

    steps: np.ndarray  # of each scene, ascending
    days: Tensor  # (scene,): from the expected harvest
    series: Tensor  # (y, x, scene, channel)
    static: dict[str, Tensor]  # (y, x, channel)
    weather: Tensor | None  # (scene or day, channel)
    daily: bool

    def as_batch(self, wanted: np.ndarray, halo: int, device: torch.device) -> Batch:
        """The tile as one block."""
        slots = torch.from_numpy(self.steps - self.steps[0] + 1)

        def on_steps(values: Tensor) -> Tensor:
            spread = values.new_zeros(1, int(slots[-1]) + 1, *values.shape[1:])
            spread[0, slots] = values
            return spread.to(device)

        margins = (0, 0, *[halo] * 4)
        weather = self.weather
        if weather is not None:
            weather = weather[None].to(device) if self.daily else on_steps(weather)
        return Batch(
            F.pad(on_steps(self.series.permute(2, 0, 1, 3)), margins),
            int(self.steps[0]),
            on_steps(torch.ones(len(slots), dtype=torch.bool)),
            on_steps(self.days),
            {name: F.pad(part, margins)[None].to(device) for name, part in self.static.items()},
            weather,
            torch.zeros(1, dtype=torch.long, device=device),
            torch.from_numpy(wanted)[None].to(device),
        )


@dataclass(frozen=True)
class InputEncoder:
    modalities: tuple[str, ...]
    all_scenes: bool  # with daily weather; otherwise the paper's 24 steps
    moments: dict[str, Tensor]  # each modality's means and deviations in the training seasons

    @classmethod
    def fit(cls, train_set: TrainingSet) -> "InputEncoder":
        collected: dict[str, list] = {name: [] for name in ("sentinel2", *train_set.modalities)}
        for sample in train_set.samples:
            bands = sample.pixels.static
            static = {name: bands[name].T[:32].cpu().numpy() for name in bands}
            arrays = {
                "sentinel2": sample.spectra.T,
                "weather": sample.weather.daily if sample.weather else None,
                "coordinates": _on_sphere(*sample.position)[None] if sample.position else None,
            }
            for name, values in (arrays | static).items():
                if name in collected and values is not None:
                    collected[name].append(values)
        moments = {}
        for name, parts in collected.items():
            table = np.ma.masked_invalid(np.vstack([*parts, np.full(CHANNELS[name] - 1, np.nan)]))
            deviation = table.std(0).filled(0)
            both = [table.mean(0).filled(0), np.where(deviation > 1e-6, deviation, 1)]
            moments[name] = torch.from_numpy(np.array(both, np.float32))
        return cls(train_set.modalities, train_set.config.fusion == "feature", moments)

    def __call__(self, tile: Tile, horizon: Horizon) -> EncodedTile:
        field, scenes = tile.field, tile.rasters.scenes
        chosen, steps = self._choose(field, horizon)
        scenes = scenes.select(chosen)
        clear = torch.from_numpy(scenes.clear & tile.mask).permute(1, 2, 0)
        values = torch.from_numpy(scenes.reflectance).permute(2, 3, 0, 1)
        series = self._standardise("sentinel2", values, clear)
        static = {name: self._static(name, tile) for name in STATIC if name in self.modalities}
        days = torch.from_numpy((scenes.dates - np.datetime64(horizon.end)).astype(np.int64))
        weather = None
        if "weather" in self.modalities:
            weather = self._weather(field, horizon, scenes.dates)
        return EncodedTile(steps, days, series, static, weather, self.all_scenes)

    def _choose(self, field: FieldData, horizon: Horizon) -> tuple[np.ndarray, np.ndarray]:
        """The scenes to read, and their steps. All tiles of a field get the same."""
        overview = field.overview
        known = horizon.count_known(overview.dates)
        usable = np.flatnonzero(overview.clear[:known].any(axis=(1, 2)))
        if self.all_scenes:
            return usable, np.arange(len(usable))
        cloudy = cloudy_pixels(overview.scl[usable], np.ones(overview.scl.shape[1:], bool))
        # A season that runs past the last window ends there, so that no first scene is lost.
        last_day = np.datetime64(f"{horizon.end.year}-12-20")
        dates = np.clip(overview.dates[usable], last_day - 715, last_day)
        chosen = choose_scenes(dates, cloudy, horizon.end.year)
        return usable[chosen[chosen >= 0]], np.flatnonzero(chosen >= 0)

    def _static(self, name: str, tile: Tile) -> Tensor:
        values = np.full((CHANNELS[name] - 1, 1, 1), np.nan, np.float32)
        if name == "coordinates" and tile.field.position:
            values = _on_sphere(*tile.field.position)[:, None, None]
        planes = torch.from_numpy(tile.rasters.static.get(name, values))
        planes = planes.permute(1, 2, 0).expand(*tile.mask.shape, -1)
        observed = torch.from_numpy(tile.mask) & planes.isfinite().any(-1)
        return self._standardise(name, planes, observed)

    def _weather(self, field: FieldData, horizon: Horizon, dates: np.ndarray) -> Tensor:
        """Daily, or each scene's mean since the scene before."""
        values = torch.full((1, CHANNELS["weather"] - 1), torch.nan)
        if field.weather and len(known := field.weather.until(horizon.until)):
            values = torch.from_numpy(known)
        if not self.all_scenes:
            ends = (dates - np.datetime64(field.seeding)).astype(int) + 1
            values = torch.stack([values[a:b].nanmean(0) for a, b in pairwise([0, *ends])])
        return self._standardise("weather", values, values.isfinite().any(-1))

    def _standardise(self, name: str, values: Tensor, observed: Tensor) -> Tensor:
        mean, deviation = self.moments[name].cpu()
        result = torch.ones(*values.shape[:-1], values.shape[-1] + 1)
        z_scores = result[..., :-1].copy_(values).sub_(mean).div_(deviation)
        z_scores.nan_to_num_().clamp_(-MAX_Z_SCORE, MAX_Z_SCORE)
        return result.mul_(observed[..., None])


def _on_sphere(lon: float, lat: float) -> np.ndarray:
    east, north = np.radians([lon, lat])
    return np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
