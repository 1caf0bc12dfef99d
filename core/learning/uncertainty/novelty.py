"""Novelty detection: how unlike the training data a pixel is.

Novelty is the distance to the nearest reference pixel of the crop. Its unit is the distance within
which 99% of the reference pixels find one of another field, so above 1 the model extrapolates.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.splits import group_numbers
from ..data.training_set import TrainingSet
from ..features.temporal import TemporalFeatures

REFERENCES = 256
CHANNELS = 5
USUAL_SHARE = 0.99


@dataclass(frozen=True)
class ReferencePixels:
    centre: Tensor  # (feature, 1)
    scale: Tensor
    references: Tensor  # (pixel, feature), standardised, as half floats
    reach: Tensor  # the unit of distance over the first 1, 2, ... features

    @classmethod
    def fit(cls, table: Tensor, fields: Tensor) -> "ReferencePixels":
        centre = table.nanmean(1, keepdim=True).nan_to_num()
        table = (table - centre).nan_to_num()
        scale = 1 / table.square().mean(1, keepdim=True).sqrt().clamp(min=1e-3)
        table = table * scale
        # A crop of only one field is measured against itself.
        other = fields[:, None] != fields
        other = other if other.any() else torch.ones_like(other).fill_diagonal_(False)
        squares = torch.where(other, 0.0, torch.inf)
        reach = [
            squares.add_((row[:, None] - row).square()).amin(1).sqrt().quantile(USUAL_SHARE)
            for row in table
        ]
        usual = torch.stack(reach).nan_to_num(1, 1).clamp(min=1e-3)
        return cls(centre, scale, table.T.half().contiguous(), usual)

    def __call__(self, table: Tensor) -> Tensor:
        """Early in a season the table has fewer features, and only those are compared."""
        known = len(table)
        standard = (table - self.centre[:known]).mul_(self.scale[:known]).nan_to_num_()
        references = self.references[:, :known].float()
        lengths = references.square().sum(1, keepdim=True)
        nearest = torch.addmm(lengths, references, standard, alpha=-2).amin(0)
        return (nearest + standard.square_().sum(0)).clamp_(min=0).sqrt_() / self.reach[known - 1]


@dataclass(frozen=True)
class NoveltyDetector:
    references: dict[str, dict[str, ReferencePixels]]  # by crop, then by modality

    @classmethod
    def fit(cls, train_set: TrainingSet, modalities: Collection[str]) -> "NoveltyDetector":
        references = {}
        for crop in train_set.scaler.averages:
            samples = [sample for sample in train_set.samples if sample.season.crop == crop]
            samples = samples[:: -(-len(samples) // REFERENCES)]
            numbers = group_numbers([sample.season for sample in samples], "field")
            tables, fields = defaultdict(list), defaultdict(list)
            for sample, number in zip(samples, numbers, strict=True):
                pixels = sample.pixels.select(slice(REFERENCES // len(samples)))
                temporal = TemporalFeatures.of(pixels, train_set.horizon(sample))
                for name, table in _tables(temporal).items():
                    tables[name].append(table)
                    fields[name].append(torch.full_like(table[0], number))
            references[crop] = {
                name: ReferencePixels.fit(torch.cat(tables[name], 1), torch.cat(fields[name]))
                for name in tables
                if name == "sentinel2" or name in modalities
            }
        return cls(references)

    def __call__(self, crop: str, temporal: TemporalFeatures) -> Tensor:
        known, tables = self.references[crop], _tables(temporal)
        return torch.stack([known[name](tables[name]) for name in known.keys() & tables]).amax(0)


def _tables(temporal: TemporalFeatures) -> dict[str, Tensor]:
    return {"sentinel2": temporal.values(CHANNELS), **temporal.pixels.static}
