"""The batched algebra against dense Gaussian formulas."""

import numpy as np
import pytest

from givenz.curves.model import MixedModel, compute_posterior
from givenz.curves.scoring import compute_score_and_information, evaluate_model, unpack
from givenz.curves.splines import evaluate_splines
from givenz.curves.visits import read_visits

SIZE, NOISE = 5, 0.2
RNG = np.random.default_rng(0)
IDS = np.repeat(np.arange(12), RNG.integers(1, 8, 12))
VISITS = read_visits(IDS, RNG.random(len(IDS)), RNG.normal(size=len(IDS)))[1]
COVARIANCE = np.cov(RNG.normal(size=(SIZE, 20)))
BASIS, SAME = evaluate_splines(VISITS.times, SIZE), IDS[:, None] == IDS
VARIANCE = BASIS @ COVARIANCE @ BASIS.T * SAME + NOISE * np.eye(len(IDS))


def test_posterior_is_the_gaussian_conditional():
    grid = np.linspace(0, 1, 7)
    known = compute_posterior(
        MixedModel(np.sin, lambda t: evaluate_splines(t, SIZE), COVARIANCE, NOISE), VISITS, grid
    )
    precision, centred = np.linalg.inv(VARIANCE), VISITS.values - np.sin(VISITS.times)
    assert known.heldout_errors == pytest.approx(precision @ centred / precision.diagonal())
    on_grid = evaluate_splines(grid, SIZE)
    for subject in range(12):
        cross = on_grid @ COVARIANCE @ BASIS.T * (subject == IDS)
        assert known.deviation[subject] == pytest.approx(cross @ precision @ centred)
        left = on_grid @ COVARIANCE @ on_grid.T - cross @ precision @ cross.T
        assert known.variance[subject] == pytest.approx(left.diagonal())


def test_score_and_information_match_dense_formulas():
    columns = np.c_[BASIS, VISITS.values]
    grams = np.array([columns[i == IDS].T @ columns[i == IDS] for i in range(12)])
    at, root = evaluate_model(grams, len(IDS), COVARIANCE, NOISE), np.linalg.cholesky(COVARIANCE)
    score, information = compute_score_and_information(at, root)
    slopes = [BASIS @ root @ unpack(d, SIZE) @ root.T @ BASIS.T * SAME for d in np.eye(15)]
    slopes = np.array([*slopes, np.eye(len(IDS))])
    pull = np.linalg.solve(VARIANCE, VISITS.values - BASIS @ at.mean)
    scaled = np.linalg.solve(VARIANCE, slopes)
    assert score == pytest.approx((slopes @ pull @ pull - np.trace(scaled, 0, 1, 2)) / 2)
    assert information == pytest.approx(np.einsum("aij,bji->ab", scaled, scaled) / 2)
