"""Every effect has a standard error: on the log scale for a ratio, and for a step of `per`."""

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import StratifiedTable

import givenz
from givenz.effects.one_step_effects import estimate_one_step_effects
from givenz.hypothesis_tests.screen.candidates import Screen
from givenz.results.description import RATIOS, EffectSettings

N = 2_000
RNG = np.random.default_rng(0)
Z, X, NOISE = RNG.normal(size=(3, N))
ETA = Z / 2 + X / 10
RESPONSES = {
    "slope": (50 * (ETA + NOISE), {}),
    "ratio": (ETA + NOISE, {"logged_response": True}),
    "odds_ratio": (RNG.random(N) < expit(ETA), {}),
    "risk_difference": (np.digitize(ETA + NOISE, [-0.5, 0.5]).astype(str), {}),
    "rate_ratio": (RNG.poisson(np.exp(ETA)), {"count": True}),
    "hazard_ratio": (givenz.Survival(RNG.exponential(np.exp(-ETA)), NOISE < 1), {}),
}


def assert_matches_interval(effect):
    low, high = (np.log if effect.measure in RATIOS else np.array)([effect.low, effect.high])
    assert effect.standard_error == pytest.approx((high - low) / (2 * 1.96), rel=0.01)


@pytest.mark.parametrize("measure", RESPONSES)
@pytest.mark.parametrize("is_binary", [False, True])
def test_standard_error_matches_interval(measure, is_binary):
    y, options = RESPONSES[measure]
    x, per = (X > 0, None) if is_binary else (X, 0.5)
    description = givenz.describe(y, x, Z, per=per, **options)
    baseline = description.regression.effects if description.regression else ()
    by_group = [effect for group in description.modifier.groups.values() for effect in group]
    for effect in (*description.effects, *baseline, *by_group):
        assert_matches_interval(effect)


@pytest.mark.parametrize("measure", RESPONSES)
def test_one_step_standard_error_matches_full_fit(measure):
    y, options = RESPONSES[measure]
    batch = Screen(y, Z, {}, 99, 0, None, True).build_batch("x", X, None)
    values = np.array([3 * X, np.where(X > 0, 9.0, 10.0)])
    settings = EffectSettings(**options)
    effects = estimate_one_step_effects(batch, "ab", values[:, batch.sample.positions], settings)
    for (effect, *_), x in zip(effects, values, strict=True):
        assert_matches_interval(effect)
        expected = givenz.describe(y, x, Z, brief=True, **options).effects[0]
        assert effect.standard_error == pytest.approx(expected.standard_error, rel=0.06)


def test_slope_standard_error_equals_hc2():
    y = RESPONSES["slope"][0]
    expected = OLS(y, np.c_[X, np.ones(N)]).fit(cov_type="HC2").bse[0]
    assert givenz.describe(y, X, per=10).effects[0].standard_error == pytest.approx(10 * expected)


def test_mantel_haenszel_standard_error_equals_statsmodels():
    y, x, site = RESPONSES["odds_ratio"][0], X > 0, np.digitize(Z, [-1, 0, 1])
    tables = np.bincount(8 * y + 4 * x + site).reshape(2, 2, 4)
    ratio = givenz.describe(y, x, site.astype(str)).effects[0]
    assert ratio.standard_error == pytest.approx(StratifiedTable(tables).logodds_pooled_se)


def test_separated_effects_have_no_standard_error():
    effects = givenz.describe((NOISE > 0) & (X < 1), X >= 1, Z).effects
    assert [(e.separated, np.isnan(e.standard_error)) for e in effects] == [(True, True)] * 2
