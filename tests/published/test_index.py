import pickle
from itertools import permutations

import numpy as np
import pytest

from givenz.errors import InputError, UntestableError
from givenz.published import kernel_chi2, single_index
from givenz.published.tables.assumption import check_assumption, compute_quadruple_statistic
from givenz.published.tables.link import build_tangent_basis, fit_link

INDEX = np.array([1, 0.5, -0.5])


def simulate(n=600, link=lambda x: x @ INDEX, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    r, s = link(x) + rng.logistic(size=(2, n)) > 0
    return r, s, x


def compute_gaussian(points, h):
    weights = np.exp(-((points[:, None] - points) ** 2).sum(2) / (2 * h**2))
    return weights - np.eye(len(points))


def test_binned_link_is_close_to_the_exact_one():
    r, s, x = simulate()
    cells, direction = np.eye(4)[2 * r + s], INDEX / np.linalg.norm(INDEX)
    weights = compute_gaussian(x @ direction[:, None], 600**-0.2)
    exact = (weights @ cells + cells.mean(0) / 2) / (weights.sum(1, keepdims=True) + 0.5)
    assert fit_link(cells, x, direction).fitted == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("estimator", ["sls", "sml", "ade", "sir"])
def test_estimates_and_their_errors(estimator):
    fits = [
        single_index(*simulate(400, seed=seed), estimator=estimator, resamples=1, rng=0)
        for seed in range(25)
    ]
    errors = np.array([fit.coefficients - INDEX for fit in fits])[:, 1:]
    assert np.abs(errors.mean(0)).max() < 0.08
    assert np.mean([fit.standard_errors[1:] for fit in fits]) == pytest.approx(
        errors.std(), rel=0.3
    )


@pytest.mark.parametrize("estimator", ["sls", "sml"])
def test_symmetric_link_with_a_dummy_in_the_datas_units(estimator):
    group = np.arange(1500) % 3 == 0
    r, s, x = simulate(1500, lambda x: (x @ INDEX + group) ** 2 - 1.5)
    given = {"a": x[:, 0], "b": 10 * x[:, 1], "c": x[:, 2], "g": np.where(group, "yes", "no")}
    fit = pickle.loads(pickle.dumps(single_index(r, s, given, estimator=estimator, resamples=9)))
    assert fit.names == ("a", "b", "c", "g = yes")
    assert fit.coefficients == pytest.approx([1, 0.05, -0.5, 1], rel=0.15)
    both = fit.links[:, fit.test.cells.index("True, True")]
    assert both == pytest.approx((1 + np.exp(1.5 - fit.at**2)) ** -2, abs=0.2)


def test_null_first_covariate_is_not_the_reference():
    fit = single_index(*simulate(link=lambda x: 2 * x[:, 2]), resamples=9, rng=0)
    assert fit.reference == 2
    assert fit.coefficients == pytest.approx([0, 0, 1], abs=0.2)


def test_test_is_the_kernel_test_on_the_index():
    r, s, x = simulate()
    fit = single_index(r, s, x, resamples=9, rng=0)
    assert fit.statistic == pytest.approx(kernel_chi2(r, s, x @ fit.coefficients).statistic)
    alone = single_index(r, s, x[:, 0], rng=0)
    assert (alone.assumption, alone.pvalue) == (None, kernel_chi2(r, s, x[:, 0], rng=0).pvalue)


def test_quadruple_statistic_equals_the_slides_sum():
    r, s, x = simulate(9)
    cells, near_index, near = (
        np.eye(4)[2 * r + s],
        compute_gaussian(x[:, :1], 1),
        compute_gaussian(x, 2),
    )
    terms = [
        (cells[a] - cells[b])
        @ (cells[c] - cells[d])
        * near_index[a, b]
        * near_index[c, d]
        * near[a, c]
        for a, b, c, d in permutations(range(9), 4)
    ]
    assert compute_quadruple_statistic(cells, near_index, near) == pytest.approx(np.mean(terms))


def test_assumption_statistic_equals_its_formula():
    r, s, x = simulate(80)
    cells, direction = np.eye(4)[2 * r + s], INDEX / np.linalg.norm(INDEX)
    weights = compute_gaussian(x @ direction[:, None], 80**-0.2 / 2)
    residuals = (cells - weights @ cells / weights.sum(1, keepdims=True)).ravel()
    turns = (fit_link(cells, x, direction).jacobian @ build_tangent_basis(direction)).reshape(-1, 2)
    residuals -= turns @ np.linalg.lstsq(turns, residuals)[0]
    errors = residuals.reshape(80, 4) * weights.sum(1, keepdims=True)
    expected = np.sum(errors @ errors.T * compute_gaussian(x, 2 * 80 ** (-1 / 7)))
    actual = check_assumption(cells, x, direction, 9, np.random.default_rng(0))
    assert actual.statistic == pytest.approx(expected)


def test_assumption_is_rejected_only_when_false():
    fits = (single_index(*simulate(150, seed=i), resamples=39, rng=i) for i in range(60))
    assert np.mean([fit.assumption.pvalue <= 0.1 for fit in fits]) <= 0.2
    two_indices = simulate(400, lambda x: np.array([x[:, 0] + x[:, 1], x[:, 0] - x[:, 1]]))
    assumption = single_index(*two_indices, rng=0).assumption
    assert max(assumption.pvalue, assumption.asymptotic_pvalue) < 0.01


def test_unsupported_input_raises():
    r, s, x = simulate()
    with pytest.raises(InputError, match="Unknown estimator"):
        single_index(r, s, x, estimator="ols")
    with pytest.raises(InputError, match="continuous covariates only"):
        single_index(r, s, [x, np.arange(600) % 2], estimator="ade")
    with pytest.raises(InputError, match="at most 5,000"):
        single_index(*simulate(5001), estimator="ade")
    with pytest.raises(InputError, match="at most 30 covariates"):
        single_index(r, s, [x, (np.arange(600) % 40).astype(str)])
    with pytest.raises(UntestableError, match="collinear"):
        single_index(r, s, np.c_[x, x.sum(1)])
