"""Ridge regression whose penalty is chosen on held-out groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...config import MAX_Z_SCORE

PENALTIES = (0.03, 0.3, 3.0)
MAX_ROWS = 50_000


@dataclass(frozen=True)
class Ridge:
    centre: Tensor
    scale: Tensor
    weights: Tensor
    bias: Tensor

    def __call__(self, table: Tensor) -> Tensor:
        """Predict each column of a (feature, row) table. A missing value counts as average."""
        return self.weights @ _standardise(table, self.centre, self.scale) + self.bias


def fit_ridge(
    table: Tensor, target: Tensor, masks: Tensor, penalties: Sequence[float] = PENALTIES
) -> tuple[Ridge, Tensor]:
    """Fit a model for each row of `masks`. Returns the first, and the predictions of all."""
    centre = table[:, :MAX_ROWS].nanmean(1).nan_to_num()
    spread = (table[:, :MAX_ROWS] - centre[:, None]).square().nanmean(1).sqrt().nan_to_num()
    scale = torch.where(spread > 1e-5 * (1 + centre.abs()), 1 / spread, 0)
    design = torch.cat([_standardise(table, centre, scale), torch.ones_like(target)[None]])
    # On the processor: Apple's M1 and M2 get a product wrong that sums 32,767 terms or more.
    both = torch.cat([design[:, :MAX_ROWS], target[None, :MAX_ROWS]]).cpu()
    whole = both @ both.T
    left_out = (both[:, ~rows[:MAX_ROWS]] for rows in masks.cpu())
    grams = torch.stack([whole - part @ part.T for part in left_out]).double()
    counts = grams[:, -2, -2, None, None].clamp(min=1)
    shrink = torch.eye(len(design), dtype=torch.float64)
    shrink[-1, -1] = 1e-6

    def solve(penalty: float) -> tuple[Tensor, Tensor]:
        factor = torch.linalg.cholesky(grams[:, :-1, :-1] + penalty * counts * shrink)
        weights = torch.cholesky_solve(grams[:, :-1, -1:], factor)[..., 0].float().to(table.device)
        return weights[0], weights @ design

    weights, predictions = min(
        map(solve, penalties), key=lambda fit: float(((fit[1] - target).square() * ~masks).sum())
    )
    return Ridge(centre, scale, weights[:-1], weights[-1]), predictions


def _standardise(table: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    z_scores = (table - centre[:, None]).mul_(scale[:, None])
    return z_scores.nan_to_num_().clamp_(-MAX_Z_SCORE, MAX_Z_SCORE)
