from datetime import date, timedelta

import numpy as np
import pytest
from support.imagery import bihar_misses

from yieldsat.core.common.development import GreenCurve, UsualCurve, observed_seeding

HARVEST = date(2023, 8, 1)
DAYS = np.arange(-240, 0, 8)


def curve(late=0, height=0.6, days=DAYS):
    """A crop that is sown 140 days before `HARVEST` if it is not late."""
    shape = np.interp(days - late, [-130, -85, -45, -10], [0, 1, 1, 0])
    return GreenCurve(np.datetime64(HARVEST) + days, 0.2 + height * shape)


@pytest.fixture(scope="module")
def usual():
    return UsualCurve.fit([(curve(late), HARVEST) for late in (-15, 0, 15)])


def test_early_and_late_years_do_not_blur_the_usual_curve(usual):
    assert np.interp(DAYS, usual.days, usual.ndvi) == pytest.approx(curve().ndvi, abs=0.04)


@pytest.mark.parametrize("late", [-20, 0, 20])
@pytest.mark.parametrize("height", [0.4, 0.7])
@pytest.mark.parametrize("lead", [0, 50])
def test_a_delay_is_told_from_a_thin_crop(usual, late, height, lead):
    development = usual.compare(curve(late, height).until(HARVEST - timedelta(lead)), HARVEST)
    assert development.delay == pytest.approx(late, abs=3)
    assert development.misfit < 0.04


def test_bare_soil_says_nothing_of_a_delay(usual):
    assert abs(usual.compare(curve(20).until(HARVEST - timedelta(180)), HARVEST).delay) <= 1


@pytest.mark.parametrize("late", [-20, 0, 30])
def test_seeding_is_dated_from_the_end_of_a_long_fallow(late):
    assumed = HARVEST - timedelta(140)
    assert (observed_seeding(curve(late), assumed) - assumed).days == pytest.approx(late, abs=4)


def test_seeding_is_not_dated_without_an_emergence_that_was_seen():
    assumed, across_it = HARVEST - timedelta(140), (DAYS < -150) | (DAYS > -80)
    assert observed_seeding(curve(height=0), assumed) is None
    assert observed_seeding(curve(days=DAYS[across_it]), assumed) is None
    # A winter crop that shows only in spring.
    assert observed_seeding(curve(), HARVEST - timedelta(280)) is None


def test_real_seeding_dates_are_found_within_a_week(shared_data):
    assert np.median(bihar_misses(shared_data)) <= 7
