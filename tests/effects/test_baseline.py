"""The usual regression's standard errors, and its level when a predictor's value is rare."""

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS

import givenz

N = 120
ROW = np.arange(N)
Z, X, NOISE = np.random.default_rng(0).normal(size=(3, N))


def simulate_null_response(model, rng):
    """Return a response that depends only on Z, and the options that `describe` needs."""
    if model == "linear":
        return Z + rng.normal(size=N), {}
    if model == "logistic":
        return rng.random(N) < expit(Z / 2 - 2), {}
    if model == "Poisson":
        return rng.poisson(3 * np.exp(Z / 3)), {"count": True}
    return givenz.Survival(rng.exponential(np.exp(-Z / 2)), rng.random(N) < 0.8), {}


@pytest.mark.parametrize("model", ["linear", "logistic", "Poisson", "Cox"])
def test_type_one_error_with_rare_level(model):
    """HC1 rejects about 80%, 40%, 14% and 8% of these linear and Poisson nulls."""
    rng, rejections = np.random.default_rng(1), 0
    for size in np.repeat([1, 2, 5, 10], 12):
        y, options = simulate_null_response(model, rng)
        regression = givenz.describe(y, rng.permutation(size > ROW), Z, **options).regression
        rejections += regression is not None and regression.pvalue <= 0.05
    assert rejections <= 6


@pytest.mark.parametrize("size", [1, 19])
def test_rare_level_gives_classical_f_test(size):
    level = np.where(size > ROW, "other", np.where(ROW % 2, "female", "male"))
    columns = np.c_[level == "male", level == "other", Z, np.ones(N)]
    expected = OLS(Z + NOISE, columns).fit()
    regression = givenz.describe(Z + NOISE, level, Z).regression
    assert regression.errors == "model-based"
    assert regression.pvalue == pytest.approx(expected.f_test(np.eye(4)[:2]).pvalue)
    limits = [(effect.low, effect.high) for effect in regression.effects]
    assert limits == pytest.approx(expected.conf_int()[:2])


def test_rare_nonzero_number_gives_quasi_poisson_errors():
    y, _ = simulate_null_response("Poisson", np.random.default_rng(1))
    x = np.where(ROW < 6, abs(X), 0)
    expected = GLM(y, np.c_[x, Z, np.ones(N)], families.Poisson()).fit(scale="X2", use_t=True)
    regression = givenz.describe(y, x, Z, count=True).regression
    assert regression.errors == "model-based"
    assert regression.pvalue == pytest.approx(expected.pvalues[0], rel=1e-4)


@pytest.mark.parametrize(
    ("y", "options", "reason"),
    [
        (NOISE, {"weights": np.exp(Z / 3)}, "too rare"),
        (NOISE, {"cluster": ROW // 10}, "too rare"),
        (NOISE, {"order": ROW}, "too rare"),
        (ROW % 8 == 0, {}, "too few events"),
    ],
)
def test_rare_level_without_valid_errors_gives_no_regression(y, options, reason):
    description = givenz.describe(y, ROW < 10, Z, **options)
    assert description.regression is None and reason in description.no_regression


@pytest.mark.parametrize("model", ["logistic", "Poisson"])
def test_robust_errors_of_weighted_glm_are_hc1(model):
    """statsmodels' GLM omits the factor n / (n - k) even for cov_type="HC1"."""
    y, options = simulate_null_response(model, np.random.default_rng(1))
    family = families.Poisson() if model == "Poisson" else families.Binomial()
    weights = np.exp(NOISE / 3)
    hc0 = GLM(1.0 * y, np.c_[X, Z, np.ones(N)], family, var_weights=weights).fit(cov_type="HC0")
    (effect,) = givenz.describe(y, X, Z, weights=weights, **options).regression.effects
    assert effect.standard_error == pytest.approx(hc0.bse[0] * np.sqrt(N / (N - 3)), rel=1e-4)


def test_clustered_cox_errors_have_small_sample_factor():
    survival, _ = simulate_null_response("Cox", np.random.default_rng(1))
    survival = givenz.Survival(survival.time, survival.event | (survival.time < 0.1))
    columns, cluster = np.c_[X, Z], ROW // 10
    model = PHReg(survival.time, columns, survival.event).fit()
    influence = np.add.reduceat(model.score_residuals, ROW[::10]) @ model.cov_params()[0]
    expected = np.linalg.norm(influence) * np.sqrt(12 / 11 * (N - 1) / (N - 2))
    (effect,) = givenz.describe(survival, X, Z, cluster=cluster).regression.effects
    assert effect.standard_error == pytest.approx(expected, rel=0.02)
