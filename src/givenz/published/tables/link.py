"""The link functions of a single-index model, by binned Nadaraya-Watson regression."""

from dataclasses import dataclass

import numpy as np

from givenz.arrays import Floats

BINS_PER_BANDWIDTH = 4
# The overall mean counts as half a neighbour, which keeps isolated rows' links inside (0, 1).
PRIOR_WEIGHT = 0.5

_LAGS = np.arange(-5 * BINS_PER_BANDWIDTH, 5 * BINS_PER_BANDWIDTH + 1) / BINS_PER_BANDWIDTH
_KERNEL = np.exp(-(_LAGS**2) / 2)


@dataclass(frozen=True, eq=False)
class Link:
    """fitted: g at each row, leaving that row out; rows by cells.

    jacobian: its derivative in the direction, g'(u) (X - E[X | u]); rows by cells by covariates.
    """

    fitted: Floats
    jacobian: Floats


def compute_bandwidth(n: int) -> float:
    """Return the bandwidth for an index of variance 1."""
    return float(n**-0.2)


def fit_link(cells: Floats, covariates: Floats, direction: Floats) -> Link:
    """Regress the cell indicators on the index of whitened covariates, with Gaussian weights."""
    n, size = cells.shape
    bandwidth, index = compute_bandwidth(n), covariates @ direction
    position = (index - index.min()) / bandwidth * BINS_PER_BANDWIDTH + len(_LAGS) // 2
    left = position.astype(int)
    share, length = (position - left)[:, None], left.max() + len(_LAGS)
    columns = np.c_[np.ones(n), cells, covariates]
    binned = [
        np.bincount(left, low, length) + np.bincount(left + 1, high, length)
        for low, high in zip(((1 - share) * columns).T, (share * columns).T, strict=True)
    ]

    def smooth_bins(kernel: Floats, count: int) -> Floats:
        smooth = np.column_stack([np.convolve(column, kernel, "same") for column in binned[:count]])
        return np.asarray((1 - share) * smooth[left] + share * smooth[left + 1])

    self_weight = 1 - 2 * share * (1 - share) * (1 - _KERNEL[len(_LAGS) // 2 + 1])
    prior = PRIOR_WEIGHT * columns.mean(0)
    totals = smooth_bins(_KERNEL, len(binned)) - self_weight * columns + prior
    fitted, expected = np.split(totals[:, 1:] / totals[:, :1], [size], axis=1)
    slopes = smooth_bins(-_LAGS * _KERNEL / bandwidth, size + 1)
    derivative = (slopes[:, 1:] - fitted * slopes[:, :1]) / totals[:, :1]
    return Link(fitted, derivative[:, :, None] * (covariates - expected)[:, None])


def evaluate_link(points: Floats, index: Floats, cells: Floats) -> Floats:
    """Return the unbinned link at `points` of the index, from all rows, as points by cells."""
    bandwidth = compute_bandwidth(len(index))
    weights = (np.exp(-(((point - index) / bandwidth) ** 2) / 2) for point in points)
    prior = PRIOR_WEIGHT * cells.mean(0)
    return np.array([(w @ cells + prior) / (w.sum() + PRIOR_WEIGHT) for w in weights])


def build_tangent_basis(direction: Floats) -> Floats:
    """Return an orthonormal basis, in columns, of the sphere's tangent space at `direction`."""
    return np.asarray(np.linalg.svd(direction[None])[2][1:].T)
