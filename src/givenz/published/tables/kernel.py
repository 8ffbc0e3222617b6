"""Geenens' integrated chi-square test of independence given numeric covariates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from givenz.arrays import Data, Floats, Ints, Seed
from givenz.dataset.ordering import compute_dense_ranks, compute_joint_keys
from givenz.errors import InputError, UntestableError
from givenz.hypothesis_tests.calibration.resampling import validate_resamples
from givenz.hypothesis_tests.contingency.blocks import build_guarded_blocks
from givenz.hypothesis_tests.contingency.counts import compute_pearson_statistic
from givenz.published.inputs import TwoWayData, read_table, validate_bandwidth, validate_smoothable
from givenz.published.resampling import compute_pvalue, map_batches, split_count
from givenz.published.tables import epanechnikov
from givenz.published.tables.permutation import build_table_sampler, partition_by_medians
from givenz.threads import one_blas_thread

MAX_COVARIATES, MAX_VALUES, MAX_SCATTERED = 10, 20_000_000, 50_000
# In bandwidths: the width of a bin, and of the widest block that is binned as a whole.
BIN, NARROW = 0.1, 0.2
PLOTTED, BATCH_VALUES = 200, 2**18
# Below this, the cumulative sums lose precision.
MIN_BANDWIDTH = 0.001


@dataclass(frozen=True, eq=False)
class KernelChiSquare:
    """statistic: V^2, exact. pvalue: by permutation. asymptotic_pvalue: the upper tail of z.

    resampled_statistic: V^2 computed as the null distribution is; binned, for one covariate.
    bandwidth: in standard deviations of the covariates.
    at: up to 200 values of the first covariate, named `axis`. There, pointwise is V^2(x), whose
    null limit is chi-square, and probabilities has a column for each of `cells`. With several
    covariates these are scattered points, not a curve.
    """

    statistic: float
    pvalue: float
    n: int
    resamples: int
    null_distribution: Floats
    resampled_statistic: float
    z: float
    asymptotic_pvalue: float
    degrees_of_freedom: int
    bandwidth: float
    covariates: tuple[str, ...]
    cells: tuple[str, ...]
    at: Floats
    probabilities: Floats
    pointwise: Floats

    @property
    def axis(self) -> str:
        return self.covariates[0]


@one_blas_thread
def kernel_chi2(
    r: Data,
    s: Data,
    given: Data,
    *,
    bandwidth: float | None = None,
    resamples: int | None = None,
    rng: Seed = None,
) -> KernelChiSquare:
    """Test two categories for independence given numeric covariates, as Geenens (2008) does.

    The statistic V^2 is the mean over rows of a kernel-weighted table's chi-square, over int K^2.

    Parameters
    ----------
    r, s : array_like
        The two categories, with one label per row.
    given : array_like or DataFrame
        Up to ten continuous covariates.
    bandwidth : float, optional
        In standard deviations. By default 2 n^(-1/3) for one covariate, and 2 n^(-2 / (2p + 5))
        for p of them.
    resamples : int, optional
        The number of local permutations of `s`; by default 999.
    rng : int or Generator, optional
        The seed or generator of the permutations.

    Returns
    -------
    KernelChiSquare
        The `statistic`, with its permutation `pvalue` and its `asymptotic_pvalue`.

    Examples
    --------
    Both categories depend on z, and are independent given z.

    >>> import numpy as np
    >>> import givenz
    >>> rng = np.random.default_rng(0)
    >>> z = rng.normal(size=500)
    >>> r, s = 2 * z + rng.logistic(size=(2, 500)) > 0
    >>> givenz.chi_square(r, s).pvalue < 0.05, givenz.kernel_chi2(r, s, z, rng=0).pvalue < 0.05
    (True, False)
    """
    validate_resamples(resamples := 999 if resamples is None else resamples)
    table = read_table(r, s, given, "kernel_chi2")
    if discrete := table.covariates.categories:
        raise InputError(
            f"kernel_chi2 takes continuous covariates only, not {', '.join(discrete)}."
            " Use single_index or the default method."
        )
    validate_smoothable(table, "kernel_chi2")
    generator = np.random.default_rng(rng)
    return run_integrated_test(table, table.covariates.numbers, bandwidth, resamples, generator)


def run_integrated_test(
    table: TwoWayData,
    covariates: dict[str, Floats],
    bandwidth: float | None,
    resamples: int,
    rng: np.random.Generator,
) -> KernelChiSquare:
    values = np.column_stack(list(covariates.values()))
    n, size = values.shape
    if bandwidth is None:
        bandwidth = 2 * n ** (-1 / 3 if size == 1 else -2 / (2 * size + 5))
    validate_bandwidth(bandwidth)
    if bandwidth < MIN_BANDWIDTH:
        raise InputError(f"bandwidth must be {MIN_BANDWIDTH} standard deviations or more.")
    points = (values - values.mean(0)) / values.std(0, ddof=1) / bandwidth
    point_ids = compute_joint_keys(values.T, n)
    _validate_size(int(point_ids.max()) + 1, size, len(table.labels))
    counts, centres = _tabulate(table, point_ids, points)
    if size == 1:
        local = epanechnikov.compute_kernel_sums_1d(centres[:, 0], counts)
        strata = build_guarded_blocks(values[:, 0], table.r, table.s, np.argsort(point_ids))
        bins = _assign_bins(points[:, 0], strata)
        binned, bin_centres = _tabulate(table, bins, points)
        weights = epanechnikov.build_weight_matrix(bin_centres)
    else:
        strata, bins, binned = partition_by_medians(points), point_ids, counts
        weights = epanechnikov.build_weight_matrix(centres)
        local = np.asarray(weights @ counts)
    kernel, dof = epanechnikov.compute_constants(size), (table.shape[0] - 1) * (table.shape[1] - 1)
    pointwise = compute_pearson_statistic(local.T.reshape(*table.shape, -1)) / kernel.roughness
    statistic = float(pointwise @ counts.sum(1) / n)
    if statistic < 1e-9:
        raise UntestableError("No neighbourhood of the covariates has both categories varying.")
    # This is h^p times the mean density at the rows.
    mass = local.sum(1) @ counts.sum(1) / n**2
    z = (statistic - dof) * kernel.roughness / (2 * dof * mass * kernel.overlap) ** 0.5

    def integrate(tables: Floats) -> Floats:
        """tables: r by s by bins by data sets."""
        smoothed = np.array([[weights @ cell for cell in row] for row in tables])
        total = binned.sum(1) @ compute_pearson_statistic(smoothed)
        return np.asarray(total / (n * kernel.roughness))

    observed = float(integrate(binned.T.reshape(*table.shape, -1, 1))[0])
    shuffle = build_table_sampler(table, strata, bins)
    sizes = split_count(resamples, max(BATCH_VALUES // binned.size, 8))
    batches = [(count, np.random.default_rng(rng.integers(2**63))) for count in sizes]
    null = map_batches(lambda batch: integrate(shuffle(*batch)), batches, len(batches) > 1)
    quantiles = np.quantile(point_ids, np.linspace(0, 1, PLOTTED), method="nearest")
    plotted = np.unique(quantiles).astype(int)
    return KernelChiSquare(
        statistic=statistic,
        pvalue=compute_pvalue(observed, null),
        n=n,
        resamples=resamples,
        null_distribution=null,
        resampled_statistic=observed,
        z=float(z),
        asymptotic_pvalue=float(ndtr(-z)),
        degrees_of_freedom=dof,
        bandwidth=float(bandwidth),
        covariates=tuple(covariates),
        cells=table.labels,
        at=(np.bincount(point_ids, values[:, 0]) / counts.sum(1))[plotted],
        probabilities=local[plotted] / local[plotted].sum(1, keepdims=True),
        pointwise=pointwise[plotted],
    )


def _validate_size(point_ids: int, size: int, cells: int) -> None:
    limit = min(MAX_VALUES // cells, MAX_VALUES if size == 1 else MAX_SCATTERED)
    if size > MAX_COVARIATES or point_ids > limit:
        raise InputError(
            f"kernel_chi2 takes at most {MAX_COVARIATES} covariates and, for this table, {limit:,}"
            f" distinct rows of them; got {size} and {point_ids:,}. Use the default method."
        )


def _tabulate(table: TwoWayData, groups: Ints, points: Floats) -> tuple[Floats, Floats]:
    """Return each group's cell counts and centroid."""
    sizes, cells = np.bincount(groups), len(table.labels)
    counts = np.bincount(groups * cells + table.cells, minlength=len(sizes) * cells)
    centres = np.column_stack([np.bincount(groups, column) / sizes for column in points.T])
    return counts.reshape(-1, cells).astype(float), centres


def _assign_bins(points: Floats, blocks: Ints) -> Ints:
    """Assign equal-width bins. A narrow block is not split, so that permuting it is cheaper."""
    centres = (np.bincount(blocks, points) / np.bincount(blocks))[blocks]
    wide = np.bincount(blocks, np.abs(points - centres) > NARROW / 2) > 0
    return compute_dense_ranks(np.floor(np.where(wide[blocks], points, centres) / BIN))
