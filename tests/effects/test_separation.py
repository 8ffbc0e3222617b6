"""A predictor that orders the survival times gives a hazard ratio of 0 or infinity."""

import numpy as np
import pytest
from scipy.optimize import brentq
from statsmodels.duration.hazard_regression import PHReg

import givenz
from givenz.errors import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error")


def simulate_ordered_groups(n, time_count):
    """Return times that all end earlier in the first third of the rows, and that group's mask."""
    rng, is_early = np.random.default_rng(0), np.arange(n) < n / 3
    time = rng.integers(1, time_count + 1, n) + np.where(is_early, 0, time_count)
    return givenz.Survival(time, rng.random(n) < 0.8), is_early


@pytest.mark.parametrize("n", [60, 1_500])
@pytest.mark.parametrize("time_count", [1, 3, 10**6])
def test_separated_times_give_profile_likelihood_limit(n, time_count):
    survival, is_early = simulate_ordered_groups(n, time_count)
    description = givenz.describe(survival, is_early)
    (ratio,) = description.effects
    assert (ratio.estimate, ratio.high, ratio.crude, ratio.separated) == (*[np.inf] * 3, True)
    model = PHReg(survival.time, 1.0 * is_early[:, None], survival.event, ties="efron")
    target = model.loglike([25.0]) - np.log(40)
    expected = np.exp(brentq(lambda theta: model.loglike([theta]) - target, 0, 20))
    # The limit is scaled by an estimated design effect of at least 1.
    assert expected / 2 < ratio.low < expected * 1.01
    for band in description.figure.lines.values():
        assert (np.diff([0 * band.low, band.low, band.estimate, band.high], axis=0) > -1e-9).all()


def test_separation_is_detected_given_controls():
    survival, is_early = simulate_ordered_groups(300, 2)
    z = np.random.default_rng(1).normal(size=(300, 2))
    (ratio,) = givenz.describe(survival, ~is_early, z).effects
    assert (ratio.estimate, ratio.low, ratio.separated) == (0, 0, True)
    assert 0 < ratio.high < 0.05


def test_separated_level_does_not_widen_other_contrasts():
    survival, is_early = simulate_ordered_groups(600, 3)
    level = np.where(is_early, "b", np.where(np.arange(600) % 2, "a", "c"))
    separated, other = givenz.describe(survival, level).effects
    rows = np.flatnonzero(~is_early)
    (expected,) = givenz.describe(survival.take(rows), level[rows]).effects
    assert (separated.separated, other.separated) == (True, False)
    assert (other.low, other.high) == pytest.approx((expected.low, expected.high), rel=0.02)


@pytest.mark.parametrize("n", [60, 3_000])
def test_ratio_for_time_as_its_own_predictor_is_withheld(n):
    time = np.arange(1.0, n + 1)
    with pytest.warns(ConvergenceWarning):
        (ratio,) = givenz.describe(givenz.Survival(time, np.ones(n)), time, brief=True).effects
    assert np.isnan(ratio.estimate) and ratio.separated
