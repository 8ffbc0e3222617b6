"""PACE (Yao, Mueller & Wang 2005), with the defaults of R's fdapace."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csr_array

from givenz.arrays import Floats
from givenz.curves.model import MIN_NOISE, MixedModel
from givenz.curves.visits import Visits
from givenz.errors import InputError

# The defaults of fdapace, for times from 0 to 1.
GRID = np.linspace(0, 1, 51)
MEAN_BANDWIDTH, COVARIANCE_BANDWIDTH, EXPLAINED_VARIANCE = 0.05, 0.1, 0.99
# Times are rounded to this many steps for the smoothers, whose cost is then independent of n.
BINS = 400


def fit_pace(visits: Visits) -> MixedModel:
    """Smooth the pooled values and the raw covariances, and keep the leading eigenfunctions.

    The smoothers are local linear, with Gaussian weights. The noise is the excess of the
    smoothed variances over the covariance's diagonal, averaged over the middle half of the times.
    """

    fine = np.linspace(0, 1, BINS + 1)
    bins = np.rint(visits.times * BINS).astype(int)
    bin_counts = np.bincount(bins, minlength=BINS + 1).astype(float)

    def smooth(values: Floats, at: Floats, bandwidth: float) -> Floats:
        totals = np.bincount(bins, values, BINS + 1).astype(float)
        offsets = (fine - at[:, None]) / bandwidth
        return np.array([_fit_intercept([d], d * d, bin_counts, totals) for d in offsets])

    def sum_cross_products(values: Floats) -> Floats:
        table = csr_array((values, (visits.subject, bins)), shape=(len(visits), BINS + 1))
        diagonal = np.diag(np.bincount(bins, values**2, BINS + 1))
        return np.asarray((table.T @ table).toarray() - diagonal)

    mean = smooth(visits.values, fine, MEAN_BANDWIDTH)
    centred = visits.values - np.interp(visits.times, fine, mean)
    pairs, products = sum_cross_products(np.ones(len(bins))), sum_cross_products(centred)
    middle = GRID[(GRID > 0.25) & (GRID < 0.75)]
    diagonal = _smooth_diagonal(fine, pairs, products, middle)
    excess = smooth(centred**2, middle, COVARIANCE_BANDWIDTH) - diagonal

    values, vectors = np.linalg.eigh(_smooth_surface(fine, pairs, products))
    values, vectors = values[values > 0][::-1], vectors[:, values > 0][:, ::-1]
    if not len(values):
        raise InputError("PACE found no variation between subjects. Use the likelihood method.")
    component_count = np.searchsorted(np.cumsum(values) / values.sum(), EXPLAINED_VARIANCE) + 1
    leading = vectors[:, :component_count]
    functions = leading / np.sqrt(np.trapezoid(leading**2, GRID, axis=0))
    # With a nonpositive estimate of the noise, the curves would interpolate every visit.
    noise = excess.mean() if excess.mean() > 0 else (1 - EXPLAINED_VARIANCE) * np.mean(centred**2)
    return MixedModel(
        lambda times: np.interp(times, fine, mean),
        lambda times: np.column_stack([np.interp(times, GRID, f) for f in functions.T]),
        np.diag(values[:component_count] * GRID[1]),
        max(float(noise), MIN_NOISE),
    )


def _fit_intercept(
    terms: Sequence[Floats], distance: Floats, counts: Floats, totals: Floats
) -> float:
    """Return a local regression's intercept, from binned data at these squared distances."""
    design = np.array([np.ones(len(distance)), *terms])
    weighted = design * np.exp(-(distance - distance[counts > 0].min()) / 2)
    return float(np.linalg.lstsq(weighted * counts @ design.T, weighted @ totals)[0][0])


def _smooth_surface(fine: Floats, pairs: Floats, products: Floats) -> Floats:
    """Smooth the covariance on GRID by GRID, locally linearly, with a product kernel."""
    offsets = (fine - GRID[:, None]) / COVARIANCE_BANDWIDTH
    moments = [np.exp(-(offsets**2) / 2) * offsets**power for power in range(3)]
    powers = [(0, 0), (1, 0), (0, 1)]
    normal = [[moments[a + c] @ pairs @ moments[b + d].T for c, d in powers] for a, b in powers]
    right = [moments[a] @ products @ moments[b].T for a, b in powers]
    inverse = np.linalg.pinv(np.transpose(normal, (2, 3, 0, 1)), hermitian=True)
    surface = np.einsum("stk,kst->st", inverse[:, :, 0], right)
    return np.asarray((surface + surface.T) / 2)


def _smooth_diagonal(fine: Floats, pairs: Floats, products: Floats, at: Floats) -> Floats:
    """Smooth the covariance at (t, t): linearly along the diagonal, quadratically across."""
    rows, columns = np.nonzero(pairs)
    across = (fine[rows] - fine[columns]) ** 2 / 2 / COVARIANCE_BANDWIDTH**2
    alongs = ((fine[rows] + fine[columns] - 2 * t) / 2**0.5 / COVARIANCE_BANDWIDTH for t in at)
    counts, totals = pairs[rows, columns], products[rows, columns]
    return np.array([_fit_intercept([d, across], d * d + across, counts, totals) for d in alongs])
