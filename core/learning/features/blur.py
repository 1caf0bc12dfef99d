"""A Gaussian blur as matrix products, since torch compiles a convolution anew for every shape."""

import math
from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor

TRUNCATE = 3  # sigmas
STRIP = 24  # pixels; far from its diagonal the matrix holds only zeros


def gaussian_blur(planes: Tensor, sigma: float) -> Tensor:
    """Over the last two axes, padded with zeros."""
    height, width = planes.shape[-2:]
    rows = planes.reshape(-1, width)
    # Joined afterwards, because Apple's GPU mis-writes a product into a strided `out=`.
    parts = [rows[:, span] @ weights.T for span, weights in _strips(width, sigma, planes.device)]
    across = torch.cat(parts, 1).view(-1, height, width)
    down = [weights @ across[:, span] for span, weights in _strips(height, sigma, planes.device)]
    return torch.cat(down, 1).view(planes.shape)


def _strips(side: int, sigma: float, device: torch.device) -> Iterator[tuple[slice, Tensor]]:
    reach = int(TRUNCATE * sigma)
    size = math.ceil(side / max(round(side / STRIP), 1))
    for start in range(0, side, size):
        span = slice(max(start - reach, 0), start + size + reach)
        yield span, _gaussian(side, sigma, device)[start : start + size, span]


@lru_cache(maxsize=512)
def _gaussian(side: int, sigma: float, device: torch.device) -> Tensor:
    distance = (torch.arange(side)[:, None] - torch.arange(side)) / sigma
    weights = torch.exp(-(distance**2) / 2) * (distance.abs() <= TRUNCATE)
    return (weights / (sigma * math.sqrt(2 * math.pi))).to(device)
