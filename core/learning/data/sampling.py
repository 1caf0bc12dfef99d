"""Pixels of a field with all that describes them, and a season's sample of labelled ones."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...common.scenes import Scenes
from ..features.edges import FieldShape, layout_of
from ..features.spectral import Curve, Signals
from .field_data import Observations, Tile, Weather
from .labelled_season import Example

SPECTRA = 256


@dataclass(frozen=True)
class Pixels:
    signals: Signals
    layout: Tensor  # (feature, pixel)
    static: dict[str, Tensor]  # (band, pixel)

    def select(self, chosen: Tensor | slice) -> "Pixels":
        static = {name: values[:, chosen] for name, values in self.static.items()}
        return Pixels(self.signals.select(chosen), self.layout[:, chosen], static)

    @classmethod
    def joined(cls, parts: Sequence["Pixels"]) -> "Pixels":
        return cls(
            Signals.joined([part.signals for part in parts]),
            torch.cat([part.layout for part in parts], 1),
            {name: torch.cat([part.static[name] for part in parts], 1) for name in parts[0].static},
        )


def described_tiles(field: Observations, curve: Curve) -> Iterator[tuple[Tile, Pixels]]:
    shape, device = FieldShape(field.mask), curve.means.device
    for tile in field.tiles():
        static = {
            name: torch.from_numpy(values[:, tile.core]).to(device)
            for name, values in tile.layers.static.items()
        }
        yield tile, Pixels(Signals.of(tile, curve), layout_of(tile, shape).to(device), static)


@dataclass(frozen=True)
class Sample:
    """Some of a season's labelled pixels, in random order."""

    example: Example
    pixels: Pixels
    yields: Tensor  # t/ha
    places: np.ndarray  # in the field's flattened rectangle
    weather: Weather | None
    position: tuple[float, float] | None
    spectra: np.ndarray  # (band, some clear pixels of any date)
    labelled: int  # how many pixels the whole map has
    mean: float  # of the whole map


def sample_of(
    example: Example, size: int, modalities: Collection[str], device: torch.device
) -> Sample | None:
    """None if the map is empty or all zero, or no labelled pixel was ever seen clear."""
    key = (size, *sorted(modalities), device)
    if key not in example.memo:
        example.memo.clear()
        example.memo[key] = _draw(example, size, modalities, device)
    return example.memo[key]


def _draw(
    example: Example, size: int, modalities: Collection[str], device: torch.device
) -> Sample | None:
    field, yields = example.load(modalities)
    labelled = np.flatnonzero(field.mask & np.isfinite(yields))
    curve = Curve.of(field, device)
    if not (yields.ravel()[labelled] > 0).any() or not len(curve.dates):
        return None
    random = np.random.default_rng(zlib.crc32(example.id.encode()))
    wanted = random.choice(labelled, min(size, len(labelled)), replace=False)
    parts, found = [], []
    for tile, pixels in described_tiles(field, curve):
        keep = np.isin(tile.places, wanted) & pixels.signals.clear.any(0).cpu().numpy()
        parts.append(pixels.select(torch.from_numpy(np.flatnonzero(keep)).to(device)))
        found.append(tile.places[keep])
    order = random.permutation(sum(map(len, found)))
    if not len(order):
        return None
    places = np.concatenate(found)[order]
    return Sample(
        example,
        Pixels.joined(parts).select(torch.from_numpy(order).to(device)),
        torch.from_numpy(yields.ravel()[places]).to(device),
        places,
        field.weather,
        field.position,
        _spectra(field.overview, random),
        len(labelled),
        float(yields.ravel()[labelled].mean()),
    )


def _spectra(overview: Scenes, random: np.random.Generator) -> np.ndarray:
    scenes, _, pixels = random.choice(np.argwhere(overview.clear), SPECTRA).T
    return overview.reflectance[scenes, :, 0, pixels].T
