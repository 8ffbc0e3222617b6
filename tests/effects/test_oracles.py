"""The estimators against statsmodels, and against slow and obvious formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS, WLS

import givenz
from givenz import engine
from givenz.dataset.design import ResamplingUnits
from givenz.effects import strata
from givenz.effects.model.orthogonal import Model
from givenz.effects.model.penalized import Ridge
from givenz.effects.share import FOLD_COUNT, compute_held_out_errors
from givenz.families.binomial import Binomial
from givenz.families.cox import Cox
from givenz.families.gaussian import Gaussian
from givenz.families.poisson import Poisson
from givenz.families.risk_sets import RiskSets
from givenz.nuisance.smoother.basis import build_intercept
from givenz.nuisance.smoother.matrix import BasisMatrix
from givenz.nuisance.smoother.ridge import fit_reml

N = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rows(rng):
    """Terms (2, n), controls (3, n) that single precision holds exactly, and a predictor."""
    z = rng.normal(size=(3, N)).round(2).astype(np.float32).astype(float)
    x = z[:2] + rng.normal(size=(2, N))
    return x, z, 0.5 * x[0] + 0.5 * z[1]


def build_model(response_family, z, penalty=0.0, flexible=0.0, units=None):
    functions = BasisMatrix([build_intercept(N).functions, z.astype(np.float32)])
    penalized = np.r_[0, 1.0, 1, 1]
    ridge = Ridge.build(
        functions, penalty * penalized, response_family.compute_derivatives(np.zeros(N))
    )
    codes = np.arange(N) if units is None else units
    return Model(
        response_family, ridge, flexible * penalized, ResamplingUnits(codes), response_family
    )


def with_constant(*lines):
    return np.column_stack([np.vstack(lines).T, np.ones(np.shape(lines[0])[-1])])


def test_least_squares_is_the_ratio_of_residual_products(rng, rows):
    x, z, mean = rows
    y, basis = mean + rng.normal(size=N), with_constant(z)
    py, px = (
        np.eye(N) - basis @ np.linalg.solve(basis.T @ basis + np.diag([k, k, k, 0]), basis.T)
        for k in (200, 30)
    )
    actual = build_model(Gaussian(y, np.ones(N)), z, 200, 30).estimate(x)
    assert actual.theta == pytest.approx(np.linalg.solve(x @ px @ py @ x.T, x @ px @ py @ y))


def test_unpenalized_fit_equals_wls_with_hc2(rng, rows):
    x, z, mean = rows
    y, weights = mean + rng.normal(size=N) * abs(x[0]), rng.uniform(0.2, 3, N)
    root = np.sqrt(weights)
    reference = OLS(y * root, with_constant(x, z) * root[:, None]).fit(cov_type="HC2")
    actual = build_model(Gaussian(y, weights), z).estimate(x)
    assert actual.theta == pytest.approx(reference.params[:2])
    assert np.sqrt(actual.sandwich.variances) == pytest.approx(reference.bse[:2])


@pytest.mark.parametrize("family", [families.Binomial(), families.Poisson()], ids=["odds", "rate"])
def test_ratios_are_fitted_to_convergence(rng, rows, family):
    x, z, mean = rows
    weights, exposure = rng.uniform(0.5, 2, N), None
    if isinstance(family, families.Poisson):
        exposure = rng.uniform(0.5, 2, N)
        response_family = Poisson(1.0 * rng.poisson(exposure * np.exp(mean)), weights, exposure)
    else:
        response_family = Binomial(1.0 * (rng.random(N) < expit(2 * mean)), weights)
    reference = GLM(
        response_family.values, with_constant(x, z), family, None, exposure, None, weights
    ).fit()
    assert build_model(response_family, z).estimate(x).theta == pytest.approx(
        reference.params[:2], abs=1e-4
    )


@pytest.mark.parametrize("grain", [1e-6, 0.5])
def test_hazards_equal_cox_with_efrons_ties(rng, rows, grain):
    x, z, mean = rows
    time, event = np.ceil(rng.exponential(np.exp(-mean)) / grain), rng.random(N) < 0.7
    reference = PHReg(time, np.vstack([x, z]).T, 1 * event, ties="efron").fit()
    actual = build_model(Cox(1.0 * event, np.ones(N), RiskSets(time, 1.0 * event)), z).estimate(x)
    assert actual.theta == pytest.approx(reference.params[:2], abs=1e-3)
    errors = np.sqrt(actual.profile.covariance.diagonal())
    assert errors == pytest.approx(reference.bse[:2], rel=0.05)


def test_cox_scores_are_the_derivatives_in_each_rows_weight(rng, rows):
    x, _, mean = rows
    survival = givenz.Survival(rng.exponential(np.exp(-mean)), rng.random(N) < 0.7)
    weights = rng.uniform(0.5, 2, N)

    def score(weights):
        at_risk = (survival.time >= survival.time[:, None]) * weights * np.exp(mean)
        return (weights * survival.event) @ (x[0] - at_risk @ x[0] / at_risk.sum(axis=1))

    expected = [
        (score(weights * (1 + 1e-6 * row)) - score(weights)) / 1e-6 for row in np.eye(N)[:20]
    ]
    events = 1.0 * survival.event
    family = Cox(events, weights, RiskSets(survival.time, events))
    assert family.compute_derivatives(mean).compute_scores(x)[0, :20] == pytest.approx(
        expected, abs=1e-4
    )


def test_equal_clusters_give_the_t_test_of_their_means(rng):
    cluster = np.repeat(np.arange(12), 20)
    y = rng.normal(size=12)[cluster] + rng.normal(size=240)
    (effect,) = givenz.describe(y, cluster < 6, cluster=cluster).effects
    exact = stats.ttest_ind(*y.reshape(2, 6, 20).mean(axis=2)).confidence_interval()
    assert (effect.low, effect.high) == pytest.approx(tuple(exact), abs=1e-4)


def test_held_out_errors_leave_out_whole_clusters(rng, rows):
    x, z, mean = rows
    sample = engine.prepare_sample(mean + rng.normal(size=N), x[0], z[1], cluster=np.arange(N) % 40)
    fit = engine.fit_response(sample)
    smoother = fit_reml(fit.basis, fit.points)
    basis = np.hstack([block for _, block in smoother.matrix.iter_blocks()])
    out = sample.design.clusters % FOLD_COUNT == 3
    system = basis[:, ~out] @ basis[:, ~out].T + np.diag(1 / smoother.prior)
    expected = fit.points[0] - np.linalg.solve(system, basis[:, ~out] @ fit.points[0, ~out]) @ basis
    assert compute_held_out_errors(sample, smoother, fit.points)[0, out] == pytest.approx(
        expected[out], 1e-4
    )


def test_two_groups_without_controls_give_the_textbook_numbers(rng):
    exposed = np.repeat([True, False], [400, 600])
    event = np.repeat([True, False, True, False], [120, 280, 90, 510])
    actual = givenz.describe(event, exposed)
    odds, risk = actual.effects
    error = np.sqrt(1 / 120 + 1 / 280 + 1 / 90 + 1 / 510)
    assert (odds.estimate, odds.crude) == pytest.approx([120 * 510 / (280 * 90)] * 2)
    assert np.log(odds.high / odds.estimate) == pytest.approx(1.96 * error, 1e-3)
    errors = np.sqrt([0.15 * 0.85 / 600, 0.3 * 0.7 / 400])
    assert risk.estimate == pytest.approx(0.15, 1e-3)
    assert risk.high - risk.estimate == pytest.approx(1.96 * np.hypot(*errors), 0.02)
    line = actual.figure.lines["True"]
    assert line.estimate == pytest.approx([0.15, 0.3], 1e-3)
    assert (line.high - line.low) / 2 == pytest.approx(1.96 * errors, 0.03)


def test_survival_curves_follow_kaplan_and_meier(rng):
    group = rng.random(3_000) < 0.5
    time, event = rng.exponential(np.where(group, 0.5, 1)), rng.random(3_000) < 0.7
    line = givenz.describe(givenz.Survival(time, event), group).figure.lines["False"]
    limit = SurvfuncRight(time[~group], event[~group])
    indices = limit.surv_times.searchsorted(line.at[3:15], "right") - 1
    assert line.estimate[3:15] == pytest.approx(limit.surv_prob[indices], abs=0.02)
    widths = (line.high - line.low)[3:15] / (2 * 1.96 * limit.surv_prob_se[indices])
    assert 0.8 < widths.min() < widths.max() < 1.1


def test_mantel_haenszel_equals_r_on_the_berkeley_admissions():
    """mantelhaen.test(UCBAdmissions, correct = FALSE)."""
    admitted = [[512, 89], [353, 17], [120, 202], [138, 131], [53, 94], [22, 24]]
    rejected = [[313, 19], [207, 8], [205, 391], [279, 244], [138, 299], [351, 317]]
    ratio = strata.estimate_odds_ratio(np.stack([admitted, rejected], axis=1))
    assert ratio[:3] == pytest.approx((0.9047, 0.7719, 1.0603), 1e-4)


def test_matched_pairs_give_mcnemars_estimates(rng):
    pair, exposed = (np.arange(6_000) // 2).astype(str), np.tile([True, False], 3_000)
    event = rng.random(6_000) < expit(exposed + np.repeat(rng.normal(size=3_000), 2))
    actual = givenz.describe(event, exposed, pair)
    odds, risk = actual.effects
    differences = 1.0 * event[::2] - event[1::2]
    assert odds.estimate == pytest.approx(np.sum(differences > 0) / np.sum(differences < 0))
    assert odds.low < np.e < odds.high
    assert actual.table.adjusted_odds_ratio.low == odds.low
    assert (risk.estimate, risk.high - risk.estimate) == pytest.approx(
        (differences.mean(), 1.96 * differences.std() / np.sqrt(3_000)), 1e-3
    )


@pytest.mark.parametrize("design", ["robust", "clustered", "Newey-West"])
def test_baseline_errors_match_statsmodels(rng, rows, design):
    x, z, mean = rows
    y, weights, site = mean + rng.normal(size=N), rng.uniform(0.5, 2, N), np.arange(N) % 3
    keywords, options = {
        "robust": ({}, {"cov_type": "HC1"}),
        "clustered": (
            {"cluster": np.arange(N) // 10},
            {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(N) // 10}},
        ),
        "Newey-West": ({"order": np.arange(N)}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 22}}),
    }[design]
    columns = with_constant(x[0], z, site == 1, site == 2)
    reference = WLS(y, columns, weights).fit(use_t=True, **options)
    actual = givenz.describe(
        y, x[0], [z.T, site.astype(str)], weights=weights, **keywords
    ).regression
    assert (actual.model, actual.errors) == ("linear", design)
    assert (actual.effects[0].low, actual.effects[0].high) == pytest.approx(reference.conf_int()[0])
    assert actual.pvalue == pytest.approx(reference.pvalues[0])


def test_robustness_value_is_cinelli_and_hazletts(rng):
    z = pd.DataFrame(rng.normal(size=(2_000, 2)), columns=["weak", "strong"])
    x = 0.2 * z.weak + 0.6 * z.strong + rng.normal(size=2_000)
    y = 0.2 * x + 0.2 * z.weak + 0.5 * z.strong + rng.normal(size=2_000)
    actual = givenz.describe(y, x, z).robustness
    on_y, on_x = OLS(y, with_constant(x, z.T)).fit(), OLS(x, with_constant(z.T)).fit()
    f, t_y, t_x = (
        on_y.tvalues.iloc[0] / on_y.df_resid**0.5,
        *(m.tvalues.iloc[-2] for m in (on_y, on_x)),
    )
    assert actual.value == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, 0.03)
    f -= 1.96 / on_y.df_resid**0.5
    assert actual.value_to_limit == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, 0.05)
    assert actual.control == "strong"
    assert actual.with_response == pytest.approx(t_y**2 / (t_y**2 + on_y.df_resid), 0.03)
    assert actual.with_predictor == pytest.approx(t_x**2 / (t_x**2 + on_x.df_resid), 0.05)
