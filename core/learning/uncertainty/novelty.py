"""How unlike the training data a pixel is.

It is the distance to the nearest of some training pixels of its crop, as a multiple of the distance
within which 99% of those find a pixel of another field. Above 1, the model extrapolates.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.sampling import Pixels
from ..data.training_set import Lesson
from ..features.temporal import Timeline

REFERENCES = 256
CHANNELS = 5
USUAL_SHARE = 0.99


@dataclass(frozen=True)
class Cloud:
    centre: Tensor  # (feature, 1)
    scale: Tensor
    references: Tensor  # (pixel, feature), standardised, as half floats
    reach: Tensor  # the usual distance over the first 1, 2, ... features

    @classmethod
    def fit(cls, table: Tensor, grounds: Tensor) -> "Cloud":
        centre = table.nanmean(1, keepdim=True).nan_to_num()
        table = (table - centre).nan_to_num()
        scale = 1 / table.square().mean(1, keepdim=True).sqrt().clamp(min=1e-3)
        table = table * scale
        # A crop of only one field is measured against itself.
        other = grounds[:, None] != grounds
        other = other if other.any() else torch.ones_like(other).fill_diagonal_(False)
        squares = torch.where(other, 0.0, torch.inf)
        reach = [
            squares.add_((row[:, None] - row).square()).amin(1).sqrt().quantile(USUAL_SHARE)
            for row in table
        ]
        usual = torch.stack(reach).nan_to_num(1, 1).clamp(min=1e-3)
        return cls(centre, scale, table.T.half().contiguous(), usual)

    def __call__(self, table: Tensor) -> Tensor:
        """A table of fewer features, as early in a season, is compared on those."""
        known = len(table)
        standard = (table - self.centre[:known]).mul_(self.scale[:known]).nan_to_num_()
        references = self.references[:, :known].float()
        lengths = references.square().sum(1, keepdim=True)
        nearest = torch.addmm(lengths, references, standard, alpha=-2).amin(0)
        return (nearest + standard.square_().sum(0)).clamp_(min=0).sqrt_() / self.reach[known - 1]


@dataclass(frozen=True)
class Novelty:
    clouds: dict[str, dict[str, Cloud]]  # by crop, then by modality

    @classmethod
    def fit(cls, lesson: Lesson, modalities: Collection[str]) -> "Novelty":
        clouds = {}
        for crop in lesson.scale.averages:
            pairs = [pair for pair in lesson.visible(0) if pair[0].example.crop == crop]
            pairs = pairs[:: -(-len(pairs) // REFERENCES)]
            grounds = np.unique([each.example.field_id for each, _ in pairs], return_inverse=True)[
                1
            ]
            parts: dict[str, list[tuple[Tensor, Tensor]]] = {}
            for (sample, outlook), ground in zip(pairs, grounds, strict=True):
                pixels = sample.pixels.select(slice(REFERENCES // len(pairs)))
                for name, table in _tables(pixels, Timeline.of(pixels.signals, outlook)).items():
                    if name == "sentinel2" or name in modalities:
                        owners = torch.full_like(table[0], ground)
                        parts.setdefault(name, []).append((table, owners))
            clouds[crop] = {
                name: Cloud.fit(*(torch.cat(each, -1) for each in zip(*part, strict=True)))
                for name, part in parts.items()
            }
        return cls(clouds)

    @classmethod
    def restore(cls, clouds: dict[str, Any]) -> "Novelty":
        return cls(
            {
                crop: {name: Cloud(**each) for name, each in own.items()}
                for crop, own in clouds.items()
            }
        )

    def __call__(self, crop: str, pixels: Pixels, timeline: Timeline) -> Tensor:
        clouds, tables = self.clouds[crop], _tables(pixels, timeline)
        return torch.stack([clouds[name](tables[name]) for name in clouds.keys() & tables]).amax(0)


def _tables(pixels: Pixels, timeline: Timeline) -> dict[str, Tensor]:
    return {"sentinel2": timeline.values(CHANNELS).flatten(0, 1), **pixels.static}
