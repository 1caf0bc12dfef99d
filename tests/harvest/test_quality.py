"""Simulated maps, each with one defect of the paper's guideline."""

import numpy as np
import pytest
from scipy import ndimage

from yieldsat.core.harvest.quality import LIMITS, assess

FIELD = np.pad(np.ones((40, 50), bool), 2)
ROWS, COLUMNS = np.indices(FIELD.shape)


def sound_map(random):
    pattern = ndimage.gaussian_filter(random.standard_normal(FIELD.shape), 4)
    return 8 + pattern / pattern.std() + random.normal(0, 0.25, FIELD.shape)


def striped(values, random):
    angle = random.uniform(0, np.pi)
    across = ROWS * np.cos(angle) + COLUMNS * np.sin(angle)
    return values * (1 + 0.18 * np.sign(np.sin(2 * np.pi * across / 4)))


def sparse(values, random):
    return np.where(random.random(values.shape) < 0.5, np.nan, values)


def constant(values, _):
    return np.where(COLUMNS < 42, 8.0, values)


def speckled(values, random):
    specks = random.random(values.shape) < 0.05
    return np.where(specks, values * random.choice([0.3, 1.8], values.shape), values)


DEFECTS = {
    "stripe_freedom": striped,
    "coverage": sparse,
    "variability": constant,
    "smoothness": speckled,
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("measure", DEFECTS)
def test_each_defect_lowers_its_own_measure_and_fails_no_other(measure, seed):
    random = np.random.default_rng(seed)
    values = sound_map(random)
    assert assess(values, FIELD).suggestion == "good"
    spoilt = assess(DEFECTS[measure](values, random), FIELD)
    assert [name for name, value in spoilt.measures.items() if value < LIMITS[name][1]] == [measure]
    assert (spoilt.suggestion, len(spoilt.reasons)) == ("bad", 1)


def test_real_damage_is_no_defect():
    values = sound_map(np.random.default_rng(0))
    values[np.hypot(ROWS - 20, COLUMNS - 20) < 5] *= 0.3
    assert assess(values, FIELD).suggestion == "good"


def test_maps_too_small_or_empty_say_so():
    small = assess(np.full((4, 4), 8.0), np.ones((4, 4), bool))
    assert (small.suggestion, small.measures["smoothness"]) == ("average", None)
    assert "too small" in small.reasons[0]
    assert assess(np.full(FIELD.shape, np.nan), FIELD).suggestion == "bad"
