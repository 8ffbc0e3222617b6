"""Intervals stay within their natural limits, and ratios stay finite."""

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

import givenz
from givenz.effects.one_step_effects import estimate_one_step_effects
from givenz.hypothesis_tests.screen.candidates import Screen
from givenz.results.description import EffectSettings

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
Z, X, NOISE = RNG.normal(size=(3, 400))
ETA = (X + Z) / 2
RESPONSES = {
    "ratio": (ETA + NOISE, {"logged_response": True}),
    "odds_ratio": (RNG.random(400) < expit(ETA), {}),
    "rate_ratio": (RNG.poisson(np.exp(ETA)), {"count": True}),
    "hazard_ratio": (givenz.Survival(RNG.exponential(np.exp(-ETA)), NOISE < 1), {}),
}


def list_values(description):
    """Return the estimate and both limits of every effect, bend and modifier group."""
    intervals = [*description.effects, *getattr(description.regression, "effects", ())]
    if bend := description.bend:
        intervals += [bend.below, bend.above]
    if modifier := description.modifier:
        intervals += [effect for group in modifier.groups.values() for effect in group]
    return np.array([[i.estimate, i.low, i.high] for i in intervals])


@pytest.mark.parametrize("measure", RESPONSES)
def test_default_step_shrinks_with_predictor_scale(measure):
    y, options = RESPONSES[measure]
    expected, actual = (givenz.describe(y, scale * X, Z, **options) for scale in (0.5, 0.5e-9))
    assert (expected.effects[0].per, actual.effects[0].per) == (1, 1e-9)
    assert list_values(actual) == pytest.approx(list_values(expected), rel=1e-4)


@pytest.mark.parametrize("measure", RESPONSES)
@pytest.mark.parametrize("logged", [False, True])
def test_explicit_step_is_reduced_only_if_ratio_would_overflow(measure, logged):
    y, options = RESPONSES[measure]
    options = options | {"per": 2, "logged_predictor": logged}
    expected, actual = (givenz.describe(y, scale * X, Z, **options) for scale in (0.1, 1e-7))
    assert expected.effects[0].per == 2 > actual.effects[0].per
    slopes = [
        np.log(e.estimate) * scale / (np.log(e.per) if logged else e.per)
        for e, scale in ((expected.effects[0], 0.1), (actual.effects[0], 1e-7))
    ]
    assert slopes[1] == pytest.approx(slopes[0], rel=1e-4)
    assert np.isfinite(list_values(actual)).all() and list_values(actual)[0].min() > 0


def test_risk_difference_over_long_step_compares_two_mean_risks():
    y = RESPONSES["odds_ratio"][0]
    model = GLM(1.0 * y, np.c_[X, np.ones(400)], families.Binomial()).fit()
    upper, lower = (model.predict(np.c_[X + shift, np.ones(400)]).mean() for shift in (6, -6))
    risk = givenz.describe(y, X, per=12).effects[1]
    assert risk.estimate == pytest.approx(upper - lower, abs=1e-4)
    assert -1 <= risk.low < risk.estimate < risk.high <= 1


@pytest.mark.parametrize("per", [None, 3])
@pytest.mark.parametrize("is_numeric", [False, True])
def test_risk_differences_and_bands_of_three_labels_stay_within_limits(per, is_numeric):
    z, x, noise = Z[:60], X[:60], NOISE[:60]
    y = np.digitize(x + noise / 5, [-0.5, 0.5]).astype(str)
    predictor = x if is_numeric else np.digitize(x, [-0.5, 0.5, 1.6]).astype(str)
    description = givenz.describe(y, predictor, z, per=per)
    values = list_values(description)
    assert abs(values).max() <= 1 and abs(values).max() > 0.5
    assert (values[:, 1] <= values[:, 0]).all() and (values[:, 0] <= values[:, 2]).all()
    assert all(abs(effect.crude) <= 1 for effect in description.effects)
    for band in (*description.figure.lines.values(), description.share):
        assert np.min(band.low) >= 0 and np.max(band.high) <= 1


def estimate_in_one_step(y, x, **options):
    batch = Screen(y, Z, {}, 99, 0, None, True).build_batch("x", X, None)
    values = x[None, batch.sample.positions]
    return estimate_one_step_effects(batch, ["x"], values, EffectSettings(**options))[0]


def test_one_step_risk_differences_stay_within_limits():
    y = np.digitize(ETA + NOISE, [-0.5, 0.5]).astype(str)
    effects = estimate_in_one_step(y, 1.0 * (np.arange(400) < 2))
    assert max(max(-effect.low, effect.high) for effect in effects) == 1


@pytest.mark.parametrize("measure", RESPONSES)
def test_one_step_ratio_uses_reduced_default_step(measure):
    y, options = RESPONSES[measure]
    (expected,), (actual,) = (estimate_in_one_step(y, k * X, **options) for k in (0.5, 0.5e-9))
    assert (actual.per, actual.high) == pytest.approx((1e-9, expected.high), rel=1e-4)
