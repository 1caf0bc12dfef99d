import numpy as np
import pytest
from scipy import stats

from yieldsat.core.advice.trials.mixed_model import MixedModel


def test_plots_with_subsamples_give_the_t_test_on_plot_means():
    random = np.random.default_rng(0)
    plot = np.repeat(np.arange(8), 10)
    treated = plot % 2
    values = 0.5 * treated + random.normal(size=8)[plot] + random.normal(0, 0.5, 80)
    kernels = [np.eye(80), np.equal.outer(plot, plot).astype(float)]
    model = MixedModel(values, np.column_stack([np.ones(80), treated]), kernels)
    found = model.estimate(np.array([0, 1]))
    means = values.reshape(8, 10).mean(axis=1)
    expected = stats.ttest_ind(means[1::2], means[::2]).confidence_interval(0.9)
    assert (found.lower, found.upper) == pytest.approx(tuple(expected), abs=1e-3)
    assert found.freedom == pytest.approx(6, abs=0.01)
