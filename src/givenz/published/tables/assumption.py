"""The test of the single-index assumption, after Fan & Li (1996)."""

from dataclasses import dataclass
from math import perm

import numpy as np
from scipy.special import ndtr

from givenz.arrays import Floats
from givenz.published.pairs import compute_squared_distances
from givenz.published.resampling import compute_pvalue, split_count
from givenz.published.tables import link

# The test is quadratic, so past this size it runs on a random sample of the rows.
MAX_ROWS = 2_000
BATCH = 100


@dataclass(frozen=True, eq=False)
class Assumption:
    """A small p-value says that the covariates act through more than one index.

    statistic: the sum over distinct rows of e_k'e_l L(X_k - X_l), with e the density-weighted
    residuals from the link. pvalue comes from redrawing the cells from the link.
    quadruple_statistic: the slides' T_n; asymptotic_pvalue is from its normal limit.
    """

    statistic: float
    pvalue: float
    n: int
    null_distribution: Floats
    quadruple_statistic: float
    asymptotic_pvalue: float


def check_assumption(
    cells: Floats, covariates: Floats, direction: Floats, resamples: int, rng: np.random.Generator
) -> Assumption:
    """Test the assumption, from cell indicators, whitened covariates and a unit direction."""
    if len(cells) > MAX_ROWS:
        rows = rng.choice(len(cells), MAX_ROWS, replace=False)
        cells, covariates = cells[rows], covariates[rows]
    n, size = covariates.shape
    index = covariates @ direction
    along_index = compute_squared_distances(index[:, None]) / link.compute_bandwidth(n) ** 2
    width = 2 * n ** (-1 / (size + 4))
    near = _compute_weights(compute_squared_distances(covariates) / width**2)
    # Half the link's bandwidth keeps the link's own bias out of the residuals.
    weights = _compute_weights(4 * along_index)
    total = weights.sum(1)[:, None]
    isolated = total == 0
    residual_maker = np.diag(~isolated[:, 0]) - weights / (total + isolated)
    tangents = link.fit_link(cells, covariates, direction).jacobian @ link.build_tangent_basis(
        direction
    )
    tangents = np.linalg.svd(tangents.reshape(cells.size, -1), full_matrices=False)[0]

    def compute_statistics(tables: Floats) -> Floats:
        """tables: rows by cells by data sets."""
        residuals = (residual_maker @ tables.reshape(n, -1)).reshape(cells.size, -1)
        errors = total * (residuals - tangents @ (tangents.T @ residuals)).reshape(n, -1)
        return np.asarray((errors * (near @ errors)).reshape(cells.size, -1).sum(0))

    fitted = link.evaluate_link(index, index, cells)
    limits = fitted.cumsum(1)[:, :-1, None]

    def resample(count: int) -> Floats:
        drawn = (rng.random((n, 1, count)) > limits).sum(1, keepdims=True)
        return np.asarray(drawn == np.arange(cells.shape[1])[:, None], float)

    observed = float(compute_statistics(cells[..., None])[0])
    null = np.concatenate([compute_statistics(resample(k)) for k in split_count(resamples, BATCH)])
    index_kernel = _compute_weights(along_index) / (link.compute_bandwidth(n) * (2 * np.pi) ** 0.5)
    kernel = near / (width * (2 * np.pi) ** 0.5) ** size
    quadruple = compute_quadruple_statistic(cells, index_kernel, kernel)
    z = n * width ** (size / 2) * quadruple / _compute_limit_sd(fitted, index_kernel, kernel, size)
    pvalue = compute_pvalue(observed, null)
    return Assumption(observed, pvalue, n, null, quadruple, float(ndtr(-z)))


def compute_quadruple_statistic(cells: Floats, index_kernel: Floats, kernel: Floats) -> float:
    """Average over distinct k, k', l, l' of (Z_k - Z_k')'(Z_l - Z_l') K_kk' K_ll' L_kl.

    K and L are symmetric, with zero diagonals. Summing over k' and l' freely gives a product of
    row sums. Taken out of it are the terms with k' = l or l' = k (crossed, with the overlap
    swapped), and those with k' = l' (shared).
    """
    same = cells @ cells.T
    sums = index_kernel.sum(1)[:, None] * cells - index_kernel @ cells
    crossed = index_kernel * (sums @ cells.T - (sums * cells).sum(1)[:, None])
    swapped = 2 * (1 - same) * index_kernel**2
    shared = (1 + same) * (index_kernel @ index_kernel) - 2 * (same * index_kernel) @ index_kernel
    terms = sums @ sums.T - 2 * crossed - swapped - shared
    return float(np.vdot(kernel, terms) / perm(len(cells), 4))


def _compute_limit_sd(fitted: Floats, index_kernel: Floats, kernel: Floats, size: int) -> float:
    """Return omega, with omega^2 = 2 int L^2 E[tr(S^2) f_0^4 f] and S = diag(g) - g g'."""
    squares = (fitted**2).sum(1)
    trace = squares - 2 * (fitted**3).sum(1) + squares**2
    expectation = np.mean(trace * index_kernel.mean(1) ** 4 * kernel.mean(1))
    return float(np.sqrt(2 * (4 * np.pi) ** (-size / 2) * expectation))


def _compute_weights(squared: Floats) -> Floats:
    """Return leave-one-out Gaussian weights, from `squared` distances."""
    weights = np.exp(-squared / 2)
    np.fill_diagonal(weights, 0)
    return np.asarray(weights)
