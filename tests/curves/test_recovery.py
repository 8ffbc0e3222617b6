import pickle

import numpy as np
import pytest

from givenz.curves.recovery import recover, recover_curves
from givenz.errors import InputError

NOISE = 0.3


def truth(scores, t):
    return 3 * t + scores[..., 0] + scores[..., 1] * np.sqrt(2) * np.sin(2 * np.pi * t)


def simulate(n=200, visits=(3, 8), seed=0, curve=truth):
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(n), rng.integers(*visits, n, endpoint=True))
    times, scores = rng.random(len(ids)), rng.normal(size=(n, 2)) * [1, 0.5]
    return ids, times, curve(scores[ids], times) + NOISE * rng.normal(size=len(ids)), scores


@pytest.mark.parametrize(("method", "slack"), [("likelihood", 1.12), ("pace", 1.6)])
def test_error_is_near_the_oracle(method, slack):
    ids, times, values, scores = simulate(400)
    curves = recover_curves(ids, times, values, method=method)
    best = []
    for subject in range(len(scores)):
        t, y = times[ids == subject], values[ids == subject]
        basis = np.c_[np.ones(len(t)), np.sqrt(2) * np.sin(2 * np.pi * t)]
        best.append(
            np.linalg.solve(basis.T @ basis + NOISE**2 * np.diag([1, 4]), basis.T @ (y - 3 * t))
        )
    true = truth(scores[:, None], curves.grid)
    ideal = truth(np.array(best)[:, None], curves.grid)
    assert np.std(curves.values - true) < slack * np.std(ideal - true)


def test_description_matches_the_simulated_model():
    *visits, scores = simulate(600)
    recovery = pickle.loads(pickle.dumps(recover(*visits)))
    assert recovery.noise_sd == pytest.approx(NOISE, rel=0.08)
    assert recovery.eigenvalues[:2] == pytest.approx(scores.var(0), rel=0.15)
    assert recovery.mean == pytest.approx(3 * recovery.curves.grid, abs=0.2)
    assert NOISE < recovery.heldout_rmse < 0.45 < recovery.baseline_rmse
    error = recovery.curves.values - truth(scores[:, None], recovery.curves.grid)
    assert recovery.variance_recovered == pytest.approx(1 - error.var() / 1.25, abs=0.02)
    assert all(np.all((s.low < s.fitted) & (s.fitted < s.high)) for s in recovery.examples)


def test_basis_and_shrinkage_follow_the_data():
    def wiggly(scores, t):
        return scores[..., 0] * np.sin(30 * t)

    assert recover(*simulate(visits=(20, 30), curve=wiggly)[:3]).basis_size >= 18
    rich = recover(*simulate(visits=(20, 30))[:3])
    assert rich.basis_size <= 12
    assert recover(*simulate(20, visits=(2, 3))[:3]).shrinkage > 3 * rich.shrinkage


@pytest.mark.parametrize("method", ["likelihood", "pace"])
def test_invariance_to_row_order_labels_and_units(method):
    ids, times, values, _ = simulate()
    plain = recover_curves(ids, times, values, method=method)
    order = np.random.default_rng(1).permutation(len(ids))
    labels = np.array([f"s{999 - i}" for i in ids])
    other = recover_curves(
        labels[order], 365 * times[order] + 7e5, 1e6 * values[order] + 5, method=method
    )
    assert other.ids[0] == "s800"
    assert (other.values[::-1] - 5) / 1e6 == pytest.approx(plain.values, abs=1e-6)
    assert other.schedule[::-1] == pytest.approx(plain.schedule, abs=1e-5)
    assert other.coverage == pytest.approx(plain.coverage)


def test_complete_curves_pass_through_and_repeats_are_averaged():
    values, grid = np.random.default_rng(0).normal(size=(6, 4)), np.array([0, 1, 5, 20])
    ids, times = np.repeat(np.arange(6), 4), np.tile(grid, 6)
    recovery = recover(np.r_[ids, 0], np.r_[times, 0], np.r_[values.ravel(), values[0, 0] + 2])
    values[0, 0] += 1
    assert recovery.curves.values == pytest.approx(values, abs=1e-15)
    assert np.array_equal(recovery.curves.grid, grid)
    assert (recovery.method, recovery.curves.schedule) == ("none", None)


def test_nearly_complete_curves_impute_only_missing_points():
    rng = np.random.default_rng(0)
    grid = np.linspace(0, 1, 80)
    full = truth(rng.normal(size=(50, 1, 2)), grid) + 0.01 * rng.normal(size=(50, 80))
    ids, points = np.nonzero(rng.random(full.shape) < 0.95)
    curves = recover_curves(ids, grid[points], full[ids, points])
    assert np.array_equal(curves.values[ids, points], full[ids, points])
    assert curves.values == pytest.approx(full, abs=0.06)


def test_dropout_gives_bounded_curves_and_schedule_scores():
    ids, times, values, _ = simulate(visits=(8, 12))
    keep = (times < np.where(ids % 2, 0.3, 1)) | (np.diff(ids, prepend=-1) > 0)
    curves = recover_curves(ids[keep], times[keep], values[keep])
    assert values.min() - 1 < curves.values.min() < curves.values.max() < values.max() + 1
    assert abs(np.corrcoef(curves.schedule[:, 0], curves.ids % 2)[0, 1]) > 0.6


def test_outlying_time_does_not_dominate_the_weights():
    ids, times, values, _ = simulate()
    times[0] = 5
    curves = recover_curves(ids, times, values)
    assert curves.weights[curves.grid > 1.5].sum() < 0.02
    assert (curves.grid <= 1).sum() > 25


@pytest.mark.parametrize("seed", range(5))
def test_pure_noise_curves_correlate_with_measurements(seed):
    ids, times, values, _ = simulate(40, (4, 4), seed, lambda scores, t: 0 * t)
    curves = recover_curves(ids, times, values)
    assert np.corrcoef(curves.values.mean(1), values.reshape(40, 4).mean(1))[0, 1] > 0.8


def test_noise_free_lines_are_recovered_with_single_visits():
    ids, times, _, scores = simulate(visits=(1, 4))
    curves = recover_curves(ids, times, scores[ids, 0] + scores[ids, 1] * times)
    error = curves.values - scores[:, :1] - scores[:, 1:] * curves.grid
    assert np.abs(error[np.bincount(ids) > 2]).max() < 0.05
    assert np.abs(error).max() < 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda i, t, v: (i, t, v[1:]), "equally long"),
        (lambda i, t, v: (i, t, np.r_[np.nan, v[1:]]), "values has a missing"),
        (lambda i, t, v: (np.r_[np.nan, i[1:]], t, v), "ids has a missing"),
        (lambda i, t, v: (i, t, ["a"] * len(v)), "must be numbers"),
        (lambda i, t, v: (i, i.astype("datetime64[D]"), v), "convert dates"),
        (lambda i, t, v: (i, 0 * t, v), "two different times"),
        (lambda i, t, v: ([], [], []), "two subjects"),
        (lambda i, t, v: (i, t, 0 * v), "all the same"),
        (lambda i, t, v: (np.arange(len(i)), t, v), "seen at two or more"),
        (lambda i, t, v: (i, t, v, "spline"), "Unknown recovery method"),
    ],
)
def test_invalid_input_raises_input_error(change, message):
    with pytest.raises(InputError, match=message):
        recover(*change(*simulate(20)[:3]))


@pytest.mark.parametrize("method", ["likelihood", "pace"])
def test_extreme_scale_is_invariant_or_raises(method):
    ids, times, values, _ = simulate(30)
    plain = recover_curves(ids, times, values, method=method).values
    for scale in (1e-90, 1e90):
        scaled = recover(ids, times * scale, values * scale, method)
        assert scaled.curves.values / scale == pytest.approx(plain, abs=1e-6)
        assert np.isfinite(scaled.eigenvalues).all()
    for scale in (1e-200, 1e200):
        for changed in ((times * scale, values), (times, values * scale)):
            with pytest.raises(InputError, match="Change their unit"):
                recover(ids, *changed, method)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("outlier", [1e4, 1e6, 1e9])
def test_tied_times_and_an_outlier(seed, outlier):
    ids, times, values, _ = simulate(30, (2, 5), seed)
    values[0] = outlier
    curves = recover_curves(ids, times.round(), values)
    assert np.isfinite(curves.values).all()
    assert curves.values.max(1).argmax() == 0
