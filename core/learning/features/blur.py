"""Gaussian sums over neighbouring pixels.

They are matrix products, because torch compiles a convolution anew for every field's shape.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor

REACH = 3  # widths
STRIP = 24  # pixels; far from its diagonal the matrix holds only zeros


def blurred(planes: Tensor, width: float) -> Tensor:
    """Over the last two axes, with zeros beyond them."""
    height, breadth = planes.shape[-2:]
    rows = planes.reshape(-1, breadth)
    # Joined afterwards, because Apple's GPU mis-writes a product into a strided `out=`.
    parts = [rows[:, span] @ weights.T for span, weights in _strips(breadth, width, planes.device)]
    across = torch.cat(parts, 1).view(-1, height, breadth)
    down = [weights @ across[:, span] for span, weights in _strips(height, width, planes.device)]
    return torch.cat(down, 1).view(planes.shape)


def _strips(side: int, width: float, device: torch.device) -> Iterator[tuple[slice, Tensor]]:
    reach = int(REACH * width)
    size = math.ceil(side / max(round(side / STRIP), 1))
    for start in range(0, side, size):
        span = slice(max(start - reach, 0), start + size + reach)
        yield span, _gaussian(side, width, device)[start : start + size, span]


@lru_cache(maxsize=512)
def _gaussian(side: int, width: float, device: torch.device) -> Tensor:
    distance = (torch.arange(side)[:, None] - torch.arange(side)) / width
    weights = torch.exp(-(distance**2) / 2) * (distance.abs() <= REACH)
    return (weights / (width * math.sqrt(2 * math.pi))).to(device)
