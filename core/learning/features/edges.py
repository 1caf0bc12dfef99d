"""Where a pixel lies in its field. Edges and headlands yield less than they look."""

import numpy as np
import torch
from torch import Tensor

from ..data.field_data import Tile
from .blur import blurred

REACH = 8
WIDTHS = (1.0, 2.0, 4.0)
PLACE = ("edge", "headland", "side", *(f"outside {width:g}" for width in WIDTHS))
SHAPE = ("size", "elongation")


def layout_of(tile: Tile, field_shape: "FieldShape") -> Tensor:
    """(`PLACE` then `SHAPE`, pixel) for the tile's core."""
    angles = field_shape.direction + np.arange(8) * np.pi / 4
    padded = np.pad(tile.mask, REACH)
    starts = np.flatnonzero(np.pad(tile.core, REACH))
    open_way = np.ones((len(angles), len(starts)), bool)
    room = np.zeros(open_way.shape, np.uint8)
    for length in range(1, REACH + 1):
        rows, columns = (np.rint(length * f(angles)).astype(int) for f in (np.sin, np.cos))
        open_way &= padded.ravel()[starts + (rows * padded.shape[1] + columns)[:, None]]
        room += open_way
    distances = np.stack([room.min(0), room[[0, 4]].min(0), room[[2, 6]].min(0)])
    inside = torch.from_numpy(tile.mask).float()
    outside = [1 - blurred(inside, width).numpy()[tile.core] for width in WIDTHS]
    constants = np.broadcast_to([[field_shape.size], [field_shape.elongation]], (2, len(starts)))
    return torch.from_numpy(np.vstack([np.exp(distances / -1.5), *outside, constants])).float()


def on_rim(layout: Tensor) -> Tensor:
    """The field's two outer rows of pixels."""
    return layout[0] > 0.5


class FieldShape:
    """A field is usually worked along its long axis, so its headlands lie at that axis's ends."""

    def __init__(self, mask: np.ndarray) -> None:
        rows, columns = mask.nonzero()
        spread, axes = np.linalg.eigh(np.cov(rows, columns, bias=True) + np.eye(2) / 12)
        self.direction = float(np.arctan2(*axes[:, 1]))
        self.size = float(np.log(len(rows)))
        self.elongation = float(np.log(spread[1] / spread[0]))
