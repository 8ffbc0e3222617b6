"""The radial Epanechnikov kernel K(u) = c (1 - |u|^2), its constants and its weighted sums."""

from dataclasses import dataclass
from functools import cache
from math import gamma, pi

import numpy as np
from scipy.sparse import csr_array
from scipy.special import hyp0f1
lazy from scipy.spatial import KDTree

from givenz.arrays import Floats
from givenz.errors import InputError

MAX_PAIRS = 20_000_000


@dataclass(frozen=True)
class Constants:
    """peak: K(0). roughness: the integral of K^2. overlap: that of (K * K)^2, over all space."""

    peak: float
    roughness: float
    overlap: float


@cache
def compute_constants(dimensions: int) -> Constants:
    """Compute K's constants. The overlap integrates the fourth power of its Fourier transform."""
    ball = pi ** (dimensions / 2) / gamma(dimensions / 2 + 1)
    radius = np.linspace(0, 80, 20001)
    transform = hyp0f1(dimensions / 2 + 2, -(radius**2) / 4)
    overlap = dimensions * ball * np.trapezoid(transform**4 * radius ** (dimensions - 1), radius)
    peak = (dimensions + 2) / (2 * ball)
    return Constants(peak, 4 * peak / (dimensions + 4), float(overlap / (2 * pi) ** dimensions))


def build_weight_matrix(points: Floats) -> csr_array[np.float64]:
    """Return K(p_i - p_j), for `points` in units of the bandwidth."""
    tree = KDTree(points)
    probe = points[:: len(points) // 500 + 1]
    if tree.query_ball_point(probe, 1, return_length=True).mean() * len(points) > MAX_PAIRS:
        raise InputError(
            f"kernel_chi2 takes at most {MAX_PAIRS:,} pairs of rows within a bandwidth of each"
            " other. Use single_index or the default method, or a smaller bandwidth."
        )
    pairs = tree.sparse_distance_matrix(tree, 1, output_type="ndarray")
    weights = compute_constants(points.shape[1]).peak * (1 - pairs["v"] ** 2)
    return csr_array((weights, (pairs["i"], pairs["j"])), shape=(len(points),) * 2)


def compute_kernel_sums_1d(points: Floats, counts: Floats) -> Floats:
    """Return `build_weight_matrix(points) @ counts` for sorted scalar points, in linear time.

    K is a quadratic, so running sums of the counts times 1, p and p^2 give it exactly.
    """
    low, high = np.searchsorted(points, points - 1, "right"), np.searchsorted(points, points + 1)
    sums = np.empty_like(counts)
    for column, values in enumerate(counts.T):
        running = (np.r_[0, np.cumsum(values * points**power)] for power in range(3))
        zeroth, first, second = (total[high] - total[low] for total in running)
        sums[:, column] = zeroth * (1 - points**2) + 2 * points * first - second
    return np.asarray(compute_constants(1).peak * sums.clip(min=0))
