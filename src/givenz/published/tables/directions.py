"""Four estimators of the index. Each takes cell indicators and whitened covariates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from givenz.arrays import Floats
from givenz.published.pairs import compute_squared_distances
from givenz.published.tables.link import Link, build_tangent_basis, fit_link

STARTS, MAX_STEPS, MAX_STEP, MIN_STEP = 3, 50, 0.5, 0.001
BOOTSTRAPS = 200


@dataclass(frozen=True, eq=False)
class Direction:
    """A unit vector and its covariance."""

    estimate: Floats
    covariance: Floats


def fit_semiparametric(
    cells: Floats, covariates: Floats, rng: np.random.Generator, likelihood: bool
) -> Direction:
    """SLS minimises the sum of |Z - g(index)|^2. From there, SML maximises that of Z' log g."""
    estimate = _estimate_sls(cells, covariates)
    if likelihood:
        estimate, _ = _minimise_loss(cells, covariates, estimate, likelihood)
    return _compute_sandwich(cells, covariates, estimate, likelihood)


def fit_average_derivative(
    cells: Floats, covariates: Floats, rng: np.random.Generator
) -> Direction:
    """ADE: the leading left singular vector of (G'X)^-1 G'Z.

    Row k of G, the sum of K((X_l - X_k) / h) (X_l - X_k), estimates the density's gradient.
    """
    n, size = covariates.shape
    bandwidth = 1.5 * n ** (-1 / (size + 4))
    kernel = np.exp(-compute_squared_distances(covariates) / (2 * bandwidth**2))

    def estimate(weights: Floats) -> Floats:
        sums = kernel @ (weights[:, None] * np.c_[np.ones(n), covariates])
        gradient = weights[:, None] * (sums[:, 1:] - sums[:, :1] * covariates)
        slopes = np.linalg.lstsq(gradient.T @ covariates, gradient.T @ cells)[0]
        return np.asarray(np.linalg.svd(slopes)[0][:, 0])

    return _run_bootstrap(estimate, n, rng)


def fit_sliced_inverse(cells: Floats, covariates: Floats, rng: np.random.Generator) -> Direction:
    """SIR: the leading eigenvector of the covariance of the cells' mean covariates."""
    return _run_bootstrap(partial(_estimate_sir, cells, covariates), len(cells), rng)


ESTIMATORS: dict[str, Callable[[Floats, Floats, np.random.Generator], Direction]] = {
    "sls": partial(fit_semiparametric, likelihood=False),
    "sml": partial(fit_semiparametric, likelihood=True),
    "ade": fit_average_derivative,
    "sir": fit_sliced_inverse,
}


def _estimate_sir(cells: Floats, covariates: Floats, weights: Floats) -> Floats:
    centred = covariates - np.average(covariates, 0, weights)
    weighted = weights[:, None] * centred
    sums = cells.T @ weighted / np.sqrt(np.maximum(weights @ cells, 1))[:, None]
    # A bootstrap sample is no longer white, and may even lack a rare dummy.
    total = weighted.T @ centred + 1e-9 * np.eye(covariates.shape[1])
    whiten = np.linalg.inv(np.linalg.cholesky(total)).T
    direction = whiten @ np.linalg.svd(sums @ whiten)[2][0]
    return np.asarray(direction / np.linalg.norm(direction))


def _estimate_save(cells: Floats, covariates: Floats) -> Floats:
    """Sliced average variance estimation, which detects the symmetric links that SIR misses."""
    identity = np.eye(covariates.shape[1])
    groups = [covariates[cell > 0] for cell in cells.T]
    deviations = [len(g) ** 0.5 * (identity - np.cov(g.T, bias=True)) for g in groups]
    return np.asarray(np.linalg.svd(np.vstack(deviations))[2][0])


def _estimate_sls(cells: Floats, covariates: Floats) -> Floats:
    sir = _estimate_sir(cells, covariates, np.ones(len(cells)))
    starts = [sir, _estimate_save(cells, covariates), *np.eye(covariates.shape[1])]
    starts.sort(key=lambda start: _compute_loss(cells, fit_link(cells, covariates, start), False))
    fits = [_minimise_loss(cells, covariates, start, likelihood=False) for start in starts[:STARTS]]
    return min(fits, key=lambda end: end[1])[0]


def _compute_loss(cells: Floats, link: Link, likelihood: bool) -> float:
    terms = -cells * np.log(link.fitted) if likelihood else (cells - link.fitted) ** 2
    return float(terms.sum())


def _compute_scores(
    cells: Floats, link: Link, direction: Floats, likelihood: bool
) -> tuple[Floats, Floats]:
    """Return the inverse Gauss-Newton matrix in the tangent space, and each row's score."""
    weighted = link.jacobian / link.fitted[..., None] if likelihood else link.jacobian
    tangents = build_tangent_basis(direction)
    bread = tangents.T @ np.tensordot(weighted, link.jacobian, ((0, 1), (0, 1))) @ tangents
    scores = np.einsum("icp,ic->ip", weighted, cells - link.fitted)
    return tangents @ np.linalg.pinv(bread) @ tangents.T, scores


def _minimise_loss(
    cells: Floats, covariates: Floats, direction: Floats, likelihood: bool
) -> tuple[Floats, float]:
    """Gauss-Newton on the unit sphere, halving a step until the loss falls."""
    link = fit_link(cells, covariates, direction)
    loss = _compute_loss(cells, link, likelihood)
    for _ in range(MAX_STEPS):
        inverse, scores = _compute_scores(cells, link, direction, likelihood)
        step = inverse @ scores.sum(0)
        step /= max(1, np.linalg.norm(step) / MAX_STEP)
        while np.linalg.norm(step) >= MIN_STEP:
            trial = (direction + step) / np.linalg.norm(direction + step)
            link = fit_link(cells, covariates, trial)
            if (trial_loss := _compute_loss(cells, link, likelihood)) < loss:
                direction, loss = trial, trial_loss
                break
            step /= 2
        else:
            break
    return direction, loss


def _compute_sandwich(
    cells: Floats, covariates: Floats, estimate: Floats, likelihood: bool
) -> Direction:
    """Compute a sandwich covariance, with a bread from central differences of the total score.

    The Gauss-Newton matrix is consistent, but it counts the noise in the link's slope as
    information, and so gives intervals that are too short.
    """

    def compute_scores(direction: Floats) -> tuple[Floats, Floats]:
        unit = direction / np.linalg.norm(direction)
        return _compute_scores(cells, fit_link(cells, covariates, unit), unit, likelihood)

    (inverse, scores), tangents = compute_scores(estimate), build_tangent_basis(estimate)
    meat = scores.T @ scores
    variances, axes = np.linalg.eigh(tangents.T @ inverse @ meat @ inverse @ tangents)
    steps = (tangents @ axes * np.clip(2 * abs(variances) ** 0.5, MIN_STEP, MAX_STEP)).T
    changes = [compute_scores(estimate - s)[1] - compute_scores(estimate + s)[1] for s in steps]
    differences = np.sum(changes, axis=1) / 2
    inverse = steps.T @ np.linalg.pinv(tangents.T @ np.transpose(differences)) @ tangents.T
    return Direction(estimate, inverse @ meat @ inverse.T)


def _run_bootstrap(
    estimate: Callable[[Floats], Floats], n: int, rng: np.random.Generator
) -> Direction:
    """Bootstrap the direction. `estimate` takes the number of times that each row was drawn."""
    centre = estimate(np.ones(n))
    drawn = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(BOOTSTRAPS))
    draws = np.array([estimate(counts.astype(float)) for counts in drawn])
    return Direction(centre, np.cov((draws * np.sign(draws @ centre)[:, None]).T))
