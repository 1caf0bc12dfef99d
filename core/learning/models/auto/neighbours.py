"""Correcting a field's level by the errors on nearby fields of the same year: simple kriging.

Neighbours share rain, management and the combine's calibration, which no imagery shows. The
correction fades with distance, so it never reaches another place or year.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

# Adjacent fields are taken to share half the variance of their errors, and less over this distance.
RANGE_KM, EARTH_RADIUS_KM = 1.0, 6371.0
# A few fields cannot prove that, so it is given up only if held-out errors grow by this factor.
MAX_HARM = 1.05

Position = tuple[float, float]  # lon, lat


@dataclass(frozen=True)
class Neighbours:
    years: Tensor
    points: Tensor  # (season, 3), km from the Earth's centre
    weights: Tensor

    def __call__(self, year: int, position: Position) -> float:
        same_year = self.years == year
        points, weights = (part[same_year].cpu().numpy() for part in (self.points, self.weights))
        return float(_correlation(_points([position]), points)[0] @ weights)


def fit_neighbours(
    years: np.ndarray, positions: Sequence[Position], errors: np.ndarray, folds: np.ndarray
) -> tuple[Neighbours | None, np.ndarray]:
    """The correction, unless it does harm, and its out-of-fold value for each season."""
    points = _points(positions)
    weights, held_out = np.zeros_like(errors), np.zeros_like(errors)
    for year in np.unique(years):
        rows = np.flatnonzero(years == year)
        precision = np.linalg.inv(_correlation(points[rows], points[rows]) + np.eye(len(rows)))
        weights[rows] = precision @ errors[rows]
        for fold in np.unique(folds[rows]):
            # The error that kriging from the other folds leaves, without a new inverse.
            in_fold = folds[rows] == fold
            rest = np.linalg.solve(precision[np.ix_(in_fold, in_fold)], weights[rows[in_fold]])
            held_out[rows[in_fold]] = errors[rows[in_fold]] - rest
    if np.linalg.norm(errors - held_out) > MAX_HARM * np.linalg.norm(errors):
        return None, np.zeros_like(errors)
    return Neighbours(*map(torch.from_numpy, (years, points, weights))), held_out


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(first, second) / RANGE_KM)


def _points(positions: Sequence[Position]) -> np.ndarray:
    east, north = np.radians(positions).T
    directions = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return (EARTH_RADIUS_KM * np.stack(directions, 1)).astype(np.float32)
