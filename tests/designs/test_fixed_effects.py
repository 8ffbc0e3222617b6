import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import givenz
from givenz.families.strata import Strata


def simulate_panel(rng, adoption_times, growth=0.0):
    unit, year = np.divmod(np.arange(480), 12)
    duration = year - rng.choice(adoption_times, 40)[unit]
    effects = (duration >= 0) * (0.8 + growth * duration)
    y = effects + rng.normal(size=40)[unit] + 0.2 * year + rng.normal(size=480)
    frame = pd.DataFrame({"y": y, "policy": 1 * (duration >= 0), "unit": unit, "year": year})
    return frame, effects[duration >= 0].mean()


@pytest.mark.parametrize("factor_count", [1, 2, 3])
def test_demeaning_equals_regression_on_indicators(factor_count):
    rng = np.random.default_rng(0)
    factors = tuple(rng.permutation(200) % count for count in (60, 25, 9)[:factor_count])
    features, weights = rng.normal(size=(3, 200)), rng.uniform(0.2, 3, 200)
    features[2] = factors[0]
    indicators = np.hstack([np.eye(codes.max() + 1)[codes] for codes in factors])
    root = np.sqrt(weights)[:, None]
    fitted = indicators @ np.linalg.lstsq(indicators * root, features.T * root)[0]
    actual = Strata((), factors, np.ones(200, bool)).demean(features, weights)
    assert actual == pytest.approx(features - fitted.T, abs=1e-6)


def test_slope_with_singletons_is_the_within_estimate():
    rng = np.random.default_rng(1)
    unit = np.r_[np.arange(300), np.repeat(np.arange(300, 350), 4)]
    levels = rng.normal(size=350)[unit]
    x = levels + rng.normal(size=500)
    y = 0.3 * x + 2 * levels + rng.normal(size=500)
    within = pd.DataFrame({"x": x, "y": y}).groupby(unit).transform(lambda v: v - v.mean())
    (effect,) = givenz.describe(y, x, given=unit, cluster=unit).effects
    assert effect.estimate == pytest.approx(within.x @ within.y / (within.x @ within.x))


def test_rate_ratio_equals_poisson_regression_with_indicators():
    rng = np.random.default_rng(2)
    unit, exposure = np.arange(360) // 3, rng.uniform(0.5, 2, 360)
    x = rng.normal(size=120)[unit] + rng.normal(size=360)
    y = rng.poisson(exposure * np.exp(0.3 * x + rng.normal(size=120)[unit]))
    model = sm.GLM(y, np.c_[x, np.eye(120)[unit]], sm.families.Poisson(), exposure=exposure)
    (effect,) = givenz.describe(y, x, given=pd.Categorical(unit), exposure=exposure).effects
    assert np.log(effect.estimate) == pytest.approx(model.fit().params[0], abs=1e-3)


def test_policy_that_switches_once_is_tested_and_explains_nothing_without_an_effect():
    frame, _ = simulate_panel(np.random.default_rng(3), [6, 99])
    keywords = {"given": frame[["unit", "year"]], "cluster": frame.unit}
    assert givenz.pmdad(frame.y, frame.policy, rng=0, **keywords).pvalue < 0.05
    null = givenz.describe(frame.y - 0.8 * frame.policy, frame.policy, **keywords)
    assert null.share.estimate < 0.02
    assert null.staggered_along is None


def test_growing_effect_is_not_compared_with_treated_rows():
    frame, expected = simulate_panel(np.random.default_rng(4), [0, 2, 5, 8, 11], growth=0.5)
    results = givenz.analyze(
        frame, response="y", predictor="policy", given=["unit", "year"], cluster="unit"
    )
    (question,) = results.questions
    (effect,), (usual,) = question.contrasts, question.regression.effects
    assert effect.estimate == pytest.approx(expected, rel=0.3)
    assert usual.estimate < expected / 2
    assert "against those not yet changed" in str(results)


def test_predictor_that_is_constant_within_units_is_refused():
    frame, _ = simulate_panel(np.random.default_rng(5), [0, 99])
    with pytest.raises(givenz.UntestableError, match=r"function of the controls \(unit\)"):
        givenz.pmdad(frame.y, frame.policy, frame.unit.astype("category"), cluster=frame.unit)


def test_cluster_labels_are_read_within_sampling_strata():
    rng = np.random.default_rng(6)
    stratum, psu = np.divmod(np.arange(300) // 5, 2)
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["y", "x"])
    frame = frame.assign(stratum=stratum, psu=psu)
    keywords = {"response": "y", "predictor": "x", "cluster": "psu"}
    with pytest.raises(givenz.InputError, match="`sampling_strata`"):
        givenz.analyze(frame, **keywords)
    with pytest.raises(givenz.InputError, match=r"`sampling_strata`.*`given`"):
        givenz.analyze(frame, strata="stratum", **keywords)
    (question,) = givenz.analyze(frame, sampling_strata="stratum", **keywords).questions
    (expected,) = givenz.describe(frame.y, frame.x, cluster=2 * stratum + psu).effects
    assert question.sampling.clusters == 60
    assert question.contrasts[0].low == pytest.approx(expected.low)
