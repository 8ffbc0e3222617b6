import numpy as np
from scipy import stats

import givenz
from givenz import engine
from givenz.hypothesis_tests.mean.event_draws import EventDraws


def simulate_rare_exposure(rng, risk, row_count=900):
    exposed = np.arange(row_count) < 20
    events = rng.random(row_count) < np.where(exposed, risk, 0.1)
    return events, exposed, rng.normal(size=(row_count, 2))


def test_event_draws_agree_with_fishers_exact_test():
    events, exposed, z = simulate_rare_exposure(np.random.default_rng(0), 0)
    events[:7] = True
    test = engine.ConditionalTest(engine.prepare_sample(events, exposed, z))
    resampler = test.build_primary_resampler()
    assert isinstance(resampler, EventDraws)
    table = stats.contingency.crosstab(events, exposed).count
    actual = engine.calibrate(resampler, 9999, rng=0).pvalue
    assert 0.2 < actual / stats.fisher_exact(table).pvalue < 3


def test_event_draws_keep_the_level():
    rng = np.random.default_rng(1)
    pvalues = [givenz.pmdad(*simulate_rare_exposure(rng, 0.1), rng=0).pvalue for _ in range(40)]
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.125
    assert 0.35 < np.mean(pvalues) < 0.65


def test_main_effects_are_used_only_if_x_is_unrelated_and_y_is_linear():
    z, x, noise = np.random.default_rng(2).normal(size=(3, 200))

    def is_linear(y, x):
        return engine.ConditionalTest(engine.prepare_sample(y, x, z)).response.controls.is_linear

    assert is_linear(z + noise, x)
    assert not is_linear(z**2 + noise, x)
    assert not is_linear(z + noise, x + z**2)
