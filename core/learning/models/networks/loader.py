"""Loading seasons in shards that fit the memory budget. A single shard is read only once."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress

import numpy as np
import torch

from ....common import progress
from ....common.steps import STEPS
from ...data.labelled_season import count_fields
from ...data.sampling import PixelSample
from ...data.splits import MIN_FIELDS, stratified_group_kfold
from ...data.training_set import TrainingSet
from ...devices import has_fast_bfloat16, map_on_cores
from .base import CHANNELS, STATIC
from .encoding import InputEncoder
from .shard import Shard, pack_tiles

VALIDATION_SHARE = 0.2
INDEX_BYTES = 48  # a pixel's target, and its position on the canvas


class ShardLoader:
    def __init__(
        self, samples: Sequence[PixelSample], train_set: TrainingSet, encoder: InputEncoder
    ) -> None:
        self.samples, self.train_set, self.encoder = samples, train_set, encoder
        self.pixels = sum(sample.map_pixels for sample in samples)
        # While a shard is being assembled, its tiles take as much memory again.
        budget = train_set.config.memory * 1e9 / 2 * self.pixels / train_set.pixels
        self.shards = min(int(sum(map(self._bytes, samples)) / budget) + 1, len(samples))
        self._whole = self._load(samples) if self.shards == 1 else None

    def shuffled(self) -> Iterator[Shard]:
        return self._shards(torch.randperm(len(self.samples)))

    def in_order(self) -> Iterator[Shard]:
        return self._shards(torch.arange(len(self.samples)))

    def _shards(self, order: torch.Tensor) -> Iterator[Shard]:
        for indices in order.tensor_split(self.shards):
            yield self._whole or self._load([self.samples[index] for index in indices])

    def _load(self, samples: Sequence[PixelSample]) -> Shard:
        device = self.train_set.device
        dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float16
        read = partial(pack_tiles, train_set=self.train_set, encoder=self.encoder, dtype=dtype)
        with progress.stage(0, 0):
            tiles = list(chain(*map_on_cores(read, samples, "Reading pixels", device)))
        return Shard(tiles, device)

    def _bytes(self, sample: PixelSample) -> int:
        dates = sample.pixels.curve.dates
        months = int((dates[-1] - dates[0]).astype(int)) // 30 + 2
        scenes = len(dates) if self.encoder.all_scenes else min(months, STEPS)
        static = sum(CHANNELS[name] for name in STATIC if name in self.encoder.modalities)
        return sample.map_pixels * (2 * (scenes * CHANNELS["sentinel2"] + static) + INDEX_BYTES)


def make_loaders(train_set: TrainingSet, encoder: InputEncoder) -> tuple[ShardLoader, ShardLoader]:
    train, validation = train_validation_split(train_set)
    return ShardLoader(train, train_set, encoder), ShardLoader(validation, train_set, encoder)


def train_validation_split(train_set: TrainingSet) -> tuple[list[PixelSample], list[PixelSample]]:
    """By field. A small farm gives up to half of its fields, so intervals can be calibrated."""
    folds = int(np.clip(count_fields(train_set.seasons) // MIN_FIELDS, 2, 1 / VALIDATION_SHARE))
    held = stratified_group_kfold(train_set.seasons, folds, train_set.config.seed) == folds - 1
    return list(compress(train_set.samples, ~held)), list(compress(train_set.samples, held))
