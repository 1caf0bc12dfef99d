"""Training pixels as a few flat tensors on the device, from which a batch is one look-up each.

Every pixel is stored once. A canvas of pixel numbers, with the tiles laid end to end, finds its
neighbours; number 0 is the empty pixel beyond a field.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...data.horizon import Outlook
from ...data.sampling import Sample
from ...data.training_set import Lesson
from .base import Inputs
from .encoding import Encoder, Frames

MARGIN = 6  # around each tile on the canvas: half the largest block, and its halo
SCENE_DROPOUT = 0.2


@dataclass(frozen=True)
class Piece:
    """The field pixels of one tile."""

    frames: Frames  # with y and x as one axis of field pixels
    mask: np.ndarray
    targets: Tensor  # NaN where a pixel has no yield, was never clear, or is another tile's


def pieces_of(sample: Sample, lesson: Lesson, encoder: Encoder, kind: torch.dtype) -> list[Piece]:
    field, yields = sample.example.load(lesson.modalities)
    scores = lesson.scale.score(yields.ravel(), field.crop)
    pieces = []
    for tile in field.tiles():
        frames, inside = encoder(tile, Outlook.at_lead(lesson.end(sample), 0)), tile.mask
        series = frames.series[inside].to(kind)
        targets = torch.full((len(series),), torch.nan)
        targets[tile.core[inside]] = torch.from_numpy(scores[tile.places]).float()
        targets[~series[..., -1].any(1).bool()] = torch.nan
        static = {name: each[inside].to(kind) for name, each in frames.static.items()}
        packed = Frames(frames.steps, frames.days, series, static, frames.weather, frames.daily)
        pieces.append(Piece(packed, inside, targets))
    return pieces


class Store:
    def __init__(self, pieces: Sequence[Piece], device: torch.device) -> None:
        frames = [each.frames for each in pieces]
        self.skipped = min(int(each.steps[0]) for each in frames)
        self.daily = frames[0].daily

        def joined(parts: list[Tensor], empty: float = 0) -> Tensor:
            return torch.cat([parts[0].new_full((1, *parts[0].shape[1:]), empty), *parts]).to(
                device
            )

        self.series = joined([each.series.flatten(0, 1) for each in frames])
        self.static = {n: joined([each.static[n] for each in frames]) for n in frames[0].static}
        self.targets = joined([each.targets for each in pieces], torch.nan)
        sizes = torch.tensor([len(each.targets) for each in pieces])
        lengths = torch.tensor([len(each.steps) for each in frames]).repeat_interleave(sizes)
        self.first_row = joined([1 + lengths.cumsum(0) - lengths]).int()
        self.piece = joined([torch.repeat_interleave(sizes)])

        padded = [torch.from_numpy(np.pad(each.mask, MARGIN)) for each in pieces]
        inside = torch.cat([each.ravel() for each in padded])
        self.canvas = (inside.cumsum(0) * inside).int().to(device)
        self.place = joined([inside.nonzero()[:, 0]])
        self.width = torch.tensor([each.shape[1] for each in padded], device=device)
        self.labelled = self.targets.isfinite().nonzero()[:, 0]

        # Each piece's scene at each step, counted from 1.
        scene = torch.zeros(len(frames), max(e.steps[-1] for e in frames) - self.skipped + 2).long()
        for row, each in zip(scene, frames, strict=True):
            row[each.steps - self.skipped + 1] = torch.arange(1, len(each.steps) + 1)
        self.scene = scene.int().to(device)

        def on_steps(parts: list[Tensor]) -> Tensor:
            spread = [joined([part])[row] for part, row in zip(parts, scene, strict=True)]
            return torch.stack(spread)

        self.days = on_steps([each.days for each in frames])
        self.weather = None
        if weather := [each.weather for each in frames if each.weather is not None]:
            self.weather = (
                pad_sequence(weather, True).to(device) if self.daily else on_steps(weather)
            )

    def batches(
        self,
        pixels: int,
        block: int,
        halo: int,
        augmented: bool = False,
        share: float = 1.0,
        generator: torch.Generator | None = None,
    ) -> Iterator[tuple[Inputs, Tensor]]:
        """Blocks around random labelled pixels, which cover them about `share` times."""
        count = max(round(share * len(self.labelled) / block**2), 2)
        order = torch.randperm(max(len(self.labelled), 2), generator=generator)[:count] % len(
            self.labelled
        )
        centres = self.labelled[order.to(self.labelled.device)]
        for part in centres.tensor_split(max(count // max(pixels // block**2, 2), 1)):
            yield self._batch(part, block, halo, augmented)

    def _batch(
        self, centres: Tensor, block: int, halo: int, augmented: bool
    ) -> tuple[Inputs, Tensor]:
        device, piece, side = centres.device, self.piece[centres], block + 2 * halo
        offsets = torch.stack(torch.meshgrid(*[torch.arange(side) - side // 2] * 2, indexing="ij"))
        turned = torch.stack([offsets.rot90(turn, (1, 2)) for turn in range(4)]).to(device)
        turns = torch.randint(4 if augmented else 1, centres.shape).to(device)
        down, across = turned[turns].unbind(1)
        pixels = self.canvas[
            self.place[centres, None, None] + down * self.width[piece, None, None] + across
        ]

        scene = shown = self.scene[piece]
        if augmented:
            shown = scene * (torch.rand(scene.shape) >= SCENE_DROPOUT).to(device)
        # Whatever is missing gets a row below 0, and so the empty one.
        absent = -len(self.series)
        starts = torch.where(pixels > 0, self.first_row[pixels], absent)
        rows = starts[:, None] + torch.where(shown > 0, shown - 1, absent)[..., None, None]
        targets = self.targets[pixels[:, halo : side - halo, halo : side - halo]]
        seasons, season = piece.unique(return_inverse=True)
        inputs = Inputs(
            _rows(self.series, rows.clamp_(min=0)),
            self.skipped,
            scene > 0,
            self.days[piece],
            {name: _rows(table, pixels) for name, table in self.static.items()},
            None if self.weather is None else self.weather[seasons],
            season,
            targets.isfinite(),
        )
        return inputs, targets[inputs.wanted]


def _rows(table: Tensor, index: Tensor) -> Tensor:
    found = table.index_select(0, index.ravel()).unflatten(0, index.shape)
    return found if found.dtype == torch.bfloat16 else found.float()
