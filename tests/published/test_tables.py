import pickle

import numpy as np
import pytest
from scipy import stats

from givenz.curves.sampled import Curves
from givenz.errors import InputError, UntestableError
from givenz.published import chi_square, kernel_chi2
from givenz.published.inputs import read_table
from givenz.published.tables.epanechnikov import compute_constants
from givenz.published.tables.permutation import build_table_sampler, partition_by_medians


def simulate_confounded(n=300, size=1, levels=(2, 2), effect=0, seed=0):
    rng = np.random.default_rng(seed)
    x, (first, second) = rng.normal(size=(n, size)), rng.logistic(size=(2, n))
    r = np.searchsorted(np.arange(1, levels[0]) - levels[0] / 2, x[:, 0] + first)
    s = np.searchsorted(np.arange(1, levels[1]) - levels[1] / 2, x[:, 0] + second + effect * first)
    return r, s, x


def compute_slides_statistic(r, s, x, h):
    """V^2 and z as on the slides, one row at a time."""
    (n, size), kernel = x.shape, compute_constants(x.shape[1])
    x = x / x.std(0, ddof=1)
    pointwise, densities = [], []
    for point in x:
        weights = kernel.peak * np.maximum(1 - (((x - point) / h) ** 2).sum(1), 0) / h**size
        p = np.zeros((r.max() + 1, s.max() + 1))
        np.add.at(p, (r, s), weights / weights.sum())
        product = np.outer(p.sum(1), p.sum(0))
        divergence = np.sum((p - product)[product > 0] ** 2 / product[product > 0])
        densities.append(weights.mean())
        pointwise.append(n * h**size * densities[-1] / kernel.roughness * divergence)
    v2, freedom = np.mean(pointwise), r.max() * s.max()
    scale = np.sqrt(2 * freedom * h**size * np.mean(densities) * kernel.overlap)
    return v2, (v2 - freedom) * kernel.roughness / scale


def test_slides_insurance_table():
    counts = [8324, 4638, 1034, 509]
    claims, sex = np.repeat([0, 0, 1, 1], counts), np.repeat(list("mfmf"), counts)
    assert chi_square(claims, sex).statistic == pytest.approx(4.70, abs=0.005)
    corrected = chi_square(claims, sex, correction=True)
    assert (corrected.statistic, corrected.pvalue) == pytest.approx((4.58, 0.032), abs=0.005)


def test_chi_square_equals_scipy():
    r, s, _ = simulate_confounded(levels=(3, 4))
    ours, expected = (
        chi_square(r, s),
        stats.chi2_contingency(stats.contingency.crosstab(r, s).count),
    )
    assert (ours.statistic, ours.pvalue, ours.degrees_of_freedom) == pytest.approx(expected[:3])
    with pytest.raises(InputError, match="2-by-2"):
        chi_square(r, s, correction=True)


@pytest.mark.parametrize(
    ("size", "roughness", "overlap"),
    [(1, 0.6, 167 / 385), (2, 0.42441, 0.22367), (3, 0.34105, 0.13183)],
)
def test_kernel_constants(size, roughness, overlap):
    kernel = compute_constants(size)
    assert (kernel.roughness, kernel.overlap) == pytest.approx((roughness, overlap), abs=2e-5)


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("levels", [(2, 2), (3, 4)])
@pytest.mark.parametrize("digits", [0, 12])
def test_v2_equals_the_slides_formula(size, levels, digits):
    r, s, x = simulate_confounded(size=size, levels=levels)
    result = kernel_chi2(r, s, x.round(digits), resamples=9, rng=0)
    assert result.n == len(r)
    expected = compute_slides_statistic(r, s, x.round(digits), result.bandwidth)
    assert (result.statistic, result.z) == pytest.approx(expected, rel=1e-8)
    assert result.asymptotic_pvalue == pytest.approx(stats.norm.sf(result.z))
    assert result.resampled_statistic == pytest.approx(result.statistic, rel=0.04)


def test_plotted_probabilities_follow_the_true_ones():
    r, s, x = simulate_confounded(20_000)
    result = pickle.loads(pickle.dumps(kernel_chi2(r > 0, s > 0, x, resamples=9, rng=0)))
    middle = np.abs(result.at) < 1.5
    both = result.probabilities[middle, result.cells.index("True, True")]
    assert both == pytest.approx(stats.logistic.cdf(result.at[middle]) ** 2, abs=0.06)
    assert result.pointwise.mean() == pytest.approx(result.statistic, rel=0.1)


def test_sampled_tables_match_stratified_permutation():
    table, rng = (
        read_table(*simulate_confounded(40, levels=(2, 3)), "test"),
        np.random.default_rng(0),
    )
    strata, bins = np.arange(40) // 10, np.arange(40) // 14
    drawn = build_table_sampler(table, strata, bins)(4000, rng)
    shuffled = np.zeros_like(drawn)
    for run in range(4000):
        s = rng.permuted(table.s.codes.reshape(4, 10), axis=1).ravel()
        np.add.at(shuffled, (table.r.codes, s, bins, run), 1)
    assert drawn.mean(3) == pytest.approx(shuffled.mean(3), abs=0.1)
    assert np.cov(drawn.reshape(18, -1)) == pytest.approx(
        np.cov(shuffled.reshape(18, -1)), abs=0.15
    )


def test_median_cells_are_small_and_keep_ties_together():
    points = np.r_[np.random.default_rng(0).normal(size=(100, 2)), np.zeros((20, 2))]
    cells = partition_by_medians(points)
    assert len(set(cells[100:])) == 1
    assert np.bincount(cells[:100]).max() <= 5


@pytest.mark.parametrize("size", [1, 2])
def test_permutation_level_and_power(size):
    runs = [
        kernel_chi2(*simulate_confounded(150, size, seed=i), resamples=39, rng=i)
        for i in range(150)
    ]
    assert np.mean([run.pvalue <= 0.2 for run in runs]) == pytest.approx(0.2, abs=0.1)
    assert kernel_chi2(*simulate_confounded(500, size, effect=1), rng=0).pvalue < 0.01


def test_invariance_to_row_order_labels_and_units():
    r, s, x = simulate_confounded()
    other = kernel_chi2(np.where(r, "a", "b")[::-1], 5 - s[::-1], 1000 * x[::-1] + 7, rng=0)
    assert other.pvalue == kernel_chi2(r, s, x, rng=0).pvalue


def test_unsupported_input_raises():
    r, s, x = simulate_confounded()
    for given, message in [
        (None, "needs a numeric covariate"),
        ([x, np.arange(300) % 2], "continuous covariates only"),
        (Curves(np.c_[x, x**2], [0, 1]), "no curve"),
        (simulate_confounded(size=11)[2], "at most 10 covariates"),
    ]:
        with pytest.raises(InputError, match=message):
            kernel_chi2(r, s, given)
    with pytest.raises(InputError, match="at most 100 cells"):
        kernel_chi2(np.arange(300) % 60, s, x)
    with pytest.raises(InputError, match="pairs of rows"):
        kernel_chi2(*simulate_confounded(10_000, 2), bandwidth=5)
    with pytest.raises(UntestableError, match="No neighbourhood"):
        kernel_chi2(r, s, np.arange(300), bandwidth=0.001)
