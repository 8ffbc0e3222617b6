"""pMDAD and pMDD with Algorithm 1 of Bian & Zhang (2026), which permutes X over all rows.

That also removes X's dependence on Z, so the p-value is for "X is independent of both Y and Z".
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from givenz.arrays import Data, Floats, Ints, Seed
from givenz.errors import UntestableError
from givenz.hypothesis_tests.calibration.resampling import validate_resamples
from givenz.published.inputs import read_rows, validate_bandwidth
from givenz.published.means.bandwidth import Bandwidth, fit_nadaraya_watson, minimise_gcv
from givenz.published.means.operators import DEFAULT_SIZES, BasisName, Operator
from givenz.published.pairs import compute_squared_distances
from givenz.published.resampling import compute_pvalue, map_batches, split_count
from givenz.threads import one_blas_thread

# Maps permutations of X's rows, one per row, to their statistics.
Statistic = Callable[[Ints], Floats]

# The bytes that fit in the processor's cache, and the pairs of rows that justify threads.
CACHED_BYTES, THREAD_PAIRS = 2**20, 2**22
STRIP, PROBES = 24, 12


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """bandwidth is pMDAD's h, and search its GCV curve, unless h was given as a number."""

    method: str
    statistic: float
    pvalue: float
    n: int
    resamples: int
    null_distribution: Floats
    bandwidth: float | None = None
    search: Bandwidth | None = None


@one_blas_thread
def pmdad(
    y: Data,
    x: Data,
    given: Data = None,
    *,
    bandwidth: float | Bandwidth | None = None,
    basis: BasisName = "spline",
    basis_size: int | None = None,
    exponent: float = 3,
    resamples: int | None = None,
    rng: Seed = None,
) -> PermutationTest:
    """Test the partial martingale difference angle divergence, as Bian & Zhang (2026) do.

    T_n = sum of <U_i, U_j> theta_ij / n, with U the Nadaraya-Watson residuals (eq. 4.1).

    Parameters
    ----------
    y, x, given : array_like, DataFrame or Curves
        The response, predictor and controls, with at most 5,000 rows.
    bandwidth : float or Bandwidth, optional
        The h in exp(-|z - z'|^2 / h); by default selected by GCV.
    basis : {"spline", "fourier"}, default "spline"
        The eigenfunctions of the covariance operator through which curves enter theta.
    basis_size : int, optional
        Their number; by default 100 splines or 101 Fourier terms.
    exponent : float, default 3
        The operator's eigenvalues are 1 / i^exponent.
    resamples : int, optional
        The number of permutations of `x`; by default min(200 + 5000 / n, 400).
    rng : int or Generator, optional
        The seed or generator of the permutations.

    Returns
    -------
    PermutationTest
        The `statistic`, `pvalue` and `null_distribution`.

    Examples
    --------
    >>> import numpy as np
    >>> from givenz import published
    >>> z, x, noise = np.random.default_rng(0).normal(size=(3, 100))
    >>> result = published.pmdad(z + 2 * x + noise, x, given=z, rng=0)
    >>> result.resamples, result.pvalue < 0.01
    (250, True)
    """
    size = DEFAULT_SIZES.get(basis, 0) if basis_size is None else basis_size
    operator = Operator(basis, size, exponent)
    rows = read_rows(y, x, given, "Published pMDAD")
    response, distances = rows.to_points(rows.y), compute_squared_distances(rows.to_points(rows.z))
    chosen = minimise_gcv(response, distances) if bandwidth is None else bandwidth
    search, h = (chosen, chosen.bandwidth) if isinstance(chosen, Bandwidth) else (None, chosen)
    validate_bandwidth(h)
    residuals, _ = fit_nadaraya_watson(response, distances, h)
    if np.abs(residuals).max() <= 1e-12 * np.abs(response).max():
        raise UntestableError(f"With bandwidth {h:g} the fit passes through every response.")
    points = [rows.to_points(variable, operator.apply_root) for variable in (rows.x, rows.z)]
    statistic = _build_mixed_precision(partial(build_angle_statistic, residuals, *points), rows.n)
    outcome = _run_permutations(statistic, rows.n, resamples, rng)
    return PermutationTest("pmdad_published", *outcome, h, search)


@one_blas_thread
def pmdd(
    y: Data, x: Data, given: Data = None, *, resamples: int | None = None, rng: Seed = None
) -> PermutationTest:
    """Test the U-centred partial martingale difference divergence of Park, Shao & Yao (2015).

    Parameters
    ----------
    y, x, given : array_like, DataFrame or Curves
        The response, predictor and controls, with at most 5,000 rows.
    resamples : int, optional
        The number of permutations of `x`; by default min(200 + 5000 / n, 400).
    rng : int or Generator, optional
        The seed or generator of the permutations.

    Returns
    -------
    PermutationTest
        The `statistic`, `pvalue` and `null_distribution`.

    Examples
    --------
    >>> import numpy as np
    >>> from givenz import published
    >>> z, x, noise = np.random.default_rng(0).normal(size=(3, 100))
    >>> result = published.pmdd(z + 2 * x + noise, x, given=z, rng=0)
    >>> result.resamples, result.pvalue < 0.01
    (250, True)
    """
    rows = read_rows(y, x, given, "Published pMDD")
    statistic = build_distance_statistic(*map(rows.to_points, (rows.y, rows.x, rows.z)))
    return PermutationTest("pmdd_published", *_run_permutations(statistic, rows.n, resamples, rng))


def build_angle_statistic(
    residuals: Floats, x: Floats, z: Floats, *, dtype: type[np.floating] = np.float64
) -> Statistic:
    """theta_ij is the arcsine of the cosine between (1, X_i, Z_i) and (1, X_j, Z_j) (eq. 2.4).

    It is symmetric, with pi / 2 on the diagonal, so only strips above the diagonal are computed.
    """
    n = len(x)
    # Only inner products matter, and n rows span at most n dimensions.
    x, z = (np.asarray(np.linalg.qr(v.T, "r")) for v in (x, np.c_[np.ones(n), z]))
    x_norms, z_norms = (x**2).sum(0), (z**2).sum(0)
    # This keeps rounding from carrying the cosine of equal rows past 1.
    shrink = 1 - (len(x) + len(z) + 4) * np.finfo(dtype).eps
    starts = range(0, n, STRIP)
    strips = [
        np.triu(residuals[a : a + STRIP] @ residuals[a:].T, 1).ravel().astype(dtype) for a in starts
    ]
    x, z = x.astype(dtype), z.astype(dtype)

    def evaluate(permutations: Ints) -> Floats:
        scale = (shrink / np.sqrt(x_norms[permutations] + z_norms)).astype(dtype)[:, None]
        points = np.empty((len(permutations), len(x) + len(z), n), dtype)
        np.multiply(x.take(permutations, 1).transpose(1, 0, 2), scale, out=points[:, : len(x)])
        np.multiply(z, scale, out=points[:, len(x) :])
        total = np.zeros(len(permutations))
        for start, products in zip(starts, strips, strict=True):
            cosines = points[..., start : start + STRIP].mT @ points[..., start:]
            total += np.arcsin(cosines, out=cosines).reshape(len(permutations), -1) @ products
        return np.asarray((2 * total + np.pi / 2 * np.vdot(residuals, residuals)) / n)

    return _build_batched(evaluate, max(CACHED_BYTES // (x.itemsize * STRIP * n), 1))


def build_distance_statistic(y: Floats, x: Floats, z: Floats) -> Statistic:
    """pMDD = <P, D>, with P the part of B that is orthogonal to C.

    B, C and D are the U-centred matrices of |Y_i - Y_j|^2 / 2, |Z_i - Z_j| and the distances in
    (X, Z), and <A, B> = sum of A_ij B_ij / (n (n - 3)). P is centred, so D need not be.
    """
    n, in_x, in_z = len(y), compute_squared_distances(x), compute_squared_distances(z)
    response = _apply_u_centring(compute_squared_distances(y) / 2)
    control = _apply_u_centring(np.sqrt(in_z))
    if control.any():
        response -= control * np.vdot(response, control) / np.vdot(control, control)
    i, j = np.triu_indices(n, 1)
    weights, in_z = 2 * response[i, j] / (n * (n - 3)), in_z[i, j]

    def evaluate(permutations: Ints) -> Floats:
        indices = n * permutations[:, i] + permutations[:, j]
        return np.asarray(np.sqrt(in_x.take(indices) + in_z) @ weights)

    return _build_batched(evaluate, max(CACHED_BYTES // (16 * len(i)), 1))


def _apply_u_centring(distances: Floats) -> Floats:
    n, sums = len(distances), distances.sum(0)
    centred = distances - (sums[:, None] + sums) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))
    np.fill_diagonal(centred, 0)
    return np.asarray(centred)


def _build_mixed_precision(build: Callable[..., Statistic], n: int) -> Statistic:
    """Use single precision, twice as fast, for statistics far from the observed one.

    A few orders are computed both ways, to estimate its error on these data.
    """
    exact, approximate = build(dtype=np.float64), build(dtype=np.float32)
    observed = exact(np.arange(n)[None])

    def evaluate(permutations: Ints) -> Floats:
        if len(permutations) <= PROBES:
            return exact(permutations)
        values, probes = approximate(permutations), exact(permutations[:PROBES])
        error = np.abs(values[:PROBES] - probes).max()
        uncertain = (np.abs(values - observed) <= 100 * error) | (error >= 1e-4 * probes.std())
        if uncertain.any():
            values[uncertain] = exact(permutations[uncertain])
        return values

    return evaluate


def _build_batched(statistic: Statistic, size: int) -> Statistic:
    def evaluate_all(permutations: Ints) -> Floats:
        batches = np.split(permutations, range(size, len(permutations), size))
        pair_count = permutations.size * permutations.shape[1]
        return map_batches(statistic, batches, pair_count > THREAD_PAIRS)

    return evaluate_all


def _run_permutations(
    statistic: Statistic, n: int, resamples: int | None, rng: Seed
) -> tuple[float, float, int, int, Floats]:
    resamples = min(200 + 5000 // n, 400) if resamples is None else resamples
    validate_resamples(resamples)
    generator, identity = np.random.default_rng(rng), np.arange(n)
    counts = split_count(resamples, 1000)
    permutations = (generator.permuted(np.tile(identity, (count, 1)), axis=1) for count in counts)
    null = np.concatenate([*map(statistic, permutations)])
    observed = float(statistic(identity[None])[0])
    return observed, compute_pvalue(observed, null), n, resamples, null
