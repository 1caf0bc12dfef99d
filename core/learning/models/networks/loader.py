"""Some seasons as stores that fit the memory budget. Those that fit at once are read only once."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch

from ....common import progress
from ....common.steps import STEPS
from ...data.sampling import Sample
from ...data.training_set import Lesson
from ...devices import has_fast_bfloat16, map_on_cores
from .base import CHANNELS, STATIC
from .encoding import Encoder
from .shard import Store, pieces_of

INDEX_BYTES = 48  # a pixel's target, and its place on the canvas


class Feed:
    def __init__(self, samples: Sequence[Sample], lesson: Lesson, encoder: Encoder) -> None:
        self.samples, self.lesson, self.encoder = samples, lesson, encoder
        self.pixels = sum(each.labelled for each in samples)
        # While a store is being joined, its pieces take as much again.
        budget = lesson.recipe.memory * 1e9 / 2 * self.pixels / lesson.pixels
        self.shards = min(int(sum(map(self._bytes, samples)) / budget) + 1, len(samples))
        self._whole = self._store(samples) if self.shards == 1 else None

    def shuffled(self) -> Iterator[Store]:
        return self._stores(torch.randperm(len(self.samples)))

    def in_order(self) -> Iterator[Store]:
        return self._stores(torch.arange(len(self.samples)))

    def _stores(self, order: torch.Tensor) -> Iterator[Store]:
        for shard in order.tensor_split(self.shards):
            yield self._whole or self._store([self.samples[index] for index in shard])

    def _store(self, samples: Sequence[Sample]) -> Store:
        device = self.lesson.device
        kind = torch.bfloat16 if has_fast_bfloat16(device) else torch.float16
        read = partial(pieces_of, lesson=self.lesson, encoder=self.encoder, kind=kind)
        with progress.stage(0, 0):
            pieces = [
                each
                for own in map_on_cores(read, samples, "Reading pixels", device)
                for each in own
            ]
        return Store(pieces, device)

    def _bytes(self, sample: Sample) -> int:
        dates = sample.pixels.signals.curve.dates
        months = int((dates[-1] - dates[0]).astype(int)) // 30 + 2
        scenes = len(dates) if self.encoder.all_scenes else min(months, STEPS)
        static = sum(CHANNELS[name] for name in STATIC if name in self.encoder.modalities)
        return sample.labelled * (2 * (scenes * CHANNELS["sentinel2"] + static) + INDEX_BYTES)
