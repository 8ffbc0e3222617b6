"""The Nadaraya-Watson fit of Bian & Zhang, and its bandwidth by generalised cross-validation."""

from dataclasses import dataclass

import numpy as np

from givenz.arrays import Data, Floats
from givenz.published.inputs import read_rows
from givenz.published.pairs import compute_squared_distances
from givenz.threads import one_blas_thread

# The paper gives no range for h. These are multiples of the median squared distance in Z.
MULTIPLES = np.geomspace(0.5, 10, 20)


@dataclass(frozen=True, eq=False)
class Bandwidth:
    """The h in exp(-|z - z'|^2 / h) that minimises GCV, with the candidates and their GCV."""

    bandwidth: float
    candidates: Floats
    gcv: Floats


@one_blas_thread
def gcv_bandwidth(y: Data, x: Data, given: Data = None) -> Bandwidth:
    """Select the bandwidth of the published pMDAD by generalised cross-validation.

    Parameters
    ----------
    y, x, given : array_like, DataFrame or Curves
        The response, predictor and controls. `x` only determines which rows are duplicates.

    Returns
    -------
    Bandwidth
        The selected `bandwidth`, with the `candidates` and their `gcv`.

    Examples
    --------
    >>> import numpy as np
    >>> from givenz.published import gcv_bandwidth
    >>> z, x, noise = np.random.default_rng(0).normal(size=(3, 100))
    >>> search = gcv_bandwidth(np.sin(z) + noise, x, given=z)
    >>> bool(search.bandwidth == search.candidates[search.gcv.argmin()])
    True
    """
    rows = read_rows(y, x, given, "Published pMDAD")
    return minimise_gcv(rows.to_points(rows.y), compute_squared_distances(rows.to_points(rows.z)))


def minimise_gcv(response: Floats, distances: Floats) -> Bandwidth:
    """GCV(h) = sum of |Y_i - fit_i|^2 / (n (1 - tr(G) / n)^2), G being the smoother matrix."""
    positive = distances[distances > 0]
    candidates = MULTIPLES * (np.median(positive) if len(positive) else 1)
    fits = (fit_nadaraya_watson(response, distances, h) for h in candidates)
    gcv = np.array([np.vdot(e, e) / len(e) / (1 - leverage) ** 2 for e, leverage in fits])
    return Bandwidth(float(candidates[gcv.argmin()]), candidates, gcv)


def fit_nadaraya_watson(
    response: Floats, distances: Floats, bandwidth: float
) -> tuple[Floats, float]:
    """Return the residuals and tr(G) / n. `distances` are squared."""
    weights = np.exp(distances / -bandwidth)
    totals = weights.sum(1, keepdims=True)
    return response - weights @ response / totals, float(np.mean(1 / totals))
