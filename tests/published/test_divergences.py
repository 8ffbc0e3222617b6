import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from givenz.curves.sampled import Curves
from givenz.errors import InputError, UntestableError
from givenz.published import gcv_bandwidth, pmdad, pmdd
from givenz.published.means.divergences import build_angle_statistic, build_distance_statistic
from givenz.published.means.operators import Operator

EDMEASURE = json.loads(Path(__file__).with_name("edmeasure.json").read_text())["cases"]
GRID = np.linspace(0, 1, 401)


def simulate_confounded(n=40, size=3, seed=0):
    z, noise, error = np.random.default_rng(seed).normal(size=(3, n, size))
    return 2 * z + error, 3 + z + noise, z


def build_smoother(z, h):
    weights = np.exp(-((z[:, None] - z) ** 2).sum(2) / h)
    return weights / weights.sum(1, keepdims=True)


def compute_paper_statistic(residuals, x, z):
    """Equations 2.4, 3.1 and 4.1, term by term."""
    n, total = len(x), 0
    for i in range(n):
        for j in range(n):
            lengths = (1 + x[i] @ x[i] + z[i] @ z[i]) * (1 + x[j] @ x[j] + z[j] @ z[j])
            cosine = (1 + x[i] @ x[j] + z[i] @ z[j]) / np.sqrt(lengths)
            total += residuals[i] @ residuals[j] * np.arcsin(min(cosine, 1))
    return n * total / n**2


@pytest.mark.parametrize("case", EDMEASURE.values(), ids=list(EDMEASURE))
def test_pmdd_equals_edmeasure(case):
    y, x, z = (np.array(case[name]) for name in "yxz")
    assert pmdd(y, x, z, rng=0).statistic == pytest.approx(case["pmdd"], abs=1e-13)


@pytest.mark.parametrize("size", [1, 3, 60])
def test_pmdad_equals_the_papers_formula(size):
    y, x, z = simulate_confounded(size=size)
    result = pickle.loads(pickle.dumps(pmdad(y, x, z, rng=0)))
    expected = compute_paper_statistic(y - build_smoother(z, result.bandwidth) @ y, x, z)
    assert result.statistic == pytest.approx(expected, rel=1e-9)
    assert result.resamples == len(result.null_distribution) == 325
    assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 326


def test_permutation_reorders_x_alone():
    y, x, z = simulate_confounded(60)
    orders = np.argsort(np.random.default_rng(1).random((3, 60)))
    expected = [compute_paper_statistic(y, x[order], z) for order in orders]
    assert build_angle_statistic(y, x, z)(orders) == pytest.approx(expected, rel=1e-9)
    expected = [pmdd(y, x[order], z, resamples=1).statistic for order in orders]
    assert build_distance_statistic(y, x, z)(orders) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("offset", [0, 30, 5000])
def test_mixed_precision_preserves_the_pvalue(offset):
    y, x, z = simulate_confounded(60)
    x = offset + np.roll(x, 1, 0)
    result = pmdad(y, x, z, resamples=300, rng=0)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(60), (300, 1)), axis=1)
    rows = np.argsort(z[:, 0])
    exact = build_angle_statistic(
        (y - build_smoother(z, result.bandwidth) @ y)[rows], x[rows], z[rows]
    )(orders)
    assert result.null_distribution == pytest.approx(exact, abs=1e-3 * exact.std())
    assert result.pvalue == (1 + np.sum(exact >= result.statistic)) / 301


def test_gcv_matches_the_paper_and_is_accepted_as_bandwidth():
    y, x, z = simulate_confounded()
    search = gcv_bandwidth(y, x, z)
    for h, gcv in zip(search.candidates, search.gcv, strict=True):
        fit = build_smoother(z, h)
        assert gcv == pytest.approx(((fit @ y - y) ** 2).sum() / 40 / (1 - np.trace(fit) / 40) ** 2)
    assert search.bandwidth == search.candidates[search.gcv.argmin()]
    assert pmdad(y, x, z, bandwidth=search, rng=0).pvalue == pmdad(y, x, z, rng=0).pvalue


@pytest.mark.parametrize("exponent", [1, 3])
def test_fourier_curves_enter_theta_by_their_damped_coefficients(exponent):
    waves = [np.sqrt(2) * wave(2 * np.pi * GRID) for wave in (np.sin, np.cos)]
    y, x, z = simulate_confounded()
    curves = [Curves(v @ [np.ones(len(GRID)), *waves], 5 + 7 * GRID) for v in (y, x, z)]
    result = pmdad(*curves, basis="fourier", exponent=exponent, bandwidth=4.0, rng=0)
    damping = np.arange(1.0, 4) ** (-exponent / 2)
    expected = compute_paper_statistic(y - build_smoother(z, 4) @ y, x * damping, z * damping)
    assert result.statistic == pytest.approx(expected, rel=1e-4)


def test_spline_eigenfunctions_are_orthonormal():
    cubic = Curves([GRID**3 - GRID], GRID)
    assert np.sum(Operator("spline", 12, 0).apply_root(cubic) ** 2) == pytest.approx(
        8 / 105, rel=1e-4
    )


@pytest.mark.parametrize("test", [pmdad, pmdd])
def test_level_holds_when_x_is_independent_of_both(test):
    pvalues = []
    for seed in range(200):
        y, _, z = simulate_confounded(15, seed=seed)
        x = np.random.default_rng([seed, 1]).normal(size=15)
        pvalues.append(test(y, x, z, resamples=39, rng=seed).pvalue)
    assert np.mean(np.array(pvalues) <= 0.2) == pytest.approx(0.2, abs=0.08)


def test_algorithm_1_rejects_a_true_null_when_x_follows_z():
    y, x, z = simulate_confounded(50, 25)
    assert pmdad(y, x - 3, z, rng=0).pvalue < 0.01


@pytest.mark.parametrize("test", [pmdad, pmdd])
def test_invariance_to_row_order_labels_and_duplicates(test):
    y, x, z = simulate_confounded()
    rows = np.r_[np.random.default_rng(0).permutation(40), 0:8]
    plain = test(y, [x, x[:, 0] > 3], z, rng=0)
    other = test(y[rows], [x[rows], np.where(x[rows, 0] > 3, "a", "b")], z[rows], rng=0)
    assert (other.n, other.pvalue) == (40, plain.pvalue)


@pytest.mark.parametrize("test", [pmdad, pmdd])
def test_no_control_and_tied_rows(test):
    x = np.arange(60) % 3
    assert test(x + np.random.default_rng(0).normal(size=60) / 2, x, rng=0).pvalue < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": 0}, "bandwidth must be"),
        ({"bandwidth": "gcv"}, "bandwidth must be"),
        ({"basis": "wavelet"}, "Unknown basis"),
        ({"basis_size": 2}, "basis_size"),
        ({"exponent": -1}, "exponent"),
        ({"resamples": 0}, "resamples"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        pmdad(*simulate_confounded(), **options)


@pytest.mark.parametrize("test", [pmdad, pmdd, gcv_bandwidth])
def test_invalid_data_raise(test):
    y, x, z = simulate_confounded()
    with pytest.raises(InputError, match="at most 5,000"):
        test(*simulate_confounded(5001))
    with pytest.raises(UntestableError, match="constant"):
        test(y, 0 * x, z)
    with pytest.raises(UntestableError, match="Too few rows"):
        test(y[:5], x[:5], z[:5])
