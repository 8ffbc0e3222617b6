"""The statistics against slow transcriptions of their definitions, and outside values."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, signal, stats

import givenz
from givenz import engine
from givenz.dataset.design import ResamplingUnits
from givenz.hypothesis_tests.contingency.blocks import build_blocks
from givenz.hypothesis_tests.contingency.stratified_permutation import build_table_resampler
from givenz.hypothesis_tests.mean.statistics import LowRankForms, ScoreStatisticBuilder
from givenz.hypothesis_tests.mean.variance_corrections import compute_autocorrelation_inflation
from givenz.nuisance.features import kernels
from givenz.nuisance.smoother import ridge
from givenz.nuisance.smoother.basis import Basis, SmoothTerm, build_intercept
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.nuisance.whitening import Autoregression, RandomIntercepts

# Admissions to six departments (Bickel, Hammel & O'Connell 1975): admitted or not, by sex.
BERKELEY = np.array(
    [
        [[512, 89], [313, 19]],
        [[353, 17], [207, 8]],
        [[120, 202], [205, 391]],
        [[138, 131], [279, 244]],
        [[53, 94], [138, 299]],
        [[22, 24], [351, 317]],
    ]
)


def expand_tables(tables):
    stratum, r, s = np.repeat(np.indices(tables.shape).reshape(3, -1), tables.ravel(), axis=1)
    return r.astype(str), s.astype(str), stratum.astype(str)


def fit_example(n, seed=0, **design):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    y = np.c_[np.sin(2 * z), z] + rng.normal(size=(n, 2))
    test = engine.ConditionalTest(engine.prepare_sample(y, z + rng.normal(size=n), z, **design))
    raw = rng.normal(size=(3, n)) + 0.3 * test.response.residuals.values[0]
    return test.response, test.predictor.smoother, raw


def build_example_resampler(seed=6):
    return engine.ConditionalTest(
        engine.prepare_sample(*np.random.default_rng(seed).normal(size=(3, 80)))
    ).build_pmdad_resampler()


def test_nystrom_features_reproduce_the_angle_of_equation_2_4():
    points = np.random.default_rng(0).normal(size=(3, 25))
    features = kernels.build_features(points).compute(slice(None))
    for (i, a), (j, b) in product(enumerate(points.T), repeat=2):
        angle = np.arcsin(min((1 + a @ b) / np.sqrt((1 + a @ a) * (1 + b @ b)), 1))
        assert features[:, i] @ features[:, j] == pytest.approx(angle, abs=1e-4)


def test_reml_reaches_the_dense_likelihoods_maximum(monkeypatch):
    monkeypatch.setattr(ridge, "TOLERANCE", 0.01)
    rng = np.random.default_rng(1)
    n, blocks = 150, rng.normal(size=(2, 8, 150))
    y = rng.normal(size=8) @ blocks[0] + 0.3 * rng.normal(size=8) @ blocks[1] + rng.normal(size=n)
    y -= y.mean()
    components = [SmoothTerm.build(str(k), block) for k, block in enumerate(blocks)]
    covariances = [(c.functions.T * c.prior_variances[0]) @ c.functions for c in components]

    def compute_deviance(log_weights):
        v = np.eye(n) + sum(np.exp(w) * k for w, k in zip(log_weights, covariances, strict=True))
        return (n - 1) * np.log(y @ np.linalg.solve(v, y)) + np.linalg.slogdet(v)[1]

    smoother = ridge.fit_reml(Basis([build_intercept(n), *components]), y[None])
    assert (
        compute_deviance(np.log(smoother.variances))
        < optimize.minimize(compute_deviance, [0, 0]).fun + 0.1
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_loo_errors_equal_refits(weighted):
    fit, _, _ = fit_example(40, weights=np.arange(1.0, 41) if weighted else None)
    ((_, design),), y = fit.smoother.matrix.iter_blocks(), fit.points[0]
    errors = fit.smoother.compute_loo_errors(fit.points)[0]
    for row in range(40):
        weights = (np.arange(40) != row) * (fit.smoother.gls.weights if weighted else 1)
        gram = design * weights @ design.T + np.diag(1 / fit.smoother.prior)
        prediction = design[:, row] @ np.linalg.solve(gram, design * weights @ y)
        assert errors[row] == pytest.approx(y[row] - prediction, abs=1e-7)


@pytest.mark.parametrize("kind", ["clusters", "series"])
def test_whitening_inverts_covariance_and_gives_gls(kind):
    rng, rows = np.random.default_rng(0), np.arange(30)
    if kind == "clusters":
        codes = rng.permutation(rows % 7)
        whitening = RandomIntercepts(ResamplingUnits(codes), 0.6, 0)
        covariance = np.eye(30) + 0.6 / 0.4 * (codes[:, None] == codes)
    else:
        whitening = Autoregression(np.maximum(rows - 1, 0), np.minimum(rows + 1, 29), 0.6, 0)
        covariance = 0.6 ** abs(rows[:, None] - rows) / (1 - 0.6**2)
    precision = np.linalg.inv(covariance)
    assert GLSWeights(None, whitening).apply_precision(np.eye(30)) == pytest.approx(precision)
    lines, y = SmoothTerm.build("lines", rng.normal(size=(2, 30))), rng.normal(size=(1, 30))
    smoother = ridge.Smoother(
        Basis([build_intercept(30), lines], GLSWeights(None, whitening)), np.array([1e9])
    )
    x = np.c_[np.ones(30), lines.functions.T]
    expected = y[0] - x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y[0])
    assert smoother.residuals(y)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", ["weights", "clusters", "series"])
@pytest.mark.parametrize("tied", [False, True])
def test_extended_basis_matches_dense_gram_and_residuals(kind, tied):
    rng, rows = np.random.default_rng(0), np.arange(3_000)
    cells = ResamplingUnits(rng.permutation(rows % 50))
    whitening = {
        "weights": None,
        "clusters": RandomIntercepts(ResamplingUnits(rng.permutation(rows % 70)), 0.6, 0),
        "series": Autoregression(np.maximum(rows - 1, 0), np.minimum(rows + 1, 2_999), 0.6, 0),
    }[kind]
    first, second = (GLSWeights(rng.random(3_000), whitening) for _ in range(2))
    a, b, c = (SmoothTerm.build(name, rng.normal(size=(4, 50))[:, cells.codes]) for name in "abc")
    start = Basis([build_intercept(3_000), a], GLSWeights(), cells if tied else None).reweight(
        first
    )
    grown = start.extend([b, c]).restrict(np.array([True, True, False, True]))
    wider = grown.extend([SmoothTerm.build("x", rng.normal(size=(2, 3_000)))], only_controls=False)
    y = rng.normal(size=(2, 3_000))
    for basis in (grown, grown.reweight(GLSWeights(first.weights)), wider, wider.reweight(second)):
        design = np.vstack([component.functions for component in basis.terms], dtype=float)
        precise = basis.gls.apply_precision(design)
        assert basis.gram == pytest.approx(precise @ design.T)
        smoother = ridge.Smoother(basis, np.ones(len(basis.prior_variances)))
        hat = np.linalg.solve(precise @ design.T + np.diag(1 / smoother.prior), design)
        assert smoother.residuals(y) == pytest.approx(y - y @ precise.T @ hat, abs=1e-9)
        form = smoother.covariance
        assert basis.matrix.compute_quadratic_form(form) == pytest.approx(
            (hat * design).sum(axis=0)
        )


def test_single_precision_matches_double_precision(monkeypatch):
    rng = np.random.default_rng(0)
    z, x, y = rng.normal(size=(3, 5_000, 2))
    sample = engine.prepare_sample(np.sin(z) + y + x / 20, z**2 + x, z)
    assert engine.ConditionalTest(sample).predictor.smoother.working_dtype is np.float32
    single = engine.ConditionalTest(sample).build_pmdad_resampler().observed
    monkeypatch.setattr(ridge, "MAX_SINGLE_SNR", 0)
    assert single == pytest.approx(
        engine.ConditionalTest(sample).build_pmdad_resampler().observed, rel=1e-4
    )


@pytest.mark.parametrize("n", [60, 500])
def test_statistic_is_the_zero_diagonal_quadratic_form(n):
    fit, px, raw = fit_example(n)
    py, both = fit.smoother.residuals(np.eye(n)), fit.smoother.residuals(px.residuals(np.eye(n)))
    assert fit.residuals.relative_std == pytest.approx(np.linalg.norm(py, axis=1))
    kernel = raw.T @ raw
    diagonal = np.linalg.lstsq(both.T**2, np.diag(both.T @ kernel @ both))[0]
    m = both.T @ (kernel - np.diag(diagonal)) @ both
    assert np.diag(m) == pytest.approx(0, abs=1e-8)
    expected = sum(y @ m @ y for y in fit.points) / (n * (n - 1))
    actual = ScoreStatisticBuilder(fit.residuals, px).build(px.residuals(raw))
    assert actual.observed == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("kind", ["number", "event", "survival"])
def test_statistic_is_centered_for_noise_predictors(kind):
    """For predictors of pure noise, the statistic's mean is what its centring misses."""
    excess, center, n = 0, 0, 100
    for rng in map(np.random.default_rng, range(25)):
        z, (time, censoring) = rng.normal(size=(n, 2)), rng.exponential(size=(2, n))
        time /= np.exp(z[:, 0])
        survival = givenz.Survival(np.minimum(time, censoring), time <= censoring)
        y = {"number": np.log(time), "event": time < 1, "survival": survival}[kind]
        test = engine.ConditionalTest(engine.prepare_sample(y, rng.normal(size=n), z))
        noise = test.predictor.smoother.residuals(rng.normal(size=(1_000, n)))
        view = LowRankForms.from_features(noise[:, None], test.response.residuals)
        excess, center = excess + view.observed.sum(), center + view.trace.sum()
    assert excess / center == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(300) // 9}, {"order": range(300)}])
def test_low_rank_form_matches_dense_form(design):
    fit, px, raw = fit_example(300, **design)
    features = px.residuals(raw)
    single = ScoreStatisticBuilder(fit.residuals, px).build(features)
    batch = LowRankForms.from_features(np.array([features[::-1] ** 2, features]), fit.residuals)
    signs = np.random.default_rng(0).choice([-1, 1], (5, len(single.matrix))).astype(np.float32)
    sd = np.sqrt(2 * np.sum(single.matrix**2))
    skewness = 8 * np.trace(np.linalg.matrix_power(single.matrix / sd, 3))
    assert (batch.observed[1], batch.std[1]) == pytest.approx((single.observed, sd))
    assert batch.skewness[1] == pytest.approx(skewness)
    expected = np.vecdot(signs @ single.matrix, signs)
    assert batch.evaluate(signs, np.array([1]))[0] == pytest.approx(expected, abs=1e-4 * sd)


def test_autocorrelation_inflation_equals_long_run_variance_ratio():
    """Products of two AR(1) series follow an AR(1) with the product of their coefficients."""
    n, run_length, coefficient = 600, 20, 0.95
    covariance = linalg.toeplitz(coefficient ** (2 * np.arange(n)))
    long_run_variance = covariance[n // 2].sum()
    expected = long_run_variance * run_length / covariance[:run_length, :run_length].sum()
    noise = np.random.default_rng(0).normal(size=(2, 2 * n, 100))
    y, x = signal.lfilter([1], [1, -coefficient], noise, axis=1)[:, n:]
    test = engine.ConditionalTest(engine.prepare_sample(y, x, order=np.arange(n)))
    inflation = compute_autocorrelation_inflation(test.predictor.residuals, test.response.residuals)
    assert inflation == pytest.approx(expected, rel=0.12) and expected > 1.7


@pytest.mark.parametrize(("n", "width"), [(30, 8), (120, 2)])
def test_unconditional_statistic_is_the_u_centred_divergence(n, width):
    """Without controls, both measures have a closed form (Szekely & Rizzo 2014)."""
    rng = np.random.default_rng(n)
    x = stats.zscore(rng.normal(size=(n, width))) / np.sqrt(width)
    y = stats.zscore(x.sum(axis=1) + 0.3 * rng.normal(size=n))
    lifted = np.c_[x, np.ones(n)] / np.sqrt(1 + (x**2).sum(axis=1))[:, None]
    angles = np.arcsin((lifted @ lifted.T).clip(max=1))
    distances = np.linalg.norm(x[:, None] - x, axis=2)
    for test, kernel in ((givenz.pmdad, angles), (givenz.pmdd, -distances)):
        np.fill_diagonal(kernel, 0)
        sums = kernel.sum(axis=0)
        centred = kernel - (sums + sums[:, None]) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))
        np.fill_diagonal(centred, 0)
        assert test(y, x).statistic == pytest.approx(y @ centred @ y / (n * (n - 1)), rel=0.03)


def test_pvalue_matches_the_enumeration_of_all_signs():
    pairs = np.random.default_rng(2).normal(size=(10, 10))
    pairs = np.triu(pairs, 1) + np.triu(pairs, 1).T
    exact = np.mean([s @ pairs @ s > 12 for s in np.array(list(product([-1, 1], repeat=10)))])
    resampler = replace(
        build_example_resampler(),
        priors={"one": 1},
        observed=np.array([12.0]),
        matrices=pairs[None],
    )
    assert engine.calibrate(resampler, 40_000, 0).pvalue == pytest.approx(exact, abs=0.006)


def test_mantel_haenszel_equals_r_on_the_berkeley_admissions():
    """mantelhaen.test(UCBAdmissions, correct = FALSE)."""
    result = givenz.contingency(*expand_tables(BERKELEY), rng=0)
    assert result.statistic == pytest.approx(1.5246, abs=1e-4)
    assert result.views[0].pvalue == pytest.approx(0.2169, abs=0.04)


def test_unconditional_table_is_pearsons_test():
    table = np.random.default_rng(3).integers(5, 30, (1, 3, 4))
    r, s, _ = expand_tables(table)
    pearson = stats.chi2_contingency(table[0]).statistic
    assert givenz.contingency(r, s).statistic == pytest.approx(pearson * (1 - 1 / table.sum()))


def test_small_table_gives_the_hypergeometric_mid_pvalue():
    r, s, _ = expand_tables(np.array([[[7, 3], [2, 8]]]))
    counts = np.arange(10)
    distance, probability = abs(counts - 4.5), stats.hypergeom.pmf(counts, 20, 9, 10)
    exact = probability[distance > 2.5].sum() + probability[distance == 2.5].sum() / 2
    assert givenz.contingency(r, s, resamples=50_000, rng=0).pvalue == pytest.approx(exact, 0.08)


@pytest.mark.parametrize("scale", [1, 200])
def test_resampled_tables_have_hypergeometric_covariance(scale):
    """Whitened by it, the first view has mean d, whether drawn exactly or from the limit."""
    tables = scale * np.random.default_rng(4).integers(1, 5, (5, 3, 3))
    sample = engine.prepare_sample(*expand_tables(tables))
    resampler = build_table_resampler(sample, build_blocks(sample))
    assert bool(len(resampler.normal_pools)) == (scale > 1)
    assert resampler.draw(np.random.default_rng(0), 20_000).mean(0) == pytest.approx([4, 4], 0.03)


def test_adjusted_pvalues_follow_their_definitions():
    p = np.random.default_rng(5).random(12) ** 3
    holm = [min(1, max((p >= q).sum() * q for q in p[p <= own])) for own in p]
    assert givenz.adjust(p, "holm") == pytest.approx(holm)
    assert givenz.adjust(p, "fdr") == pytest.approx(stats.false_discovery_control(p))


def test_sequential_rule_refines_only_small_pvalues():
    resampler = build_example_resampler()
    null = resampler.draw(np.random.default_rng(0), 200_000)
    single = replace(resampler, priors={"one": 1}, matrices=resampler.matrices[:1])
    for probability, draws in ((0.6, 999), (0.05, 8_000), (0.001, 30_000)):
        observed = np.quantile(null[:, :1], 1 - probability, axis=0)
        shifted = replace(single, observed=observed)
        results = [engine.calibrate(shifted, 999, seed, 30_000) for seed in range(5)]
        assert np.mean([r.resamples for r in results]) == pytest.approx(draws, rel=0.2)
        pvalue = np.mean([r.pvalue for r in results])
        assert pvalue == pytest.approx(probability, rel=0.15, abs=5e-4)


def test_multilevel_splitting_matches_binomial_tail():
    """With equal scores, the statistic is the square of a sum of signs."""
    pairs = 1 - np.eye(80)
    for heads in (58, 62):
        observed = np.array([(2 * heads - 80) ** 2 - 81.0])
        resampler = replace(
            build_example_resampler(), priors={"one": 1}, observed=observed, matrices=pairs[None]
        )
        actual = [
            resampler.estimate_far_tail(np.random.default_rng(seed), 1e-12) for seed in range(20)
        ]
        assert np.mean(actual) == pytest.approx(2 * stats.binom.sf(heads - 1, 80, 0.5), rel=0.3)


def test_trend_view_equals_linear_by_linear_test():
    """Mantel's M^2 = (n - 1) r^2."""
    r, s = np.random.default_rng(7).integers(0, [[3], [4]], (2, 200))
    ordered = [pd.Categorical(side, ordered=True) for side in (r, s)]
    trend = givenz.contingency(*ordered, rng=0).views[-1]
    assert (trend.name, trend.statistic) == (
        "trend",
        pytest.approx(199 * np.corrcoef(r, s)[0, 1] ** 2),
    )
