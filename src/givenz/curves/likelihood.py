"""The default recovery: spline coefficients as random effects, fitted by likelihood.

The covariance is first fitted as a stationary one, on increasing bases until the likelihood
stops rising. It is then fitted unconstrained, with empirical Bayes shrinkage to that fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
lazy from scipy.optimize import nnls

from givenz.arrays import Floats
from givenz.curves.model import MIN_NOISE, MixedModel, compute_matrix_root
from givenz.curves.scoring import (
    Evaluation,
    compute_score_and_information,
    evaluate_model,
    pack,
    select_ridge,
    unpack,
)
from givenz.curves.splines import evaluate_splines
from givenz.curves.visits import Visits

# Chosen: each basis is about 1.4 times the last, and each length scale a third of the last.
BASIS_SIZES = (5, 8, 12, 17, 24, 34)
LENGTH_SCALES = np.r_[np.inf, 2 / 3.0 ** np.arange(6)]
# The weights, in subjects, that are tried for the stationary covariance.
SHRINKAGES = np.logspace(0, 5, 41)
# A resource cap on Fisher scoring.
MAX_STEPS = 12
# Chosen: the step sizes of the line search, and the largest factor by which the noise falls.
STEP_SIZES, MAX_NOISE_DECREASE = (1, 0.4, 0.1), 10
# A ridge for the parameters that the design does not identify, such as noise and signal.
DAMPING = 1e-6
# Chosen: the initial weight of each Matern kernel and of the noise, in a total variance of 1.
INITIAL_WEIGHT, INITIAL_NOISE = 0.1, 0.3
# Chosen: the quantiles that shape the warp of time, and its minimum width, of a range of 1.
WARP_QUANTILES, MIN_WARP_WIDTH = (np.arange(10) + 0.5) / 10, 1e-3
# A share of the noise. Without it, visits that look like pure noise would give every subject the
# same curve, and the tests would lose what was measured.
COVARIANCE_FLOOR = 0.01
# Log likelihood units: the minimum gain of a further step, and of a larger basis.
STEP_GAIN, BASIS_GAIN = 0.5, 2.0


@dataclass(frozen=True, eq=False)
class _Fit:
    """parameters: those being fitted, with the noise variance last."""

    grams: Floats
    parameters: Floats
    at: Evaluation


def fit_likelihood(visits: Visits) -> MixedModel:
    """Fit the model to standardized visits."""
    warp = _build_time_warp(visits.times)
    warped, count = replace(visits, times=warp(visits.times)), len(visits.times)
    parameters = np.r_[np.full(len(LENGTH_SCALES), INITIAL_WEIGHT), INITIAL_NOISE]
    fits: list[_Fit] = []
    for size in BASIS_SIZES:
        fits.append(_fit_stationary(_compute_grams(warped, size), count, parameters))
        parameters = fits[-1].parameters
        gain = fits[-1].at.log_likelihood - fits[-2].at.log_likelihood if fits[1:] else np.inf
        # A small basis fits high frequencies as noise, so go on while visits can resolve them.
        if gain < BASIS_GAIN and size >= visits.counts.mean() * 2 / 3:
            break
    fit, shrinkage = _fit_unconstrained(max(fits, key=lambda fit: fit.at.log_likelihood), count)
    mean, size, noise = fit.at.mean, len(fit.at.mean), fit.parameters[-1]

    def evaluate_basis(times: Floats) -> Floats:
        return evaluate_splines(warp(times), size)

    covariance = fit.at.covariance + COVARIANCE_FLOOR * noise * np.eye(size)
    return MixedModel(
        lambda times: evaluate_basis(times) @ mean, evaluate_basis, covariance, noise, shrinkage
    )


def _build_time_warp(times: Floats) -> Callable[[Floats], Floats]:
    """Return a smooth increasing map of [0, 1] that gives dense times more basis functions."""
    quantiles = np.quantile(times, WARP_QUANTILES)
    width = max(np.ptp(quantiles) / 4, MIN_WARP_WIDTH)

    def rank(at: Floats) -> Floats:
        return np.asarray(np.tanh((at[:, None] - quantiles) / width).mean(1))

    low, high = rank(np.array([0.0, 1.0]))
    return lambda at: (at + (rank(at) - low) / (high - low)) / 2


def _compute_grams(visits: Visits, size: int) -> Floats:
    """Return each subject's [B y]'[B y], with B the splines at its visits."""
    grams = np.empty((len(visits), size + 1, size + 1))
    for subjects, rows in visits.iter_blocks():
        columns = np.dstack([evaluate_splines(visits.times[rows], size), visits.values[rows]])
        grams[subjects] = columns.mT @ columns
    return grams


def _fit_stationary(grams: Floats, count: int, start: Floats) -> _Fit:
    """Fisher scoring for the noise and the nonnegative weights of Matern-3/2 covariances."""

    size = grams.shape[1] - 1
    knots = np.arange(size) / (size - 3)
    lag = np.sqrt(3) * np.abs(knots[:, None] - knots) / LENGTH_SCALES[:, None, None]
    materns = (1 + lag) * np.exp(-lag)
    directions = np.zeros((len(start), size * (size + 1) // 2 + 1))
    directions[:-1, :-1], directions[-1, -1] = pack(materns), 1

    def evaluate_at(parameters: Floats) -> _Fit:
        covariance = np.tensordot(parameters[:-1], materns, 1)
        return _Fit(grams, parameters, evaluate_model(grams, count, covariance, parameters[-1]))

    fit = evaluate_at(start)
    for _ in range(MAX_STEPS):
        score, information = compute_score_and_information(fit.at, np.eye(size))
        score, information = directions @ score, directions @ information @ directions.T
        unit = np.sqrt(np.abs(information.diagonal()))
        # Not a Cholesky factor: with an outlier, rounding leaves negative eigenvalues.
        values, vectors = np.linalg.eigh(information / np.outer(unit, unit))
        upper = np.sqrt(values.clip(min=0) + DAMPING)[:, None] * vectors.T
        working = upper @ (fit.parameters * unit) + np.linalg.solve(upper.T, score / unit)
        step = _clip_noise(nnls(upper, working)[0] / unit, fit) - fit.parameters
        if step @ score - step @ information @ step / 2 < STEP_GAIN:
            break
        improved = _search_line(evaluate_at, fit, step, lambda fit: fit.at.log_likelihood)
        if improved is None:
            break
        fit = improved
    return fit


def _fit_unconstrained(stationary: _Fit, count: int) -> tuple[_Fit, float]:
    """Fisher scoring for the covariance L (I + D) L', with L L' the stationary one.

    D has the prior exp(-shrinkage tr(D^2) / 4), the information of that many subjects
    from the stationary model. The shrinkage maximises the Laplace marginal likelihood.
    """
    grams, root = stationary.grams, compute_matrix_root(stationary.at.covariance)
    size, identity = len(root), np.eye(len(root))

    def evaluate_at(parameters: Floats) -> _Fit:
        covariance = root @ (identity + unpack(parameters[:-1], size)) @ root.T
        return _Fit(grams, parameters, evaluate_model(grams, count, covariance, parameters[-1]))

    def compute_penalised(ridge: float, fit: _Fit) -> float:
        return float(fit.at.log_likelihood - ridge * fit.parameters[:-1] @ fit.parameters[:-1] / 2)

    start = np.r_[pack(0 * identity), stationary.parameters[-1]]
    fit = _Fit(grams, start, stationary.at)
    for _ in range(MAX_STEPS):
        score, information = compute_score_and_information(fit.at, root)
        working = information @ fit.parameters + score
        link = information[-1, :-1] / information[-1, -1]
        schur_complement = information[:-1, :-1] - np.outer(link, information[-1, :-1])
        eigenvalues, axes = np.linalg.eigh(schur_complement)
        signal = axes.T @ (working[:-1] - link * working[-1])
        ridge, change = select_ridge(eigenvalues.clip(min=0), signal, SHRINKAGES / 2)
        # Bound the eigenvalues by the prior's share, so that no direction has zero variance.
        values, vectors = np.linalg.eigh(unpack(axes @ change, size))
        change = pack(vectors * values.clip(min=-len(grams) / (len(grams) + 2 * ridge)) @ vectors.T)
        target = np.r_[change, working[-1] / information[-1, -1] - link @ change]
        merit = partial(compute_penalised, ridge)
        improved = _search_line(evaluate_at, fit, _clip_noise(target, fit) - fit.parameters, merit)
        if improved is None:
            break
        fit, gain = improved, merit(improved) - merit(fit)
        if gain < STEP_GAIN:
            break
    return fit, 2 * ridge


def _clip_noise(target: Floats, fit: _Fit) -> Floats:
    """Limit the decrease of the noise in a step, since the likelihood is steep near zero."""
    noise = max(target[-1], fit.parameters[-1] / MAX_NOISE_DECREASE, MIN_NOISE)
    return np.append(target[:-1], noise)


def _search_line(
    evaluate_at: Callable[[Floats], _Fit], fit: _Fit, step: Floats, merit: Callable[[_Fit], float]
) -> _Fit | None:
    """Backtrack along `step` until `merit` increases. Return None if it does not."""
    trials = (evaluate_at(fit.parameters + share * step) for share in STEP_SIZES)
    return next((trial for trial in trials if merit(trial) > merit(fit)), None)
