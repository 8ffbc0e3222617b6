"""The test of a two-way table within blocks, which resamples each block with its margins fixed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from givenz.arrays import ROUNDING, TINY, Floats, Ints, Mask
from givenz.dataset.ordering import compute_dense_ranks
from givenz.dataset.sample import Sample
from givenz.hypothesis_tests.calibration.resampling import Resampler, to_normal_scores
from givenz.hypothesis_tests.contingency.blocks import Blocks, get_table_sides
from givenz.hypothesis_tests.contingency.counts import draw_without_replacement
from givenz.hypothesis_tests.result import SampleSummary
from givenz.nuisance.degeneracy import require_residual_variation

# A pool of blocks is drawn from its normal limit if each of its counts has at least this variance.
MIN_NORMAL_VARIANCE = 10.0
# A resource cap on the values in one batch of draws.
MAX_DRAWN_VALUES = 2_000_000
# Tuned on the table scenarios: the views' weights; the bandwidths in ranks of the broad smooth and
# of the local one, which is LOCAL_SCALE n^(-1/3) but at least MIN_BANDWIDTH; and the pools within
# the local bandwidth.
MANTEL_HAENSZEL_WEIGHT, TREND_WEIGHT = 2.0, 4.0
BROAD_BANDWIDTH, LOCAL_SCALE, MIN_BANDWIDTH, POOLS_PER_BANDWIDTH = 0.3, 0.58, 0.02, 4
# Chosen for speed: the draws that estimate each view's null moments.
PILOT_SIZE = 200


@dataclass(frozen=True, eq=False)
class TableResampler(Resampler):
    """Blocks are summed into pools, whose whitened deviations Y have shape (pools, draws, d).

    row_totals, column_totals: of the blocks that are drawn exactly. `pooling` sums those.
    normal_pools, roots: the pools drawn from their normal limit, and their covariances' roots.
    smoothers: for each view after the first, W in the statistic |W Y|^2.
    trend: if a side is ordered, the last view's whitened contrasts of the summed deviations.
    """

    row_totals: Ints
    column_totals: Ints
    pooling: sparse.csr_array
    normal_pools: Ints
    roots: Floats
    whitener: Floats
    smoothers: tuple[Floats | sparse.csr_array, ...]
    trend: Floats | None

    def compute_statistics(self, deviations: Floats) -> Floats:
        white = deviations @ self.whitener
        flat = white.reshape(len(white), -1)
        local = [((w @ flat) ** 2).sum(axis=0).reshape(white.shape[1:]) for w in self.smoothers]
        trend = [] if self.trend is None else [(deviations.sum(axis=0) @ self.trend) ** 2]
        return np.column_stack([v.sum(axis=1) for v in (white.sum(axis=0) ** 2, *local, *trend)])

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        step = max(1, MAX_DRAWN_VALUES // (max(self.pooling.shape) * len(self.whitener)))
        return np.vstack([self._draw(rng, min(step, size - i)) for i in range(0, size, step)])

    def standardize(self, statistics: Floats) -> Floats:
        mean, std, skewness = self._moments
        return to_normal_scores(statistics - mean, std, skewness)

    def _draw(self, rng: np.random.Generator, size: int) -> Floats:
        d, normal = len(self.whitener), self.normal_pools
        drawn = _draw_tables(self.row_totals, self.column_totals, rng, size)
        drawn -= _compute_expected(self.row_totals, self.column_totals)[:, None]
        deviations = (self.pooling @ drawn.reshape(len(drawn), size * d)).reshape(-1, size, d)
        deviations[normal] = rng.standard_normal((len(normal), size, d)) @ self.roots.mT
        return self.compute_statistics(deviations)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        # Separate draws, so that the combined statistic is fixed before it is calibrated.
        pilot = self.draw(np.random.default_rng([0, 1]), PILOT_SIZE)
        mean = pilot.mean(axis=0)
        std = np.maximum(pilot.std(axis=0), 1e-3 * mean + ROUNDING)
        return mean, std, (((pilot - mean) / std) ** 3).mean(axis=0)


def build_table_resampler(sample: Sample, blocks: Blocks) -> TableResampler:
    """Return Mantel and Haenszel's statistic, with views that let the association vary.

    A block of size M with margins a and b deviates by its table minus a b' / M, with covariance
    (diag(a) - a a' / M) x (diag(b) - b b' / M) / (M - 1).
    """
    tables = blocks.tables
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    is_random = (np.count_nonzero(rows, axis=1) > 1) & (np.count_nonzero(columns, axis=1) > 1)
    require_residual_variation(blocks.has_variation and bool(is_random.any()))
    pool, pool_count = np.arange(is_random.sum()), is_random.sum()
    smoothers: dict[str, Floats | sparse.csr_array] = {}
    if blocks.is_ordered:
        pool, kernels = _pool_ordered_blocks(rows.sum(axis=1))
        smoothers |= kernels
        pool, pool_count = pool[is_random], pool.max() + 1
    elif pool_count > 1:
        smoothers["within strata"] = sparse.csr_array(sparse.eye_array(pool_count))
    tables, rows, columns = tables[is_random], rows[is_random], columns[is_random]
    indices = pool, np.arange(len(pool))
    pooling = sparse.csr_array((np.ones(len(pool)), indices), (pool_count, len(pool)))
    divisors = (rows.sum(axis=1) - 1)[:, None, None]
    row_factor, column_factor = _compute_covariance(rows) / divisors, _compute_covariance(columns)
    d = row_factor.shape[1] * column_factor.shape[1]

    def sum_covariances(selected: slice | Mask) -> Floats:
        total = np.tensordot(row_factor[selected], column_factor[selected], (0, 0))
        return total.transpose(0, 2, 1, 3).reshape(d, d)

    total, trend = sum_covariances(slice(None)), _build_trend_contrasts(sample)
    trend = None if trend is None else trend @ _compute_whitener(trend.T @ total @ trend)
    a, b = (m * (1 - m / m.sum(axis=1, keepdims=True)) for m in (rows, columns))
    variances = pooling @ (a[:, :, None] * b[:, None] / divisors).reshape(len(pool), -1)
    normal = np.flatnonzero(np.asarray(variances).min(axis=1) >= MIN_NORMAL_VARIANCE)
    roots = [np.linalg.cholesky(sum_covariances(pool == k) + 1e-9 * np.eye(d)) for k in normal]
    exact = np.flatnonzero(~np.isin(pool, normal))
    priors = {"Mantel-Haenszel": MANTEL_HAENSZEL_WEIGHT} | dict.fromkeys(smoothers, 1.0)
    resampler = TableResampler(
        "contingency",
        SampleSummary.from_sample(sample),
        priors if trend is None else priors | {"trend": TREND_WEIGHT},
        np.zeros(0),
        rows[exact],
        columns[exact],
        pooling[:, exact],
        normal,
        np.reshape(roots, (-1, d, d)),
        _compute_whitener(total),
        tuple(smoothers.values()),
        trend,
    )
    deviations = pooling @ (tables[:, 1:, 1:].reshape(-1, d) - _compute_expected(rows, columns))
    return replace(resampler, observed=resampler.compute_statistics(deviations[:, None])[0])


def _compute_whitener(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    is_positive = values > ROUNDING * max(100 * values[-1], 1)
    return np.asarray(vectors * np.where(is_positive, np.maximum(values, TINY) ** -0.5, 0))


def _build_trend_contrasts(sample: Sample) -> Floats | None:
    """An ordered side enters by its scores, and an unordered one by all of its levels."""
    if sample.y.trend is None and sample.x.trend is None:
        return None
    sides = []
    for variable, category in zip((sample.y, sample.x), get_table_sides(sample), strict=True):
        side = np.eye(len(category.levels) - 1)
        if variable.trend is not None:
            scores = np.bincount(category.codes, variable.trend) / np.bincount(category.codes)
            side = (scores[1:] - scores[0])[:, None]
        sides.append(side)
    return np.asarray(np.kron(*sides))


def _pool_ordered_blocks(sizes: Ints) -> tuple[Ints, dict[str, Floats]]:
    """Return pools of equal width in rank, and Epanechnikov smoothers of them at two bandwidths."""
    n = sizes.sum()
    position = (np.cumsum(sizes) - sizes / 2) / n
    local = max(MIN_BANDWIDTH, LOCAL_SCALE * n ** (-1 / 3))
    pool = compute_dense_ranks((position * np.ceil(POOLS_PER_BANDWIDTH / local)).astype(int))
    counts = np.bincount(pool, sizes)
    centers = np.bincount(pool, sizes * position) / counts
    distance, factor = centers[:, None] - centers, np.sqrt(counts / n)[:, None] * 0.75
    return pool, {
        f"{name} along the control": factor * np.maximum(1 - (distance / bandwidth) ** 2, 0)
        for name, bandwidth in (("broad", BROAD_BANDWIDTH), ("local", local))
    }


def _compute_covariance(margins: Ints) -> Floats:
    """Return diag(a) - a a' / M per block, without the first level, which the others determine."""
    free, total = margins[:, 1:], margins.sum(axis=1)[:, None, None]
    return np.asarray(free[:, :, None] * (np.eye(free.shape[1]) - free[:, None] / total))


def _compute_expected(rows: Ints, columns: Ints) -> Floats:
    expected = rows[:, 1:, None] * columns[:, None, 1:] / rows.sum(axis=1)[:, None, None]
    return np.asarray(expected.reshape(len(rows), np.prod(expected.shape[1:])))


def _draw_tables(rows: Ints, columns: Ints, rng: np.random.Generator, size: int) -> Floats:
    """Draw tables with these margins, less their first row and column: shape (blocks, size, d)."""
    remaining, cells = np.repeat(columns.T[:, :, None], size, axis=2), []
    for row in rows.T[1:]:
        drawn = draw_without_replacement(remaining, row[:, None], rng)
        remaining -= drawn
        cells += list(drawn[1:])
    return np.stack(cells, axis=2, dtype=float)
