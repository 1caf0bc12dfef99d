"""The base class of the networks, the batches that they read, and their training schedules."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from ....common.covariates import SOIL, TERRAIN, WEATHER
from ....common.scenes import BANDS
from ...config import ModelConfig

# Channels are z-scores, then a flag: 1 where observed. Whatever is missing is 0 throughout.
CHANNELS = {
    "sentinel2": len(BANDS) + 1,
    "weather": len(WEATHER) + 1,
    "soil": len(SOIL) + 1,
    "terrain": len(TERRAIN) + 1,
    "coordinates": 3 + 1,
}
STATIC = ("soil", "terrain", "coordinates")


@dataclass(frozen=True)
class Batch:
    """Blocks of pixels. `series` and `static` have the network's halo around each block.

    Step 0 is empty, and stands for the `skipped` steps before any block's first scene. Steps after
    the last scene of all blocks are left off.
    """

    series: Tensor  # (block, step, y, x, channel)
    skipped: int
    dated: Tensor  # (block, step): has a scene
    days: Tensor  # (block, step): from the expected harvest
    static: dict[str, Tensor]  # (block, y, x, channel)
    weather: Tensor | None  # (season, step or day, channel)
    season: Tensor  # (block,): its row of `weather`
    wanted: Tensor  # (block, y, x): the pixels to predict

    @property
    def block_of(self) -> Tensor:
        """The block of each wanted pixel."""
        return self.wanted.nonzero()[:, 0]

    def pick(self, blocks: Tensor) -> Tensor:
        """(block, y, x, ...) to (wanted pixel, ...)."""
        if self.wanted.shape[1:] == (1, 1) and not self.wanted.logical_not().any():
            return blocks[:, 0, 0]
        return blocks[self.wanted]


def last_true(flags: Tensor) -> Tensor:
    """The index of the last true value in each row, or 0."""
    return (flags * torch.arange(flags.shape[1], device=flags.device)).amax(1)


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_size: int  # pixels
    patience: int
    augmented: bool  # rotates blocks, drops scenes, and lowers the rate on a plateau


PLAIN = Schedule(0.001, 1024, 8, augmented=False)
AUGMENTED = Schedule(0.006, 2048, 10, augmented=True)


class Regressor(nn.Module):
    """`forward` returns (output, wanted pixel): normalised yield, then any modality weights."""

    schedule: ClassVar[Schedule] = PLAIN
    halo: ClassVar[int] = 0
    # The side of a training block. Above 1, pixels exchange state, so a tile is predicted whole.
    block: ClassVar[int] = 1

    def __init__(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        super().__init__()
        self.modalities = modalities
        self.static = [name for name in STATIC if name in modalities]
        self.build(config, modalities)

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        """Create the layers. Model files store their weights under the attributes' names."""
        raise NotImplementedError
