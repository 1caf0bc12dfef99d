"""The parts of `auto` that keep it sound in a new place."""

import numpy as np
import pytest
import torch

from yieldsat.core.learning.models.auto.neighbours import fit_neighbours
from yieldsat.core.learning.models.auto.stacking import PixelGroups, Stacker, StackerInputs

SEASONS, PIXELS = 30, 50
FOLDS = np.arange(SEASONS) % 5
# Three hamlets 7 km apart, each of ten fields.
POSITIONS = [(11 + 0.1 * (field // 10), 48 + 0.001 * (field % 10)) for field in range(SEASONS)]


def test_neighbours_correct_only_their_own_place_and_year():
    errors = np.repeat([1.0, 0.0, -1.0], 10)
    neighbours, held_out = fit_neighbours(np.full(SEASONS, 2022), POSITIONS, errors, FOLDS)
    assert held_out == pytest.approx(errors, abs=0.3)
    assert neighbours(2022, (11, 48.0045)) == pytest.approx(1, abs=0.15)
    assert neighbours(2022, (11, 48.1)) == pytest.approx(0, abs=0.001)
    assert neighbours(2023, (11, 48.0045)) == 0


def test_a_fields_error_is_not_in_its_held_out_correction():
    errors, years = np.repeat([1.0, 0.0, -1.0], 10), np.full(SEASONS, 2022)
    before = fit_neighbours(years, POSITIONS, errors, FOLDS)[1]
    errors[0] += 1
    after = fit_neighbours(years, POSITIONS, errors, FOLDS)[1]
    assert after[0] == pytest.approx(before[0]) and after[1] > before[1]


def test_neighbours_that_mislead_are_not_used():
    errors = (-1.0) ** np.arange(SEASONS)
    assert fit_neighbours(np.full(SEASONS, 2022), POSITIONS, errors, FOLDS)[0] is None


def fitted(level_sign=1):
    """Yield follows chlorophyll, and the learners see its pattern at a contrast that varies."""
    random = torch.Generator().manual_seed(0)
    seasons = PixelGroups(torch.arange(SEASONS).repeat_interleave(PIXELS), SEASONS)
    chlorophyll = 0.1 * torch.randn(SEASONS, generator=random)[seasons.index]
    pattern = seasons.centred(torch.randn(1, SEASONS * PIXELS, generator=random))
    contrast = (0.5 * torch.randn(SEASONS, generator=random)).exp()[seasons.index]
    inputs = StackerInputs(seasons, (pattern * contrast).repeat(4, 1), chlorophyll, {}, None)
    target = level_sign * 10 * chlorophyll + pattern[0]
    return Stacker.fit(inputs, target, torch.from_numpy(FOLDS), torch.arange(SEASONS))[0], inputs


def test_the_level_follows_chlorophyll_but_never_downwards():
    assert fitted()[0].response == pytest.approx(10, rel=0.1)
    assert fitted(level_sign=-1)[0].response == 0


def test_a_pattern_of_unusual_contrast_is_damped():
    stacker, inputs = fitted()
    flat = torch.zeros_like(inputs.chlorophyll)
    usual, stark = (
        stacker(StackerInputs(inputs.seasons, factor * inputs.predictions, flat, {}, None)).std()
        for factor in (1, 9)
    )
    assert stark / usual == pytest.approx(3, rel=0.05)
