"""Screens that are large enough for the batched first stage."""

import numpy as np
import pandas as pd
import pytest

import givenz


def simulate_candidates(count, seed=0, n=200):
    rng = np.random.default_rng(seed)
    z, innovation = rng.normal(size=(n, 2)), rng.normal(size=(n, count))
    shared = np.c_[np.sin(2 * z[:, 0]), z[:, 1] ** 2]
    x = shared @ rng.uniform(0, 1.5, (2, count)) + innovation
    return shared.sum(axis=1) + rng.normal(size=n), x, z, innovation


def get_pvalues(results):
    return np.array([result.pvalue for result in results.values()])


def test_screen_type_one_error_and_holm_power():
    y, x, z, innovation = simulate_candidates(3_000)
    y = y + 0.8 * innovation[:, 0] + 1.6 * np.cos(1.5 * innovation[:, 1])
    p = get_pvalues(givenz.screen(y, x, z, rng=0, max_resamples=1_000_000))
    assert list(np.flatnonzero(givenz.adjust(p) <= 0.05)) == [0, 1]
    assert 0.03 < np.mean(p[2:] <= 0.05) < 0.065 and np.sum(p[2:] <= 0.001) <= 8


@pytest.mark.parametrize(
    "design", [{}, {"cluster": np.arange(200) // 4, "weights": np.arange(200) + 100.0}]
)
def test_first_stage_matches_separate_calls(design):
    y, x, z, _ = simulate_candidates(200, seed=1)
    screened = get_pvalues(givenz.screen(y, x, z, rng=0, **design))
    assert np.mean(screened) == pytest.approx(0.5, abs=0.07)
    batched = screened[:40]
    separate = [givenz.pmdad(y, column, z, rng=0, **design).pvalue for column in x.T[:40]]
    assert np.corrcoef(np.log(batched), np.log(separate))[0, 1] > 0.8
    assert np.mean(np.log(batched / separate)) == pytest.approx(0, abs=0.15)


def test_significant_and_unsupported_candidates_get_full_test():
    y, x, z, innovation = simulate_candidates(200, seed=2)
    frame = pd.DataFrame(x).assign(
        strong=y + innovation[:, 0],
        fixed=z[:, 1] ** 2,
        constant=1.0,
        label=np.where(innovation[:, 0] > 0, "a", "b"),
    )
    results = givenz.screen(y, frame, z, rng=0)
    assert list(results) == list(frame)
    assert "function of the controls" in str(results["fixed"]) and "same value" in str(
        results["constant"]
    )
    for name in ("strong", "label"):
        assert results[name].statistic == givenz.pmdad(y, frame[name], z, rng=0).statistic
    frame.iloc[3, 7] = np.nan
    with pytest.raises(givenz.InputError, match="7: it is missing"):
        givenz.screen(y, frame, z)


@pytest.mark.parametrize("controls", [1, 2])
def test_binary_candidates_use_exact_test_if_available(controls):
    y, x, z, innovation = simulate_candidates(200, seed=6)
    cases, flags = y + 3 * innovation[:, 0] > 1, 1 * (x > 0.5)
    results = givenz.screen(cases, flags, z[:, :controls], rng=0, resamples=499)
    views = [{view.name for view in result.views} for result in results.values()]
    exact = {view.name for view in givenz.contingency(cases, flags[:, 1], z[:, :controls]).views}
    assert results[0].pvalue <= 0.004
    assert (views.count(exact) > 150) == (controls == 1)


def test_screen_is_invariant_to_order_units_and_other_candidates():
    y, x, z, _ = simulate_candidates(260, seed=3)
    order = np.random.default_rng(0).permutation(200)
    expected = get_pvalues(givenz.screen(y, x, z, rng=0))[50:]
    transformed = givenz.screen(y[order], 1e6 * x[order, 50:] + 3, z[order], rng=0, workers=2)
    assert get_pvalues(transformed) == pytest.approx(expected, abs=0.011)


def test_duplicated_rows_are_dropped():
    y, x, z, _ = simulate_candidates(200, seed=4, n=30)
    results = givenz.screen(
        np.tile(y, 2), np.tile(x, (2, 1)), np.tile(z, (2, 1)), resamples=19, rng=0
    )
    assert {(result.n, result.copies) for result in results.values()} == {(30, 30)}


def test_far_tail_pvalue_reports_error_and_floor():
    y, x, z, innovation = simulate_candidates(200, seed=5)
    results = givenz.screen(
        y + 0.4 * innovation[:, 0] + 3 * innovation[:, 1], x, z, rng=0, max_resamples=10**5
    )
    assert "p <= 1e-05" in repr(results[1])
    assert all(result.monte_carlo_error <= result.pvalue for result in results.values())
