"""Training pixels as a few flat tensors on the device, from which a batch is one look-up each.

Every pixel is stored once. A canvas of pixel numbers, with the tiles laid end to end, finds its
neighbours; number 0 is the empty pixel beyond a field.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...data.sampling import PixelSample
from ...data.training_set import TrainingSet
from .base import Batch
from .encoding import EncodedTile, InputEncoder

MARGIN = 6  # around each tile on the canvas: half the largest block, and its halo
SCENE_DROPOUT = 0.2


@dataclass(frozen=True)
class PackedTile:
    """The field pixels of one tile."""

    encoded: EncodedTile  # with y and x as one axis of field pixels
    mask: np.ndarray
    targets: Tensor  # NaN where a pixel has no yield, was never clear, or is another tile's


def pack_tiles(
    sample: PixelSample, train_set: TrainingSet, encoder: InputEncoder, dtype: torch.dtype
) -> list[PackedTile]:
    field, yields = sample.season.load(train_set.modalities)
    normalised = train_set.scaler.transform(yields.ravel(), field.crop)
    tiles = []
    for tile in field.tiles():
        encoded, inside = encoder(tile, train_set.horizon(sample)), tile.mask
        series = encoded.series[inside].to(dtype)
        targets = torch.full((len(series),), torch.nan)
        targets[tile.core[inside]] = torch.from_numpy(normalised[tile.indices]).float()
        targets[~series[..., -1].any(1).bool()] = torch.nan
        static = {name: values[inside].to(dtype) for name, values in encoded.static.items()}
        tiles.append(PackedTile(replace(encoded, series=series, static=static), inside, targets))
    return tiles


class Shard:
    def __init__(self, tiles: Sequence[PackedTile], device: torch.device) -> None:
        encoded = [tile.encoded for tile in tiles]
        self.skipped = min(int(tile.steps[0]) for tile in encoded)

        def join(parts: list[Tensor], empty: float = 0) -> Tensor:
            empty_pixel = parts[0].new_full((1, *parts[0].shape[1:]), empty)
            return torch.cat([empty_pixel, *parts]).to(device)

        self.series = join([tile.series.flatten(0, 1) for tile in encoded])
        names = encoded[0].static
        self.static = {name: join([tile.static[name] for tile in encoded]) for name in names}
        self.targets = join([tile.targets for tile in tiles], torch.nan)
        sizes = torch.tensor([len(tile.targets) for tile in tiles])
        lengths = torch.tensor([len(tile.steps) for tile in encoded]).repeat_interleave(sizes)
        self.first_row = join([1 + lengths.cumsum(0) - lengths]).int()
        self.tile = join([torch.repeat_interleave(sizes)])

        padded = [torch.from_numpy(np.pad(tile.mask, MARGIN)) for tile in tiles]
        inside = torch.cat([mask.ravel() for mask in padded])
        self.canvas = (inside.cumsum(0) * inside).int().to(device)
        self.position = join([inside.nonzero()[:, 0]])
        self.width = torch.tensor([mask.shape[1] for mask in padded], device=device)
        self.labelled = self.targets.isfinite().nonzero()[:, 0]

        # Each tile's scene at each step, counted from 1.
        last_step = max(tile.steps[-1] for tile in encoded)
        scene = torch.zeros(len(encoded), last_step - self.skipped + 2).long()
        for row, tile in zip(scene, encoded, strict=True):
            row[tile.steps - self.skipped + 1] = torch.arange(1, len(tile.steps) + 1)
        self.scene = scene.int().to(device)

        def on_steps(parts: list[Tensor]) -> Tensor:
            return torch.stack([join([part])[row] for part, row in zip(parts, scene, strict=True)])

        self.days = on_steps([tile.days for tile in encoded])
        self.weather = None
        if weather := [tile.weather for tile in encoded if tile.weather is not None]:
            daily = encoded[0].daily
            self.weather = pad_sequence(weather, True).to(device) if daily else on_steps(weather)

    def batches(
        self,
        pixels: int,
        block: int,
        halo: int,
        augmented: bool = False,
        share: float = 1.0,
        generator: torch.Generator | None = None,
    ) -> Iterator[tuple[Batch, Tensor]]:
        """Blocks around random labelled pixels, which cover them about `share` times."""
        labelled = len(self.labelled)
        count = max(round(share * labelled / block**2), 2)
        order = torch.randperm(max(labelled, 2), generator=generator)[:count] % labelled
        centres = self.labelled[order.to(self.labelled.device)]
        for part in centres.tensor_split(max(count // max(pixels // block**2, 2), 1)):
            yield self._batch(part, block, halo, augmented)

    def _batch(self, centres: Tensor, block: int, halo: int, augment: bool) -> tuple[Batch, Tensor]:
        device, tile, side = centres.device, self.tile[centres], block + 2 * halo
        offsets = torch.stack(torch.meshgrid(*[torch.arange(side) - side // 2] * 2, indexing="ij"))
        rotated = torch.stack([offsets.rot90(rotation, (1, 2)) for rotation in range(4)]).to(device)
        rotations = torch.randint(4 if augment else 1, centres.shape).to(device)
        down, across = rotated[rotations].unbind(1)
        shifts = down * self.width[tile, None, None] + across
        pixels = self.canvas[self.position[centres, None, None] + shifts]

        scene = shown = self.scene[tile]
        if augment:
            shown = scene * (torch.rand(scene.shape) >= SCENE_DROPOUT).to(device)
        # Whatever is missing gets a row below 0, and so the empty one.
        absent = -len(self.series)
        starts = torch.where(pixels > 0, self.first_row[pixels], absent)
        rows = starts[:, None] + torch.where(shown > 0, shown - 1, absent)[..., None, None]
        targets = self.targets[pixels[:, halo : side - halo, halo : side - halo]]
        seasons, season = tile.unique(return_inverse=True)
        batch = Batch(
            _rows(self.series, rows.clamp_(min=0)),
            self.skipped,
            scene > 0,
            self.days[tile],
            {name: _rows(table, pixels) for name, table in self.static.items()},
            None if self.weather is None else self.weather[seasons],
            season,
            targets.isfinite(),
        )
        return batch, targets[batch.wanted]


def _rows(table: Tensor, index: Tensor) -> Tensor:
    rows = table.index_select(0, index.ravel()).unflatten(0, index.shape)
    return rows if rows.dtype == torch.bfloat16 else rows.float()
